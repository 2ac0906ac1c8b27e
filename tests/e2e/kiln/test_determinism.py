"""The bytes depend on the request alone: not on what ran before, or on how many run at once."""

import random

import pytest

from support.daemon import Daemon
from support.tools import CASES, amdgpu, front_end, in_parallel

ISOLATION = CASES / "isolation"


@pytest.mark.parametrize("case", ["abi", "small-data", "used"])
def test_one_module_leaves_nothing_for_the_next(case):
    with Daemon("--workers=1") as daemon:
        alone = daemon.kiln.compile(ISOLATION / f"{case}.B.ll", "--no-cache")
        for _ in range(3):
            daemon.kiln.compile(ISOLATION / f"{case}.A.ll", "--no-cache")
            assert daemon.kiln.compile(ISOLATION / f"{case}.B.ll", "--no-cache") == alone


def test_a_static_counter_in_llvm_does_not_leak(tmp_path):
    module = front_end(ISOLATION / "iglp.cl", tmp_path / "m.bc", *amdgpu("gfx90a"))
    with Daemon("--workers=1") as daemon:
        assert len({daemon.kiln.compile(module, "--no-cache") for _ in range(4)}) == 1


def test_an_llvm_option_does_not_leak(modules):
    module = modules["stb-perlin"].path
    with Daemon("--workers=1") as daemon:
        before = daemon.kiln.compile(module, "--no-cache")
        assert daemon.kiln.compile(module, "--mllvm=-inline-threshold=-1000") != before
        assert daemon.kiln.compile(module, "--no-cache") == before


def test_the_corpus_in_any_order_on_any_number_of_workers(modules):
    def objects(workers):
        names = random.Random(workers).sample(list(modules), len(modules))
        with Daemon(f"--workers={workers}") as daemon:
            compiled = in_parallel(
                lambda name: daemon.kiln.compile(modules[name].path), names, threads=workers
            )
        return dict(zip(names, compiled))

    one, four = in_parallel(objects, [1, 4])
    assert [name for name in modules if one[name] != four[name]] == []
