"""Small programs for bare metal, from clang and from GCC, that measure their own stack."""

import json
import sys

from support.tools import BIN, CASES, run

SOURCES = CASES / "firmware"
ABIS = {"rv32imac": "ilp32", "rv64gc": "lp64d", "rv32imac_zcmp": "ilp32", "rv64im": "lp64"}


def compiler(name, isa):
    flags = [f"-march={isa}", f"-mabi={ABIS[isa]}", "-ffreestanding", "-nostdlib"]
    if name == "gcc":
        return ["riscv64-linux-gnu-gcc-12", "-fno-pie", "-static", *flags]
    launcher = [BIN / "kiln-cc"] * (name == "kiln-cc")
    return [*launcher, "clang-22", f"--target=riscv{isa[2:4]}-unknown-elf", *flags]


def build(folder, *flags, source="main.c", by="clang", isa="rv32imac", link=(), env=None):
    """The image. Its objects are in `folder`/objects."""
    objects = folder / "objects"
    objects.mkdir(parents=True, exist_ok=True)
    for path in (SOURCES / "start.S", SOURCES / source):
        run(*compiler(by, isa), *flags, "-c", path, cwd=objects, env=env)
    linker = ["-fuse-ld=lld"] * (by != "gcc") + ["-Wl,--defsym=__global_pointer$=0"] * (by != "gcc")
    image = folder / "firmware.elf"
    run(*compiler(by, isa), *linker, *sorted(objects.glob("*.o")), *link, "-o", image)
    return image


def stack_used(image, isa):
    printed = run(f"qemu-riscv{isa[2:4]}", image, text=False).stdout
    return int.from_bytes(printed, sys.byteorder)


def report(kiln, *arguments, **options):
    return json.loads(kiln("report", "--json", *arguments, **options).stdout)


def stacks(kiln, *arguments):
    """By name, each with the `names` along its chain."""
    rows = report(kiln, *arguments)["stacks"]
    for row in rows:
        chain = [row]
        while "next" in chain[-1] and chain.count(chain[-1]) == 1:
            chain.append(rows[chain[-1]["next"]])
        row["names"] = [link["name"] for link in chain]
    return {row["name"]: {**row, "bytes": int(row["bytes"])} for row in rows}
