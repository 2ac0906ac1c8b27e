"""The reference projects, one compile at a time, by clang and by kiln-cc with nothing cached."""

import atexit
import functools
import json
import os
import shutil
import tempfile
from pathlib import Path

from bench.timing import table, verdict
from support.daemon import Daemon
from support.launcher import launcher_counts
from support.projects import JOBS, PROJECTS, Build
from support.tools import BIN


def project_names():
    return os.environ.get("KILN_PROJECTS", "").split() or list(PROJECTS)


@functools.cache
def built(name):
    """Builds a project, once in a run. Returns a scratch folder, what side_by_side.py found of each
    compile, and how many were served."""
    scratch = Path(tempfile.mkdtemp(prefix="kiln-cold-"))
    atexit.register(shutil.rmtree, scratch)
    build, log = Build(name, scratch), scratch / "log"
    with Daemon() as daemon:
        env = {
            **daemon.kiln.env,
            "SIDE_BY_SIDE_LOG": str(log),
            "SIDE_BY_SIDE_LAUNCHER": str(BIN / "kiln-cc"),
        }
        command = build.prepare([Path(__file__).with_name("side_by_side.py")], env)
        log.write_text("")
        daemon.kiln("cache", "clear")
        build.run(["-j1" if word == JOBS else word for word in command], env)
        served = launcher_counts(daemon.kiln)["served"]
    return scratch, [json.loads(line) for line in log.read_text().splitlines()], served


def cold():
    """The reference set, or those of it that $KILN_PROJECTS names. Peers take turns by file."""

    def row(name, compiles, served, target):
        theirs, ours = (sum(each[who] for each in compiles) for who in ("clang", "kiln"))
        same = sum(each["same"] for each in compiles)
        times = [f"{theirs:.1f} s", f"{ours:.1f} s", f"{theirs / ours:.2f}x"]
        return [name, len(compiles), served, same, *times, verdict(theirs / ours, target)]

    rows = []
    for name in project_names():
        rows.append(row(name, *built(name)[1:], target=1.15))
        print(*rows[-1], sep=" | ", flush=True)
    every = [each for name in project_names() for each in built(name)[1]]
    rows.append(row("all", every, sum(each[2] for each in rows), target=1.3))
    table("project|compiles|served|as clang's|clang|kiln-cc|speed-up|target".split("|"), rows)
