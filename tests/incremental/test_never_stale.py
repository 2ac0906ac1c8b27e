"""The bytes never depend on what was cached or on the workers, and keys survive other edits."""

import re

import pytest

from incremental.corpus_edits import edits
from incremental.random_module import RandomModule
from incremental.units import compiled, cut
from support.daemon import Daemon
from support.modules import write
from support.tools import CASES, RV64GCV, front_end, link_riscv, qemu, run

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def daemons():
    with Daemon("--workers", 1) as one, Daemon("--workers", 4) as four:
        yield one.kiln, four.kiln


def assert_same_as_from_nothing(daemons, module, folder, label, *flags):
    """Gives a reply that used the cache."""
    for kiln, other in (daemons, reversed(daemons)):
        assert compiled(fresh := cut(other, module, folder / "fresh.o", "--no-cache", *flags)) > 0
        reply = cut(kiln, module, folder / "reused.o", *flags)
        same = (folder / "reused.o").read_bytes() == (folder / "fresh.o").read_bytes()
        assert same, label
        assert reply["statistics"]["functions"] == fresh["statistics"]["functions"], label
        assert reply["remarks"] == fresh["remarks"], label
    return reply


@pytest.mark.parametrize("gpu, seed", [(False, 1), (False, 2), (False, 3), (True, 1), (True, 2)])
def test_random_edits(daemons, tmp_path, gpu, seed):
    module, reused = RandomModule(seed, gpu), 0
    for step in range(8 if gpu else 16):
        label = f"step {step}: {module.edit()} and {module.edit()}"
        path = write(tmp_path, module.text())
        reply = assert_same_as_from_nothing(daemons, path, tmp_path, label, "--remarks=^inline$")
        reused += reply["incremental"].get("reusedUnits", 0)
        if gpu:
            run("ld.lld-22", "-shared", "--no-undefined", tmp_path / "reused.o", "-o", "/dev/null")
        elif step % 4 == 3:
            run("clang-22", *RV64GCV, "-O0", "-w", "-c", path, "-o", tmp_path / "clang.o")
            outputs = [
                qemu(link_riscv(tmp_path / name, tmp_path / f"{name}.o")).stdout
                for name in ("reused", "clang")
            ]
            assert outputs[0] == outputs[1] != "", label
    assert reused > 0


@pytest.mark.parametrize("name", ["gtest-port", "stb-ds", "darktable-nlmeans-gfx1100"])
def test_edits_of_real_modules(daemons, modules, tmp_path, name):
    for kiln in daemons:
        cut(kiln, modules[name].path, "/dev/null")
    for path in edits(modules[name], tmp_path, 3):
        reply = assert_same_as_from_nothing(daemons, path, tmp_path, path.name)
        assert compiled(reply) < reply["incremental"]["units"]


FUNCTIONS = [
    "struct Point { int x; float y; }; float norm(Point* p) { return p->x * p->y; }",
    'int greet(int n) { for (int i = 0; i < n; i++) printf("hello %d\\n", i); return n; }',
    'struct Log { Log(const char*); }; Log first("a"), second("b");',
    "int next() { static int counter = greet(1); return ++counter; }",
]
ADDED = """
struct Pair { long a; short b; };
__attribute__((cold, noinline)) long added(Pair* p) {
#pragma nounroll
  for (int i = 0; i < p->b; i++) printf("added %ld\\n", p->a);
  return p->a;
}"""


def test_keys_survive_renumbering_and_reordering(kiln, tmp_path):
    def compile(*functions):
        source = write(
            tmp_path, 'extern "C" int printf(const char*, ...);\n' + "\n".join(functions), "m.cc"
        )
        module = front_end(source, tmp_path / "m.bc", *RV64GCV)
        text = run("llvm-dis-22", module, "-o", "-").stdout
        numbers = re.search(r"greet.* (#\d+)(?s:.*?)(@\.str[.\d]*)(?s:.*?)loop (!\d+)", text)
        return compiled(cut(kiln, module, "/dev/null")), numbers.groups()

    _, before = compile(*FUNCTIONS)
    assert compile(*FUNCTIONS[1:], FUNCTIONS[0])[0] == 0
    count, after = compile(ADDED, *FUNCTIONS)
    assert all(old != new for old, new in zip(before, after))
    # The new function's two steps, and the unit that its string is dealt to.
    assert count == 3


def test_an_edit_stops_spreading_where_it_stops_mattering(kiln, tmp_path):
    def compile(leaf):
        callers = "".join(f"int user{i}(int x) {{ return leaf(x) + {i}; }}\n" for i in range(20))
        source = write(tmp_path, f"static int leaf(int x) {{ return {leaf}; }}\n{callers}", "m.c")
        return compiled(cut(kiln, front_end(source, tmp_path / "m.bc", *RV64GCV), "/dev/null"))

    compile("x * 771")
    assert compile("(x + 0) * 771") == 1
    assert compile("x * 773") == 1 + 2 * 20


def test_a_unit_does_not_feel_those_before_it(daemons, tmp_path):
    """Each of these changes what LLVM's target machine holds."""
    attributes = [
        "",
        "optnone, noinline",
        'target("arch=+zbb")',
        "used, retain",
        'target("arch=rv64g")',
    ]
    source = write(
        tmp_path,
        "".join(
            f"#pragma float_control(precise, {'on' if i % 3 else 'off'})\n"
            f"__attribute__(({attributes[i % 5]})) float f{i}(float a, float b, int c, int d) "
            f"{{ return (a < b ? a : b) + 0.0f + (c & ~d) * {i}; }}\n"
            for i in range(120)
        ),
        "m.c",
    )
    module = front_end(source, tmp_path / "m.bc", *RV64GCV)
    assert_same_as_from_nothing(daemons, module, tmp_path, "attributes")
    assert run("llvm-readelf-22", "-SW", tmp_path / "reused.o").stdout.count(" AXR ") == 24


def test_verify_mode_compiles_reused_units_again(tmp_path):
    text = (CASES / "programs" / "loop.ll").read_text()
    with Daemon("--cache-verify", 1) as daemon:
        cut(daemon.kiln, write(tmp_path, text), "/dev/null")
        reply = cut(daemon.kiln, write(tmp_path, text + "; Another module.\n"), "/dev/null")
        stats = daemon.kiln("cache", "stats", "--json").stdout
    assert compiled(reply) == 0 and not reply.get("cacheHit")
    assert re.search(rf'"verified\w*": "{reply["incremental"]["units"]}"', stats)
