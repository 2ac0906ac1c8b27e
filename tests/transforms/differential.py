"""Generates a module of near misses for one pass, and runs it before and after optimisation."""

import random
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from support.modules import AMDGPU, RISCV
from support.tools import RV64GCV, qemu, run
from transforms import host
from transforms.generators import (
    evl_iv,
    flatten_allocas,
    lower_strided_buffers,
    narrow_buffer_iv,
    narrow_masked_mem,
    vector_idiom,
)
from transforms.generators.function import Function

DRIVER = Path(__file__).parent / "programs" / "generated_driver.c"
VECTOR_LENGTHS = (128, 256, 1024)
STRIDED = "declare ptr addrspace(9) @kiln.strided.set.index(ptr addrspace(9), i32)\n"


@dataclass
class Subject:
    name: str
    generate: Callable
    header: str
    eager: str = ""  # Parameters that switch the cost model off, leaving legality alone.

    @property
    def is_gpu(self):
        return self.header.startswith(AMDGPU)

    @property
    def pipeline(self):
        return self.name + self.eager

    def write(self, path, seed, count):
        """Function kN depends on the seed and on N alone."""
        functions = [Function(f"k{i}", random.Random(f"{seed}/{i}")) for i in range(count)]
        for function in functions:
            self.generate(function)
        table = "".join(f"ptr @{function.name}, " for function in functions)
        path.write_text(
            self.header
            + "".join(function.text() for function in functions)
            + f"@programs = constant [{count + 1} x ptr] [{table}ptr null]\n"
        )
        return path

    def execute(self, module):
        """A line for each function and vector length. RISC-V may be IR or an object."""
        program = module.with_suffix("")
        if self.is_gpu:
            return run(host.build(module, DRIVER, program)).stdout.splitlines()
        run("clang-22", *RV64GCV, "-O2", "-fno-vectorize", "-c", DRIVER, "-o", f"{program}.main.o")
        run(
            "clang-22",
            *RV64GCV,
            "-O0",
            "-static",
            "-fuse-ld=lld",
            f"{program}.main.o",
            module,
            "-o",
            program,
        )
        return [
            f"{line} at {bits} bits"
            for bits in VECTOR_LENGTHS
            for line in qemu(program, vlen=bits).stdout.splitlines()
        ]


SUBJECTS = {
    subject.name: subject
    for subject in [
        Subject("kiln-vector-idiom", vector_idiom.generate, AMDGPU, "<max-bytes=256>"),
        Subject(
            "kiln-flatten-allocas",
            flatten_allocas.generate,
            AMDGPU,
            "<max-registers=256;access-cost=10000>",
        ),
        Subject("kiln-narrow-buffer-iv", narrow_buffer_iv.generate, AMDGPU),
        Subject("kiln-lower-strided-buffers", lower_strided_buffers.generate, AMDGPU + STRIDED),
        Subject("kiln-narrow-masked-mem", narrow_masked_mem.generate, RISCV, "<max-shuffles=9>"),
        Subject("kiln-evl-iv", evl_iv.generate, RISCV),
    ]
}


def differences(expected, actual):
    assert len(expected) == len(actual)
    return [f"{a}, not {e}" for e, a in zip(expected, actual) if e != a]
