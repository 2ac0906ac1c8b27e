"""What the back end says comes out as clang prints it, is cached, and compiles nothing twice."""

import os
import pty
import re
import subprocess
import termios

import pytest

from support.launcher import HIP, RISCV, SERVED, assert_same_as_clang, growth, handling
from support.launcher import observe
from support.tools import BIN, Kiln, amdgpu, run

FRAME = "void g(char*);\nvoid f(void) { char a[4096]; g(a); }\n"
OLD = 'void old(void) __attribute__((warning("gone")));\nvoid f(void) { old(); }\n'
LOOP = """void g(int);
void f(int* a, int n) {
#pragma clang loop vectorize(enable)
  for (int i = 0; i < n; ++i) { g(a[i]); if (a[i]) break; }
}
"""
LDS = "kernel void k(int i) { volatile local int t[%d]; t[i] = 1; }\n"
GPU = ["clang-22", *amdgpu("gfx1100"), "-x", "cl"]

# The compiler, its flags, the source, and what clang says.
WARNINGS = {
    "frame": (RISCV, "-Wframe-larger-than=1024", FRAME, "a.c:2:6: warning: stack frame size"),
    "attribute": (RISCV, "", OLD, "a.c:2:16: warning: call to 'old'"),
    "pragma": (RISCV, "", '#pragma GCC diagnostic ignored "-Wattribute-warning"\n' + OLD, "^$"),
    "silenced": (RISCV, "-w", OLD, "^$"),
    "loop": (RISCV, "", LOOP, "a.c:2:6: warning: loop not vectorized"),
    "loop with lines": (RISCV, "-g", LOOP, "a.c:4:3: warning: loop not vectorized"),
    "unknown file": (RISCV, "-g", '#line 7 "gen.y"\n' + LOOP, "could not determine the original"),
    "assembler": (RISCV, "", 'void f(void) { asm("nop\\n.warning \\"w\\""); }', "instantiated"),
    "local array": (GPU, "", LDS % 256, "warning: local memory global used by non-kernel"),
}
ERRORS = {
    "-Werror": (RISCV, "-Werror -fstack-usage", OLD, "a.c:2:16: error: call to 'old'"),
    "pragma": (RISCV, "", '#pragma GCC diagnostic error "-Wattribute-warning"\n' + OLD, "error:"),
    "attribute": (RISCV, "-fstack-usage", OLD.replace("warning", "error"), "a.c:2:16: error:"),
    "instruction": (
        RISCV,
        "",
        'void f(void) { asm("addi a0, a0, 99999"); }',
        "a.c:1:20: error: operand",
    ),
    "many": (RISCV, "-ferror-limit=0", "void f(void) {" + 'asm("no");' * 300 + "}", "300 errors"),
    "file scope": (RISCV, "", 'asm("nop\\nnonesuch");', "<inline asm>:2:1: error:"),
    "symbol": (RISCV, "", 'void f(void) { asm("j .Lnowhere"); }', "Undefined temporary symbol"),
    "constraint": (RISCV, "", 'void f(int x) { asm("" :: "I"(x)); }', "expects an integer"),
    "fatal": (RISCV, "-Wa,--fatal-warnings", 'asm(".warning \\"w\\"");', "error: w"),
    "resource": (GPU, "", LDS % 100_000, r"error: local memory \(400000\) exceeds limit"),
}


def compare(kiln, folder, compiler, flags, text, said):
    (folder / "src").mkdir()
    (folder / "src/a.c").write_text(text)
    (folder / "src/a.o").write_text("stale")
    command = [*compiler, "-O2", "-MD", *flags.split(), "-c", "a.c"]
    assert re.search(said, observe(command, folder / "work", folder / "src")[2])
    return handling(kiln, command, folder, folder / "src")


@pytest.mark.parametrize("name", WARNINGS)
def test_a_warning(fresh, tmp_path, name):
    assert compare(fresh, tmp_path, *WARNINGS[name]) == SERVED


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.slow if name == "many" else ()) for name in ERRORS],
)
def test_an_error(fresh, tmp_path, name):
    assert compare(fresh, tmp_path, *ERRORS[name]) == {"served": 3, "misses": 1, "hits": 2}


def test_an_error_of_the_front_ends_needs_no_service(fresh, tmp_path):
    assert compare(fresh, tmp_path, RISCV, "", "int a = b;", "undeclared") == {"command failed": 3}


