"""The worst stack along calls, beside the stack that a program really uses under qemu."""

import re

import pytest

from reports.firmware import SOURCES, build, compiler, report, stack_used, stacks
from support.modules import write
from support.projects import source_of
from support.tools import run

CHAIN = "main first second third choose early many last_act aligned large".split()
FACTS = """
function { name: "grows" dynamic_frame_bytes: 112 }
function { name: "dispatch" indirect_calls: "on_*" }
function { name: "even" recursion_depth: 6 }
"""


def check(kiln, image, isa, slack=200):
    used = stack_used(image, isa)
    for what in (image, image.parent / "objects"):
        start = stacks(kiln, what)["_start"]
        assert start["unbounded"] == ""
        assert 9000 < used <= start["bytes"] <= used + slack
        assert [name for name in start["names"] if name in CHAIN] == CHAIN


@pytest.mark.parametrize("isa", ["rv32imac", "rv64gc"])
@pytest.mark.parametrize("by", ["clang", "gcc"])
@pytest.mark.parametrize(
    "flags", ["-O0", "-O2 -g", "-Oz -ffunction-sections", "-Os -fno-omit-frame-pointer -fPIC"]
)
def test_the_bound_is_close_above_what_is_used(kiln, tmp_path, by, isa, flags):
    check(kiln, build(tmp_path, *flags.split(), by=by, isa=isa), isa)


def test_it_sees_through_the_routines_of_a_search(kiln, tmp_path):
    env = {**kiln.env, "KILN_SEARCH": "1", "KILN_STRICT": "1"}
    text = (SOURCES / "main.c").read_text()
    text += "".join(f"KEEPER(more{n}, choose(a + {n}) / {n})\n" for n in range(3, 30))
    source = write(tmp_path, text, "main.c")
    image = build(tmp_path, "-Oz", "-g", source=source, by="kiln-cc", env=env)
    assert "__riscv_save" in run("llvm-nm-22", image).stdout
    check(kiln, image, "rv32imac")


def test_it_sees_through_libgccs(kiln, tmp_path):
    image = build(tmp_path, "-Os", "-msave-restore", by="gcc", isa="rv64gc", link=["-lgcc"])
    assert "__riscv_save" in run("llvm-nm-22", image).stdout
    check(kiln, image, "rv64gc")


@pytest.mark.parametrize(
    "by, isa", [("clang", "rv32imac_zcmp"), ("clang", "rv64im"), ("gcc", "rv64gc")]
)
def test_each_frame_of_a_real_program_is_the_compilers(kiln, corpus, tmp_path, by, isa):
    for name in ("lvm", "lstrlib", "lparser"):
        headers = ["-isystem", "/usr/riscv64-linux-gnu/include", "-idirafter", tmp_path]
        (tmp_path / "gnu").mkdir(exist_ok=True)
        for stubs in ("ilp32", "lp64"):
            (tmp_path / f"gnu/stubs-{stubs}.h").touch()
        source = source_of("lua5.4") / f"src/{name}.c"
        run(*compiler(by, isa), *headers, "-O2", "-fstack-usage", "-c", source, cwd=tmp_path)
        said = re.findall(r":([\w.]+)\t(\d+)\tstatic", (tmp_path / f"{name}.su").read_text())
        functions = report(kiln, tmp_path / f"{name}.o")["functions"]
        frames = {re.sub(r"\.\d+$", "", f["name"]): f["figures"]["stackBytes"] for f in functions}
        assert frames == {re.sub(r"\.\d+$", "", name): int(size) for name, size in said}
        assert not any(f["figures"].get("dynamicStack") for f in functions)


@pytest.mark.parametrize("by", ["clang", "gcc"])
@pytest.mark.parametrize("level", ["-O0", "-Os"])
def test_it_says_where_there_is_no_bound_until_a_budget_gives_the_facts(kiln, tmp_path, by, level):
    image = build(tmp_path, level, "-g", source="unbounded.c", by=by)
    found = stacks(kiln, image)
    assert re.fullmatch(
        r"grows has a frame that grows.*unbounded.c:1[01]", found["on_large"]["unbounded"]
    )
    assert re.fullmatch(
        r"dispatch has an indirect call at .*unbounded.c:23", found["dispatch"]["unbounded"]
    )
    assert re.match(r"even recurses at .*unbounded.c:26", found["main"]["unbounded"])
    assert found["on_small"]["unbounded"] == ""

    used = stack_used(image, "rv32imac")
    start = stacks(kiln, image, "--budget", write(tmp_path, FACTS, "budget"))["_start"]
    assert start["unbounded"] == "" and used <= start["bytes"] <= used + 100

    def gate(facts, most, status):
        rule = f'function {{ name: "_start" max_call_stack_bytes: {most} }}'
        budget = write(tmp_path, facts + rule, "budget")
        return kiln("diff", image, image, "--budget", budget, status=status).stdout

    assert "Passed" in gate(FACTS, start["bytes"], 0)
    assert "along _start > main > even" in gate(FACTS, start["bytes"] - 1, 1)
    for fact in FACTS.strip().splitlines():
        assert "has a stack with no bound" in gate(FACTS.replace(fact, ""), 60000, 1)
    assert 'no function "off_*"' in gate(FACTS.replace("on_*", "off_*"), 60000, 1)


