"""Compares a command run through kiln-cc with the same command run alone."""

import json
import re
import shutil

from support.tools import BIN, run


def counts(kiln):
    """How commands were handled, as {"served" or a reason: count}, and the cache's figures."""
    report = json.loads(kiln("cache", "stats", "--json", status=None).stdout)
    figures = {**report.get("cache", {}), **report["local"], "served": report["served"]}
    others = ("folder", "shared", "writeError")
    return {name: int(value) for name, value in figures.items() if name not in others}


def growth(kiln, action):
    """What `action` adds to the counts."""
    before = counts(kiln)
    action()
    return {
        name: value - before.get(name, 0)
        for name, value in counts(kiln).items()
        if value != before.get(name, 0) and name not in ("entries", "sizeBytes")
    }


def without_label_names(path):
    """A file's contents. For an object, all of it but the names of its .L symbols."""
    data = path.read_bytes()
    if not data.startswith(b"\x7fELF") or b"\0.L" not in data:
        return data
    dump = run(
        "llvm-readobj-22",
        "--file-headers",
        "--sections",
        "--section-data",
        "--symbols",
        "--relocations",
        "-",
        input=data,
        text=False,
    ).stdout.decode(errors="replace")
    # These two hold the names and their offsets. The symbols are listed apart as well.
    dump = re.sub(r"Name: \.(strtab|symtab).*?\n  }", "", dump, flags=re.DOTALL)
    return re.sub(r"\.L\S*| \(\d+\)$|SectionHeaderOffset.*", "", dump, flags=re.MULTILINE)


def observe(command, folder, sources, env=None):
    """Runs it in a fresh copy of `sources`. Gives its exit status, messages and every file."""
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(sources, folder)
    result = run(*command, cwd=folder, env=env, status=None)
    files = {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }
    return result.returncode, result.stdout, result.stderr, files


def assert_same_as_clang(kiln, command, folder, sources, rounds=2):
    """On a miss and on a hit. Returns what clang did."""
    expected = observe(command, folder, sources)
    for _ in range(rounds):
        actual = observe([BIN / "kiln-cc", *command], folder, sources, kiln.env)
        assert actual[:3] == expected[:3]
        assert actual[3].keys() == expected[3].keys()
        for name in (name for name, data in expected[3].items() if actual[3][name] != data):
            ours = without_label_names(folder / name)
            (folder / name).write_bytes(expected[3][name])
            same = ours == without_label_names(folder / name)
            assert same, f"{name} differs"
    return expected
