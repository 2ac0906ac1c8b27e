"""What Kiln does to kernels by default: the referee, lean code objects and advice."""

import re

import pytest

from search.kernels import GPUS, PRELUDE, array_sweep, gated, hip_module, kernels_of
from search.kernels import local_array, many_values
from support.modules import write
from support.tools import BIN, amdgpu, front_end, run


def functions_with(reply, name):
    return {remark["function"] for remark in reply["remarks"] if remark["name"] == name}


@pytest.mark.slow
@pytest.mark.parametrize("gpu", GPUS)
def test_no_local_array_is_worse_and_each_that_is_flattened_has_left_memory(kiln, tmp_path, gpu):
    module = hip_module(tmp_path / "m.bc", array_sweep(), gpu)
    _, ours = gated(kiln, module, "-O3", then=["--remarks", "kiln"])
    flattened, kernels = functions_with(ours, "Flattened"), kernels_of(ours)
    assert [name for name in flattened if kernels[name]["scratchBytes"] > 0] == []
    assert {f"array_{words}_2_uniform" for words in range(10, 33, 2)} <= flattened


@pytest.mark.parametrize("flags", [[], ["--incremental"], ["--emit", "hsaco"]])
@pytest.mark.parametrize("debug", [[], ["-g"]])
def test_stocks_code_is_kept_for_the_kernel_that_would_lose_occupancy(kiln, tmp_path, flags, debug):
    text = local_array(24, 2, "uniform") + local_array(12, 2, "divergent")
    module = hip_module(tmp_path / "m.bc", text, "gfx900", *debug)
    stock, ours = gated(kiln, module, "-O3", *flags, then=["--remarks", "kiln"])
    kept, gains = "array_24_2_uniform", "array_12_2_divergent"
    assert kernels_of(ours)[kept] == kernels_of(stock)[kept]
    assert kernels_of(ours)[gains]["scratchBytes"] == 0 < kernels_of(stock)[gains]["scratchBytes"]
    assert functions_with(ours, "Flattened") == {gains}
    [remark] = [remark for remark in ours["remarks"] if remark["pass"] == "kiln-referee"]
    assert remark["message"] == (
        f"kept stock's code for {kept}: "
        "with kiln-flatten-allocas it would have lost occupancy: 10 -> 7"
    )
    assert ours["statistics"]["counters"]["kiln-referee.KeptStock"] == 1


@pytest.mark.parametrize("padding", [0, 20_000])
def test_a_kernel_that_needs_the_modules_assembly_is_judged_too(kiln, tmp_path, padding):
    text = local_array(24, 2, "uniform").replace(
        "  unsigned t", '  asm volatile("rest"); unsigned t'
    )
    module = hip_module(tmp_path / "m.bc", text, "gfx900")
    macro = f'module asm ".macro rest\\0As_nop 1\\0A.endm{" " * padding}"\n'
    run("llvm-dis-22", module)
    text = module.with_suffix(".ll")
    text.write_text(text.read_text() + macro)
    _, ours = gated(kiln, text, "-O3", then=["--remarks", "kiln-referee"])
    [remark] = ours["remarks"]
    assert ("gone unchecked" if padding else "lost occupancy") in remark["message"]


def test_a_callee_is_kept_as_stocks_for_the_sake_of_its_kernel(kiln, tmp_path):
    callee = local_array(32, 2, "divergent").replace("KERNEL", "DEVICE __attribute__((noinline))")
    caller = "KERNEL void k(unsigned* p, unsigned u) { array_32_2_divergent(p, p + 9, u); }"
    module = hip_module(tmp_path / "m.bc", callee + caller, "gfx900")
    _, ours = gated(kiln, module, "-O3", then=["--remarks", "kiln"])
    [remark] = [remark for remark in ours["remarks"] if remark["pass"] == "kiln-referee"]
    assert re.search(r"for .*array_32.*lost occupancy: \d+ -> \d, in k$", remark["message"])
    assert kiln.compile(module, "-O3") == kiln.compile(module, "-O3", "--stock")


