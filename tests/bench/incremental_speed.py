"""Incremental compiles of the ten largest modules, beside `clang-22 -c` in the same run."""

import resource
import statistics
import time

import psutil

from bench.cold_speed import project_names
from bench.compile_speed import clang
from bench.timing import seconds, table, verdict
from incremental.corpus_edits import edits, largest
from incremental.shape import differences
from incremental.units import cut, size
from support.corpus import Module, ensure_corpus, read_modules
from support.daemon import Daemon
from support.launcher import report_of
from support.projects import Build
from support.tools import BIN, run
from transforms import workloads

EDITS, DEBUG_EDITS = 20, 5
NAMED = ["gtest-all", "darktable-basic-gfx90a"]


def kiln(daemon, path):
    command = [BIN / "kiln", "compile", "--incremental", path, "-o", daemon.folder / "kiln.o"]
    return seconds(command, env=daemon.kiln.env)


def edit_times(daemon, module, count):
    """Clang's time and Kiln's for each edit. No edit changes clang's, so one serves for five."""
    times = []
    for number, path in enumerate(list(edits(module, daemon.folder, count))):
        if number % 5 == 0:
            theirs = clang(Module(path, module.cpu), daemon.folder)
        times.append((theirs, kiln(daemon, path)))
    return times


def slowest_tenth(ratios):
    """The speed-up that nine edits in ten reach."""
    return statistics.quantiles(ratios, n=10, method="inclusive")[0]


def incremental():
    """One-function edits: see incremental/corpus_edits.py. Each module has a new daemon."""
    rows, pooled = [], []
    for module in largest(read_modules(ensure_corpus())):
        with Daemon("--workers=2") as daemon:
            units = cut(daemon.kiln, module.path, "/dev/null")["incremental"]["units"]
            times = edit_times(daemon, module, EDITS)
        ratios = [theirs / ours for theirs, ours in times]
        pooled += ratios
        theirs, ours = map(statistics.median, zip(*times))
        median = statistics.median(ratios)
        rows.append(
            [module.name, units, f"{theirs:.2f} s", f"{ours * 1000:.0f} ms", f"{median:.1f}x"]
            + [f"{slowest_tenth(ratios):.1f}x", verdict(median, 10) if module.name in NAMED else ""]
        )
    median, tenth = statistics.median(pooled), slowest_tenth(pooled)
    targets = f"{verdict(median, at_least=12)}; {verdict(tenth, at_least=3)}"
    rows.append(["pooled", "", "", "", f"{median:.1f}x", f"{tenth:.1f}x", targets])
    table(["module", "units", "clang", "kiln", "median", "90th percentile", "target"], rows)


def incremental_debug():
    """The same edits with -g, where each adds a line. Also the size of the object."""
    rows, pooled = [], []
    for module in largest(read_modules(ensure_corpus())):
        with Daemon("--workers=2") as daemon:
            path = daemon.folder / f"{module.name}.bc"
            flags = ["-g", "-Xclang", "-disable-llvm-passes", "-emit-llvm", "-c", "-o", path]
            run("clang-22", module.source_arguments, *flags)
            cut(daemon.kiln, path, "/dev/null")
            times = edit_times(daemon, Module(path, module.cpu), DEBUG_EDITS)
            sizes = [(daemon.folder / name).stat().st_size for name in ("kiln.o", "clang.o")]
        ratios = [theirs / ours for theirs, ours in times]
        pooled += ratios
        theirs, ours = map(statistics.median, zip(*times))
        rows.append(
            [module.name, f"{theirs:.2f} s", f"{ours * 1000:.0f} ms"]
            + [f"{statistics.median(ratios):.1f}x", f"{sizes[0] / sizes[1]:.2f}x"]
            + [verdict(sizes[0] / sizes[1], at_most=1.2)]
        )
    median = statistics.median(pooled)
    rows.append(["pooled", "", "", f"{median:.1f}x", "", verdict(median, at_least=6)])
    table(["module", "clang", "kiln", "median", "size / clang's", "target"], rows)


