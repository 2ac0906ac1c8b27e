#!/usr/bin/python3
"""Prints the quality of Kiln's code beside stock LLVM's (`kiln compile --stock`), as Markdown.

Every pair is `stock -> Kiln`. Only the table of programs counts executed instructions, under QEMU;
the others are static counts. No kernel runs on a GPU.
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.corpus import ensure_corpus, read_modules  # noqa: E402
from support.daemon import Daemon  # noqa: E402
from transforms import figures, workloads  # noqa: E402
from transforms.comparison import compare  # noqa: E402
from transforms.targets import TRANSFORM_CASES, counters, kiln_flags  # noqa: E402

METRICS = {
    "instructions": "Instructions",
    "loop_instructions": "In the loop",
    "masked_ops": "Masked",
    "scratch_bytes": "Scratch",
    "lds_bytes": "LDS",
    "vgprs": "VGPRs",
}
POINTERS = "kiln-evl-iv.PointersAdvanced"


def table(title, headings, rows):
    print(f"\n### {title}\n")
    for row in [headings, ["---"] * len(headings), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def pair(stock, ours):
    return f"{stock:,} -> {ours:,}" if stock != ours else f"{stock:,}"


def change(stock, ours):
    return f"{ours / stock - 1:+.2%}"


def cases(kiln, folder):
    def row(module, *flags):
        stock, ours = (figures.measure(kiln, module, *flags, *side) for side in (["--stock"], []))
        return [pair(stock[metric], ours[metric]) for metric in METRICS]

    table(
        "Cases",
        ["Case", "CPU", "Twin's instructions", *METRICS.values()],
        [
            [file, cpu, target["instructions"][1], *row(TRANSFORM_CASES / file, *kiln_flags(cpu))]
            for (file, cpu), target in figures.read_targets().items()
        ],
    )
    table(
        "Sources",
        ["Source", *METRICS.values()],
        [[source, *row(figures.raw_bitcode(source, folder))] for source in figures.SOURCES],
    )


def corpus(kiln, _folder):
    modules = compare(kiln, read_modules(ensure_corpus()), "--time-passes")
    fields = ["scratchBytes", "vgprs", "occupancy", "codeBytes"]
    kernels = [sides for module in modules.values() for sides in module.kernels().values()]
    table(
        f"Kernels that changed, of {len(kernels)}",
        ["Kernel", "Scratch", "VGPRs", "Occupancy", "Code bytes"],
        [
            [ours["name"], *(pair(stock[field], ours[field]) for field in fields)]
            for stock, ours in kernels
            if stock != ours
        ],
    )
    table(
        f"Modules that changed, of {len(modules)}",
        ["Module", "Loops changed", "Code bytes", "Change"],
        [
            [name, module.count(POINTERS), pair(*module.code_bytes()), change(*module.code_bytes())]
            for name, module in modules.items()
            if module.stock["functions"] != module.kiln["functions"] or module.count(POINTERS)
        ],
    )

    times = [time for module in modules.values() for time in module.kiln["passes"]]
    total = sum(time["seconds"] for time in times)
    shares = {
        name: sum(time["seconds"] for time in times if time["name"] == name) / total
        for name in sorted({time["name"] for time in times if "kiln-" in time["name"]})
    }
    table(
        f"Share of the {total:.0f} s that the corpus spends in passes",
        ["Pass", "Share"],
        [
            [name, f"{share:.3%}"]
            for name, share in [*shares.items(), ("all", sum(shares.values()))]
        ],
    )


def programs(kiln, folder):
    counter = workloads.build_counter(folder)
    rows = []
    for name in workloads.WORKLOADS:
        stock, _ = workloads.build(kiln, ensure_corpus(), name, folder / "a", "--stock")
        ours, replies = workloads.build(kiln, ensure_corpus(), name, folder / "b")
        rows.append([name, sum(counters(reply).get(POINTERS, 0) for reply in replies)])
        for bits in (128, 512):
            counts = [workloads.run_counted(each, counter, bits)[1] for each in (stock, ours)]
            rows[-1].append(f"{pair(*counts)} ({change(*counts)})")
    table("Executed instructions", ["Program", "Loops changed", "VLEN 128", "VLEN 512"], rows)


def main():
    parts = {part.__name__: part for part in (cases, corpus, programs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, help="print one part")
    only = parser.parse_args().only
    with Daemon() as daemon, tempfile.TemporaryDirectory() as folder:
        for name in [only] if only else parts:
            parts[name](daemon.kiln, Path(folder))


if __name__ == "__main__":
    main()
