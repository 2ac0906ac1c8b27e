"""Code whose ways are hard to follow, and what its stack must be found to be."""

import pytest

from reports.firmware import compiler, stacks
from support.modules import write
from support.tools import BIN, run

HEAD = """#define KEEP __attribute__((noinline))
KEEP int deep(int i) { volatile char a[2000]; a[i] = 1; return a[0]; }
KEEP int leaf(int i) { __asm__ volatile("" : "+r"(i)); return i; }
volatile int v;
"""
SCRIPT = """SECTIONS {
  .text 0x10000 : { *(.text) }
  OVERLAY 0x20000 : AT(0x30000) { .first { *(.first) } .second { *(.second) } }
}"""

both = pytest.mark.parametrize("by", ["clang", "gcc"])


def cases(numbers, body):
    return "".join(f"case {n}: {body.replace('#', str(n))}\n" for n in numbers)


@pytest.fixture
def found(kiln, tmp_path):
    """The stack of `f`, from its object and from its image."""

    def build(text, by="clang", *flags, name="f.c", facts=None):
        source = write(tmp_path, text, name)
        run(*compiler(by, "rv32imac"), "-O2", *flags, "-c", source, cwd=tmp_path)
        link = ["ld.lld-22", "-e", "f", "f.o", "-o", "f.elf"]
        run(*link, *["-T", write(tmp_path, SCRIPT, "link.ld")] * (".first" in text), cwd=tmp_path)
        budget = ["--budget", write(tmp_path, facts, "budget")] if facts else []
        rows = [stacks(kiln, tmp_path / file, *budget)["f"] for file in ("f.o", "f.elf")]
        return [(row["bytes"], row["unbounded"]) for row in rows]

    return build


@both
@pytest.mark.parametrize("position", ["-fno-pic", "-fPIE"])
@pytest.mark.parametrize("otherwise", ["return 0;", "__builtin_unreachable();"])
def test_a_switch_before_the_frame_and_one_in_it(found, by, position, otherwise):
    text = f"""int f(int a, int b) {{
      switch (a) {{ {cases(range(6), "v = a * #; v = # ^ b; return v + #;")}
        case 6: break; default: {otherwise} }}
      volatile char own[1000];
      own[b] = leaf(b);
      switch (b) {{ {cases(range(6), "v = # * b; return own[#] + # * own[b];")}
        case 6: return deep(a) + own[1]; default: {otherwise} }}
    }}"""
    for size, unbounded in found(HEAD + text, by, position):
        assert 3000 < size < 3100 and not unbounded


@both
def test_a_switch_with_a_case_that_cannot_be(found, by):
    text = f"""int f(int a) {{
      switch (a) {{ {cases([0, 1, 2, 4, 5], "v = a * #; return v + #;")}
        case 6: return deep(a) + 1; }}
      __builtin_unreachable();
    }}"""
    for size, unbounded in found(HEAD + text, by):
        assert 2000 < size < 2100 and not unbounded


@both
@pytest.mark.parametrize("level", ["-O0", "-O2", "-Os"])
def test_alloca_in_a_loop_without_end(found, by, level):
    text = "void f(void) { for (;;) leaf((int)__builtin_alloca(512)); }"
    for _, unbounded in found(HEAD + text, by, level):
        assert "grows at run time" in unbounded


def test_arguments_below_an_array_of_variable_length(found):
    text = f"""KEEP int many(int n, ...) {{ return leaf(n); }}
      int f(int n) {{ char a[n]; return many(n, {"a, " * 107} a) + 1; }}"""
    facts = 'function { name: "f" dynamic_frame_bytes: 64 }'
    for size, unbounded in found(HEAD + text, facts=facts):
        assert 464 < size < 560 and not unbounded


@pytest.mark.parametrize("kind", ["", ".type f, @function"])
@pytest.mark.parametrize("last", ["nop", "call leaf"])
def test_assembly_without_sizes_runs_on(found, kind, last):
    text = f""".globl f\n{kind}\nf: addi sp, sp, -16\n{last}
      more: addi sp, sp, -2000\n addi sp, sp, 2016\n ret\nleaf: ret\n"""
    assert found(text, name="f.S") == [(2016, "")] * 2


def test_a_call_into_overlays(found):
    text = """#define IN(name) __attribute__((noinline, section(name)))
      IN(".first") int one(int i) { volatile char a[800]; return a[i]; }
      IN(".second") int two(int i) { volatile char a[16]; return a[i]; }
      int f(int i) { return one(i) + 1; }"""
    assert found(text) == [(816, "")] * 2


def test_an_interpreter_costs_memory_in_step_with_its_labels(kiln, tmp_path):
    labels = range(1500)
    text = ".globl f\nf: addi sp, sp, -16\n"
    jump = "lbu a1, (a0)\n slli a1, a1, 2\n la a2, .Ltable\n add a1, a1, a2\n lw a1, (a1)\n jr a1\n"
    text += jump + "".join(f".L{n}: addi a0, a0, 1\n{jump}" for n in labels)
    text += ".size f, .-f\n.section .rodata\n.Ltable:\n" + "".join(f".word .L{n}\n" for n in labels)
    run(*compiler("clang", "rv32imac"), "-c", write(tmp_path, text, "f.S"), cwd=tmp_path)
    assert stacks(kiln, tmp_path / "f.o")["f"]["bytes"] == 16
    # With what is known at each jump kept for each label, it would take over 1 GB.
    run("prlimit", f"--data={400 << 20}", BIN / "kiln", "report", tmp_path / "f.o")