def test_assembly_that_reads_a_file_is_finished_here_and_recorded(fresh, tmp_path):
    handled = compare(fresh, tmp_path, RISCV, "", 'asm(".data\\n.incbin \\"a.c\\"");', "^$")
    assert handled == {"assembly that reads a file": 3, "direct": 1}


@pytest.mark.parametrize("flags", [["-DHOST"], ["-DDEVICE"], ["-DDEVICE", "-Wno-error=#warnings"]])
def test_the_jobs_of_a_hip_command_speak_and_fail_in_order(fresh, sources, tmp_path, flags):
    (sources / "said.h").write_text(
        "#if defined(DEVICE) == defined(__HIP_DEVICE_COMPILE__)\n#warning here\n#endif\n"
    )
    command = [*HIP, "--offload-arch=gfx1030", "-Werror", *flags, "-include", "said.h", "-MD"]
    handled = handling(fresh, [*command, "-c", "transpose.hip"], tmp_path, sources)
    assert handled["command failed" if flags == ["-DDEVICE"] else "served"] == 3


@pytest.mark.parametrize("variable", ["KILN_INCREMENTAL", "KILN_SAVE_REPLY"])
@pytest.mark.parametrize("text", [OLD, LOOP])
def test_kilns_switches_change_no_message(fresh, tmp_path, variable, text):
    (tmp_path / "a.c").write_text(text)
    command = [*RISCV, "-O2", "-c", "a.c"]
    env = {**fresh.env, variable: "1", "KILN_STRICT": "1"}
    said = run(BIN / "kiln-cc", *command, cwd=tmp_path, env=env).stderr
    assert said == run(*command, cwd=tmp_path).stderr != ""


def on_terminal(command, folder, env, columns=0):
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, columns))
    subprocess.run(command, cwd=folder, env=env, stdout=terminal, stderr=terminal, check=True)
    os.close(terminal)
    said = os.read(reader, 1 << 16)
    os.close(reader)
    return said


@pytest.mark.parametrize("name, text", [("a.c", OLD), ("a.s", '.warning "of the assembler"\n')])
def test_the_size_of_the_terminal_counts_for_every_tool(fresh, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    command = [*RISCV, "-c", name]
    env = {**fresh.env, "NO_COLOR": "", "TERM": "xterm", "COLUMNS": ""}
    for columns in (30, 200, 30):
        expected = on_terminal(command, tmp_path, env, columns)
        assert on_terminal([BIN / "kiln-cc", *command], tmp_path, env, columns) == expected


def test_colours_and_widths_are_the_terminals_even_on_a_direct_hit(fresh, tmp_path):
    (tmp_path / "a.c").write_text(OLD)
    command = [*RISCV, "-c", "a.c"]

    def compare_each():
        for variables in ({"TERM": "xterm"}, {"TERM": "xterm", "COLUMNS": "30"}, {"TERM": "dumb"}):
            env = {**fresh.env, "NO_COLOR": "", **variables}
            expected = on_terminal(command, tmp_path, env)
            assert (b"\x1b[" in expected) == (env["TERM"] == "xterm")
            assert on_terminal([BIN / "kiln-cc", *command], tmp_path, env) == expected
            assert "\x1b" not in run(BIN / "kiln-cc", *command, cwd=tmp_path, env=env).stderr

    compare_each()
    assert growth(fresh, compare_each) == {"served": 6, "direct": 6}


@pytest.mark.parametrize("away", [False, True])
def test_the_front_end_finishes_what_the_service_does_not(fresh, sources, tmp_path, away):
    kiln = Kiln(KILN_SERVER=f"unix:{tmp_path}/none", XDG_CACHE_HOME=tmp_path) if away else fresh
    command = [*RISCV, "-O2", "-mllvm", "-enable-newgvn", "-c", "backend-warnings.c"]
    assert_same_as_clang(kiln, command, tmp_path / "work", sources, rounds=1)
    tracer = ["strace", "-f", "-etrace=execve,openat", "-o", tmp_path / "trace"]
    run(*tracer, BIN / "kiln-cc", *command, cwd=tmp_path / "work", env=kiln.env)
    trace = (tmp_path / "trace").read_text()
    assert re.findall(r'execve\(".*?([^/"]*)"', trace) == ["kiln-cc", "kiln-frontend"]
