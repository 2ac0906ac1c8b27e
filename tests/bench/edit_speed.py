"""Edits of the reference projects' sources through kiln-cc, beside clang in the same run."""

import random
import re
import shutil
import statistics
import time
from collections import defaultdict

from bench.cold_speed import built, project_names
from bench.timing import table, verdict
from support.daemon import Daemon
from support.launcher import report_of
from support.snapshots import incremental, resume_at_random
from support.source_edits import LANGUAGES, function_edits, of_command
from support.tools import BIN, in_parallel, run

FILES_OF_A_PROJECT, EDITS, OTHER_EDITS = 3, 5, 2
TARGETS = {"C": 4, "OpenCL": 4, "C++": 3, "HIP": 3}
# Each is a kind of edit, and a level.
MAIN, HEADER, UNOPTIMISED = "a function, -O2 -g", "a header, -O2 -g", "a function, -O0 -g"


def each_project():
    """Yields a name, its compiles in a seeded order, and a scratch folder."""
    for name in project_names():
        scratch, commands, _ = built(name)
        found = (of_command(each["folder"], each["words"], each["clang"]) for each in commands)
        by_source = {each.source: each for each in found if each}
        compiles = [by_source[source] for source in sorted(by_source)]
        random.Random(1).shuffle(compiles)
        yield name, compiles, scratch


def seconds(compile_, level, launcher=(), env=None):
    """None if the source cannot be compiled at that level."""
    command = [*launcher, *compile_.words, level, "-g", "-c", "-o", f"{compile_.source}.o"]
    start = time.perf_counter()
    failed = run(*command, cwd=compile_.folder, env=env, status=None if not env else 0).returncode
    return None if failed else time.perf_counter() - start


def header_edits(compile_, original):
    """Copies the first of the source's own headers. Yields it, with more declarations each time."""
    folders = [original.parent, *(w[2:] for w in map(str, compile_.flags) if w.startswith("-I"))]
    for name in re.findall(rb'^#\s*include "([\w/.-]+\.h)"', original.read_bytes(), re.MULTILINE):
        for header in (compile_.folder / folder / name.decode() for folder in folders):
            if header.exists() and b".." not in name and b"pragma once" not in header.read_bytes():
                copy = compile_.source.parent / name.decode()
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(header, copy)
                compile_.flags += ["-iquote", header.parent]
                text = copy.read_bytes()
                return [(copy, text + b"\nstruct edit_%d;\n" % n) for n in range(OTHER_EDITS)]
    return []


def speed_ups(compile_, original):
    """Clang's time at -O2 -g, and its time over Kiln's for each edit, by kind. No edit changes
    clang's time, so that is taken once for each level."""
    in_header = header_edits(compile_, original)
    edits = [(compile_.source, text) for text in function_edits(compile_, EDITS + OTHER_EDITS)]
    if not edits or (clang := seconds(compile_, "-O2") or 0) < 1:
        return None
    ratios = defaultdict(list)
    with Daemon("--workers=2") as daemon:
        env = {**daemon.kiln.env, "KILN_INCREMENTAL": "1"}
        for level, theirs, kinds in (
            ("-O2", clang, {MAIN: edits[:EDITS], HEADER: in_header}),
            ("-O0", seconds(compile_, "-O0"), {UNOPTIMISED: edits[EDITS:]}),
        ):
            if theirs is None:
                continue
            seconds(compile_, level, [BIN / "kiln-cc"], env)
            for kind, changes in kinds.items():
                for path, text in changes:
                    path.write_bytes(text)
                    # As long as it takes to turn from an editor to a shell, at the least.
                    time.sleep(0.2)
                    ratios[kind].append(theirs / seconds(compile_, level, [BIN / "kiln-cc"], env))
    return clang, ratios


def source_edits():
    """Edits of the reference set's slow files, or of those of $KILN_PROJECTS, from source."""
    rows, pooled = [], defaultdict(lambda: defaultdict(list))
    for name, compiles, scratch in each_project():
        measured = 0
        # Below this, -O2 -g would not bring a file to a second.
        for number, found in enumerate(each for each in compiles if each.seconds > 0.5):
            result = speed_ups(found.copied_to(scratch / f"edited/{number}"), found.source)
            if result is None:
                continue
            clang, ratios = result
            medians = [
                f"{statistics.median(ratios[kind]):.1f}x" if ratios[kind] else ""
                for kind in (MAIN, HEADER, UNOPTIMISED)
            ]
            rows.append([name, found.source.name, f"{clang:.2f} s", *medians])
            print(*rows[-1], sep=" | ", flush=True)
            for kind, values in ratios.items():
                pooled[kind][LANGUAGES[found.source.suffix]] += values
            if (measured := measured + 1) == FILES_OF_A_PROJECT:
                break
    table(["project", "file", "clang", MAIN, HEADER, UNOPTIMISED], rows)
    table(
        ["edit", "language", "edits", "median", "slowest", "target"],
        [
            [kind, language, len(ratios), f"{statistics.median(ratios):.1f}x"]
            + [f"{min(ratios):.2f}x", verdict(min(ratios), at_least=0.91)]
            + [verdict(statistics.median(ratios), TARGETS[language])] * (kind == MAIN)
            for kind, by_language in pooled.items()
            for language, ratios in by_language.items()
            if ratios
        ],
    )


def snapshots():
    """Whether the reference set's sources give clang's IR, messages and dependency files from a
    snapshot at a seeded point. Every other one has -g -Weverything. Up to 12 of each project."""
    rows = []
    for name, compiles, scratch in each_project():

        def compare(numbered):
            number, found = numbered
            copy = found.copied_to(scratch / f"resumed/{number}")
            flags = ["-g", "-Weverything", "-Wno-error", "-ferror-limit=0"] * (number % 2)
            if copy.source.suffix == ".hip":
                flags += ["--offload-device-only", "--no-offload-arch=gfx908"]
            with Daemon() as daemon:
                env = incremental(daemon.kiln)
                ours, theirs, _ = resume_at_random(
                    [*copy.words, *flags], copy.source, env, number, cwd=copy.folder
                )
                resumed = int(report_of(daemon.kiln)["resumed"]) >= 2 and theirs[0] == 0
            if ours != theirs:
                print(f"{name}: {found.source} differs", flush=True)
            return 1, resumed, theirs[1].count("warning:"), ours != theirs

        rows.append([name, *map(sum, zip(*in_parallel(compare, enumerate(compiles[:12]))))])
        print(*rows[-1], sep=" | ", flush=True)
    table(["project", "sources", "resumed", "warnings", "unlike clang's"], rows)
