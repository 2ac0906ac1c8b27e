"""Real projects through kiln-cc, beside clang and ccache in the same run."""

import resource
import statistics
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psutil

from bench.cold_speed import project_names
from bench.timing import table, verdict
from support.daemon import Daemon
from support.launcher import launcher_counts
from support.projects import Build, share_served
from support.tools import BIN

WARM_ROUNDS = 3


@dataclass
class Run:
    wall: float
    cpu: float
    # The messages, and each object and side file.
    outcome: tuple
    counts: Counter


def cpu_seconds(daemon):
    """Of this program's finished children, and of the daemon with all of its workers."""
    total = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    for process in [psutil.Process(daemon.process.pid), *daemon.workers()]:
        try:
            total += sum(process.cpu_times()[:4])
        except psutil.NoSuchProcess:
            return cpu_seconds(daemon)
    return total


def timed(build, daemon, *launcher, **variables):
    env = {**daemon.kiln.env, **variables}
    command = build.prepare(launcher, env)
    before = launcher_counts(daemon.kiln)
    # ccache's direct mode passes over a file that is under a second old.
    time.sleep(2 if variables else 0.1)
    cpu, start = cpu_seconds(daemon), time.perf_counter()
    messages = build.run(command, env)
    wall = time.perf_counter() - start
    cpu = cpu_seconds(daemon) - cpu
    return Run(wall, cpu, (messages, build.products()), launcher_counts(daemon.kiln) - before)


def differences(expected, actual):
    (messages, files), (other_messages, other_files) = expected.outcome, actual.outcome
    names = {name for name in {*files, *other_files} if files.get(name) != other_files.get(name)}
    return names | ({"messages"} if messages != other_messages else set())


def measure(name, scratch):
    build = Build(name, scratch)
    with Daemon() as daemon:
        clang = timed(build, daemon)
        cold = timed(build, daemon, BIN / "kiln-cc")
        served, compiles = share_served(cold.counts)
        assert compiles > 0, f"{name}'s build does not use the launcher"
        # Kiln's results spare ccache's first build most of its work.
        timed(build, daemon, "ccache", CCACHE_PREFIX=str(BIN / "kiln-cc"))
        rounds = [
            (timed(build, daemon, BIN / "kiln-cc"), timed(build, daemon, "ccache"))
            for _ in range(WARM_ROUNDS)
        ]
    warm, ccache = (statistics.median(run.wall for run in runs) for runs in zip(*rounds))
    differing = differences(clang, cold) | differences(clang, rounds[0][0])
    for line in (*sorted(differing), *(f"{n} {how}" for how, n in cold.counts.items())):
        print(f"{name}: {line}", flush=True)
    row = [
        name,
        f"{served} of {compiles}",
        "yes" if not differing else f"NO: {len(differing)}",
        f"{clang.wall:.1f} s",
        f"{cold.wall / clang.wall:.2f}x",
        f"{cold.cpu / clang.cpu:.2f}x",
        rounds[0][0].counts["direct"],
        f"{warm:.2f} s",
        f"{ccache:.2f} s",
        f"{warm / ccache:.2f}x",
    ]
    print(*row, sep=" | ", flush=True)
    return row, served, compiles, max(cold.wall / clang.wall, cold.cpu / clang.cpu), warm / ccache


def projects():
    """The reference set, or those of it that $KILN_PROJECTS names: cold, and warm."""
    results = []
    for name in project_names():
        with tempfile.TemporaryDirectory(prefix="kiln-projects-") as scratch:
            results.append(measure(name, Path(scratch)))
    rows, served, compiles, cold, warm = zip(*results)
    header = "project|served|as clang's|clang|cold|cold CPU|direct hits|warm|ccache|warm / ccache"
    table(header.split("|"), rows)
    least = min(part / whole for part, whole in zip(served, compiles))
    figures = [
        ("share served, of all", sum(served) / sum(compiles), {"at_least": 0.99}),
        ("share served, of the worst", least, {"at_least": 0.95}),
        ("cold / clang, the worst of time and CPU", max(cold), {"at_most": 1}),
        ("warm / ccache, the worst", max(warm), {"at_most": 2}),
    ]
    table(
        ["figure", "value", "target"],
        [[name, f"{value:.3f}", verdict(value, **target)] for name, value, target in figures],
    )
