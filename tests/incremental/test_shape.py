"""An incremental object has a whole compile's shape, and links and behaves as it does."""

import pytest

from incremental.random_program import RandomProgram
from incremental.shape import differences, shape
from incremental.units import compiled, cut, launched
from support.launcher import report_of
from support.modules import write
from support.projects import Build
from support.tools import BIN, RV64GCV, front_end, in_parallel, qemu, run

FLAGS = [
    "-O2",
    "-O2 -g -ffunction-sections -fdata-sections",
    "-Os -fno-pic -ffunction-sections -fno-unique-section-names",
    "-O3 -g -fPIC -fno-semantic-interposition",
    "-Oz -g",
    "-O2 -mno-relax -falign-functions=16",
]


def behaviour(path):
    """What it prints, and which retained strings it has, after each kind of link."""
    # Debian's GNU ld is older than the relocations in clang's DWARF.
    run("llvm-strip-22", "--strip-debug", path, "-o", path := path.with_suffix(".bare"))
    partial, program = path.with_suffix(".part"), path.with_suffix(".out")
    run("riscv64-linux-gnu-ld", "-r", path, "-o", partial)
    found = []
    for linker, linked in (("lld", path), ("bfd", path), ("lld", partial)):
        flags = [f"-fuse-ld={linker}", "-static", "-Wl,--gc-sections,-znostart-stop-gc"]
        run("clang-22", *RV64GCV, *flags, linked, "-o", program)
        names = run("llvm-nm-22", "-j", program).stdout.split()
        found += [
            qemu(program).stdout,
            [name for name in names if name.startswith(("slot", "entry"))],
        ]
    return found


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 18))]
)
def test_a_generated_program(kiln, tmp_path, seed):
    source = write(tmp_path, RandomProgram(seed).text(), "m.c")
    command = ["clang-22", *RV64GCV, *FLAGS[seed % len(FLAGS)].split(), "-w", "-c", source, "-o"]
    theirs, ours = tmp_path / "clang.o", tmp_path / "ours.o"
    run(*command, theirs)
    launched(kiln, *command, ours)
    assert shape(ours) == shape(theirs)
    assert behaviour(ours) == behaviour(theirs)
    run("llvm-dwarfdump-22", "--verify", ours)


@pytest.mark.parametrize("seed", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_moved_lines_recompile_nothing_and_give_the_bytes_of_an_empty_cache(kiln, tmp_path, seed):
    program, objects = RandomProgram(seed, pieces=12), set()
    for step in range(6):
        program.move_lines() if step % 3 else program.edit()
        source = write(tmp_path, program.text(), "m.c")
        module = front_end(source, tmp_path / "m.bc", *RV64GCV, "-g", "-w")
        reply = cut(kiln, module, tmp_path / "reused.o")
        assert (compiled(reply) == 0) == (step % 3 != 0)
        cut(kiln, module, tmp_path / "fresh.o", "--no-cache")
        assert (tmp_path / "reused.o").read_bytes() == (tmp_path / "fresh.o").read_bytes()
        objects.add((tmp_path / "fresh.o").read_bytes())
    assert len(objects) == 6


def test_the_corpus(kiln, modules, tmp_path):
    def check(module):
        theirs, ours = (tmp_path / f"{module.name}.{side}" for side in ("whole", "cut"))
        kiln("compile", module.path, "-o", theirs)
        cut(kiln, module.path, ours)
        assert differences(ours, theirs) == [], module.name

    in_parallel(check, [module for module in modules.values() if not module.is_gpu])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Lua", "zlib"])
def test_a_project_is_cut_and_passes_its_tests(kiln, tmp_path, name):
    build = Build(name, tmp_path)
    build.run(build.prepare([], kiln.env), kiln.env)
    build.folder.rename(tmp_path / "clang")
    before = report_of(kiln)["whole"]
    env = {**kiln.env, "KILN_INCREMENTAL": "1"}
    build.run(build.prepare([BIN / "kiln-cc"], env), env)
    assert report_of(kiln)["whole"] == before
    build.project.check(build.folder)
    for path in build.folder.rglob("*.o"):
        assert (
            differences(path, tmp_path / "clang" / path.relative_to(build.folder)) == []
        ), path.name
