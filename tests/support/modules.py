"""IR for tests that are not about the code."""

import random

from support.tools import CASES

RISCV = 'target triple = "riscv64-unknown-linux-gnu"\n'
AMDGPU = 'target triple = "amdgcn-amd-amdhsa"\n'

SMALL = CASES / "programs" / "loop.ll"
SMALL_KERNEL = CASES / "programs" / "kernel.ll"
# Compiles for minutes, in little memory.
ENDLESS = [CASES / "bad-input" / "huge-vector.ll", "--cpu=gfx90a"]
# Makes the back end abort.
CRASHING = [CASES / "bad-input" / "mfma-on-gfx1030.ll", "--cpu=gfx1030"]


def write(folder, text, name="module.ll"):
    path = folder / name
    path.write_text(text)
    return path


def numbered(folder, number, size=0):
    """A module of its own for each number, with `size` bytes that do not compress."""
    noise = "".join(f"\\{byte:02X}" for byte in random.Random(number).randbytes(size))
    return write(
        folder,
        f'source_filename = "n"\n{RISCV}@n = global i32 {number}\n'
        f'@noise = constant [{size} x i8] c"{noise}"',
        f"{number}.ll",
    )


def large_module(path, mebibytes):
    """Text IR of about that size: tables of bytes, and a function that reads each."""
    row = "0123456789abcdef" * 4096
    with path.open("w") as file:
        file.write(RISCV)
        for i in range(mebibytes * 16):
            file.write(
                f'@t{i} = constant [{len(row) + 8} x i8] c"{i:08}{row}"\n'
                f"define i8 @get{i}(i64 %i) {{\n"
                f"  %p = getelementptr i8, ptr @t{i}, i64 %i\n"
                "  %x = load i8, ptr %p\n  ret i8 %x\n}\n"
            )
    return path
