"""A farm's daemon: each tier of its cache beside ccache on the same Redis, and its queue."""

import json
import random
import shutil
import signal
import statistics
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path

import grpc

from bench.timing import library_calls, seconds, table, verdict
from support.api import generate
from support.corpus import ensure_corpus, read_modules
from support.daemon import Daemon
from support.farm import Authority, Redis, client, metrics, shared_stats
from support.modules import SMALL, numbered, write
from support.tools import BIN, BUILD, CASES, RV64GCV, front_end, run, wait_for

METRICS = "--metrics-listen=127.0.0.1:0"
CPU = "process_cpu_seconds_total"
HITS = {
    name: f'kiln_cache_lookups_total{{kind="result",tier="{tier}",result="hit"}}'
    for name, tier in (("disk", "disk"), ("Redis", "shared"))
}
CALLS, COMMANDS, ROUNDS = 300, 40, 5


def spread(times, count=1):
    """The cells for hits per second, p50 and p99, where each time covers `count` hits."""
    cuts = statistics.quantiles(times, n=100, method="inclusive")
    rate = count * len(times) / sum(times)
    return [f"{rate:,.0f}", f"{cuts[49] * 1e3:.2f} ms", f"{cuts[98] * 1e3:.2f} ms"]


def tiers():
    """Hits on a tiny file from disk and from Redis, one caller at a time."""
    with tempfile.TemporaryDirectory() as name, Redis() as redis:
        folder = Path(name)
        authority, token = Authority(folder), write(
            folder, "a-token-for-the-benchmark admin", "token"
        )
        cert, key = authority.issue("server")
        guards = ["--tls-cert", cert, "--tls-key", key, "--token-file", token]
        with Daemon(METRICS, *redis.flags) as plain, Daemon(
            METRICS, *redis.flags, *guards, listen="127.0.0.1:0"
        ) as secure:
            secure.kiln = client(secure, KILN_TLS_CA=authority.cert, KILN_TOKEN_FILE=token)
            measure_tiers(folder, redis, plain, secure)


def measure_tiers(folder, redis, plain, secure):
    source = shutil.copy(CASES / "builds/side-outputs.c", folder)
    text = front_end(source, folder / "tiny.ll", *RV64GCV, "-S").read_text()
    modules = [write(folder, f"{text}; {number}", f"{number}.ll") for number in range(COMMANDS)]
    output = ["-o", folder / "out.o"]
    ccache = ["ccache", "clang-22", *RV64GCV, "-O2", "-c", source, *output]
    local = {**plain.kiln.env, "CCACHE_DIR": str(folder / "local")}
    remote = {**local, "CCACHE_REMOTE_STORAGE": redis.url, "CCACHE_REMOTE_ONLY": "1"}
    remote["CCACHE_DIR"] = str(folder / "remote")

    def library(daemon):
        return library_calls(daemon.kiln, folder / "tiny.ll", CALLS, "numbered")

    def command(daemon):
        kiln = [BIN / "kiln", "compile"]
        return [seconds([*kiln, module, *output], env=daemon.kiln.env) for module in modules]

    library(plain)
    for env in (local, remote):
        seconds(ccache, env=env)
    wait_for(lambda: shared_stats(plain)["writes"] == CALLS + 1, "the writes")

    times, cpu = defaultdict(list), defaultdict(float)
    for _ in range(ROUNDS):
        for way, daemon, measure in [
            ("library", plain, library),
            ("library, TLS", secure, library),
            ("`kiln compile`", plain, command),
            ("`kiln compile`, TLS", secure, command),
        ]:
            daemon.kiln("cache", "clear")
            for tier in ("Redis", "disk"):
                before = metrics(daemon)
                times[way, tier] += measure(daemon)
                # For the copies to disk, whose cost counts too.
                time.sleep(0.1)
                after = metrics(daemon)
                cpu[way, tier] += after[CPU] - before[CPU]
                hits = after[HITS[tier]] - before[HITS[tier]]
                assert hits == (CALLS + 1 if measure is library else COMMANDS)
        for tier, env in (("Redis", remote), ("disk", local)):
            times["ccache", tier] += [seconds(ccache, env=env) for _ in range(COMMANDS)]
    for env in (local, remote):
        assert "cache_miss\t1\n" in run("ccache", "--print-stats", env=env).stdout

    rows = []
    for (way, tier), each in sorted(times.items(), key=lambda item: item[0][1] == "Redis"):
        ratio = statistics.median(each) / statistics.median(times["ccache", tier])
        own = cpu[way, tier] / len(each) * 1e3
        cells = [f"{own:.2f} ms", verdict(own, at_most=1)] if own else ["", ""]
        rows.append([tier, way, *spread(each), f"{ratio:.2f}x", *cells])
    header = ["tier", "through", "hits/s", "p50", "p99", "p50 / ccache's", "daemon's CPU", "target"]
    table(header, rows)