OPENCL = """
#define SEEN __attribute__((visibility("default")))
#define APART __attribute__((noinline))
global int hidden_unused = 1, hidden_used = 2;
SEEN global int exported_variable = 3;
__attribute__((section("table"))) global int in_section = 4;
APART int unused(int x) { return x + hidden_unused; }
APART int called(int x) { return x * hidden_used++; }
SEEN int exported(int x) { return x - 1; }
__attribute__((used)) int marked(int x) { return x - 2; }
int in_assembly(int x) { return x - 3; }
kernel void k(global int* out) {
  __asm__ volatile("s_mov_b32 s0, in_assembly@rel32@lo" ::: "s0");
  *out = called(*out);
}
"""


@pytest.mark.parametrize("flags", [[], ["--incremental"]])
def test_an_hsaco_has_only_what_can_be_reached(kiln, tmp_path, flags):
    source = write(tmp_path, OPENCL, "m.cl")
    module = front_end(source, tmp_path / "m.bc", *amdgpu("gfx90a"), "-cl-std=CL2.0")

    def symbols(*own):
        kiln("compile", module, *flags, *own, "-o", tmp_path / "out")
        return set(run("llvm-nm-22", "-j", tmp_path / "out").stdout.split())

    stock, ours = (symbols("--emit", "hsaco", *own) for own in (["--stock"], []))
    dropped = {name for name in stock - ours if "." not in name}
    # An incremental kernel has its own copy of what it calls.
    assert dropped - {"called"} == {"unused", "hidden_unused", "__clang_ocl_kern_imp_k"}
    assert {"k", "k.kd", "exported", "exported_variable", "in_section", "marked"} <= ours
    assert dropped <= symbols()
    assert [name for name in ours if "num_vgpr" in name] == []
    replies = gated(kiln, module, *flags, "--emit", "hsaco")
    assert kernels_of(replies[0]) == kernels_of(replies[1])


@pytest.mark.parametrize("flags", [[], ["--incremental"]])
def test_the_advised_bound_removes_the_scratch_at_the_stated_occupancy(kiln, tmp_path, flags):
    def compile(bound, *own):
        attribute = f"__attribute__((amdgpu_flat_work_group_size(1, {bound})))"
        text = many_values(50, attribute) + local_array(64, 1, "divergent")
        return kiln.reply(hip_module(tmp_path / "m.bc", text, "gfx942"), "-O3", *flags, *own)

    advised = compile(1024, "--remarks", "kiln-workgroup-bound")
    # The array's scratch has another cause.
    [remark] = advised["remarks"]
    said = {part["key"]: part["value"] for part in remark["arguments"]}
    before = kernels_of(advised)["values_50"]
    assert (said["Kernel"], int(said["ScratchBytes"])) == ("values_50", before["scratchBytes"])
    after = kernels_of(compile(said["Bound"]))["values_50"]
    assert (after["scratchBytes"], after["occupancy"]) == (0, int(said["Occupancy"]))
    assert int(said["OldOccupancy"]) == before["occupancy"] > after["occupancy"]
    assert kernels_of(compile(int(said["Bound"]) + 256))["values_50"]["scratchBytes"] > 0
    assert kernels_of(compile(1024)) == kernels_of(advised)


def test_clang_prints_the_advice(kiln, tmp_path):
    source = write(tmp_path, PRELUDE + many_values(50), "m.hip")
    flags = ["-O3", "-nogpuinc", "-nogpulib", "--offload-arch=gfx942", "--offload-device-only"]
    command = [BIN / "kiln-cc", "clang-22", *flags, "-Rpass-analysis=kiln", "-c", source]
    printed = run(*command, cwd=tmp_path, env={**kiln.env, "KILN_TRANSFORMS": "1"}).stderr
    assert re.search(r"m.hip:\d+:\d+: remark: for values_50, a work-group bound of", printed)
