"""Uncached compiles, beside `clang-22 -c` and `opt-22 | llc-22` in the same run."""

import psutil

from bench.timing import library_calls, medians, seconds, table, verdict
from support.corpus import Module, ensure_corpus, read_modules
from support.daemon import Daemon
from support.modules import SMALL, SMALL_KERNEL, large_module
from support.tools import BIN


def clang(module, folder):
    return seconds(
        ["clang-22", "-O2", "-w", *module.clang_flags, "-c", module.path, "-o", folder / "clang.o"]
    )


def opt_and_llc(module, folder):
    target = [f"-mcpu={module.cpu}"] if module.is_gpu else ["-mattr=+m,+a,+f,+d,+c,+v"]
    return seconds(
        ["opt-22", "-O2", module.path],
        [
            "llc-22",
            "-O2",
            *target,
            "-relocation-model=pic",
            "-filetype=obj",
            "-o",
            folder / "llc.o",
        ],
    )


def kiln(daemon, *modules):
    return seconds(
        [
            BIN / "kiln",
            "compile",
            "--no-cache",
            *(module.path for module in modules),
            "-o",
            daemon.folder,
        ],
        env=daemon.kiln.env,
    )


def small():
    """Small modules. Each contender runs back to back, so Kiln's workers get no time to rest."""
    rows = []
    with Daemon() as daemon:
        for module in (Module(SMALL, "generic-rv64"), Module(SMALL_KERNEL, "gfx90a")):

            def ten(measure, *arguments):
                return lambda: [measure(*arguments) for _ in range(10)]

            time = medians(
                {
                    "clang": ten(clang, module, daemon.folder),
                    "llc": ten(opt_and_llc, module, daemon.folder),
                    "kiln": ten(kiln, daemon, module),
                    "library": lambda: library_calls(daemon.kiln, module.path, 20),
                },
                rounds=8,
            )
            rows += [
                [
                    module.path.name,
                    name,
                    *(f"{time[who] * 1e3:.1f} ms" for who in (name, "clang", "llc")),
                    f"{time['clang'] / time[name]:.1f}x",
                    verdict(time["clang"] / time[name], at_least=least),
                ]
                for name, least in (("kiln", 2.5), ("library", 4))
            ]
    table(["module", "through", "time", "clang", "opt + llc", "speed-up on clang", "target"], rows)


def corpus():
    """The corpus, one module at a time, and then as one command on one worker and on two."""
    modules = list(read_modules(ensure_corpus()).values())
    with Daemon("--workers=1") as one, Daemon("--workers=2") as two:
        times = [(clang(m, one.folder), opt_and_llc(m, one.folder), kiln(one, m)) for m in modules]
        theirs, piped, ours = map(sum, zip(*times))
        table(
            ["modules", "clang", "opt + llc", "kiln", "clang / kiln", "target"],
            [
                [
                    len(modules),
                    *(f"{time:.1f} s" for time in (theirs, piped, ours)),
                    f"{theirs / ours:.2f}x",
                    verdict(theirs / ours, at_least=1.35),
                ]
            ],
        )
        serial, parallel = kiln(one, *modules), kiln(two, *modules)
        table(
            ["one worker", "two workers", "ratio", "target"],
            [
                [
                    f"{serial:.1f} s",
                    f"{parallel:.1f} s",
                    f"{serial / parallel:.2f}x",
                    verdict(serial / parallel, at_least=1.8),
                ]
            ],
        )


def memory():
    """The daemon's memory over 10,000 small jobs, and one job of 100 MiB."""
    with Daemon() as daemon:
        process = psutil.Process(daemon.process.pid)
        rows = []
        for done in range(2500, 10_001, 2500):
            library_calls(daemon.kiln, SMALL, 2499)
            # Lets the last fork be reaped and replaced.
            daemon.kiln.status()
            resident = process.memory_info().rss / 2**20
            workers = sum(worker.memory_full_info().pss for worker in daemon.workers()) / 2**20
            rows.append(
                [
                    done,
                    f"{resident:.1f} MiB",
                    verdict(resident, at_most=100),
                    process.num_fds(),
                    f"{workers:.0f} MiB",
                ]
            )
        table(["jobs", "kilnd, resident", "target", "descriptors", "idle workers, together"], rows)

        module = Module(large_module(daemon.folder / "large.ll", 100), "generic-rv64")
        table(
            ["module", "clang", "kiln", "kilnd afterwards"],
            [
                [
                    "100 MiB of text",
                    f"{clang(module, daemon.folder):.1f} s",
                    f"{kiln(daemon, module):.1f} s",
                    f"{process.memory_info().rss / 2**20:.1f} MiB",
                ]
            ],
        )
