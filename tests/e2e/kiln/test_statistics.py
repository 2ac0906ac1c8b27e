"""Statistics agree with what LLVM's tools read from the object."""

import re

import pytest

from support.modules import RISCV, SMALL, SMALL_KERNEL, write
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
    expected = by_name(kiln.reply(path))
    if emit == "hsaco":
        expected = {name: figures for name, figures in expected.items() if figures["kernel"]}
    assert by_name(kiln.reply(path, "--emit", emit)) == expected != {}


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
    # Its time is in that of the passes which asked for it.
    assert "DominatorTreeAnalysis" not in {entry["name"] for entry in statistics["passes"]}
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


LIMITED = """
#define GROUP(size) __attribute__((reqd_work_group_size(size, 1, 1))) kernel void
GROUP(256) unlimited(void) {}
GROUP(256) vgprs(void) { __asm volatile("" ::: "v100"); }
GROUP(256) fewer_vgprs(void) { __asm volatile("" ::: "v95"); }
GROUP(256) one_more_vgpr(void) { __asm volatile("" ::: "v96"); }
GROUP(256) sgprs(void) { __asm volatile("" ::: "s101"); }
GROUP(256) lds(void) { volatile local char tile[16384]; tile[0] = 1; }
GROUP(256) both(void) { volatile local char tile[16384]; tile[0] = 1; __asm("" ::: "v100"); }
__attribute__((amdgpu_waves_per_eu(1, 2))) GROUP(256) asked(void) {}
GROUP(768) group(void) {}
GROUP(768) group_too(void) { volatile local char tile[32768]; tile[0] = 1; }
"""


def test_what_limits_occupancy_is_named(kiln, tmp_path):
    source = write(tmp_path, LIMITED, "limited.cl")
    module = front_end(source, tmp_path / "m.bc", *amdgpu("gfx90a"), "-gline-tables-only")
    kernels = {name: f for name, f in by_name(kiln.reply(module)).items() if f["kernel"]}
    assert {name: (k["occupancy"], *k["occupancyLimits"]) for name, k in kernels.items()} == {
        "unlimited": (8,),
        "vgprs": (4, "VGPRS"),
        "fewer_vgprs": (5, "VGPRS"),
        "one_more_vgpr": (4, "VGPRS"),
        "sgprs": (7, "SGPRS"),
        "lds": (4, "LDS"),
        "both": (4, "VGPRS", "LDS"),
        "asked": (2, "WAVES_ATTRIBUTE"),
        "group": (6, "WORKGROUP_SIZE"),
        "group_too": (6, "LDS", "WORKGROUP_SIZE"),
    }
    assert kernels["vgprs"]["vgprsForMoreWaves"] == kernels["fewer_vgprs"]["vgprs"] == 96
    assert kernels["vgprs"]["maxOccupancy"] == 8
    assert kernels["vgprs"]["file"].endswith("limited.cl") and kernels["vgprs"]["line"] == 4


@pytest.mark.parametrize("module", [SMALL, SMALL_KERNEL])
def test_text_positions_are_lines_of_the_ir_and_leave_the_code_alone(kiln, tmp_path, module):
    plain = by_name(kiln.reply(module))
    lines = module.read_text().splitlines()
    # Twice, since a cached reply must not answer for another name.
    for name in ("first.ll", "second.ll"):
        path = write(tmp_path, module.read_text(), name)
        (function,) = by_name(kiln.reply(path, "--text-positions")).values()
        assert function["file"] == str(path) and lines[function["line"] - 1].startswith("define")
        assert {**function, "file": "", "line": 0} == plain[function["name"]]


def test_text_positions_need_text(kiln, modules):
    path = modules["stb-perlin"].path
    result = kiln("compile", path, "--text-positions", "-o/dev/null", status=1)
    assert "is bitcode, which has no lines" in result.stderr


@pytest.mark.parametrize("flag", ["--stock", "--incremental", "--emit=asm"])
def test_functions_without_names_are_counted(kiln, tmp_path, flag):
    module = tmp_path / "unnamed.ll"
    module.write_text(
        'target triple = "riscv64-unknown-linux-gnu"\n'
        "@table = global [2 x ptr] [ptr @0, ptr @1]\n"
        "define internal i32 @0() { ret i32 0 }\n"
        "define internal i32 @1() { ret i32 1 }\n"
    )
    functions = kiln.reply(module, flag)["statistics"]["functions"]
    assert sorted(function["name"] for function in functions) == ["__unnamed_1", "__unnamed_2"]
