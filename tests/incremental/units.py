"""Compiles incrementally, and insists that the module really was cut."""

from support.launcher import report_of
from support.tools import BIN, run


def cut(kiln, module, output, *flags):
    reply = kiln.reply(module, "--incremental", *flags, output=output)
    assert not reply["incremental"].get("wholeReason")
    assert reply["incremental"]["units"] > 0
    return reply


def launched(kiln, *command):
    """Runs a compiler through kiln-cc."""
    before = report_of(kiln)["whole"]
    run(BIN / "kiln-cc", *command, env={**kiln.env, "KILN_INCREMENTAL": "1", "KILN_STRICT": "1"})
    assert report_of(kiln)["whole"] == before


def compiled(reply):
    """How many units were not reused."""
    return reply["incremental"]["units"] - reply["incremental"].get("reusedUnits", 0)


def symbols(path, *flags):
    """Each global symbol's name, type, binding and visibility, and whether it is defined."""
    rows = [line.split() for line in run("llvm-readelf-22", "-sW", *flags, path).stdout.split("\n")]
    return {
        (row[-1], *row[3:6], row[-2] != "UND")
        for row in rows
        if len(row) >= 8 and row[4] in ("GLOBAL", "WEAK")
    }


def size(path):
    """The bytes that it adds to a program."""
    return int(run("llvm-size-22", path).stdout.split("\n")[1].split()[3])
