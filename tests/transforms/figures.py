"""Static counts of a compiled function, as the cases' figures.tsv defines them."""

import csv
import re
from collections import defaultdict

from support.tools import RV64GCV, amdgpu, front_end
from transforms.targets import TRANSFORM_CASES

_HIP = [
    "-x",
    "hip",
    "--offload-arch=gfx90a",
    "--offload-device-only",
    "--no-gpu-bundle-output",
    "-nogpulib",
    "-nogpuinc",
]

# For each source: its file, clang's flags, and the figure that must fall.
SOURCES = {
    **{
        f"pick.hip {case}": (
            "vector-idiom/src/pick.hip",
            [*_HIP, f"-DCASE={case}"],
            "scratch_bytes",
        )
        for case in range(1, 6)
    },
    "table.hip": ("struct-alloca/src/table.hip", _HIP, "scratch_bytes"),
    "table.cl": ("struct-alloca/src/table.cl", amdgpu("gfx90a"), "scratch_bytes"),
    "prefix.c": ("masked-mem/src/prefix.c", RV64GCV, "masked_ops"),
    "add.c": ("evl-iv/src/add.c", RV64GCV, "loop_instructions"),
}


def read_targets():
    """From a case's file and CPU, and then a metric, to the figures of stock and of the twin."""
    targets = defaultdict(dict)
    with (TRANSFORM_CASES / "figures.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            targets[row["file"], row["cpu"]][row["metric"]] = int(row["stock"]), int(row["ideal"])
    return dict(targets)


def raw_bitcode(source, folder):
    file, flags, _ = SOURCES[source]
    return front_end(TRANSFORM_CASES / file, folder / "raw.bc", *flags)


def measure(kiln, module, *flags):
    """The figures of the module's first function."""
    assembly = kiln.compile(module, *flags, "--emit=asm").decode()
    instructions, labels, loop = [], {}, 0
    for line in assembly.split(".Lfunc_end")[0].splitlines():
        if label := re.match(r"(\.LBB\w+):", line):
            labels[label[1]] = len(instructions)
        elif re.match(r"\t[a-z]", line):
            instructions.append(line)
            target = re.search(r"\.LBB\w+", line)
            if target and target[0] in labels:
                loop = len(instructions) - labels[target[0]]
    function = kiln.reply(module, *flags)["statistics"]["functions"][0]
    return {
        "instructions": len(instructions),
        "loop_instructions": loop,
        "masked_ops": sum("v0.t" in line for line in instructions),
        "scratch_bytes": function.get("scratchBytes", 0),
        "lds_bytes": function.get("ldsBytes", 0),
        "vgprs": function.get("vgprs", 0),
    }
