"""How kiln-dtlto caches, finds its linker and refuses. test_thin_lto_matrix.py has its code."""

import os
import re

import pytest

from support.daemon import Daemon
from support.launcher import counts, growth
from support.tools import BIN, Kiln, qemu, run

SOURCES = {
    "main.c": "int twice(int), shift(int);\nextern int base;\n"
    'void _start(void) {\n  register long status __asm("a0") = shift(twice(base));\n'
    '  __asm volatile("li a7, 93; ecall" :: "r"(status) : "a7");\n}\n',
    "twice.c": "static volatile int calls;\nint twice(int x) { return calls++, 2 * x; }\n",
    "shift.c": "volatile int base = 20;\n"
    "__attribute__((noinline)) int shift(int x) { return x + base / 10; }\n",
}
DISTRIBUTED = f"-fthinlto-distributor={BIN}/kiln-dtlto"


def build(folder, flags):
    """Returns a function that links the program, with two of its modules in an archive."""
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    command = ["clang-22", "-O2", "-flto=thin", *flags]
    run(*command, "-c", *SOURCES, cwd=folder)
    run("llvm-ar-22", "rcs", "lib parts.a", "twice.o", "shift.o", cwd=folder)

    def link(output, *more, **options):
        return run(
            *command,
            "-fuse-ld=lld",
            "-nostdlib",
            "-static",
            "main.o",
            "lib parts.a",
            *more,
            "-o",
            output,
            cwd=folder,
            **options,
        )

    return link


TARGETS = [
    "--target=riscv64-linux-gnu -march=rv64gcv",
    "--target=riscv64-linux-gnu -march=rv64g",
    "--target=riscv64-linux-gnu -march=rv64imac -mabi=lp64",
    "--target=riscv32-unknown-elf -march=rv32imafc -mabi=ilp32f",
]


@pytest.mark.parametrize("target", TARGETS)
def test_a_link_is_llds_own_and_a_second_is_all_hits(tmp_path, target):
    link = build(tmp_path, target.split())
    link("expected")
    with Daemon() as daemon:
        env = {**daemon.kiln.env, "KILN_STRICT": "1"}
        assert growth(daemon.kiln, lambda: link("first", DISTRIBUTED, env=env)) == {
            "served": 3,
            "misses": 3,
        }
        assert growth(daemon.kiln, lambda: link("second", DISTRIBUTED, env=env)) == {
            "served": 3,
            "hits": 3,
        }
    assert len({(tmp_path / name).read_bytes() for name in ("expected", "first", "second")}) == 1
    run("qemu-" + re.search(r"riscv\d+", target)[0], tmp_path / "first", status=42)


@pytest.mark.slow
def test_without_the_service_a_link_is_local_or_refused(tmp_path):
    link = build(tmp_path, TARGETS[0].split())
    link("expected")
    away = Kiln(KILN_SERVER=f"unix:{tmp_path}/none", XDG_CACHE_HOME=tmp_path)
    link("local", DISTRIBUTED, env=away.env)
    assert counts(away)["service away"] == 3
    assert (tmp_path / "local").read_bytes() == (tmp_path / "expected").read_bytes()
    assert (
        "KILN_STRICT"
        in link("strict", DISTRIBUTED, env={**away.env, "KILN_STRICT": "1"}, status=1).stderr
    )


def test_an_edit_to_an_imported_function_reaches_its_importer(kiln, tmp_path, monkeypatch):
    build(tmp_path, TARGETS[0].split())("before", DISTRIBUTED, env=kiln.env)
    monkeypatch.setitem(SOURCES, "twice.c", SOURCES["twice.c"].replace("2 * x", "3 * x"))
    link = build(tmp_path, TARGETS[0].split())
    assert growth(kiln, lambda: link("after", DISTRIBUTED, env=kiln.env)) == {
        "served": 3,
        "misses": 2,
        "hits": 1,
    }
    qemu(tmp_path / "after", status=62)


def test_another_target_runs_locally_even_when_strict(kiln, tmp_path):
    (tmp_path / "m.c").write_text("int main(void) { return 7; }")
    assert growth(
        kiln,
        lambda: run(
            "clang-22",
            "-O2",
            "-flto=thin",
            "-fuse-ld=lld",
            DISTRIBUTED,
            "m.c",
            cwd=tmp_path,
            env={**kiln.env, "KILN_STRICT": "1"},
        ),
    ) == {"other target": 1}
    run(tmp_path / "a.out", status=7)


@pytest.mark.parametrize(
    "text, says",
    [
        ("{", "not a job file"),
        ('{"jobs": []}', "common"),
        ('{"common": {"args": ["cc"]}, "jobs": [{"args": []}]}', "a job needs"),
    ],
)
def test_a_bad_job_file_is_refused(tmp_path, text, says):
    (tmp_path / "jobs.json").write_text(text)
    assert says in run(BIN / "kiln-dtlto", tmp_path / "jobs.json", status=1).stderr


def test_a_flag_for_the_remote_compiler_is_honoured(kiln, tmp_path):
    link = build(tmp_path, TARGETS[0].split())
    flag = "-Wl,--thinlto-remote-compiler-arg=-fstack-size-section"
    link("sized", DISTRIBUTED, flag, env={**kiln.env, "KILN_STRICT": "1"})
    assert ".stack_sizes" in run("llvm-readelf-22", "-S", tmp_path / "sized").stdout


