"""What a search gains, and what it costs, beside clang in the same run."""

import json
import os
import random
import re
import resource
import shutil
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil

from bench.timing import table, verdict
from search.kernels import GPUS, array_sweep, gated, hip_module, kernels_of
from search.running import RV64GC, glibc_headers, linked_code, size_module
from support.corpus import ensure_corpus, read_modules
from support.daemon import Daemon
from support.launcher import report_of
from support.projects import Build, corpus_words
from support.source_edits import function_edits, of_command
from support.tools import BIN, front_end, in_parallel, run
from transforms import workloads

C_PROJECTS = ["Lua", "zlib", "zstd", "SQLite", "FFmpeg", "Linux", "newlib"]
ISAS = {"rv64gc": ("riscv64", "lp64d"), "rv32imac": ("riscv32", "ilp32")}
FOR_GCC = re.compile(
    r"-[IDU].*|-std=.*|-nostdinc|-include|-isystem|-iquote|-idirafter|-mcmodel=.*"
    r"|-f(no-)?(pic|PIC|pie|PIE|builtin|freestanding|strict-aliasing|omit-frame-pointer|common"
    r"|stack-protector.*|(asynchronous-)?unwind-tables|function-sections|math-errno|wrapv)"
)


def change(theirs, ours):
    return f"{ours / theirs - 1:+.1%}"


def compiles_of(name, scratch):
    """Its commands for RISC-V, one for each C source."""
    build, log = Build(name, scratch), scratch / f"{name}.log"
    launcher = Path(__file__).with_name("list_commands.py")
    command = build.project.command(build.restore(), [launcher])
    env = {**os.environ, "COMMANDS_LOG": str(log)}
    run(*command, "-k", "-i", *build.project.targets, cwd=build.folder, env=env, status=None)
    found = [of_command(**json.loads(line), seconds=0) for line in log.read_text().splitlines()]
    by_source = {each.source: each for each in found if each and each.source.suffix == ".c"}
    return [by_source[source] for source in sorted(by_source)]


def retargeted(compile_, isa, headers):
    """The command with its own flags, for clang and for GCC. Linux's flags name its one ISA."""
    architecture, abi = ISAS[isa]
    flags = [str(word) for word in compile_.flags[1:] if not re.fullmatch(r"-g.*|-O.*", str(word))]
    flags = [re.sub(r"^--target=riscv..", f"--target={architecture}", word) for word in flags]
    own = [word for word in flags if word.startswith(("-march=", "-mabi="))]
    machine = own or [f"-march={isa}", f"-mabi={abi}"]
    takes_value = ("-include", "-isystem", "-iquote", "-idirafter", "-I", "-D")
    shared = [w for b, w in zip(["", *flags], flags) if FOR_GCC.fullmatch(w) or b in takes_value]
    # Debian's GCC is for Linux.
    if any("unknown-elf" in word for word in flags):
        shared[:0] = ["-fno-pie", "-fno-asynchronous-unwind-tables"]
        headers = []
    rest = [*headers, "-w", "-c", compile_.source]
    return (
        ["clang-22", *flags, *machine, "-Oz", *rest],
        ["riscv64-linux-gnu-gcc-12", *shared, *machine, "-misa-spec=2.2", "-Os", *rest],
    )


def cpu_seconds(daemon):
    """Of the commands that have ended, and of the daemon and its jobs."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime + sum(psutil.Process(daemon.process.pid).cpu_times()[:4])


def sizes(compiles, isa, scratch):
    """Of the sources that all three compile: their number, each one's linked bytes, how many of
    Kiln's are larger than clang's, its CPU time over clang's, and why searches were idle."""
    commands = [retargeted(each, isa, glibc_headers(scratch)) for each in compiles]
    with Daemon("--job-timeout=1h") as daemon:
        env = {**daemon.kiln.env, "KILN_SEARCH": "1", "KILN_STRICT": "1"}

        def build(who, numbers):
            def compiles_well(number):
                clang, gcc = commands[number]
                words = {"clang": clang, "gcc": gcc, "kiln": [BIN / "kiln-cc", *clang]}[who]
                options = {"cwd": compiles[number].folder, "env": env, "timeout": 3600}
                done = run(*words, "-o", scratch / f"{who}{number}.o", **options, status=None)
                assert who != "kiln" or done.returncode == 0, done.stderr
                return done.returncode == 0

            start = cpu_seconds(daemon)
            passed = in_parallel(compiles_well, numbers)
            return [n for n, well in zip(numbers, passed) if well], cpu_seconds(daemon) - start

        numbers, _ = build("gcc", range(len(compiles)))
        numbers, theirs = build("clang", numbers)
        _, ours = build("kiln", numbers)
        idle = Counter({why: int(n) for why, n in report_of(daemon.kiln)["idleSearches"].items()})

    def linked(who, *some):
        return linked_code(scratch / f"linked{some[0]}", *(scratch / f"{who}{n}.o" for n in some))

    larger = sum(in_parallel(lambda n: linked("kiln", n) > linked("clang", n), numbers))
    totals = [linked(who, *numbers) for who in ("gcc", "clang", "kiln")]
    return len(numbers), *totals, larger, ours / theirs, idle


