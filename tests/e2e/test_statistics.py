"""Statistics agree with what LLVM's tools read from the object."""

import re

import pytest

from support.modules import RISCV, SMALL, write
from support.tools import CASES, amdgpu, front_end, run

METADATA = {
    "vgprs": "vgpr_count",
    "sgprs": "sgpr_count",
    "vgprSpills": "vgpr_spill_count",
    "sgprSpills": "sgpr_spill_count",
    "scratchBytes": "private_segment_fixed_size",
    "ldsBytes": "group_segment_fixed_size",
    "wavefrontSize": "wavefront_size",
}


def by_name(reply):
    return {function["name"]: function for function in reply["statistics"]["functions"]}


def symbol_sizes(path):
    listing = run("llvm-nm-22", "--print-size", "--defined-only", "--radix=d", path).stdout
    return {
        name: int(size)
        for _, size, kind, name in map(str.split, listing.splitlines())
        if kind in "TtW" and int(size) > 0
    }


def kernel_metadata(path):
    notes = run("llvm-readelf-22", "--notes", path).stdout
    kernels = [
        dict(re.findall(r"^ {0,4}\.(\w+): +(\S+)$", entry, re.MULTILINE))
        for entry in notes.split("\n  - ")[1:]
    ]
    return {kernel["name"]: kernel for kernel in kernels if "name" in kernel}


def test_code_and_stack_sizes_are_the_objects(kiln, modules, tmp_path):
    output = tmp_path / "m.o"
    functions = by_name(
        kiln.reply(modules["stb-image_write"].path, "--stack-size-section", output=output)
    )
    assert {name: f["codeBytes"] for name, f in functions.items()} == symbol_sizes(output)
    listing = run("llvm-readelf-22", "--stack-sizes", output).stdout
    stacks = {name: int(size) for size, name in re.findall(r"^ +(\d+) +(\w+)$", listing, re.M)}
    assert max(stacks.values()) > 1000
    assert {name: functions[name]["stackBytes"] for name in stacks} == stacks
    assert not any("vgprs" in function for function in functions.values())


@pytest.mark.parametrize("cpu", ["gfx90a", "gfx1030", "gfx1201"])
def test_kernel_resources_are_the_objects(kiln, tmp_path, cpu):
    module = front_end(CASES / "programs" / "kernels.cl", tmp_path / "m.bc", *amdgpu(cpu))
    output = tmp_path / "m.o"
    functions = by_name(kiln.reply(module, output=output))
    kernels = {name: f for name, f in functions.items() if f["kernel"]}
    metadata = kernel_metadata(output)
    assert kernels.keys() == metadata.keys() and "greedy" in functions
    for name, kernel in kernels.items():
        assert {ours: kernel[ours] for ours in METADATA} == {
            ours: int(metadata[name][theirs]) for ours, theirs in METADATA.items()
        }
        assert kernel["codeBytes"] == symbol_sizes(output)[name]
    assert kernels["uses_lds"]["ldsBytes"] == 32768
    assert kernels["uses_scratch"]["scratchBytes"] >= 1200
    assert kernels["spills"]["vgprSpills"] > 0
    assert kernels["calls_out"]["dynamicStack"]

    assembly = kiln.compile(module, "--emit=asm").decode()
    printed = dict(re.findall(r"\.amdhsa_kernel (\w+).*?; Occupancy: (\w+)", assembly, re.DOTALL))
    for name in ("plain", "uses_lds", "uses_scratch", "spills"):
        assert kernels[name]["occupancy"] == int(printed[name])
    # The back end leaves this one as a formula. The figures are those of the GPUs' register files.
    assert printed["calls_out"] == "occupancy" and kernels["calls_out"]["vgprs"] >= 101
    assert kernels["calls_out"]["occupancy"] == {"gfx90a": 4, "gfx1030": 9, "gfx1201": 12}[cpu]


@pytest.mark.parametrize(
    "name, emit",
    [("stb-perlin", "asm"), ("darktable-dwt-gfx1100", "asm"), ("darktable-dwt-gfx1100", "hsaco")],
)
def test_other_outputs_have_the_same_figures(kiln, modules, name, emit):
    path = modules[name].path
    assert by_name(kiln.reply(path, "--emit", emit)) == by_name(kiln.reply(path)) != {}


def test_ir_sizes_are_counted_before_and_after(kiln, tmp_path):
    module = write(
        tmp_path,
        RISCV
        + """
@g = global i32 0
declare void @outside()
define internal i32 @one() {
  ret i32 1
}
define i32 @f() {
  br label %next
next:
  %x = call i32 @one()
  ret i32 %x
}""",
    )
    statistics = kiln.reply(module)["statistics"]
    assert statistics["irBefore"] == {"functions": 2, "blocks": 3, "instructions": 4, "globals": 1}
    assert statistics["irAfter"] == {"functions": 1, "blocks": 1, "instructions": 1, "globals": 1}


def test_times_by_phase_and_on_request_by_pass(kiln):
    statistics = kiln.reply(SMALL, "--no-cache")["statistics"]
    assert [phase["phase"] for phase in statistics["phases"]] == [
        "QUEUE",
        "PARSE",
        "VERIFY",
        "OPTIMIZE",
        "CODEGEN",
        "MEASURE",
    ]
    assert statistics["passes"] == []

    statistics = kiln.reply(SMALL, "--time-passes")["statistics"]
    assert {("OPTIMIZE", "LoopVectorizePass"), ("CODEGEN", "riscv-isel")} <= {
        (entry["phase"], entry["name"]) for entry in statistics["passes"]
    }
    for phase in statistics["phases"]:
        assert phase["seconds"] >= sum(
            entry["seconds"] for entry in statistics["passes"] if entry["phase"] == phase["phase"]
        )


def test_peak_memory_is_each_jobs_own(kiln, tmp_path):
    def peak(module):
        return int(kiln.reply(module, "--no-cache")["statistics"]["peakMemoryBytes"])

    size = 60 << 20
    large = write(
        tmp_path,
        f"{RISCV}@t = global {{i8, [{size} x i8]}} " f"{{i8 1, [{size} x i8] zeroinitializer}}",
    )
    assert peak(large) > peak(SMALL) + size * 0.9


def test_a_name_that_is_not_utf8_is_escaped(kiln, tmp_path):
    module = write(tmp_path, RISCV + 'define void @"caf\\E9\\1B[31m"() {\n ret void\n}')
    reply = kiln.reply(module, "--remarks=prologepilog")
    assert list(by_name(reply)) == [reply["remarks"][0]["function"]] == ["caf\\xe9\x1b[31m"]
    assert "caf\\xe9\\x1b[31m" in kiln("compile", module, "--stats", "-o/dev/null").stderr
