"""Tuning makes the programs faster, and changes nothing else. It needs the `test` preset."""

import re
import shutil

import pytest

from support.daemon import Daemon
from support.tools import BIN, BUILD, in_parallel, run

TUNED = ("kiln-worker", "kiln-frontend")


@pytest.mark.slow
@pytest.mark.parametrize("name", TUNED)
def test_a_tuned_program_keeps_its_build_id(name):
    def facts(folder):
        printed = run("llvm-readelf-22", "--notes", "--sections", folder / name).stdout
        return re.search(r"Build ID: (\w+)", printed)[1], ".text.cold" in printed

    assert facts(BIN) == (facts(BUILD / "untuned")[0], True)
    assert not facts(BUILD / "untuned")[1]


def test_tuned_and_untuned_programs_give_the_same_bytes(modules, tmp_path):
    untuned = tmp_path / "untuned"
    untuned.mkdir()
    for name in ("kilnd", "kiln-cc"):
        shutil.copy(BIN / name, untuned)
    for name in TUNED:
        (untuned / name).symlink_to(BUILD / "untuned" / name)

    def objects(folder):
        with Daemon("--no-cache", "--workers=1", program=folder / "kilnd") as daemon:
            assert daemon.workers()[0].exe() == str((folder / "kiln-worker").resolve())
            made = {}
            for number, module in enumerate(modules.values()):
                # Each mode has a share of the modules.
                variables = {"KILN_STRICT": "1", "KILN_INCREMENTAL": str(number // 2 % 2)}
                command = ["clang-22", module.source_arguments, "-c"]
                command += ["-g", "-fdebug-compilation-dir=."] * (number % 2)
                run(
                    *[folder / "kiln-cc", *command, "-o", "out.o"],
                    cwd=daemon.folder,
                    env={**daemon.kiln.env, **variables, "KILN_SNAPSHOT_MEMORY": "0"},
                )
                made[module.name] = (daemon.folder / "out.o").read_bytes()
            return made

    ours, plain = in_parallel(objects, [BIN, untuned])
    assert [name for name in modules if ours[name] != plain[name]] == []
