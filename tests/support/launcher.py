"""Compares a command run through kiln-cc with the same command run alone."""

import json
import shutil
from collections import Counter

from support.tools import BIN, RV64GCV, run

RISCV = ["clang-22", *RV64GCV]
HIP = "clang-22 -O2 -nogpuinc -nogpulib --offload-arch=gfx90a -include hip-launch.h".split()

# What `handling` gives for a command with one job: a miss, a direct hit, and a hit on the IR.
SERVED = {"served": 3, "misses": 1, "direct": 1, "hits": 1}


def report_of(kiln):
    return json.loads(kiln("cache", "stats", "--json", status=None).stdout)


def launcher_counts(kiln):
    """How commands were handled: "served", "direct", and each reason for a local one."""
    report = report_of(kiln)
    handled = {**report["local"], "served": report["served"], "direct": report["directHits"]}
    return Counter({how: int(count) for how, count in handled.items()})


def counts(kiln):
    """All that, as {"served", "direct" or a reason: count}, and the cache's figures."""
    report = report_of(kiln)
    figures = {**report.get("cache", {}), **report["local"]}
    figures.update(served=report["served"], direct=report["directHits"], resumed=report["resumed"])
    others = ("folder", "shared", "tiers", "writeError")
    return {name: int(value) for name, value in figures.items() if name not in others}


def growth(kiln, action):
    """What `action` adds to the counts."""
    before = counts(kiln)
    action()
    return {
        name: value - before.get(name, 0)
        for name, value in counts(kiln).items()
        if value != before.get(name, 0) and name not in ("entries", "sizeBytes")
    }


def observe(command, folder, sources, env=None, **options):
    """Runs it in a fresh copy of `sources`. Gives its exit status, messages and every file."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(sources, folder, symlinks=True)
    result = run(*command, cwd=folder, env=env, status=None, **options)
    files = {
        str(path.relative_to(folder)): (path.read_bytes(), path.stat().st_mode)
        for path in folder.rglob("*")
        if path.is_file()
    }
    return result.returncode, result.stdout, result.stderr, files


def assert_same_as_clang(kiln, command, folder, sources, rounds=3, **options):
    """On a miss, on a direct hit and on a hit on the IR. Returns what clang did."""
    expected = observe(command, folder, sources, **options)
    for variables in [{}, {}, {"KILN_NO_DIRECT": "1"}][:rounds]:
        env = {**kiln.env, **variables}
        actual = observe([BIN / "kiln-cc", *command], folder, sources, env, **options)
        assert actual[:3] == expected[:3]
        assert actual[3].keys() == expected[3].keys()
        assert [name for name, file in expected[3].items() if actual[3][name] != file] == []
    return expected


def handling(kiln, command, folder, sources, **options):
    """Compares it with clang in those three ways, and returns what that adds to the counts."""
    work = folder / "work"
    return growth(kiln, lambda: assert_same_as_clang(kiln, command, work, sources, **options))
