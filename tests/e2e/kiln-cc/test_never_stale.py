"""One thing changes at a time, in a seeded order, and kiln-cc still gives what clang gives."""

import os
import random
import shutil
import subprocess
import time

import pytest

from support.daemon import Daemon
from support.launcher import RISCV, counts, growth
from support.tools import BIN, run

SOURCE = """
#include <plain.h>
#include <shadowed.h>
#include <linked.h>
#include <once.h>
#include <twin.h>
#include <multilib.h>
#include <rooted.h>
#if __has_include(<optional.h>)
int has_optional;
#endif
#if __has_include(<variable.h>)
#include <variable.h>
#endif
#if __has_embed("maybe.bin") == __STDC_EMBED_EMPTY__
int is_empty;
#endif
const char embedded[] = {
#embed "blob.bin"
};
int values[] = {PLAIN, SHADOWED, LINKED, MULTILIB, ROOTED, CONFIGURED, RESPONSE, __COUNTER__};
"""
COMMAND = """clang-22 --target=riscv32-unknown-elf -std=c23 -O2 -Wall -MD --sysroot=root
    --config=./flags.cfg @flags.rsp -Ifirst -Isecond -c main.c""".split()


class Tree:
    """Each method that takes `n` makes the tree differ from what it is with any other `n`."""

    def __init__(self, folder):
        self.folder = folder
        self.variables = {}
        self.write("main.c", SOURCE)
        self.write("second/shadowed.h", "#define SHADOWED 9\n")
        self.write("second/once.h", "#pragma once\n#if __COUNTER__\n#endif\n")
        for n in range(3):
            self.write(f"target{n}.h", f"#define LINKED {n}\n")
            self.write(f"env{n}/variable.h", f"int variable = {n};\n")
            for root in range(3):
                self.write(f"root{root}/lib{n}/include/multilib.h", f"#define MULTILIB {n}\n")
                self.write(f"root{root}/lib{n}/include/rooted.h", f"#define ROOTED {root}\n")
        for change in CHANGES:
            change(self, 0)

    def write(self, name, text):
        """In place, and with the time that it had."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, ns=(10**18, 10**18))

    def vacate(self, name):
        (self.folder / name).unlink(missing_ok=True)
        return self.folder / name

    def same_size_and_time(self, n):
        self.write("second/plain.h", f"#define PLAIN {n}\n")

    def shadow(self, n):
        shutil.rmtree(self.folder / "first", ignore_errors=True)
        if n:
            self.write("first/shadowed.h", f"#define SHADOWED {n}\n")

    def has_include(self, n):
        for folder in ("second", "root0/lib0/include"):
            self.vacate(f"{folder}/optional.h")
        if n:
            self.write("second/optional.h", "")

    def embed(self, n):
        self.write("blob.bin", str(n))

    def has_embed(self, n):
        self.vacate("maybe.bin")
        if n:
            self.write("maybe.bin", "x" * (n - 1))

    def link(self, n):
        self.vacate("second/linked.h").symlink_to(f"../target{n}.h")

    def twin(self, n):
        """The same bytes, as a copy of a header with `#pragma once` or as that very file."""
        make = [shutil.copy2, os.link, os.symlink][n]
        make(self.folder / "second/once.h", self.vacate("second/twin.h"))

    def configuration(self, n):
        self.write("flags.cfg", f"-DCONFIGURED={n}\n")

    def response_file(self, n):
        self.write("flags.rsp", "@inner.rsp")
        self.write("inner.rsp", f"-DRESPONSE={n}")

    def multilib(self, n):
        variant = f"- Dir: lib{n}\n  Flags: [--target=riscv32-unknown-unknown-elf]\n"
        for root in range(3):
            self.write(f"root{root}/multilib.yaml", f"MultilibVersion: 1.0\nVariants:\n{variant}")

    def sysroot(self, n):
        self.vacate("root").symlink_to(f"root{n}")

    def environment(self, n):
        self.variables = [{}, {"CPATH": "env1"}, {"C_INCLUDE_PATH": "env2"}][n]

    def compile(self, *launcher, env):
        outputs = [self.vacate(name) for name in ("main.o", "main.d")]
        result = run(*launcher, *COMMAND, cwd=self.folder, env={**env, **self.variables})
        return result.stderr, [path.read_bytes() for path in outputs]


CHANGES = [
    Tree.same_size_and_time,
    Tree.shadow,
    Tree.has_include,
    Tree.embed,
    Tree.has_embed,
    Tree.link,
    Tree.twin,
    Tree.configuration,
    Tree.response_file,
    Tree.multilib,
    Tree.sysroot,
    Tree.environment,
]


@pytest.mark.parametrize("seed", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 3))])
def test_each_change_gives_clangs_result_and_then_a_direct_hit(fresh, tmp_path, seed):
    chance = random.Random(seed)
    tree = Tree(tmp_path)
    before = tree.compile(BIN / "kiln-cc", env=fresh.env)
    # Away from the first state and back, so that an old record is there to tempt it.
    for value in (lambda: chance.choice([1, 2]), lambda: 0):
        for change in chance.sample(CHANGES, len(CHANGES)):
            change(tree, value())
            expected = tree.compile(env=fresh.env)
            assert expected != before or change is Tree.has_embed, change.__name__
            assert tree.compile(BIN / "kiln-cc", env=fresh.env) == expected, change.__name__
            direct = counts(fresh)["direct"]
            assert tree.compile(BIN / "kiln-cc", env=fresh.env) == expected, change.__name__
            assert counts(fresh)["direct"] == direct + 1, change.__name__
            before = expected


def compiled(kiln, folder, *flags, launcher=(BIN / "kiln-cc",), **variables):
    command = [*launcher, *RISCV, *flags, "-c", "a.c"]
    result = run(*command, cwd=folder, env={**kiln.env, **variables}, status=None)
    return result.stderr, result.returncode == 0 and (folder / "a.o").read_bytes()


@pytest.mark.parametrize("macro", ["__TIME__", "__DATE__", "__TIMESTAMP__", "PASTE(__TI, ME__)"])
def test_a_time_macro_is_recorded_only_if_the_environment_fixes_it(fresh, tmp_path, macro):
    (tmp_path / "a.c").write_text(f"#define PASTE(a, b) a##b\nconst char made[] = {macro};\n")

    def twice(**variables):
        return growth(fresh, lambda: [compiled(fresh, tmp_path, **variables) for _ in range(2)])

    assert "direct" not in twice()
    for epoch in ("1", "99999999"):
        assert twice(SOURCE_DATE_EPOCH=epoch)["direct"] == 1
        ours = compiled(fresh, tmp_path, SOURCE_DATE_EPOCH=epoch)
        assert ours == compiled(fresh, tmp_path, launcher=(), SOURCE_DATE_EPOCH=epoch)


def test_times_count_where_clang_compares_them(fresh, tmp_path):
    (tmp_path / "a.h").write_text("int a;\n")
    run(*RISCV, "-x", "c-header", "a.h", "-o", "a.pch", cwd=tmp_path)
    for text, flags in (
        ("", ["-include-pch", "a.pch"]),
        ('#pragma GCC dependency "a.h"\n', []),
        ('#define P(x) _Pragma(#x)\n#define G(x) P(GCC x)\nG(dependency "a.h")\n', []),
    ):
        (tmp_path / "a.c").write_text(text)
        first = compiled(fresh, tmp_path, *flags)
        assert growth(fresh, lambda: compiled(fresh, tmp_path, *flags))["direct"] == 1
        was = (tmp_path / "a.h").stat().st_mtime_ns
        os.utime(tmp_path / "a.h", (time.time() + 100,) * 2)
        expected = compiled(fresh, tmp_path, *flags, launcher=())
        assert compiled(fresh, tmp_path, *flags) == expected != first
        os.utime(tmp_path / "a.h", ns=(was, was))


@pytest.mark.parametrize("versions", [["2"], ["2", "1"]], ids=["changed", "changed back"])
def test_a_file_that_changes_during_the_compile_is_not_recorded(tmp_path, versions):
    header = tmp_path / "a.h"
    header.write_text("int value = 1;\n")
    (tmp_path / "a.c").write_text(
        '#include "a.h"\ntypedef int Huge __attribute__((vector_size(1 << 13)));\n'
        "void f(Huge* a, Huge* b) { *a /= *b; }\n"
    )
    command = [BIN / "kiln-cc", *RISCV, "-march=rv64gc", "-c", "a.c", "-O2"]
    with Daemon() as daemon:
        with subprocess.Popen(command, cwd=tmp_path, env=daemon.kiln.env) as launcher:
            (worker,) = daemon.busy_workers()
            worker.suspend()
            for version in versions:
                header.write_text(f"int value = {version};\n")
            worker.resume()
        assert launcher.returncode == 0
        header.write_text("int value = 1;\n")
        again = growth(daemon.kiln, lambda: run(*command, cwd=tmp_path, env=daemon.kiln.env))
    assert again == {"served": 1, "hits": 1}


def test_a_library_that_comes_to_be_installed_is_found(fresh, tmp_path):
    include = tmp_path / "root/usr/include/c++"
    (include / "12").mkdir(parents=True)
    (tmp_path / "a.c").write_text("#if __has_include(<widget>)\nint widget;\n#endif\n")
    flags = ["--sysroot=root", "-stdlib=libc++", "-x", "c++"]
    first = compiled(fresh, tmp_path, *flags)
    (include / "v1").mkdir()
    (include / "v1/widget").touch()
    assert compiled(fresh, tmp_path, *flags) == compiled(fresh, tmp_path, *flags, launcher=())
    assert compiled(fresh, tmp_path, *flags) != first


def test_the_front_end_asks_the_system_nothing_that_is_not_observed():
    """A new LLVM may call more of the C library. Each call that takes a path is to be wrapped in
    observer.cc, or else known to ask nothing."""
    takes_path = """access chdir creat euidaccess faccessat fopen fopen64 freopen fstatat fstatat64
        fts_open ftw getcwd getenv glob lstat lstat64 mkdir nftw open open64 openat openat64
        opendir readlink readlinkat realpath rename scandir secure_getenv stat stat64 statx
        localtime localtime_r popen system""".split()
    listing = run("llvm-nm-22", "--format=just-symbols", BIN / "kiln-frontend").stdout.split()
    symbols = {name.split("@")[0] for name in listing}
    unwrapped = {name for name in takes_path if name in symbols and f"__wrap_{name}" not in symbols}
    # The working folder has a rule of its own, and only LLVM's timers format a time so.
    assert unwrapped == {"getcwd", "localtime_r"}
