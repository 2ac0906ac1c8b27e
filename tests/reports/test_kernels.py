"""Kernels' figures from binaries, beside the compiler's own."""

import json
import re

import pytest

from reports.firmware import report
from search.kernels import PRELUDE, hip_module, kernels_of, local_array, many_values
from support.modules import write
from support.tools import CASES, in_parallel, run

FIGURES = (
    "codeBytes vgprs agprs sgprs vgprSpills sgprSpills scratchBytes ldsBytes occupancy maxOccupancy"
    " occupancyLimits vgprsForMoreWaves dynamicStack"
).split()
HIP = [
    "clang-22",
    "-xhip",
    "-O2",
    "-nogpuinc",
    "-nogpulib",
    "-include",
    CASES / "builds/hip-launch.h",
]
GPUS = ["--offload-arch=gfx90a", "--offload-arch=gfx1100"]
TILE = """KERNEL void tile(float* p) {
  __attribute__((shared)) float s[1024]; s[THREAD] = *p; __builtin_amdgcn_s_barrier(); *p = s[7];
}"""


def kernels(kiln, *arguments):
    rows = report(kiln, *arguments)["functions"]
    return {
        (f["target"], f["figures"]["name"]): f["figures"] for f in rows if f["figures"]["kernel"]
    }


@pytest.mark.slow
def test_the_corpuss_kernels_have_the_compilers_figures(kiln, modules, tmp_path):
    def compare(module):
        path = tmp_path / f"{module.name}.o"
        said = kernels_of(kiln.reply(module.path, output=path))
        read = {name: figures for (_, name), figures in kernels(kiln, path).items()}
        assert read.keys() == said.keys()
        return [
            (name, key)
            for name in said
            for key in FIGURES
            if read[name].get(key) != said[name].get(key)
        ]

    assert sum(in_parallel(compare, [m for m in modules.values() if m.is_gpu]), []) == []


@pytest.mark.parametrize(
    "flags",
    [[], ["--offload-compress"], ["--offload-new-driver"], ["--offload-device-only"], ["-mcumode"]],
)
def test_each_gpus_code_is_found_in_a_hosts_object(kiln, tmp_path, flags):
    for name, text in (("a", TILE), ("b", many_values(9))):
        run(
            *HIP,
            *GPUS,
            *flags,
            "-fPIC",
            "-c",
            write(tmp_path, PRELUDE + text, f"{name}.hip"),
            cwd=tmp_path,
        )
    objects = [path for path in tmp_path.iterdir() if path.suffix != ".hip"]
    expected = {(gpu, name) for gpu in ("gfx90a", "gfx1100") for name in ("tile", "values_9")}
    assert kernels(kiln, *objects).keys() == expected
    if "--offload-device-only" not in flags:
        run("ld.lld-22", "-shared", *objects, "-o", tmp_path / "both.so")
        assert kernels(kiln, tmp_path / "both.so").keys() == expected
    assert len(report(kiln, tmp_path)["functions"]) == 4


@pytest.mark.parametrize("gpu", ["gfx900", "gfx942", "gfx1100"])
@pytest.mark.parametrize("emit", ["obj", "hsaco"])
def test_spills_include_a_callees_but_not_what_it_saves(kiln, tmp_path, gpu, emit):
    def callee(count):
        return many_values(count).replace("KERNEL", "DEVICE __attribute__((noinline))")

    text = callee(300) + callee(9).replace("  for", 'asm("" ::: "v40", "v41", "s50"); for')
    text += "DEVICE __attribute__((noinline)) void between(float* p) {"
    text += " values_9(p, 3); values_9(p, 4); *p = 1; }"
    text += "KERNEL void spills(float* p, int n) { values_300(p, n); }"
    text += "KERNEL void saves(float* p) { between(p); }"
    module = hip_module(tmp_path / "m.bc", text, gpu)
    said = kernels_of(kiln.reply(module, "-O3", "--emit", emit, output=tmp_path / "m.o"))
    read = {name: figures for (_, name), figures in kernels(kiln, tmp_path / "m.o").items()}
    for figures in (said, read):
        assert figures["spills"]["vgprSpills"] > 30 and figures["saves"]["scratchBytes"] > 0
        assert (figures["saves"]["vgprSpills"], figures["saves"]["sgprSpills"]) == (0, 0)


def test_scratch_is_traced_to_its_variables(kiln, tmp_path):
    text = """DEVICE __attribute__((noinline)) int pick(int* p) {
      short marks[600]; for (int i = 0; i < *p; i++) marks[p[i]] = i; return marks[p[1]]; }
    KERNEL void k(int* p) {
      int counts[1024]; for (int i = 0; i < *p; i++) counts[p[i]] = i; *p = counts[pick(p)]; }"""
    module = hip_module(tmp_path / "m.bc", text, "gfx90a", "-g")
    reply = write(tmp_path, json.dumps(kiln.reply(module, output=tmp_path / "m.o")), "reply")
    for what in (reply, tmp_path / "m.o"):
        assert re.search(r"k +counts \(4096 B\), marks \(1200 B\)", kiln("report", what).stdout)
    kiln(
        "compile",
        hip_module(tmp_path / "m.bc", "KERNEL void k() {}", "gfx90a"),
        "-o",
        tmp_path / "old.o",
    )
    assert (
        "which holds counts" in kiln("diff", tmp_path / "old.o", tmp_path / "m.o", status=1).stdout
    )


@pytest.mark.parametrize("gpu", ["gfx90a", "gfx1100"])
@pytest.mark.parametrize("size, more", [(64, 0), (256, 12288), (192, 28672), (1024, 49152)])
def test_a_launchs_occupancy_is_that_of_a_kernel_built_for_it(kiln, tmp_path, gpu, size, more):
    bound = f"KERNEL __attribute__((amdgpu_flat_work_group_size({size}, {size})))"
    fixed = TILE.replace("KERNEL", bound).replace("1024", str(1024 + more // 4))
    expected = kernels_of(kiln.reply(hip_module(tmp_path / "fixed.bc", fixed, gpu)))["tile"]
    kiln("compile", hip_module(tmp_path / "m.bc", TILE, gpu), "-o", tmp_path / "m.o")
    [actual] = kernels(
        kiln, tmp_path / "m.o", "--launch-size", size, "--dynamic-lds", more
    ).values()
    for key in ("occupancy", "occupancyLimits", "ldsBytes"):
        assert actual[key] == expected[key]


def test_a_launch_that_cannot_be_fails_the_gate(kiln, tmp_path):
    path = tmp_path / "m.o"
    kiln(
        "compile",
        hip_module(tmp_path / "m.bc", TILE + local_array(4, 1, "uniform"), "gfx90a"),
        "-o",
        path,
    )
    budget = write(tmp_path, 'function { name: "tile" dynamic_lds_bytes: 65000 }', "budget")
    said = kiln("diff", path, path, "--budget", budget, status=1).stdout
    assert re.search("tile .*cannot be launched so, limited by LDS", said) and "1 problem" in said
