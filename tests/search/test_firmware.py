"""What works with clang's inlining and clang's calls must work with a search's."""

import re

import pytest

from search.running import FEW, RV32IMAC
from support.modules import write
from support.tools import BIN, run

# Callers that save registers, and that have too little in common to outline.
UNLIKE = "".join(
    f"int unlike{n}(int a, int b) {{ return log_it(log_it(a) * b + {n}) / a % b + {n}; }}"
    for n in range(20)
)
KICK = "static inline void kick(volatile int* r, int v) { r[1] = 0x45670123; r[2] = v; r[3] = -v; }"
KICKERS = "".join(f"void u{n}(volatile int* r, int v) {{ kick(r + {n}, v); }}" for n in (1, 9, 19))


@pytest.fixture
def assembly(kiln, tmp_path):
    """Clang's, and a search's."""

    def compile(text, *flags):
        source = write(tmp_path, FEW + UNLIKE + text, "m.c")
        command = ["clang-22", *RV32IMAC, "-Os", "-DEDIT=1", "-Werror", *flags, "-S", "-o-", source]
        env = {**kiln.env, "KILN_SEARCH": "1", "KILN_STRICT": "1"}
        return run(*command).stdout, run(BIN / "kiln-cc", *command, env=env).stdout

    return compile


def calls(text, function):
    body = re.search(rf"^{function}:.*?^\.Lfunc_end", text, re.M | re.S)[0]
    return set(re.findall(r"\t(?:call|tail)\t(?:t0, )?(\S+)", body))


@pytest.mark.parametrize("flags", [["-Os"], ["-Oz", "-g"]])
def test_a_function_in_a_section_of_its_own_gains_no_call_and_stays_there(assembly, flags):
    in_ram = """#define RAM __attribute__((section(".ram")))
    RAM void write(volatile int* r, int v) { kick(r, v); while (r[0] & 1) kick(r, v / 10); }
    RAM void erase(volatile int* r) { r[0] = 1; r[7] = 2; r[2] = r[9] * 3; r[4] = r[5] / 7; }
    void wipe(void) { erase(0x1000 + (volatile int*)0); }"""
    theirs, ours = assembly(KICK + KICKERS + "\n" + in_ram, *flags)
    assert "__riscv_save" in ours
    assert calls(ours, "write") <= calls(theirs, "write")
    assert calls(theirs, "wipe") <= calls(ours, "wipe")


def test_no_function_gains_a_call_without_outlining(assembly):
    theirs, ours = assembly(KICK + KICKERS, "-mno-outline")
    assert calls(ours, "u1") == calls(theirs, "u1") == set()


def test_a_handlers_end_is_not_outlined(assembly):
    handler = (
        '__attribute__((interrupt("machine"))) void h%d(void) { d = %d; a = b + c; b = a * c; }'
    )
    _, ours = assembly("volatile int a, b, c, d;" + "".join(handler % (n, n) for n in range(4)))
    assert "__riscv_save" in ours and calls(ours, "h1") == set()


@pytest.mark.parametrize("flags", [[], ["-g"]])
def test_outlined_code_makes_no_call_that_a_backtrace_would_stop_at(assembly, flags):
    _, ours = assembly("", *flags)
    assert "__riscv_save" in ours
    for name in re.findall(r"^(OUTLINED_FUNCTION_\d+):", ours, re.M):
        assert not re.search(r"\tcall\t", ours.split(f"\n{name}:")[1].split(".Lfunc_end")[0])


def test_a_freestanding_program_needs_no_memcpy_that_it_did_not(assembly):
    text = """static inline unsigned get(const unsigned* p, unsigned n) {
      unsigned v = 0; __builtin_memcpy(&v, p, n); return (v >> 3) * v + (v ^ 7); }
    unsigned g1(unsigned* p) { return get(p, 4); } unsigned g2(unsigned* p) { return get(p, 2); }
    unsigned g3(unsigned* p) { return get(p, 1); }"""
    theirs, ours = assembly(text, "-ffreestanding")
    assert "memcpy" not in theirs and ours == theirs
    assert "memcpy" in assembly(text)[1]


def test_a_call_that_clang_folds_away_gives_no_warning(assembly):
    text = """__attribute__((noinline, warning("reserved"))) void reserved(void) { log_it(0); }
    static inline void put(volatile int* r, unsigned n, int v) {
      if (n == 3) reserved(); r[n] = v; r[3] = v + n; r[4] = v * n; r[6] = v ^ n; }"""
    text += "".join(
        f"void u{n}(volatile int* r, int v) {{ put(r, {n}, v); }}" for n in (1, 2, 4, 5, 6)
    )
    theirs, ours = assembly(text)
    assert ours == theirs


def test_an_inline_function_that_is_defined_nowhere_is_never_left_for_the_linker(assembly):
    text = "inline int mix(int a, int b) { return (a * b + (a >> 3) ^ b) * 7 - a; }"
    _, ours = assembly(text + "int mixed(int a, int b) { return mix(a, b) + 1; }")
    assert "__riscv_save" in ours and calls(ours, "mixed") == set()
