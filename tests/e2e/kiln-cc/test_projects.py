"""A small part of the reference set, with a floor on the share served. tests/bench has the rest."""

import pytest

from support.launcher import launcher_counts
from support.projects import Build, share_served
from support.tools import BIN

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["Lua", "zlib"])
def test_it_is_served_and_is_clangs_and_passes_its_tests(fresh, tmp_path, name):
    build = Build(name, tmp_path)

    def built(*launcher):
        return build.run(build.prepare(launcher, fresh.env), fresh.env), build.products()

    expected = built()
    assert built(BIN / "kiln-cc") == expected
    build.project.check(build.folder)
    served, compiles = share_served(launcher_counts(fresh))
    assert served >= 0.99 * compiles > 15
    assert built(BIN / "kiln-cc") == expected
    assert launcher_counts(fresh)["direct"] == served
