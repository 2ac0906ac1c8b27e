"""A small part of the reference set, with a floor on the share served. tests/bench has the rest."""

import pytest

from support.launcher import launcher_counts
from support.projects import Build, share_served
from support.tools import BIN, qemu

pytestmark = pytest.mark.slow

LUA = """
local sum = 0
for word in ("a bb ccc"):gmatch("%a+") do sum = sum + #word end
local ok, thrown = pcall(error, {code = 7})
local step = coroutine.wrap(function() for i = 1, 3 do coroutine.yield(i / 2) end end)
print(sum, ok, thrown.code, step(), step(), string.format("%5.2f", math.pi), load("return 1 << 40")())
"""


def check_lua(folder):
    # The first is all that its Makefile's `test` does.
    assert qemu(folder / "src/lua", "-v").stdout.startswith("Lua 5.4")
    printed = qemu(folder / "src/lua", "-e", LUA).stdout
    assert printed.split() == ["6", "false", "7", "0.5", "1.0", "3.14", "1099511627776"]


def check_zlib(folder):
    # As its Makefile's `test` does.
    qemu(folder / "example", cwd=folder)
    packed = qemu(folder / "minigzip", input=b"hello world\n", text=False).stdout
    assert qemu(folder / "minigzip", "-d", input=packed, text=False).stdout == b"hello world\n"


@pytest.mark.parametrize("name, check", [("Lua", check_lua), ("zlib", check_zlib)])
def test_it_is_served_and_is_clangs_and_passes_its_tests(fresh, tmp_path, name, check):
    build = Build(name, tmp_path)

    def built(*launcher):
        return build.run(build.prepare(launcher, fresh.env), fresh.env), build.products()

    expected = built()
    assert built(BIN / "kiln-cc") == expected
    check(build.folder)
    served, compiles = share_served(launcher_counts(fresh))
    assert served >= 0.99 * compiles > 15
    assert built(BIN / "kiln-cc") == expected
    assert launcher_counts(fresh)["direct"] == served
