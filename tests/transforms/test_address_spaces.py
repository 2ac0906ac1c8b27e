"""AMDGPU's buffer pointers, a missing data layout, and the newer triples."""

import re

import pytest

from support.modules import AMDGPU, write
from support.tools import CASES
from transforms.targets import TRANSFORM_CASES

FOLDER = TRANSFORM_CASES / "indvars-addrspace"
PIPELINES = ["-O0", "-O2", "-O0 --stock", "-O2 --stock", "--passes=instcombine"]


def assembly(kiln, module, *flags):
    return kiln.compile(module, *flags, "--emit=asm").decode()


@pytest.mark.parametrize("case", ["keep-fat-pointer-loop.ll", "keep-resource-intrinsic.ll"])
def test_buffer_loop_uses_a_32_bit_offset(kiln, case):
    code = assembly(kiln, FOLDER / case, "--cpu=gfx90a")
    assert re.search(r"buffer_load_dword .* offen", code) and "addc" not in code


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_strided_load_is_indexed(kiln, pipeline):
    code = assembly(kiln, FOLDER / "keep-strided-load.ll", "--cpu=gfx90a", *pipeline.split())
    assert re.search(r"buffer_load_dword .* idxen", code)


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize(
    "module, instruction",
    [
        (FOLDER / "keep-resource-gep.ll", "getelementptr i8, ptr addrspace(8)"),
        (CASES / "bad-input" / "resource-load.ll", "load "),
    ],
)
def test_misused_resource_is_refused_by_instruction(kiln, module, instruction, pipeline):
    error = kiln(
        "compile", module, "--cpu=gfx90a", *pipeline.split(), "-o", "/dev/null", status=1
    ).stderr
    assert instruction in error and "address space 8" in error


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_unsupported_strided_use_is_refused_by_instruction(kiln, tmp_path, pipeline):
    module = write(
        tmp_path,
        AMDGPU
        + """
        define i32 @f(ptr addrspace(8) %r) {
          %p = addrspacecast ptr addrspace(8) %r to ptr addrspace(9)
          %old = atomicrmw add ptr addrspace(9) %p, i32 1 monotonic
          ret i32 %old
        }""",
    )
    error = kiln(
        "compile", module, "--cpu=gfx90a", *pipeline.split(), "-o", tmp_path / "out.o", status=1
    ).stderr
    assert "atomicrmw add ptr addrspace(9)" in error and "crash" not in error
    assert not (tmp_path / "out.o").exists()


def test_missing_layout_comes_from_the_triple(kiln, tmp_path):
    optimised = kiln.compile(
        FOLDER / "keep-no-datalayout.ll", "--cpu=gfx90a", "--no-slp-vectorize", "--emit=llvm-ir"
    ).decode()
    assert re.findall(r"store i32 (\d+)", optimised) == ["4", "32", "16", "32"]


@pytest.mark.parametrize(
    "version, cpu",
    [("10.30", "gfx1030"), ("7.00", "gfx700"), ("9.0a", "gfx90a"), ("11.00", "gfx1100")],
)
def test_newer_triple_names_the_gpu(kiln, tmp_path, version, cpu):
    text = (FOLDER / "keep-newer-triple.ll").read_text().replace("10.30", version)
    assert f'.amdgcn_target "amdgcn-amd-amdhsa--{cpu}"' in assembly(kiln, write(tmp_path, text))
