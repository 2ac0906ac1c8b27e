"""What a real job costs a farm."""

import json
import statistics

import psutil

from support.corpus import ensure_corpus, read_modules
from support.daemon import Daemon
from support.tools import wait_for


def sizing():
    """CPU, memory, traffic and cache space for each module of the corpus."""
    rows = []
    with Daemon("--workers=1") as daemon:
        process = psutil.Process(daemon.process.pid)

        def totals():
            # Jobs are the daemon's children, so their time is added once they are reaped.
            wait_for(lambda: len(process.children()) == 3, "the job to be reaped")
            cache = json.loads(daemon.kiln("cache", "stats", "--json").stdout)["cache"]
            return sum(process.cpu_times()[:4]), int(cache["sizeBytes"])

        for module in read_modules(ensure_corpus()).values():
            output = daemon.folder / "output"
            cpu_before, cache_before = totals()
            reply = daemon.kiln.reply(module.path, output=output)
            cpu, cache = totals()
            rows.append(
                {
                    "CPU, s": cpu - cpu_before,
                    "peak memory, MiB": int(reply["statistics"]["peakMemoryBytes"]) / 2**20,
                    "bitcode sent, KiB": module.path.stat().st_size / 1024,
                    "object returned, KiB": output.stat().st_size / 1024,
                    "cache entry, KiB": (cache - cache_before) / 1024,
                }
            )

    print(f"| For each of {len(rows)} modules | Median | Mean | Largest |\n|---|---|---|---|")
    for name in rows[0]:
        values = [row[name] for row in rows]
        figures = (f(values) for f in (statistics.median, statistics.mean, max))
        print(f"| {name} | " + " | ".join(f"{figure:,.2f}" for figure in figures) + " |")
