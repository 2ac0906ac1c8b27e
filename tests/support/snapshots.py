"""Looks at a user's snapshots, and steers a compile to one at any point of its source."""

import os
import random
import re
from pathlib import Path

import psutil

from support.tools import BIN, run


def incremental(kiln, **variables):
    return {**kiln.env, "KILN_INCREMENTAL": "1", "KILN_NO_DIRECT": "1", **variables}


def sockets(env):
    return sorted((Path(env["XDG_RUNTIME_DIR"]) / "kiln/snapshots").glob("*"))


def prefixes(env):
    """How much of its main file each snapshot has read."""
    return sorted(int(path.name.split("-")[1]) for path in sockets(env))


def holders(env):
    """The snapshots' processes."""
    found = []
    for process in psutil.process_iter(["name", "environ", "status"]):
        own = (process.info["environ"] or {}).get("XDG_RUNTIME_DIR") == env["XDG_RUNTIME_DIR"]
        if own and process.info["name"] == "kiln-snapshot" and process.info["status"] != "zombie":
            found.append(process)
    return found


def damage(pid, old, new):
    """Changes every copy of some bytes in a process's own memory."""
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        for region in psutil.Process(pid).memory_maps(grouped=False):
            if region.perms == "rw-p":
                start, end = (int(address, 16) for address in region.addr.split("-"))
                for found in re.finditer(old, os.pread(memory.fileno(), end - start, start)):
                    os.pwrite(memory.fileno(), new, start + found.start())


def front_end_outcome(command, scratch, **options):
    """The exit status, messages, IR and dependency file of a compile."""
    files = [scratch / "front-end.ll", scratch / "front-end.d"]
    for file in files:
        file.unlink(missing_ok=True)
    flags = ["-emit-llvm", "-S", "-MD", "-MF", files[1]]
    result = run(*command, *flags, "-o", files[0], status=None, **options)
    return result.returncode, result.stderr, *(f.exists() and f.read_bytes() for f in files)


def resume_at_random(command, source, env, seed, **options):
    """Leaves a snapshot shortly before a seeded line of `source`, and compiles it from there.
    Returns that outcome, clang's, and how far into the source the snapshot was."""
    text, generator, place = source.read_bytes(), random.Random(seed), 0
    launched = [BIN / "kiln-cc", *command]
    # There is none to be had in a comment at the top, so it then tries further on.
    for attempt in range(4):
        place = generator.randint(place, len(text)) if attempt < 3 else len(text)
        cut = text.rfind(b"\n", 0, place) + 1
        # The second of two texts that differ at that line leaves the snapshot.
        for stray in (b"@", b"`"):
            source.write_bytes((text[:cut] + stray).ljust(len(text)))
            front_end_outcome(launched, source.parent, env=env, **options)
        if sockets(env):
            break
    source.write_bytes(text)
    reached = max(prefixes(env), default=0)
    ours = front_end_outcome(launched, source.parent, env=env, **options)
    return ours, front_end_outcome(command, source.parent, **options), reached
