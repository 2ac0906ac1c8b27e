"""Naming, tuning and turning off the transforms, and what they report."""

import json

import pytest

from support.tools import CASES, RV64GCV, front_end
from transforms.targets import TRANSFORM_CASES, counters, kiln_flags

# For each optimising pass: a case, its CPU, the event it reports, and a setting that stops it.
PASSES = {
    "kiln-vector-idiom": (
        "vector-idiom/gain-source-two-locals.ll",
        "gfx90a",
        "AccessSplit",
        "max-bytes=8",
    ),
    "kiln-flatten-allocas": (
        "struct-alloca/gain-float4-array.ll",
        "gfx90a",
        "Flattened",
        "max-registers=8",
    ),
    "kiln-narrow-buffer-iv": (
        "indvars-addrspace/gain-fat-pointer-i64-index.ll",
        "gfx90a",
        "CounterNarrowed",
        "max-operations=0",
    ),
    "kiln-narrow-masked-mem": ("masked-mem/gain-middle.ll", "rv64gcv", "LoadNarrowed", None),
    "kiln-evl-iv": ("evl-iv/gain-pointer-bump.ll", "rv64gcv", "PointersAdvanced", "max-pointers=1"),
}


def arguments(name):
    return [TRANSFORM_CASES / PASSES[name][0], *kiln_flags(PASSES[name][1])]


def test_targets_lists_every_transform(kiln):
    listed = {t["name"]: t for t in json.loads(kiln("targets", "--json").stdout)["transforms"]}
    assert listed.pop("kiln-lower-strided-buffers")["required"]
    assert listed.keys() == PASSES.keys()
    assert all(t["parameters"] and not t.get("required") for t in listed.values())


@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize("pipeline", ["-O1", "-O2", "-O3", "-Os", "-Oz", "--passes={}"])
def test_pass_runs_and_reports(kiln, name, pipeline):
    reply = kiln.reply(*arguments(name), pipeline.format(name), "--remarks=kiln")
    event = PASSES[name][2]
    assert counters(reply)[f"{name}.{event}"] == 1
    assert ("PASSED", name, event, "k") in [
        (r["kind"], r["pass"], r["name"], r["function"]) for r in reply["remarks"]
    ]


@pytest.mark.parametrize("name", PASSES)
def test_pass_can_be_turned_off(kiln, name):
    stock = kiln.compile(*arguments(name), "--stock")
    assert kiln.compile(*arguments(name), f"--disable-pass={name}") == stock
    assert kiln.compile(*arguments(name)) != stock
    assert counters(kiln.reply(*arguments(name), "-O0")) == {}


@pytest.mark.parametrize("name", [name for name in PASSES if PASSES[name][3]])
def test_threshold_gives_a_missed_remark(kiln, name):
    setting = PASSES[name][3]
    reply = kiln.reply(*arguments(name), f"--passes={name}<{setting}>", "--remarks=kiln")
    assert counters(reply).keys() == {f"{name}.Missed"}
    assert reply["remarks"][0]["kind"] == "MISSED"
    assert setting.split("=")[0] in reply["remarks"][0]["message"]


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--disable-pass=kiln-evl"], "not one of Kiln's transforms"),
        (["--disable-pass=kiln-lower-strided-buffers"], "cannot be disabled"),
        (
            ["--passes=kiln-evl-iv<pointers=1>"],
            "'pointers'; it takes max-pointers, trips-per-pointer",
        ),
        (["--passes=kiln-evl-iv<max-pointers=many>"], "needs a whole number"),
        (["--passes=kiln-evl-iv", "--stock"], "it is also turned off"),
    ],
)
def test_wrong_option_is_refused(kiln, flags, message):
    result = kiln("compile", *arguments("kiln-evl-iv"), *flags, "-o", "/dev/null", status=None)
    assert result.returncode != 0 and message in result.stderr


def test_a_vector_loops_remark_has_a_position(kiln, tmp_path):
    source = CASES / "programs" / "vectors.c"
    module = front_end(source, tmp_path / "m.bc", *RV64GCV, "-gline-tables-only")
    remarks = kiln.reply(module, "--remarks=kiln-evl-iv")["remarks"]
    assert remarks and all(remark["line"] > 0 for remark in remarks)
