"""Walks clang's own lists of options, since kiln-cc has none of the front end's."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import pytest

from support.launcher import RISCV, counts, observe
from support.tools import BIN, CASES, amdgpu, in_parallel, run

HEADERS = Path("/usr/lib/llvm-22/include/clang")
# For the LLVM options that will not take any number.
WORDS = {
    "amdgpu-sched-strategy": "max-ilp",
    "enable-machine-outliner": "always",
    "riscv-v-vector-bits-max": "256",
    "riscv-v-vector-bits-min": "256",
}


def test_clangs_code_generation_settings_are_those_that_were_classed():
    """If this fails, read the change to clang's BackendUtil.cpp. Carry each setting that it now
    reads in kiln-frontend's request.cc, or refuse it in local_flags.cc."""
    names = ("CodeGenOptions.def", "CodeGenOptions.h", "DebugOptions.def", "Sanitizers.def")
    text = b"".join((HEADERS / "Basic" / name).read_bytes() for name in names)
    assert hashlib.sha256(text).hexdigest()[:16] == "2be4ceab326e286b"


def driver_flags():
    """Each flag of the driver's for code, features and debug information that takes no value."""
    table = (HEADERS / "Options/Options.inc").read_text()
    rows = re.findall(r"^OPTION\(\d+, \d+ /\* (-[fgm]\S+) \*/, \w+, Flag, (\w+), (.*)", table, re.M)
    return [
        flag
        for flag, group, rest in rows
        if "DefaultVis" in rest
        and not re.search("Ignored|Unsupported|ignored|_Features_Group|gfortran", group + rest)
    ]


def differing(kiln, folder, source, commands):
    """The commands that clang takes, and for which kiln-cc gives something else."""
    (folder / "source").mkdir()
    shutil.copy(source, folder / "source")

    def differs(numbered):
        work = folder / str(numbered[0])
        command = [*numbered[1], "-c", source.name]
        env = {**kiln.env, "PWD": str(work)}
        expected = observe(command, work, folder / "source", env)
        if expected[0] != 0:
            return False
        actual = observe([BIN / "kiln-cc", *command], work, folder / "source", env)
        # Some flags print times, or make names at random.
        return actual != expected and expected == observe(command, work, folder / "source", env)

    found = in_parallel(differs, list(enumerate(commands)))
    return [command[-1] for command, is_wrong in zip(commands, found) if is_wrong]


@pytest.mark.slow
def test_every_flag_of_the_driver_gives_clangs_result_and_nearly_all_are_served(fresh, tmp_path):
    commands = [[*RISCV, "-O2", "-g", flag] for flag in driver_flags()]
    assert differing(fresh, tmp_path, CASES / "builds/every-kind.cc", commands) == []
    figures = counts(fresh)
    local = sum(count for reason, count in figures.items() if reason.startswith("flag"))
    assert figures["served"] > 600 and local < figures["served"] / 15


@pytest.mark.slow
@pytest.mark.parametrize("target", ["riscv", "amdgpu"])
def test_every_allowed_llvm_option_is_served_and_gives_clangs_code(fresh, tmp_path, target):
    allowed = json.loads(fresh("targets", "--json").stdout)["llvmOptions"]
    usage = run("opt-22", "--help-hidden").stdout
    others = "amdgpu-" if target == "riscv" else "riscv-"
    options = []
    for name in (name for name in allowed if not name.startswith(others)):
        kind, first = re.search(rf"^  --{name}(=<\w+>)? .*\n(?:    =(\S+))?", usage, re.M).groups()
        value = WORDS.get(name) or first or (kind and "2")
        values = [value] if value else ["true", "false"]
        options += [f"-{name}={value}" for value in values]
    compiler = RISCV if target == "riscv" else ["clang-22", *amdgpu("gfx942")]
    source = CASES / "programs" / ("vectors.c" if target == "riscv" else "kernels.cl")
    commands = [[*compiler, "-O2", "-mllvm", option] for option in options]
    assert differing(fresh, tmp_path, source, commands) == []
    assert counts(fresh)["served"] == len(commands)