def test_a_module_in_llds_cache_still_binds_its_symbols(kiln, tmp_path):
    clang = ["clang-22", "--target=riscv64-linux-gnu", "-O2", "-flto=thin"]
    (tmp_path / "f.c").write_text("int f(int x) { return x * 3; }")
    for number in "12":
        main = f"int f(int), (*volatile p)(int); int main() {{ p = f; return p({number}); }}"
        (tmp_path / "main.c").write_text(main)
        run(*clang, "-c", "f.c", "main.c", cwd=tmp_path)
        link = [*clang, "-fuse-ld=lld", "f.o", "main.o", "-o"]
        run(*link, "expected", cwd=tmp_path)
        run(*link, "ours", DISTRIBUTED, "-Wl,--thinlto-cache-dir=c", cwd=tmp_path, env=kiln.env)
        assert (tmp_path / "ours").read_bytes() == (tmp_path / "expected").read_bytes()


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("cache", [[], ["-Wl,--thinlto-cache-dir=cache"]])
def test_an_index_that_an_earlier_link_left_binds_nothing(kiln, tmp_path, cache):
    clang = ["clang-22", "--target=riscv64-linux-gnu", "-O0", "-fuse-ld=lld"]
    (tmp_path / "v.c").write_text("int v[9];")
    (tmp_path / "main.c").write_text("extern int v[9]; int main() { return v[3]; }")
    run(*clang, "-shared", "-fPIC", "v.c", "-o", "v.so", cwd=tmp_path)
    run(*clang, "-flto=thin", "-c", "v.c", "main.c", cwd=tmp_path)
    link = [*clang, "-flto=thin", "main.o"]
    run(*link, "v.o", "-Wl,--thinlto-index-only", cwd=tmp_path)
    run(*link, "v.so", "-o", "expected", cwd=tmp_path)
    # Process ids repeat from one container to the next.
    text = 'cp -p v.o.thinlto.bc v.9.$$.native.o.thinlto.bc; exec ld.lld-22 "$@"'
    linker = script(tmp_path / "ld.lld", text)
    os.utime(tmp_path / "v.o.thinlto.bc", (1e9, 1e9))
    more = [f"--ld-path={linker}", DISTRIBUTED, *cache]
    run(*link, "v.so", *more, "-o", "ours", cwd=tmp_path, env=kiln.env)
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "expected").read_bytes()


def test_settings_are_found_in_a_response_file_and_through_a_script(kiln, tmp_path):
    link = build(tmp_path, TARGETS[0].split())
    (tmp_path / "outer").write_text("@inner", encoding="utf-16")
    (tmp_path / "inner").write_text('--plugin-opt "-stack-size-section"\r\n')
    wrapper = script(tmp_path / "wrapper", f'{BIN}/kiln-dtlto "$@"; exit $?')
    link("expected", "-Wl,@outer")
    link("ours", "-Wl,@outer", f"-fthinlto-distributor={wrapper}", env=kiln.env)
    assert b".stack_sizes" in (tmp_path / "ours").read_bytes()
    assert (tmp_path / "ours").read_bytes() == (tmp_path / "expected").read_bytes()


@pytest.mark.parametrize(
    "flag, variables, says",
    [
        ("-Wl,--thinlto-remote-compiler-arg=-march=rv64i", {}, "nothing like the remote"),
        ("-Wl,--thinlto-remote-compiler-arg=-O0", {}, "nothing like the remote"),
        ("-Wl,--thinlto-remote-compiler-arg=--target=x86_64", {}, "nothing like the remote"),
        (
            "-Wl,--thinlto-cache-dir=cache,--thinlto-remote-compiler-arg=-femulated-tls",
            {},
            "leave out --thinlto-cache-dir",
        ),
        ("-Wl,--lto-emit-asm", {}, "cannot honour lto-emit-asm"),
        ("-Wl,--thinlto-cache-dir=cache", {"KILN_TRANSFORMS": "1"}, "--thinlto-cache-dir"),
        ("-Wl,@/dev/stdin", {}, "cannot be read twice"),
        ("-O2", {"KILN_STRICT": "always"}, "KILN_STRICT is 'always'"),
    ],
)
def test_what_cannot_be_honoured_is_refused(kiln, tmp_path, flag, variables, says):
    link = build(tmp_path, TARGETS[0].split())
    env = {**kiln.env, **variables}
    assert says in link("image", DISTRIBUTED, flag, env=env, input="", status=1).stderr


def test_jobs_are_refused_without_the_linker_that_wrote_them(kiln, tmp_path):
    jobs = tmp_path / "jobs.json"
    jobs.write_text('{"common": {"args": ["clang", "-c"]}, "jobs": []}')
    assert "cannot find the LLD" in run(BIN / "kiln-dtlto", jobs, status=1).stderr
    # The shell stands in for another linker.
    other = ["sh", "-c", f"{BIN}/kiln-dtlto {jobs}; exit $?", "--thinlto-distributor=x"]
    assert "but Kiln has LLVM 22" in run(*other, status=1).stderr


@pytest.mark.parametrize("is_served", [True, False])
def test_the_linkers_say_on_warnings_holds(kiln, tmp_path, is_served):
    link = build(tmp_path, [*TARGETS[0].split(), "-O0", "-Wframe-larger-than=1"])
    away = Kiln(KILN_SERVER=f"unix:{tmp_path}/none", XDG_CACHE_HOME=tmp_path)
    env = (kiln if is_served else away).env
    assert "stack frame size" in link("image", DISTRIBUTED, env=env).stderr
    assert link("image", DISTRIBUTED, "-Wl,--no-warnings", env=env).stderr == ""
    link("image", DISTRIBUTED, "-Wl,--fatal-warnings", env=env, status=1)
