"""How `kiln report` and `kiln diff` fare with large builds."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from bench.timing import table, verdict
from support.projects import source_of
from support.tools import BIN, in_parallel, run


def cost(*command):
    """Seconds, and the peak of memory in MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def binaries():
    """Copies of Lua's objects at -O2 -g, as a folder, and linked into 10 MB of code."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), []
        sources = sorted((source_of("lua5.4") / "src").glob("l*.c"))
        clang = ["clang-22", "--target=riscv64-linux-gnu", "-O2", "-g", "-c"]
        in_parallel(lambda source: run(*clang, source, cwd=folder), sources)
        objects = sorted(path for path in folder.glob("*.o") if path.stem != "luac")

        def measure(name, path, files, judge):
            peer, _ = cost("llvm-dwarfdump-22", "--debug-line", *files)
            for words in (
                ["report", path],
                ["report", path, "--format=html"],
                ["diff", path, path],
            ):
                seconds, mib = cost(BIN / "kiln", *words)
                command = " ".join(word for word in words if isinstance(word, str))
                target = judge(seconds, mib) if words[0] == "report" else ""
                rows.append(
                    [
                        name,
                        command,
                        f"{seconds:.1f} s",
                        f"{seconds / peer:.2f}x",
                        f"{mib:.0f} MiB",
                        target,
                    ]
                )

        (build := folder / "build").mkdir()
        for count in (1250, 5000):
            files = [shutil.copy(objects[n % len(objects)], build / f"{n}.o") for n in range(count)]
            measure(f"{count:,} objects", build, files, lambda _, mib: verdict(mib, at_most=1024))

        link = ["ld.lld-22", "--unresolved-symbols=ignore-all", "--noinhibit-exec", "-e0"]
        run("ld.lld-22", "-r", *objects, "-o", folder / "lua")
        code = int(run("llvm-size-22", folder / "lua").stdout.split()[6])
        copies = [folder / f"copy{n}" for n in range(11_500_000 // code)]
        in_parallel(
            lambda c: run("llvm-objcopy-22", f"--prefix-symbols={c.name}_", folder / "lua", c),
            copies,
        )
        run(*link, *copies, "-o", labelled := folder / "labelled")
        # The prefix has hidden the assembler's labels from the linker, which would drop them.
        strip = ["llvm-objcopy-22", "--wildcard", "--strip-symbol=copy*_.L*"]
        run(*strip, labelled, image := folder / "image")
        for path in (image, labelled):
            text = int(run("llvm-size-22", path).stdout.split()[6])
            symbols = run("llvm-nm-22", "--no-sort", path).stdout.count("\n")
            name = f"{text / 1e6:.0f} MB of code, {symbols:,} symbols, "
            name += f"{path.stat().st_size / 1e6:.0f} MB in all"
            measure(name, path, [path], lambda seconds, _: verdict(seconds, at_most=5))
    table(
        ["input", "command", "time", "beside llvm-dwarfdump --debug-line", "memory", "target"], rows
    )
