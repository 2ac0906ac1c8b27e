"""Builds programs with a search, and with each of its settings alone, and runs them under qemu."""

import json
import re
import shlex
import subprocess
from pathlib import Path

from support.modules import write
from support.tools import front_end, in_parallel, run

PROGRAMS = Path(__file__).with_name("programs")
RV64GC = ["--target=riscv64-linux-gnu", "-march=rv64gc"]
RV32IMAC = ["--target=riscv32-unknown-elf", "-march=rv32imac"]
TARGETS = {"rv64gc": RV64GC, "rv32imac": RV32IMAC}
FEW = """
int log_it(int), table[9];
#define USER(n) int user##n(int a, int b) { return log_it(log_it(a + n) * b) + a + b; }
USER(1) USER(2) USER(3) USER(4) USER(5) USER(6)
int sum(int n) { int s = 0; for (int i = 0; i < n; i++) s += log_it(table[i] + EDIT); return s; }
"""


def few(folder, *flags, text=FEW, edit=1):
    """A module that a search makes smaller."""
    source = write(folder, text, "few.c")
    return size_module(source, folder / "few.bc", *RV64GC, f"-DEDIT={edit}", *flags)


def settings_of(kiln, architecture):
    listed = json.loads(kiln("targets", "--json").stdout)["searchSettings"]
    return [each["name"] for each in listed if architecture in each["architectures"]]


def glibc_headers(folder):
    """Flags that give either target the headers of RV64's glibc, which lack only an empty one."""
    (folder / "gnu").mkdir(exist_ok=True)
    (folder / "gnu/stubs-ilp32.h").touch()
    return ["-idirafter", "/usr/riscv64-linux-gnu/include", "-idirafter", folder]


def size_module(source, output, *flags, level="-Oz", **options):
    return front_end(source, output, *flags, level, **options)


def linked_code(output, *objects, linker=("ld.lld-22",)):
    """The bytes of code that they link to, without all that they call."""
    loose = ["--unresolved-symbols=ignore-all", "--noinhibit-exec", "--allow-multiple-definition"]
    run(*linker, *loose, "-e0", *objects, "-o", output)
    rows = [line.split() for line in run("llvm-objdump-22", "-h", output).stdout.splitlines()]
    return sum(int(row[2], 16) for row in rows if row and row[-1] == "TEXT")


class Runner:
    """Links an object, by a command in which that is OBJECT, and runs it."""

    def __init__(self, link, emulator, prints=True):
        self._link, self._emulator, self._prints = link, emulator, prints

    def __call__(self, object_, seconds=20):
        """Its exit status and output, or None if it does not link or end."""
        program = object_.with_suffix(".elf")
        link = [object_ if word == "OBJECT" else word for word in self._link]
        try:
            if run(*link, "-o", program, status=None).returncode == 0:
                command = [*self._emulator, program]
                result = run(*command, status=None, cwd=program.parent, timeout=seconds)
                return result.returncode, result.stdout * self._prints
        except subprocess.TimeoutExpired:
            pass
        finally:
            program.unlink(missing_ok=True)
        return None


def with_glibc():
    """For programs that check themselves. Some print addresses, so their output is dropped."""
    # The driver takes as long as the link, and a static link longer still.
    printed = run("clang-22", *RV64GC, "-fuse-ld=lld", "-Wl,OBJECT", "-lm", "-###").stderr
    link = [*shlex.split(printed.splitlines()[-1]), "--threads=1"]
    return Runner(link, ["qemu-riscv64", "-L", "/usr/riscv64-linux-gnu"], prints=False)


def freestanding(folder, target):
    start = folder / f"start-{target}.o"
    flags = ["-O1", "-ffreestanding", "-c", PROGRAMS / "start.c", "-o", start]
    run("clang-22", *TARGETS[target], *flags)
    return Runner(["ld.lld-22", "--threads=1", start, "OBJECT"], [f"qemu-riscv{target[2:4]}"])


def compile_all(kiln, modules, folder, *flags, status=0):
    """Each module's object."""
    folder.mkdir()
    done = kiln("compile", "-Oz", *flags, *modules, "-o", f"{folder}/", status=status, timeout=7200)
    # An ordinary compile would stand in for a setting that crashes.
    assert re.findall(r".*(?:did not compile|does not compile|failed:).*", done.stderr) == []
    return [folder / f"{module.stem}.o" for module in modules]


def disagreements(kiln, modules, runner, folder, seconds=20):
    """Takes those of the modules that stock code runs to a good end within `seconds`. Returns how
    many there are, and for each way to compile them, those that then end otherwise."""
    stock = compile_all(kiln, modules, folder / "stock", "--stock", status=None)
    results = in_parallel(lambda path: path.exists() and runner(path, seconds), stock)
    expected = {m: result for m, result in zip(modules, results) if result and result[0] == 0}
    seen = {path.read_bytes(): result for path, result in zip(stock, results) if result}

    def result_of(path):
        code = path.read_bytes()
        if code not in seen:
            seen[code] = runner(path, 10 * seconds)
        path.unlink()
        return seen[code]

    wrong = {}
    for way in [*settings_of(kiln, "riscv64"), "search"]:
        flags = ["--search"] + ["--force-setting", way, "--no-cache"] * (way != "search")
        actual = in_parallel(result_of, compile_all(kiln, list(expected), folder / way, *flags))
        wrong[way] = [m.stem for m, result in zip(expected, actual) if result != expected[m]]
        print(way, len(expected), wrong[way], flush=True)
    return len(expected), {way: names for way, names in wrong.items() if names}
