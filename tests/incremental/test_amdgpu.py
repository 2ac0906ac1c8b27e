"""A joined code object has the kernels of a whole one. None is run: no GPU is at hand."""

import re

import pytest

from incremental.units import compiled, cut, size, symbols
from support.modules import AMDGPU, write
from support.tools import amdgpu, front_end, run

# What register allocation decides. A kernel's statistics cover those that matter.
RESOURCES = re.compile(r"\.\w+_count:.*|\.private_segment_fixed_size:.*")


def kernels(path):
    notes = run("llvm-readelf-22", "--notes", path).stdout
    assert notes.count("NT_AMDGPU_METADATA") == 1
    listed, rest = RESOURCES.sub("", notes.split("amdhsa.kernels:")[1]).split("amdhsa.target")
    return sorted(listed.rstrip().split("\n  - ")), rest


def test_every_module_has_the_same_kernels_and_exports(kiln, modules, tmp_path):
    for module in (module for module in modules.values() if module.is_gpu):
        whole, ours = tmp_path / "whole.hsaco", tmp_path / "ours.hsaco"
        before = kiln.reply(module.path, "--emit=hsaco", output=whole)["statistics"]["functions"]
        after = cut(kiln, module.path, ours, "--emit=hsaco")["statistics"]["functions"]
        assert kernels(ours) == kernels(whole), module.name
        assert symbols(ours) == symbols(whole), module.name
        objects = [tmp_path / "whole.o", tmp_path / "ours.o"]
        kiln("compile", module.path, "-o", objects[0])
        cut(kiln, module.path, objects[1])
        # A kernel starts on a multiple of 256 bytes, so the size of code moves in such steps.
        assert size(objects[1]) <= size(objects[0]) + max(0.02 * size(objects[0]), 256), module.name
        by_name = {function["name"]: function for function in after}
        for kernel in (function for function in before if function.get("kernel")):
            assert by_name[kernel["name"]]["scratchBytes"] <= kernel["scratchBytes"]
            assert by_name[kernel["name"]]["occupancy"] >= kernel["occupancy"]


SOURCE = """
constant int kWeights[] = {1, 2, 3, 4};
global int total;
__attribute__((noinline)) static int weigh(int x) { volatile int deep[64]; deep[x] = kWeights[x];
  return deep[3]; }
kernel void first(global int* out, int x) { out[0] = weigh(x); total += 1; }
kernel void second(global int* out, int x) { local int shared[32]; shared[x] = weigh(x + 1) + total;
  out[x] = shared[out[0]]; }
kernel void third(global int* out) { out[0] = 3; }
"""


def kernel_module(folder, text=SOURCE, *flags):
    source = write(folder, text, "m.cl")
    return front_end(source, folder / "m.bc", *amdgpu("gfx90a"), "-cl-std=CL2.0", *flags)


def test_kernels_share_data_and_count_their_callees(kiln, tmp_path):
    module = kernel_module(tmp_path)
    whole = kiln.reply(module)["statistics"]["functions"]
    ours = cut(kiln, module, tmp_path / "m.o")["statistics"]["functions"]
    assert [f for f in ours if f.get("kernel")] == [f for f in whole if f.get("kernel")]
    names = run("llvm-nm-22", "--defined-only", "-j", tmp_path / "m.o").stdout.split()
    assert names.count("total") == names.count("kWeights") == 1
    # Only the end of the code is padded for the prefetcher.
    code = run("llvm-objdump-22", "-d", tmp_path / "m.o").stdout.split(">:\n")
    assert [part.count("s_nop 0") > 200 for part in code] == [False] * (len(code) - 1) + [True]


@pytest.mark.parametrize("old, new, units", [("= 3;", "= 4;", 1), ("deep[3]", "deep[4]", 2)])
def test_an_edit_compiles_the_kernels_that_reach_it(kiln, tmp_path, old, new, units):
    cut(kiln, kernel_module(tmp_path), "/dev/null")
    assert (
        compiled(cut(kiln, kernel_module(tmp_path, SOURCE.replace(old, new)), "/dev/null")) == units
    )


def test_debug_information_is_valid(kiln, tmp_path):
    cut(kiln, kernel_module(tmp_path, SOURCE, "-g"), tmp_path / "m.hsaco", "--emit=hsaco")
    run("llvm-dwarfdump-22", "--verify", tmp_path / "m.hsaco")
    assert (
        "DW_TAG_subprogram" in run("llvm-dwarfdump-22", "-n", "weigh", tmp_path / "m.hsaco").stdout
    )


def test_a_kernels_arguments_keep_their_names(kiln, tmp_path):
    text = AMDGPU + "define amdgpu_kernel void @fill(i32 %pattern) { ret void }"
    cut(kiln, write(tmp_path, text), tmp_path / "m.o", "--cpu=gfx90a")
    assert "pattern" in str(kernels(tmp_path / "m.o"))


def test_a_constructors_alias_is_emitted_with_it(kiln, tmp_path):
    source = write(
        tmp_path,
        "#define DEVICE __attribute__((device))\n"
        "struct A { int x; DEVICE A(int); }; DEVICE A::A(int v) : x(v + 1) {}\n"
        'extern "C" __attribute__((global)) void k(int* out) { *out = A(*out).x; }',
        "m.hip",
    )
    flags = "--offload-arch=gfx942 --offload-device-only --no-gpu-bundle-output -nogpuinc -nogpulib"
    module = front_end(source, tmp_path / "m.bc", *flags.split())
    cut(kiln, module, tmp_path / "ours.o")
    kiln("compile", module, "-o", tmp_path / "whole.o")
    assert symbols(tmp_path / "ours.o") == symbols(tmp_path / "whole.o")
    assert any(row[0] == "_ZN1AC1Ei" for row in symbols(tmp_path / "ours.o"))
