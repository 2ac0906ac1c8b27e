"""Every case keeps its meaning: it runs as the unoptimised module does, or is left alone."""

import re

import pytest

from support.tools import RV64GCV, qemu, run
from transforms import host
from transforms.differential import VECTOR_LENGTHS
from transforms.targets import TRANSFORM_CASES, case_name, kiln_flags

pytestmark = pytest.mark.slow

CASES = sorted(
    case_name(path) for path in TRANSFORM_CASES.glob("*/*.ll") if ".ideal" not in path.name
)

# Their result is undefined for some of the drivers' inputs, so they are only checked to stay.
UNDEFINED = [
    "masked-mem/keep-poison-lane.ll",
    "masked-mem/keep-undef-lanes.ll",
    "vector-idiom/keep-null-arm.ll",
]
UNTOUCHED = UNDEFINED + [
    "evl-iv/keep-different-bound.ll",
    "indvars-addrspace/keep-fat-pointer-loop.ll",
    "masked-mem/keep-runtime-mask.ll",
    "masked-mem/keep-sub-byte.ll",
    "vector-idiom/keep-memmove-overlap.ll",
    "vector-idiom/keep-unproven-arms.ll",
    "vector-idiom/keep-volatile.ll",
    *(case for case in CASES if "struct-alloca/keep" in case),
]
# test_address_spaces.py has these.
ABOUT_THE_TARGET = [
    f"indvars-addrspace/keep-{name}.ll"
    for name in ("newer-triple", "no-datalayout", "resource-gep")
]

# How riscv-driver.c places the arrays. Others end at an unmapped page, for every count.
PLACEMENTS = {
    "masked-mem/gain-middle.ll": ["mask 7", "mask-low 3"],
    "masked-mem/gain-prefix-3-of-16.ll": ["mask 3"],
    "masked-mem/gain-prefix-4-of-8.ll": ["mask 4"],
    "masked-mem/gain-prefix-5-of-8.ll": ["mask 5"],
    "masked-mem/keep-passthrough-lanes.ll": ["mask 8"],
    "masked-mem/keep-runtime-mask.ll": ["mask 8"],
    "masked-mem/keep-sub-byte.ll": ["mask 1"],
    **{
        f"indvars-addrspace/keep-{name}.ll": ["roomy"]
        for name in ("nneg-trip-count", "poison-reuse", "wrapping-index")
    },
}


def is_riscv(case):
    return "riscv64" in (TRANSFORM_CASES / case).read_text()


EXECUTED = [case for case in CASES if case not in UNDEFINED + ABOUT_THE_TARGET]


@pytest.mark.parametrize("case", filter(is_riscv, EXECUTED))
def test_riscv_case_runs_as_unoptimised(kiln, tmp_path, case):
    def results(module):
        run(
            "clang-22",
            *RV64GCV,
            "-O0",
            "-static",
            "-fuse-ld=lld",
            module,
            TRANSFORM_CASES / "riscv-driver.c",
            "-o",
            tmp_path / "program",
        )
        lengths = [128] if "fixed-vscale" in case else VECTOR_LENGTHS
        return [
            qemu(tmp_path / "program", *placement.split(), vlen=bits).stdout
            for bits in lengths
            for placement in PLACEMENTS.get(case, ["loop"])
        ]

    kiln.reply(TRANSFORM_CASES / case, *kiln_flags("rv64gcv"), output=tmp_path / "case.o")
    assert results(tmp_path / "case.o") == results(TRANSFORM_CASES / case)


@pytest.mark.parametrize("case", [case for case in EXECUTED if not is_riscv(case)])
def test_amdgpu_case_runs_as_unoptimised_on_the_host(kiln, tmp_path, case):
    def results(module):
        return run(host.build(module, TRANSFORM_CASES / "host-driver.c", tmp_path / "run")).stdout

    kiln.reply(TRANSFORM_CASES / case, "--cpu=gfx90a", "--emit=llvm-ir", output=tmp_path / "out.ll")
    assert results(tmp_path / "out.ll") == results(TRANSFORM_CASES / case)


@pytest.mark.parametrize("case", UNTOUCHED)
def test_case_is_left_alone(kiln, case):
    arguments = [TRANSFORM_CASES / case, *kiln_flags("rv64gcv" if is_riscv(case) else "gfx90a")]
    assert kiln.compile(*arguments) == kiln.compile(*arguments, "--stock")


def test_nneg_saves_the_zero_extension(kiln):
    assembly = kiln.compile(
        TRANSFORM_CASES / "indvars-addrspace/keep-nneg-trip-count.ll",
        *kiln_flags("rv64gcv"),
        "--emit=asm",
    ).decode()
    assert re.search(r"\tlw\t", assembly) and not re.search(r"\tslli\t.*, 32\n", assembly)


def test_exit_value_is_not_an_add_that_may_be_poison(kiln):
    optimised = kiln.compile(
        TRANSFORM_CASES / "indvars-addrspace/keep-poison-reuse.ll",
        *kiln_flags("rv64gcv"),
        "--emit=llvm-ir",
    ).decode()
    result = re.search(r"sext i32 (%[\w.]+) to i64", optimised)[1]
    assert f"{result} = add i32 " in optimised