def test_a_function_that_is_not_in_the_build_needs_a_fact(kiln, tmp_path):
    source = write(tmp_path, "int puts(char*); int f(void) { return puts(0) + 1; }", "f.c")
    run(*compiler("clang", "rv32imac"), "-O2", "-c", source, cwd=tmp_path)
    assert (
        stacks(kiln, tmp_path)["f"]["unbounded"]
        == "f has a call of puts, which is not in the build"
    )
    budget = write(tmp_path, 'function { name: "puts" assume_stack_bytes: 80 }', "budget")
    found = stacks(kiln, tmp_path, "--budget", budget)["f"]
    assert (found["bytes"], found["unbounded"]) == (96, "")
    kiln("diff", tmp_path, tmp_path, "--budget", budget)


def test_a_strong_function_takes_the_place_of_a_weak_one(kiln, tmp_path):
    weak = "__attribute__((weak)) void hook(void) {} void run(void) { hook(); }"
    strong = "void hook(void) { volatile char a[640]; a[a[0]] = 1; }"
    for name, text in (("weak.c", weak), ("strong.c", strong)):
        run(*compiler("clang", "rv32imac"), "-O2", "-c", write(tmp_path, text, name), cwd=tmp_path)
    assert stacks(kiln, tmp_path)["run"]["bytes"] == 640


def test_the_report_lists_each_missing_fact_and_doubts_the_budget(kiln, tmp_path):
    image = build(tmp_path, "-Os", "-g", source="unbounded.c")
    missing = {(f["function"], f["key"]) for f in report(kiln, image)["missingFacts"]}
    assert missing == set(re.findall(r'name: "(\w+)" (\w+)', FACTS))
    assert re.search(r"indirect_calls +dispatch +dispatch has", kiln("report", image).stdout)

    mistyped = FACTS.replace("on_*", "off_*") + "max_flash_bytes: 1"
    found = report(kiln, image, "--budget", write(tmp_path, mistyped, "budget"))
    assert [fact["function"] for fact in found["missingFacts"]] == ["dispatch"]
    assert {(problem["level"], problem["rule"]) for problem in found["problems"]} == {
        ("warning", "gate/idle_rule"),
        ("warning", "budget/max_flash_bytes"),
    }


@pytest.mark.parametrize("name", ["dsp::*", "dsp::fir", "dsp::fir<400>", "int dsp::fir<400>"])
def test_a_rule_names_a_template_as_people_write_it(kiln, tmp_path, name):
    text = """namespace dsp {
      template <int N> int fir(int i) { volatile int a[N]; return a[i]; }
      template int fir<400>(int);
      int gain(int i) { return i * 3; }
    }"""
    run(*compiler("clang", "rv32imac"), "-O2", "-c", write(tmp_path, text, "f.cc"), cwd=tmp_path)
    budget = write(tmp_path, f'function {{ name: "{name}" max_call_stack_bytes: 99 }}', "budget")
    said = kiln("diff", tmp_path, tmp_path, "--budget", budget, status=1).stdout
    assert re.search(r"fir<400>\(int\) +can take 16\d\d bytes of stack", said)


def test_a_diff_shows_the_stack_of_a_new_entry(kiln, tmp_path):
    old = "int f(void) { return 1; }"
    for name, text in (
        ("old", old),
        ("new", old + "void isr(int i) { volatile char a[320]; a[i] = 1; }"),
    ):
        (tmp_path / name).mkdir()
        source = write(tmp_path / name, text, "f.c")
        run(*compiler("clang", "rv32imac"), "-O2", "-c", source, cwd=tmp_path / name)
    assert re.search(r"new -> 320 +isr", kiln("diff", tmp_path / "old", tmp_path / "new").stdout)