def search_size():
    """The reference set's C, or that of $KILN_PROJECTS, at -Oz with a search and without."""
    rows, idle = {isa: [] for isa in ISAS}, Counter()

    def row(name, isa, files, gcc, clang, kiln, larger, cost):
        bytes_ = [f"{each:,}" for each in (gcc, clang, kiln)]
        return [
            name,
            isa,
            files,
            *bytes_,
            change(clang, kiln),
            change(gcc, kiln),
            larger,
            f"{cost:.0f}x",
        ]

    for name in os.environ.get("KILN_PROJECTS", "").split() or C_PROJECTS:
        with tempfile.TemporaryDirectory(prefix="kiln-search-") as scratch:
            compiles = compiles_of(name, Path(scratch))
            for isa in list(ISAS)[: 1 if name == "Linux" else None]:
                *figures, reasons = sizes(compiles, isa, Path(scratch))
                rows[isa].append((name, figures))
                idle += reasons
                print(
                    *row(name, isa, *figures),
                    f"of {len(compiles)}",
                    dict(reasons),
                    sep=" | ",
                    flush=True,
                )
    printed = []
    for isa, projects in rows.items():
        printed += [row(name, isa, *figures) for name, figures in projects]
        *totals, costs = zip(*(figures for _, figures in projects))
        printed.append(row("all", isa, *map(sum, totals), max(costs)))
    headings = "project|ISA|files|GCC -Os|clang -Oz|searched|beside clang|beside GCC|larger|CPU"
    table(headings.split("|"), printed)
    table(["idle searches", "files"], idle.most_common())


def search_programs():
    """The corpus's C and C++ programs at -Oz: code, stack frames and executed instructions."""
    corpus, rows = ensure_corpus(), []
    with tempfile.TemporaryDirectory() as scratch, Daemon() as daemon:
        folder = Path(scratch)
        (folder / "riscv").mkdir()
        (folder / "pkg").symlink_to(corpus / "pkg")
        counter = workloads.build_counter(folder)
        for name in ("png", "jpeg", "resize", "hash", "gemm", "json"):
            for module in workloads.WORKLOADS[name][2]:
                *flags, source = corpus_words(module)
                size_module(source, folder / f"riscv/{module}.bc", *flags, *RV64GC, "-w")
            figures = []
            for side, flag in (("a", "--stock"), ("b", "--search")):
                program, replies = workloads.build(
                    daemon.kiln, folder, name, folder / side, "-Oz", flag
                )
                objects = [f"{program}-{module}.o" for module in workloads.WORKLOADS[name][2]]
                frames = [f["stackBytes"] for r in replies for f in r["statistics"]["functions"]]
                output, executed = workloads.run_counted(program, counter)
                figures.append(
                    (
                        output,
                        linked_code(folder / "linked", *objects),
                        executed,
                        sum(frames),
                        max(frames),
                    )
                )
            (expected, *theirs), (actual, *ours) = figures
            assert actual == expected
            rows.append([name, *map(change, theirs, ours), replies[0]["search"]["idleReason"]])
            print(*rows[-1], sep=" | ", flush=True)
    table(["program", "code", "instructions", "all frames", "largest frame", "idle"], rows)


def edit_costs(compile_, folder, env):
    """The time of each of three edits through kiln-cc, over clang's."""
    copy = compile_.copied_to(folder)
    command, _ = retargeted(copy, "rv64gc", glibc_headers(folder))

    def seconds(*launcher):
        start = time.perf_counter()
        run(*launcher, *command, "-o", folder / "out.o", cwd=copy.folder, env=env)
        return time.perf_counter() - start

    seconds(BIN / "kiln-cc")
    ratios = []
    for text in list(function_edits(copy, 3)):
        copy.source.write_bytes(text)
        ratios.append(seconds(BIN / "kiln-cc") / seconds())
    return ratios


