"""Searched code, and code with each setting alone, runs as clang's does. KILN_TORTURE=all runs all
of GCC's tests, and KILN_PROGRAMS says how many csmith is to make."""

import os
import random

import pytest

from search.running import RV64GC, TARGETS, disagreements, freestanding, glibc_headers
from search.running import size_module, with_glibc
from support.projects import TORTURE_FLAGS, torture_tests
from support.tools import in_parallel, run

pytestmark = pytest.mark.slow


def test_gccs_torture_tests(kiln, tmp_path):
    sources = torture_tests()
    if os.environ.get("KILN_TORTURE") != "all":
        sources = random.Random(1).sample(sources, 30)

    def module_of(source):
        path = tmp_path / f"{source.stem}.bc"
        return size_module(source, path, *RV64GC, *TORTURE_FLAGS, status=None)

    modules = [path for path in in_parallel(module_of, sources) if path.exists()]
    count, wrong = disagreements(kiln, modules, with_glibc(), tmp_path)
    assert wrong == {}
    assert count > 0.85 * len(sources)


@pytest.mark.parametrize("target", TARGETS)
def test_random_programs(kiln, tmp_path, target):
    wanted = int(os.environ.get("KILN_PROGRAMS", 12)) // len(TARGETS)
    first = int(os.environ.get("KILN_SEED", 0)) + 10**6 * list(TARGETS).index(target)
    # RV32 would divide 64 bits through a library.
    options = ["--no-math64", "--no-longlong"] * (target == "rv32imac")
    runner = freestanding(tmp_path, target)

    def module_of(seed):
        """None unless it soon ends well, as many do not."""
        source = tmp_path / f"{seed}.c"
        sizes = ["--max-funcs", 6, "--max-block-depth", 4]
        # csmith writes platform.info in its working folder, and fails on another run's half of one.
        folder = tmp_path / f"csmith-{seed}"
        folder.mkdir()
        run("csmith", "--seed", seed, "--no-argc", *sizes, *options, "-o", source, cwd=folder)
        flags = ["-w", "-I/usr/include/csmith", *glibc_headers(tmp_path)]
        module = size_module(source, source.with_suffix(".bc"), *TARGETS[target], *flags)
        kiln("compile", "-Oz", "--stock", module, "-o", module.with_suffix(".o"))
        ended = runner(module.with_suffix(".o"), seconds=0.5)
        return module if ended and ended[0] == 0 else None

    modules = []
    while missing := wanted - len(modules):
        modules += filter(None, in_parallel(module_of, range(first, first + missing)))
        first += missing
    assert disagreements(kiln, modules, runner, tmp_path) == (wanted, {})
