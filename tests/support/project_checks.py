"""Each function runs what a project of the reference set has built, under qemu."""

from support.tools import RV64GCV, qemu, run

LUA = """
local sum = 0
for word in ("a bb ccc"):gmatch("%a+") do sum = sum + #word end
local ok, thrown = pcall(error, {code = 7})
local step = coroutine.wrap(function() for i = 1, 3 do coroutine.yield(i / 2) end end)
print(sum, ok, thrown.code, step(), step(),
  string.format("%5.2f", math.pi), load("return 1 << 40")())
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


SQL = """
create table t(a integer primary key, b text);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 5000)
  insert into t select i, hex(i * 7919 % 5003) from n;
create index by_b on t(b);
delete from t where a % 3 = 0;
select count(*), sum(a), count(distinct b) from t;
select max(r) from (select rank() over (order by b) r from t);
pragma integrity_check;
"""


def check_sqlite(folder):
    run("make", "shell.c", cwd=folder)
    objects = ["shell.c", "-I.", ".libs/libsqlite3.a", "-lm"]
    run("clang-22", *RV64GCV, "-fuse-ld=lld", "-static", *objects, "-o", "shell", cwd=folder)
    assert qemu(folder / "shell", input=SQL).stdout.split() == ["3334|8336667|3334", "3334", "ok"]