def search_edits():
    """Edits of six seeded, searched sources of each C project that has so many, at -Oz."""
    ways = {"searched": {}, "with KILN_INCREMENTAL=1": {"KILN_INCREMENTAL": "1"}}
    rows, pooled = [], {way: [] for way in ways}
    for name in os.environ.get("KILN_PROJECTS", "").split() or C_PROJECTS:
        if name == "SQLite":
            continue
        with tempfile.TemporaryDirectory(prefix="kiln-search-") as scratch:
            compiles = random.Random(1).sample(compiles_of(name, Path(scratch)), 6)
            rows.append([name])
            for number, (way, variables) in enumerate(ways.items()):
                with Daemon() as daemon:
                    env = {**daemon.kiln.env, "KILN_SEARCH": "1", "KILN_STRICT": "1", **variables}
                    ratios = [
                        ratio
                        for i, each in enumerate(compiles)
                        for ratio in edit_costs(each, Path(scratch, f"edit{number}-{i}"), env)
                    ]
                pooled[way] += ratios
                rows[-1] += [f"{statistics.median(ratios):.2f}x", f"{max(ratios):.1f}x"]
            print(*rows[-1], sep=" | ", flush=True)
    medians = [statistics.median(ratios) for ratios in pooled.values()]
    rows.append(["all", *(c for m in medians for c in (f"{m:.2f}x", verdict(m, at_most=1)))])
    table(["project", *(heading for way in ways for heading in (way, "slowest"))], rows)


def darktable_modules(folder):
    examples = ["basic-gfx90a", "sharpen-gfx942", "dwt-gfx1100"]

    def module_of(pair):
        example, source = pair
        flags = corpus_words(f"darktable-{example}")[:-1]
        return front_end(source, folder / f"{source.stem}-{example}.bc", *flags, "-w")

    sources = sorted(Path(corpus_words("darktable-basic-gfx90a")[-1]).parent.glob("*.cl"))
    return in_parallel(module_of, [(example, source) for example in examples for source in sources])


def kernels():
    """Code objects by default and with a search, each of which must pass `kiln diff` against
    stock's, and the share of the corpus's time that the referee takes."""
    modules, rows = read_modules(ensure_corpus()).values(), []
    with tempfile.TemporaryDirectory() as scratch, Daemon() as daemon:
        kiln, folder = daemon.kiln, Path(scratch)
        groups = {
            "corpus": [
                Path(shutil.copy(module.path, folder)) for module in modules if module.is_gpu
            ],
            "darktable": darktable_modules(folder),
            "arrays": [hip_module(folder / f"{gpu}.bc", array_sweep(), gpu) for gpu in GPUS],
        }
        for name, paths in groups.items():

            def measure(path):
                if not kernels_of(kiln.reply(path, "--emit", "hsaco", "--stock")):
                    return [0] * 6
                stock, ours = gated(kiln, path, "--emit", "hsaco")
                _, searched = gated(kiln, path, "--emit", "hsaco", then=["--search"])
                sizes = [
                    len(kiln.compile(path, "--emit", "hsaco", *own)) for own in (["--stock"], [])
                ]
                counts = [
                    sum(k["scratchBytes"] > 0 for k in kernels_of(reply).values())
                    for reply in (stock, ours, searched)
                ]
                return len(kernels_of(stock)), *counts, *sizes

            *counts, theirs, ours = map(sum, zip(*in_parallel(measure, paths)))
            rows.append([name, *counts, change(theirs, ours)])
            print(*rows[-1], sep=" | ", flush=True)
        table(
            ["modules", "kernels", "with scratch: stock", "default", "searched", "hsaco bytes"],
            rows,
        )

        replies = in_parallel(lambda module: kiln.reply(module.path, "--time-passes"), modules)
        passes = [each for reply in replies for each in reply["statistics"]["passes"]]
        share = sum(p["seconds"] for p in passes if p["name"] == "kiln-trials") / sum(
            p["seconds"] for p in passes
        )
        table(
            ["the referee's share of all passes, %", "target"],
            [[f"{100 * share:.1f}", verdict(100 * share, at_most=3)]],
        )
