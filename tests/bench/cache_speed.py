"""The cache and kiln-cc, beside clang and ccache in the same run."""

import hashlib
import shutil
import time

from bench.timing import library_calls, medians, seconds, table, verdict
from support.corpus import ensure_corpus
from support.daemon import Daemon
from support.launcher import counts
from support.modules import SMALL
from support.tools import BIN, CASES, RV64GCV, front_end

CLANG = ["clang-22", *RV64GCV, "-O2"]


def repeated(command, env):
    return lambda: [seconds(command, env=env) for _ in range(10)]


def hits():
    """A hit on a tiny file, by each way in."""
    with Daemon() as daemon:
        source = shutil.copy(CASES / "builds/side-outputs.c", daemon.folder)
        module = front_end(source, daemon.folder / "tiny.bc", *RV64GCV)
        output = ["-o", daemon.folder / "out.o"]
        commands = {
            "clang on IR": [*CLANG, "-c", module, *output],
            "ccache": ["ccache", *CLANG, "-c", source, *output],
            "kiln compile": [BIN / "kiln", "compile", module, *output],
            "kiln-cc": [BIN / "kiln-cc", *CLANG, "-c", source, *output],
        }
        # ccache's direct mode passes over a file that is under a second old.
        time.sleep(2)
        contenders = {
            name: repeated(command, daemon.kiln.env) for name, command in commands.items()
        }
        contenders["library"] = lambda: library_calls(daemon.kiln, module, 50, "cached")
        took = medians(contenders, rounds=8)
        assert counts(daemon.kiln)["misses"] == 2
    table(
        ["hit through", "time", "peer", "its time", "ratio", "target"],
        [
            [
                name,
                f"{took[name] * 1e3:.2f} ms",
                peer,
                f"{took[peer] * 1e3:.2f} ms",
                f"{took[name] / took[peer]:.3g}x",
                verdict(took[name] / took[peer], at_most=most),
            ]
            for name, peer, most in [
                ("kiln compile", "ccache", 3),
                ("library", "clang on IR", 0.02),
                ("kiln-cc", "ccache", 2),
            ]
        ],
    )


def edits():
    """A rebuild of stb_image after each edit that leaves its IR alone."""
    text = (ensure_corpus() / "pkg/usr/include/stb/stb_image.h").read_text()
    versions = {
        "none: the first build": (text, []),
        "a comment that adds a line": ("// New.\n" + text, []),
        "a renamed local": (text.replace("prior", "previous"), []),
        "an unused declaration": ("int unused(void);\n" + text, []),
        "a new -Wall": (text, ["-Wall"]),
    }
    rows = []
    with Daemon() as daemon:
        source = daemon.folder / "image.c"
        for edit, (version, flags) in versions.items():
            assert version != text or edit.startswith(("none", "a new"))
            source.write_text(version)
            command = [
                *CLANG,
                "-DSTB_IMAGE_IMPLEMENTATION",
                "-DNDEBUG",
                "-Wno-unused",
                *flags,
                "-c",
                source,
                "-o",
                daemon.folder / "out.o",
            ]
            clang, ccache, ours = (
                seconds([*launch, *command], env=daemon.kiln.env)
                for launch in ([], ["ccache"], [BIN / "kiln-cc"])
            )
            rows.append(
                [edit, *(f"{took:.2f} s" for took in (clang, ccache, ours)), f"{clang / ours:.1f}x"]
            )
    table(["edit", "clang", "ccache", "kiln-cc", "clang / kiln-cc"], rows)


def scale():
    """Start-up and look-up as the cache grows. The filler entries are copies of one real one."""
    rows = []
    with Daemon() as seed:
        folder = seed.folder / "kiln"
        seed.kiln.compile(SMALL)
        [entry] = folder.glob("entries/*/*")
        filled = 1
        for size in (10_000, 100_000):
            for number in range(filled, size):
                key = hashlib.sha256(str(number).encode()).hexdigest()
                (folder / "entries" / key[:2]).mkdir(exist_ok=True)
                shutil.copyfile(entry, folder / "entries" / key[:2] / key)
            filled = size
            (folder / "usage").write_text(f"{size * 4096:020} {size:020}\n")

            def start():
                began = time.perf_counter()
                with Daemon("--cache-dir", folder):
                    return [time.perf_counter() - began]

            took = medians(
                {"start": start, "hit": lambda: library_calls(seed.kiln, SMALL, 200, "cached")},
                rounds=7,
            )
            rows.append([size, f"{took['start'] * 1e3:.0f} ms", f"{took['hit'] * 1e3:.2f} ms"])
    table(["entries", "start-up", "hit"], rows)
