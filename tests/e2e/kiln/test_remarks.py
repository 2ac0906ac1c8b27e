"""Remarks are clang's, filtered and capped."""

import re

import pytest

from support.modules import SMALL, SMALL_KERNEL
from support.tools import CASES, RV64GCV, front_end, run

FOLDER = CASES / "programs"


@pytest.fixture(scope="module")
def module(tmp_path_factory):
    output = tmp_path_factory.mktemp("remarks") / "m.bc"
    return front_end("options.c", output, *RV64GCV, "-gline-tables-only", cwd=FOLDER)


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ("--remarks-passed", "-Rpass"),
        ("--remarks-missed", "-Rpass-missed"),
        ("--remarks-analysis", "-Rpass-analysis"),
    ],
)
def test_they_print_as_clang_prints_them(kiln, module, ours, theirs):
    passes = "inline|loop-vectorize|loop-unroll"
    expected = run(
        "clang-22",
        *RV64GCV,
        "-O2",
        "-gline-tables-only",
        f"{theirs}={passes}",
        "-fno-caret-diagnostics",
        "-c",
        "options.c",
        "-o",
        "/dev/null",
        cwd=FOLDER,
    ).stderr
    assert "remark:" in expected
    assert kiln("compile", module, "--stock", f"{ours}={passes}", "-o/dev/null").stderr == expected


def test_saved_yaml_is_clangs(kiln, module, tmp_path):
    run(
        "clang-22",
        *RV64GCV,
        "-O2",
        "-fsave-optimization-record",
        "-Rpass-analysis=.*",
        "-c",
        module,
        "-o",
        "m.o",
        cwd=tmp_path,
    )
    result = kiln(
        "compile", module, "--stock", "--save-remarks", tmp_path / "ours.yaml", "-o/dev/null"
    )
    assert result.stderr == ""
    assert (tmp_path / "ours.yaml").read_text() == (tmp_path / "m.opt.yaml").read_text()


def test_a_remark_has_its_position_and_arguments(kiln, module):
    remarks = kiln.reply(module, "--remarks-passed=^loop-vectorize$")["remarks"]
    [remark] = [r for r in remarks if r["function"] == "sum" and r["name"] == "Vectorized"]
    assert (remark["kind"], remark["pass"]) == ("PASSED", "loop-vectorize")
    line = (FOLDER / remark["file"]).read_text().splitlines()[remark["line"] - 1]
    assert line[remark["column"] - 1 :].startswith("for (int i = 0; i < n; i++) total")
    assert "".join(argument["value"] for argument in remark["arguments"]) == remark["message"]
    assert "VectorizationFactor" in [argument["key"] for argument in remark["arguments"]]


def test_the_back_end_reports_too_and_only_when_asked(kiln):
    assert kiln.reply(SMALL_KERNEL)["remarks"] == []
    remarks = kiln.reply(SMALL_KERNEL, "--remarks=kernel-resource|prologepilog")["remarks"]
    assert {r["pass"] for r in remarks} == {"kernel-resource-usage", "prologepilog"}


def test_the_cap_counts_what_it_drops(kiln, module):
    every = kiln.reply(module, "--remarks=.*")
    capped = kiln.reply(module, "--remarks=.*", "--max-remarks=5")
    assert {r["kind"] for r in every["remarks"]} == {"PASSED", "MISSED", "ANALYSIS"}
    assert every["remarksDropped"] == 0
    assert capped["remarks"] == every["remarks"][:5]
    assert capped["remarksDropped"] == len(every["remarks"]) - 5
    printed = kiln("compile", module, "--remarks=.*", "--max-remarks=5", "-o/dev/null").stderr
    assert f"{capped['remarksDropped']} more remarks were dropped" in printed


def test_without_line_tables_a_remark_names_its_module(kiln):
    printed = kiln("compile", SMALL, "--remarks-passed=loop-vectorize", "-o/dev/null").stderr
    assert re.fullmatch(
        r".*loop.ll: remark: vectorized loop .*\[-Rpass=loop-vectorize\]\n", printed
    )


@pytest.mark.parametrize("name", ["stb-image_write", "darktable-liquify-gfx90a"])
def test_asking_for_remarks_and_times_changes_no_code(kiln, modules, name):
    path = modules[name].path
    assert kiln.compile(path, "--remarks=.*", "--time-passes") == kiln.compile(path)


def test_the_reason_for_a_failed_pragma_comes_with_any_filter(kiln, tmp_path):
    source = tmp_path / "s.c"
    source.write_text(
        "void g(int);\nvoid f(int n) {\n#pragma clang loop vectorize(enable)\n"
        "  for (int i = 0; i < n; i++) g(i);\n}\n"
    )
    module = front_end(source, tmp_path / "m.bc", *RV64GCV, "-gline-tables-only")
    printed = kiln("compile", module, "--remarks=loop-vectorize", "-o/dev/null").stderr
    assert "call instruction cannot be vectorized [-Rpass-analysis]" in printed
