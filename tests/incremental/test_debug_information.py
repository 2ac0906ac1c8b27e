"""An incremental object has one compile unit, which says what clang's does, to debuggers too."""

import itertools
import re
import subprocess
from pathlib import Path

import pytest

from incremental import dwarf
from incremental.units import compiled, cut, launched
from support.modules import write
from support.tools import RV64GCV, amdgpu, front_end, link_riscv, run, wait_for

PROGRAMS = Path(__file__).parent / "programs"


def assert_says_the_same(kiln, folder, *arguments):
    """Inlining decides which functions are left to describe, and so a few of the types."""
    command = ["clang-22", "-O2", *arguments, "-c", "-o"]
    theirs, ours = folder / "clang.o", folder / "ours.o"
    run(*command, theirs)
    launched(kiln, *command, ours)
    run("llvm-dwarfdump-22", "--verify", ours)
    assert ours.stat().st_size <= 1.2 * theirs.stat().st_size
    expected, actual = dwarf.declarations(theirs), dwarf.declarations(ours)
    assert sum(count for (_, tag, *_), count in actual.items() if "compile_unit" in tag) == 1
    # With line tables alone, LLVM leaves a callee's entry empty.
    lacking = {key for key in expected.keys() - actual.keys() if key[2:]}
    assert len(lacking) <= len(expected) / 100, sorted(lacking)[:5]
    assert actual.total() <= 1.05 * expected.total()
    assert len(dwarf.positions(ours) & dwarf.positions(theirs)) >= 0.9 * len(
        dwarf.positions(theirs)
    )
    return lacking


@pytest.mark.parametrize(
    "source, flags",
    [
        ("debugged.c", "-g"),
        ("debugged.c", "-g --target=riscv32-unknown-elf -march=rv32imc -mabi=ilp32 -Os"),
        ("debugged.c", "-gline-tables-only -ffunction-sections -mno-relax"),
        pytest.param("debugged.cc", "-g -fstandalone-debug", marks=pytest.mark.slow),
        pytest.param("features.cc", "-g", marks=pytest.mark.slow),
    ],
)
def test_it_declares_what_clangs_does(kiln, tmp_path, source, flags):
    assert (
        assert_says_the_same(kiln, tmp_path, *RV64GCV, *flags.split(), PROGRAMS / source) == set()
    )


@pytest.mark.parametrize(
    "name",
    ["stb-vorbis", "gtest-port", "fmt-format", "darktable-atrous-gfx90a", "hip-saxpy-gfx942"],
)
def test_real_sources(kiln, modules, tmp_path, name):
    assert_says_the_same(kiln, tmp_path, modules[name].source_arguments, "-g")


# LLVM takes line 3 of one file for line 3 of another, so these lines differ from the source's.
HEADER = (
    20 * "\n"
    + """
struct Pair { int first, second; };
static inline int sum(struct Pair pair) { __asm__ volatile("" ::: "memory");
  return pair.first + pair.second; }
"""
)
SOURCE = """#include "pair.h"
KERNEL void twice(GLOBAL int* out) {
  struct Pair pair = {out[0], out[1]};
  out[2] = 2 * sum(pair);
}
KERNEL void where(GLOBAL int* out) { *out = LINE; }
"""


@pytest.mark.parametrize("gpu", [False, True])
def test_a_new_line_name_or_member_recompiles_nothing(kiln, tmp_path, gpu):
    riscv = [*RV64GCV, "-xc", "-DKERNEL=", "-DGLOBAL="]
    flags = [*amdgpu("gfx90a"), "-DKERNEL=kernel", "-DGLOBAL=global"] if gpu else riscv

    def compile(header, source):
        write(tmp_path, header, "pair.h")
        module = front_end(write(tmp_path, source, "m.cl"), tmp_path / "m.bc", *flags, "-g")
        count = compiled(cut(kiln, module, tmp_path / "ours.o", "--stock"))
        kiln("compile", module, "--stock", "-o", tmp_path / "whole.o")
        for read in (dwarf.declarations, dwarf.lines):
            assert read(tmp_path / "ours.o") == read(tmp_path / "whole.o")
        return count

    fixed = SOURCE.replace("LINE", "0")
    compile(HEADER, fixed)
    assert compile("\n" + HEADER, fixed) == 0
    assert compile(HEADER.replace("  return", "\n  return"), "\n" + fixed) == 0
    assert compile(HEADER.replace("first", "front"), fixed.replace("  out[2]", "\n  out[2]")) == 0
    for top in ("", "\n"):
        assert compile(HEADER, top + SOURCE.replace("LINE", "__LINE__")) > 0


