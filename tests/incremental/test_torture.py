"""GCC's self-checking programs, built incrementally. KILN_TORTURE=all runs them all."""

import os
import random
import subprocess

import pytest

from support.projects import TORTURE_FLAGS, torture_tests
from support.tools import BIN, RV64GCV, in_parallel, qemu, run

pytestmark = pytest.mark.slow

FLAGS = [*RV64GCV, *TORTURE_FLAGS]


@pytest.mark.parametrize("level", ["-O2 -g", "-Os"])
def test_what_passes_with_clang_passes(kiln, tmp_path, level):
    sources = torture_tests()
    if os.environ.get("KILN_TORTURE") != "all":
        sources = random.Random(level).sample(sources, 60)
    env = {**kiln.env, "KILN_INCREMENTAL": "1"}

    def passes(source, *launcher):
        program = tmp_path / source.stem
        compile = [
            *launcher,
            "clang-22",
            *FLAGS,
            *level.split(),
            "-c",
            source,
            "-o",
            f"{program}.o",
        ]
        link = [
            "clang-22",
            *RV64GCV,
            "-fuse-ld=lld",
            "-static",
            f"{program}.o",
            "-lm",
            "-o",
            program,
        ]
        is_built = all(run(*step, env=env, status=None).returncode == 0 for step in (compile, link))
        try:
            return is_built and qemu(program, status=None, cwd=tmp_path, timeout=20).returncode == 0
        except subprocess.TimeoutExpired:
            return False
        finally:
            program.unlink(missing_ok=True)

    passed = in_parallel(lambda source: passes(source, BIN / "kiln-cc"), sources)
    failed = [source for source, has_passed in zip(sources, passed) if not has_passed]
    print(f"{sum(passed)} of {len(sources)} passed", kiln("cache", "stats").stdout)
    assert [source.name for source in failed if passes(source)] == []
    assert sum(passed) > 0.85 * len(sources)
