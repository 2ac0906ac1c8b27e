"""The tests under tests/lit, which run the plugin in opt and clang."""

import pytest

from support.tools import ROOT, run

FOLDER = ROOT / "tests" / "lit"
FILES = sorted(path.name for path in FOLDER.iterdir() if path.suffix in (".ll", ".test"))


@pytest.mark.parametrize("file", FILES)
def test_lit(file):
    result = run("/usr/lib/llvm-22/bin/lit", "--verbose", FOLDER / file, status=None)
    assert result.returncode == 0 and "Passed: 1" in result.stdout, result.stdout + result.stderr
