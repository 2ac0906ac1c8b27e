"""A runner with an empty disk, which builds from what another has stored."""

import contextlib
import statistics
import tempfile
import time
from pathlib import Path

from bench.timing import table, verdict
from support.launcher import launcher_counts
from support.projects import JOBS, Build
from support.slow_link import SlowLink
from support.stores import SECRET, STORES, Runner
from support.tools import BIN, run

ROUNDS = 5
ROUND_TRIP = 0.020


def on_new_runner(build, launcher, variables):
    """The seconds of a build, with its daemon's start; its direct hits; and its objects."""
    with Runner(variables, KILN_STRICT=None) as runner:
        env = {**runner.kiln.env, "CCACHE_DIR": str(runner.folder / "ccache")}
        command = ["-j8" if word == JOBS else word for word in build.prepare([launcher], env)]
        # ccache's direct mode passes over a file that is under a second old.
        time.sleep(2)
        start = time.perf_counter()
        build.run(command, env)
        seconds = time.perf_counter() - start
        if launcher == "ccache":
            printed = run("ccache", "--print-stats", env=env).stdout.splitlines()
            counts = dict(line.split("\t") for line in printed)
            hits = int(counts["direct_cache_hit"])
            compiles = hits + int(counts["preprocessed_cache_hit"]) + int(counts["cache_miss"])
        else:
            counts = launcher_counts(runner.kiln)
            hits, compiles = counts["direct"], counts["served"]
        objects = {name: data for name, data in build.products().items() if name.endswith(".o")}
        return seconds, (hits, compiles), objects


def measure(build, stack):
    contenders = {}
    for name in ("http", "https", "s3", "rediss"):
        store = stack.enter_context(STORES[name]())
        link = stack.enter_context(SlowLink(store.address, round_trip=ROUND_TRIP))
        variables = store.variables(link.address) | {"KILND_SHARED_CACHE_TIMEOUT": None}
        if name == "http":
            url = f"http://ci:{SECRET}@{link.address}/ccache|layout=bazel|keep-alive=true"
            remote = {"CCACHE_REMOTE_STORAGE": url + "|connect-timeout=3000"}
            contenders["ccache, http"] = ("ccache", remote)
        contenders[f"Kiln, {name}"] = (BIN / "kiln-cc", variables)

    for contender in contenders.values():
        on_new_runner(build, *contender)
    runs = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            runs[name].append(on_new_runner(build, *contender))
    return runs


def stores():
    """Lua and fmt at -j8 from a store 20 ms away, beside ccache through the same nginx."""
    rows = []
    for project in ("Lua", "fmt"):
        with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as stack:
            runs = measure(Build(project, Path(scratch)), stack)
        medians = {name: statistics.median(run[0] for run in each) for name, each in runs.items()}
        for name, each in runs.items():
            assert all(objects == runs["ccache, http"][0][2] for _, _, objects in each), name
            ratio = medians[name] / medians["ccache, http"]
            hits = "{} of {}".format(*min(counts for _, counts, _ in each))
            target = verdict(ratio, at_most=1.5) if name == "Kiln, http" else ""
            rows.append([project, name, hits, f"{medians[name]:.2f} s", f"{ratio:.2f}x", target])
    table(["project", "launcher and store", "direct hits", "time", "of ccache's", "target"], rows)