def units():
    """One batch of 4,000 units of 1 to 4 KiB, from each tier."""
    with Redis() as redis:
        printed = run(BUILD / "tests/unit_lookups", redis.folder / "disk", redis.url, 4000, 15)
    times = defaultdict(list)
    for name, took in map(str.split, printed.stdout.splitlines()):
        times[name].append(float(took))
    rows = [[tier, *spread(times[tier], 4000)] for tier in ("memory", "disk", "shared")]
    table(["tier", "units/s", "p50 of a batch", "p99"], rows)
    print(f"\nTo store them held the caller for {times['insert'][0] * 1e3:.1f} ms.")


def outage():
    """What a miss costs while Redis is up, stalled and killed, and what a hung daemon costs."""
    rows = []
    with Redis() as redis, Daemon(*redis.flags) as daemon:
        modules = (numbered(daemon.folder, number) for number in range(1000))

        def row(state, command):
            times = [seconds(command(), env=daemon.kiln.env) * 1e3 for _ in range(10)]
            rows.append([state, f"{times[0]:,.0f} ms", f"{statistics.median(times[1:]):,.0f} ms"])
            return max(times)

        def miss():
            return [BIN / "kiln", "compile", next(modules), "-o/dev/null"]

        row("`kiln compile`, Redis up", miss)
        redis.process.send_signal(signal.SIGSTOP)
        worst = row("`kiln compile`, Redis stalled", miss)
        redis.process.send_signal(signal.SIGCONT)
        wait_for(lambda: shared_stats(daemon)["reachable"], "Redis to be noticed")
        redis.kill()
        worst = max(worst, row("`kiln compile`, Redis killed", miss))
        daemon.process.send_signal(signal.SIGSTOP)
        launch = [BIN / "kiln-cc", "clang-22", *RV64GCV, "-c", CASES / "builds/two-functions.c"]
        row("`kiln-cc`, daemon hung", lambda: [*launch, "-o", daemon.folder / "out.o"])
    table(["case", "first job", "median of the next nine"], rows)
    print(f"\nThe slowest job without Redis took {worst:.0f} ms; {verdict(worst, at_most=500)}.")


def interactive():
    """The wait of an interactive job, while its own caller keeps the queue full of batch jobs."""
    batch_module = read_modules(ensure_corpus())["zlib-gzjoin"].path.read_bytes()
    with Daemon("--workers=1", "--queue-jobs=32", "--no-cache", "--log-format=json") as daemon:
        api = generate(daemon.folder)
        compiler = api.CompilerStub(grpc.insecure_channel(daemon.address))
        done = threading.Event()

        def keep_full():
            while not done.is_set():
                request = api.CompileRequest(inputs=[{"data": batch_module}])
                if compiler.Compile.future(request).exception():
                    time.sleep(0.05)

        fillers = [threading.Thread(target=keep_full) for _ in range(36)]
        for filler in fillers:
            filler.start()
        urgent = api.CompileRequest(inputs=[{"data": SMALL.read_bytes()}], priority="INTERACTIVE")
        for _ in range(50):
            wait_for(lambda: daemon.kiln.status()["queuedJobs"] == 32, "a full queue")
            time.sleep(random.uniform(0, 0.2))
            compiler.Compile(urgent)
        done.set()
        for filler in fillers:
            filler.join()
        jobs = [json.loads(line) for line in daemon.log().splitlines() if '"compiled"' in line]

    def row(name, priority, figure):
        values = [figure(job) for job in jobs if job["priority"] == priority]
        return [name, f"{statistics.median(values):,.0f} ms", f"{max(values):,.0f} ms"], max(values)

    runs, longest_run = row("a batch job's run", "batch", lambda j: j["total_ms"] - j["queue_ms"])
    waits, longest_wait = row("an interactive job's wait", "interactive", lambda j: j["queue_ms"])
    batch_waits, _ = row("a batch job's wait", "batch", lambda j: j["queue_ms"])
    table(["what", "median", "longest"], [runs, batch_waits, waits])
    ratio = longest_wait / longest_run
    print(f"\nThe longest wait is {ratio:.2f}x the longest run; {verdict(ratio, at_most=1)}.")
