"""A front end that crashes, hangs or is killed fails no build that clang would pass."""

import shutil
import signal
import subprocess

import psutil
import pytest

from support.daemon import Daemon, has_ended
from support.launcher import HIP, RISCV, counts, growth, handling, observe
from support.tools import BIN, Kiln, run, wait_for

# Keeps the front end busy for a second or so, after a warning.
SLOW = """#warning once
constexpr long Sum(long n) { long sum = 0; while (n) sum += n--; return sum; }
constexpr long kSum = Sum(600000);
long sum = kSum;
"""


def front_ends(launcher):
    def busy():
        try:
            family = psutil.Process(launcher.pid).children(recursive=True)
            return family if any(sum(each.cpu_times()[:2]) > 0.1 for each in family) else None
        except psutil.NoSuchProcess:
            return None

    return wait_for(busy, "the front end to be at work")


@pytest.mark.parametrize(
    "compiler, victim, number, reason",
    [
        (RISCV, 0, signal.SIGKILL, "kiln-frontend failed"),
        (RISCV, 0, signal.SIGSEGV, "kiln-frontend failed"),
        ([*HIP, "-x", "hip"], 0, signal.SIGKILL, "kiln-frontend failed"),
        ([*HIP, "-x", "hip"], -1, signal.SIGKILL, "kiln-frontend failed"),
        pytest.param(RISCV, 0, signal.SIGSTOP, "kiln-frontend hung", marks=pytest.mark.slow),
    ],
)
def test_the_real_compiler_takes_over(fresh, sources, tmp_path, compiler, victim, number, reason):
    (sources / "slow.cc").write_text(SLOW)
    command = [*compiler, "-fconstexpr-steps=99999999", "-MD", "-c", "slow.cc"]
    work = tmp_path / "work"
    _, _, messages, files = observe(command, work, sources)
    for name in ("slow.o", "slow.d"):
        (work / name).unlink()
    with subprocess.Popen(
        [BIN / "kiln-cc", *command], cwd=work, env=fresh.env, stderr=subprocess.PIPE, text=True
    ) as launcher:
        family = front_ends(launcher)
        family[victim].send_signal(number)
        assert launcher.communicate()[1] == messages
    assert launcher.returncode == 0 and counts(fresh)[reason] == 1
    assert all((work / name).read_bytes() == files[name][0] for name in ("slow.o", "slow.d"))
    wait_for(lambda: all(map(has_ended, family)), "the front end to go")


@pytest.mark.parametrize(
    "script, reason",
    [
        (None, "kiln-frontend is missing"),
        ("echo rubbish; exit 0", "kiln-frontend failed"),
        pytest.param("while :; do :; done", "kiln-frontend hung", marks=pytest.mark.slow),
    ],
)
def test_a_broken_installation(fresh, sources, tmp_path, script, reason):
    launcher = shutil.copy(BIN / "kiln-cc", tmp_path)
    if script:
        (tmp_path / "kiln-frontend").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "kiln-frontend").chmod(0o755)
    command = [*RISCV, "-c", "side-outputs.c"]
    env = {**fresh.env, "PATH": "/usr/bin:/bin"}
    expected = observe(command, tmp_path / "work", sources)
    assert observe([launcher, *command], tmp_path / "work", sources, env) == expected
    assert counts(fresh)[reason] == 1


def test_a_crash_of_clangs_own_is_reported_by_clang(fresh, tmp_path):
    (tmp_path / "a.c").write_text("#pragma clang __debug llvm_fatal_error\n")
    command = [*RISCV, "-fno-crash-diagnostics", "-c", "a.c"]
    expected = run(*command, cwd=tmp_path, status=None)
    actual = run(BIN / "kiln-cc", *command, cwd=tmp_path, env=fresh.env, status=expected.returncode)
    assert actual.stderr.splitlines()[:4] == expected.stderr.splitlines()[:4] != []
    assert [path.name for path in tmp_path.iterdir()] == ["a.c"]


def test_closed_streams_do_no_harm(fresh, sources, tmp_path):
    command = [*RISCV, "-Weverything", "-c", "side-outputs.c"]
    closed = ["sh", "-c", '"$@" <&- >&- 2>&-', "sh", BIN / "kiln-cc"]
    expected = observe(command, tmp_path / "work", sources)
    assert observe([*closed, *command], tmp_path / "work", sources, fresh.env)[3] == expected[3]
    assert "served" in handling(fresh, command, tmp_path, sources)


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupt_leaves_no_process_and_no_file(tmp_path, interrupt):
    source = tmp_path / "endless.hip"
    source.write_text(
        "typedef int Huge __attribute__((vector_size(1 << 16)));\n"
        "__attribute__((device, used)) void f(Huge* a, Huge* b) { *a /= *b; }\n"
    )
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    command = [BIN / "kiln-cc", *HIP[:5], "-c", source, "-o", temporary / "a.o"]
    with Daemon() as daemon:
        env = {**daemon.kiln.env, "TMPDIR": str(temporary)}
        with subprocess.Popen(command, cwd=tmp_path, env=env) as launcher:
            daemon.busy_workers()
            assert list(temporary.iterdir())
            family = psutil.Process(launcher.pid).children(recursive=True)
            launcher.send_signal(interrupt)
        wait_for(lambda: all(map(has_ended, family)), "the front end to go")
    assert launcher.returncode == -interrupt
    assert not list(temporary.iterdir())


@pytest.mark.slow
def test_two_hundred_compiles_at_once_from_cold(sources, tmp_path):
    text = (sources / "options.c").read_text()
    rules = [f"rule cc\n  command = {BIN}/kiln-cc {' '.join(RISCV)} -O2 -c $in -o $out\n"]
    for number in range(200):
        (tmp_path / f"{number}.c").write_text(f"int number = {number};\n{text}")
        rules.append(f"build {number}.o: cc {number}.c\n")
    (tmp_path / "build.ninja").write_text("".join(rules))
    kiln = Kiln(XDG_RUNTIME_DIR=tmp_path, XDG_CACHE_HOME=tmp_path)
    try:
        for direct in (0, 200):
            run("ninja", "-t", "clean", cwd=tmp_path)
            handled = growth(kiln, lambda: run("ninja", "-j200", cwd=tmp_path, env=kiln.env))
            assert (handled["served"], handled.get("direct", 0)) == (200, direct)
    finally:
        kiln("stop")
