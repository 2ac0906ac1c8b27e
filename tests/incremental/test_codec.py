"""What the codec drops is in neither a unit's key nor its compile, so only this can see it."""

import re
from pathlib import Path

import pytest

from support.tools import BUILD, in_parallel, run

NAME = r'%(?:"[^"]*"|[a-zA-Z._$][\w.$-]*)'


def normal(path):
    """With each named type spelled out. The comments list blocks in the order of their uses."""
    text = re.sub(r" *; preds = .*", "", path.read_text(errors="replace"))
    definition = re.compile(rf"^({NAME}) = type (.*)\n\n?", re.M)
    types = dict(definition.findall(text))

    def spelled(text):
        return re.sub(
            NAME, lambda name: spelled(types[name[0]]) if name[0] in types else name[0], text
        )

    return spelled(definition.sub("", text)).splitlines()


def assert_comes_back(module, folder):
    before, after = (folder / f"{module.stem}.{side}" for side in ("before", "after"))
    run(BUILD / "tests/round_trip", module, before, after)
    lines = normal(before)
    for expected, actual in zip(lines, normal(after), strict=True):
        assert actual == expected, module.name
    assert any(line.startswith("define") for line in lines)


def test_every_construct(tmp_path):
    assert_comes_back(Path(__file__).parent / "programs/constructs.ll", tmp_path)


@pytest.mark.slow
def test_random_modules(tmp_path):
    def check(seed):
        run("llvm-stress-22", f"-seed={seed}", "-size=400", "-o", tmp_path / f"{seed}.ll")
        assert_comes_back(tmp_path / f"{seed}.ll", tmp_path)

    in_parallel(check, range(100))


def test_the_corpus(modules, tmp_path):
    in_parallel(lambda module: assert_comes_back(module.path, tmp_path), modules.values())
