"""What a person waits for: diagnostics after an edit, and a report's page."""

import itertools
import statistics
import time
from pathlib import Path

from bench.timing import medians, seconds, table, verdict
from support.browser import chromium
from support.corpus import Module, ensure_corpus, read_modules
from support.daemon import Daemon
from support.lsp import Editor, write_database
from support.modules import SMALL, SMALL_KERNEL
from support.source_edits import function_edits, of_corpus
from support.tools import BIN, front_end


def arguments_of(module):
    """Its source comes last."""
    return Path(module.source_arguments[1:]).read_text().split()


def edits_and_clang(daemon, path, clang_arguments, declaration, count, rounds):
    """Each edit declares something new, so that none is a cache hit."""
    text = path.read_text()
    numbers = itertools.count()

    def edit():
        edited = text + declaration.format(next(numbers))
        start = time.perf_counter()
        diagnostics = editor.edit(path, edited).diagnostics()
        taken = time.perf_counter() - start
        assert all(diagnostic["severity"] > 2 for diagnostic in diagnostics), diagnostics
        return taken

    clang = ["clang-22", "-O2", "-w", "-c", *clang_arguments, "-o", daemon.folder / "clang.o"]
    with Editor(daemon.kiln.env, "--compile-commands-dir", daemon.folder) as editor:
        assert editor.open(path).lenses(path)
        return medians(
            {
                "clang": lambda: [seconds(clang) for _ in range(count)],
                "kiln": lambda: [edit() for _ in range(count)],
            },
            rounds,
        )


def editor():
    """From an edit to its diagnostics, with no debounce, beside `clang-22 -c` on the same file."""
    results = {}
    with Daemon() as daemon:
        for module in (Module(SMALL, "generic-rv64"), Module(SMALL_KERNEL, "gfx90a")):
            arguments = [*module.clang_flags, module.path]
            results[module.path] = edits_and_clang(
                daemon, module.path, arguments, "@edit = global i32 {}\n", count=10, rounds=8
            )
        arguments = arguments_of(read_modules(ensure_corpus())["darktable-atrous-gfx90a"])
        source = Path(arguments[-1])
        write_database(daemon.folder, ["clang-22", *arguments])
        results[source] = edits_and_clang(
            daemon, source, arguments, "constant int edit = {};\n", count=2, rounds=5
        )
        assert daemon.kiln.status()["finishedJobs"] == {"compiled": "173"}
    table(
        ["file", "kiln-lsp", "clang", "speed-up", "target"],
        [
            [
                path.name,
                *(f"{times[who] * 1e3:.1f} ms" for who in ("kiln", "clang")),
                f"{times['clang'] / times['kiln']:.2f}x",
                verdict(times["clang"] / times["kiln"], at_least=2.5) if path != source else "",
            ]
            for path, times in results.items()
        ],
    )


def editor_sources():
    """The same for large real files, and seeded edits that each add a line to a function."""
    modules, rows = read_modules(ensure_corpus()), []
    for name in ("darktable-basic-gfx90a", "gtest-death-test", "stb-vorbis"):
        with Daemon("--workers=2") as daemon:
            copy = of_corpus(modules[name]).copied_to(daemon.folder / "edited")
            write_database(daemon.folder, ["clang-22", "-c", *copy.words[1:]])
            clang = [*copy.words, "-w", "-c", "-o", daemon.folder / "clang.o"]
            ours, theirs = [], []
            with Editor(daemon.kiln.env, "--compile-commands-dir", daemon.folder) as editor:
                assert editor.open(copy.source).lenses(copy.source)
                for number, text in enumerate(list(function_edits(copy, 12))):
                    if number % 4 == 0:
                        theirs.append(seconds(clang))
                    start = time.perf_counter()
                    editor.edit(copy.source, text.decode()).diagnostics()
                    ours.append(time.perf_counter() - start)
                    assert editor.lenses(copy.source)
        theirs, ours = statistics.median(theirs), statistics.median(ours)
        rows.append(
            [copy.source.name, f"{theirs:.2f} s", f"{ours:.2f} s", f"{theirs / ours:.1f}x"]
            + [verdict(theirs / ours, at_least=3)]
        )
    table(["file", "clang", "kiln-lsp", "speed-up", "target"], rows)


def report():
    """A page with line tables, 10,000 remarks and pass times, until Chromium has drawn it."""
    modules = read_modules(ensure_corpus())
    rows = []
    with Daemon() as daemon, chromium() as browser:
        for name in ("darktable-basic-gfx90a", "gtest-all"):
            bitcode, reply, page = (daemon.folder / (name + e) for e in (".bc", ".json", ".html"))
            front_end(modules[name].source_arguments, bitcode, "-gline-tables-only")
            flags = ["-o/dev/null", "--json", "--remarks=.*", "--time-passes"]
            reply.write_text(daemon.kiln("compile", bitcode, *flags).stdout)
            making = seconds([BIN / "kiln", "report", reply, "-o", page])

            def open_page():
                browser.get("about:blank")
                start = time.perf_counter()
                browser.get(page.as_uri())
                assert browser.execute_async_script(
                    "requestAnimationFrame(() => setTimeout(() => "
                    "arguments[0](document.querySelectorAll('.remark').length)))"
                )
                return time.perf_counter() - start

            slowest = max(open_page() for _ in range(5))
            rows.append(
                [
                    name,
                    *(f"{file.stat().st_size / 2**20:.1f} MiB" for file in (reply, page)),
                    f"{making:.2f} s",
                    f"{slowest:.2f} s",
                    verdict(slowest, at_most=2),
                ]
            )
    table(["module", "reply", "page", "kiln report", "slowest of 5 opens", "target"], rows)