def test_a_debugger_may_not_call_a_function_whose_argument_is_built_in(kiln, tmp_path):
    module = front_end(PROGRAMS / "debugged.c", tmp_path / "m.bc", *RV64GCV, "-g")
    cut(kiln, module, tmp_path / "m.o")
    for name, is_marked in (("scaled", True), ("poll", False)):
        entry = run("llvm-dwarfdump-22", "-n", name, tmp_path / "m.o").stdout
        assert ("DW_CC_nocall" in entry) == is_marked


def test_a_large_enum_is_described_once(kiln, tmp_path):
    text = f"enum E {{ {', '.join(f'kValue{i}' for i in range(1000))} }};"
    text += "".join(f"int f{i}(enum E e) {{ return e == {i}; }}" for i in range(50))
    assert_says_the_same(kiln, tmp_path, *RV64GCV, "-g", write(tmp_path, text, "m.c"))


SESSIONS = {
    "debugged.c": "break leaf; continue; backtrace; print count; print calls;"
    " print never_written; ptype struct priv;"
    "up; info locals; print *p; up; info args; continue; continue; continue; backtrace;"
    "print count; print device; ptype struct priv; info breakpoints; info line middle",
    "debugged.cc": "break Around; continue; backtrace; print calls; print made; print instances;"
    "print kHalf; print kind_; ptype *this; info vtbl *this; info args; up; info args; up;"
    "whatis square; info breakpoints",
}


def built(folder, source, compile):
    folder.mkdir()
    variants = ["-DFIRST", "-DOTHER"] if source.endswith(".c") else ["-DFIRST"]
    for macro in variants:
        flags = [*RV64GCV, "-O2", "-g", macro, "-c", PROGRAMS / source]
        compile("clang-22", *flags, "-o", folder / f"{macro}.o")
    return link_riscv(folder / "program", *(folder / f"{macro}.o" for macro in variants))


def without_addresses(text):
    return re.sub(r"0x[0-9a-f]+|\+\d+>|\S*/(clang|ours)/\S*|process \d+", "", text)


def gdb_session(program, commands):
    socket = program.with_name("socket")
    cpu = "rv64,v=true,vext_spec=v1.0"
    with subprocess.Popen(["qemu-riscv64", "-cpu", cpu, "-g", socket, program]) as emulator:
        try:
            wait_for(socket.exists, "qemu")
            script = [f"target remote {socket}", *commands.split(";"), "kill"]
            words = [word for command in script for word in ("-ex", command)]
            result = run("gdb-multiarch", "-batch", "-nx", program, *words)
        finally:
            emulator.kill()
    assert "No symbol" not in result.stderr
    lines = without_addresses(result.stdout).splitlines(keepends=True)
    # gdb lists the places of an inlined function in the order of its own heap.
    runs = itertools.groupby(lines, lambda line: line.startswith("Line "))
    return "".join("".join(sorted(part) if are_places else part) for are_places, part in runs)


@pytest.mark.slow
@pytest.mark.parametrize("source", SESSIONS)
def test_debuggers_print_the_same(kiln, tmp_path, source):
    theirs = built(tmp_path / "clang", source, run)
    ours = built(tmp_path / "ours", source, lambda *command: launched(kiln, *command))
    expected = gdb_session(theirs, SESSIONS[source])
    assert gdb_session(ours, SESSIONS[source]) == expected
    assert "#2 " in expected

    commands = [
        "target variable --regex ^(count|device|made|calls)$",
        "type lookup priv",
        "type lookup Named",
    ]
    words = [word for command in commands for word in ("-o", command)]
    printed = [
        run("lldb-22", "-b", "-x", *words, program, status=None).stdout
        for program in (theirs, ours)
    ]
    # It reads compile units on several threads.
    expected, actual = (sorted(without_addresses(text).splitlines()) for text in printed)
    assert actual == expected
    assert re.search(r"(count|made) = \d+", printed[0])