def incremental_projects():
    """The reference set, or those of it that $KILN_PROJECTS names, beside clang's objects."""
    rows = []
    for name in project_names():
        with Daemon() as daemon:
            build, env = Build(name, daemon.folder), {**daemon.kiln.env, "KILN_INCREMENTAL": "1"}
            build.run(build.prepare([], env), env)
            theirs = build.folder.rename(daemon.folder / "clang")
            command = build.prepare([BIN / "kiln-cc"], env)
            daemon.kiln("cache", "stats", "--zero")
            build.run(command, env)
            report = report_of(daemon.kiln)
            wholes = {reason: int(count) for reason, count in report["whole"].items()}
            pairs = {
                path.name: (path, theirs / path.relative_to(build.folder))
                for path in build.folder.rglob("*.o")
            }
            worst = max(
                (size(a) / size(b), file) for file, (a, b) in pairs.items() if size(b) > 999
            )
            differing = [file for file, pair in pairs.items() if differences(*pair)]
            if build.project.check:
                build.project.check(build.folder)
        for file in differing:
            print(f"{name}: {file} has another shape", flush=True)
        for reason, count in wholes.items():
            print(f"{name}: {count} whole: {reason}", flush=True)
        rows.append(
            [name, report["served"], sum(wholes.values()), len(differing)]
            + [f"{worst[0] - 1:+.1%}, {worst[1]}", "pass" if build.project.check else ""]
        )
        print(*rows[-1], sep=" | ", flush=True)
    table(["project", "compiles", "whole", "other shapes", "most growth", "its tests"], rows)


def cpu_seconds(daemon=None):
    """Of this process's finished children, and of a daemon and its finished jobs."""
    own = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return own + (sum(psutil.Process(daemon.process.pid).cpu_times()[:4]) if daemon else 0)


def cold_times(module):
    """Clang's wall and CPU time, and Kiln's with an empty cache, its writes to disk included."""
    with Daemon("--workers=2") as daemon:
        start = cpu_seconds()
        theirs = clang(module, daemon.folder), cpu_seconds() - start
        start = cpu_seconds(daemon)
        wall = kiln(daemon, module.path)
        while psutil.Process(daemon.process.pid).cpu_percent(0.2) > 0:
            time.sleep(0.1)
        return *theirs, wall, cpu_seconds(daemon) - start


def incremental_cold():
    """A first compile on two workers. Medians of three."""
    rows = [
        [module.name, *map(statistics.median, zip(*(cold_times(module) for _ in range(3))))]
        for module in largest(read_modules(ensure_corpus()))
    ]
    rows.append(["all", *map(sum, list(zip(*rows))[1:])])
    table(
        ["module", "clang", "CPU / clang's", "target", "wall / clang's", "target"],
        [
            [name, f"{wall:.2f} s", f"{our_cpu / cpu:.2f}x", verdict(our_cpu / cpu, at_most=1.6)]
            + [f"{our_wall / wall:.2f}x", verdict(our_wall / wall, at_most=1)]
            for name, wall, cpu, our_wall, our_cpu in rows
        ],
    )


def incremental_code():
    """The size of every module's object, and executed instructions, beside a whole compile's."""
    corpus = ensure_corpus()
    with Daemon() as daemon:
        whole, ours = daemon.folder / "a", daemon.folder / "b"
        sizes = {}
        for module in read_modules(corpus).values():
            daemon.kiln("compile", module.path, "-o", whole)
            cut(daemon.kiln, module.path, ours)
            sizes[module.name] = size(whole), size(ours)
        sizes["all"] = tuple(map(sum, zip(*sizes.values())))
        shown = [module.name for module in largest(read_modules(corpus))] + ["all"]
        table(
            ["module: the largest, and any beyond 2%", "bytes", "change"],
            [
                [name, before, f"{after / before - 1:+.1%}"]
                for name, (before, after) in sizes.items()
                if name in shown or abs(after / before - 1) > 0.02
            ],
        )
        counter, rows = workloads.build_counter(daemon.folder), []
        for name in workloads.WORKLOADS:
            workloads.build(daemon.kiln, corpus, name, whole)
            workloads.build(daemon.kiln, corpus, name, ours, "--incremental")
            before, after = (workloads.run_counted(each, counter)[1] for each in (whole, ours))
            rows.append([name, f"{before:,}", f"{after / before - 1:+.2%}"])
        table(["program", "instructions", "change"], rows)
