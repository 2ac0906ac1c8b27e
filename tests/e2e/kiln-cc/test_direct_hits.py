"""Where records are kept, who gets them, and when a second checkout hits."""

import os
import re
import shutil

import pytest

from support.daemon import Daemon
from support.launcher import HIP, RISCV, counts, growth, observe
from support.tools import BIN, Kiln, run

COMMAND = [*RISCV, "-O2", "-MD", "-c", "side-outputs.c"]


@pytest.fixture
def work(sources, tmp_path):
    return shutil.copytree(sources, tmp_path / "work")


def is_direct(kiln, folder, command=COMMAND, **variables):
    env = {**kiln.env, **variables}
    return "direct" in growth(kiln, lambda: run(BIN / "kiln-cc", *command, cwd=folder, env=env))


def test_a_whole_hip_command_runs_no_other_program(fresh, work):
    command = [BIN / "kiln-cc", *HIP, "--offload-arch=gfx1030", "-c", "transpose.hip"]
    run(*command, cwd=work, env=fresh.env)
    run("strace", "-f", "-etrace=execve", "-o", "trace", *command, cwd=work, env=fresh.env)
    assert len(re.findall("execve", (work / "trace").read_text())) == 1


@pytest.mark.parametrize(
    "flags, hits",
    [
        ("", True),
        ("-g", False),
        ("-g -fdebug-compilation-dir=.", True),
        ("-g -gz -ffile-prefix-map={here}=.", True),
        ("-g -gz -ffile-prefix-map={here}=. -grecord-command-line", False),
        ("-g -gz -ffile-prefix-map={here}=. -include {first}/empty.h", False),
        ("-g -gz -ffile-prefix-map={here}=. -include line.h", False),
        ("-g -gz -fmacro-prefix-map={here}=.", False),
        ("-g -ffile-prefix-map={here}=. -frecord-command-line", False),
        ('-g -gz -ffile-prefix-map={here}=. -DFIRST="{first}/made.y" -include macro.h', False),
        ("-fdiagnostics-format=sarif -Wmissing-prototypes", False),
        ("--coverage", False),
        ("-fdiagnostics-absolute-paths -Wmissing-prototypes", False),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_second_checkout_hits_if_clangs_output_is_equal(
    fresh, work, tmp_path, flags, hits, order
):
    first = tmp_path / "the first"
    (work / "macro.h").write_text("#line 1 FIRST\nint in_header;\n")
    (work / "empty.h").write_text("int in_header;\n")
    (work / "line.h").write_text(f'#line 1 "{first}/made.y"\nint in_header;\n')
    shutil.copytree(work, first)
    for folder in [first, tmp_path / "the second"][::order]:
        command = [*COMMAND, *(flag.format(here=folder, first=first) for flag in flags.split())]
        env = {**fresh.env, "PWD": str(folder)}
        expected = observe(command, folder, work, env)
        assert observe([BIN / "kiln-cc", *command], folder, work, env) == expected
    assert counts(fresh)["direct"] == hits


@pytest.mark.parametrize(
    "command",
    [
        [*RISCV, "-c", "a.s"],
        [*RISCV, "-fno-temp-file", "-c", "side-outputs.c"],
        [*HIP, "--offload-device-only", "-c", "transpose.hip"],
    ],
)
def test_an_output_that_its_tool_writes_in_place_is_written_so(fresh, work, command):
    (work / "a.s").write_text("nop\n")
    (work / "out.o").symlink_to("target")
    for expected in (False, True):
        (work / "target").write_text("old")
        assert is_direct(fresh, work, [*command, "-o", "out.o"]) == expected
        assert (work / "out.o").is_symlink() and (work / "target").read_bytes() != b"old"


def test_a_precompiled_header_that_is_made_again_still_hits(fresh, work):
    (work / "a.h").write_text("int a;\n")
    for expected in (False, True):
        run(*RISCV, "-O2", "-x", "c-header", "a.h", "-o", "a.pch", cwd=work)
        assert is_direct(fresh, work, [*COMMAND, "-include-pch", "a.pch"]) == expected


def test_a_huge_file_that_is_only_looked_for_is_not_read(fresh, work):
    with (work / "huge").open("wb") as huge:
        huge.truncate(1 << 40)
    (work / "a.c").write_text('#if __has_include("huge")\nint found;\n#endif\n')
    assert not any(is_direct(fresh, work, [*RISCV, "-c", "a.c"]) for _ in range(2))
    assert counts(fresh)["served"] == 2


def test_records_survive_in_a_folder_that_is_restored_elsewhere(work, tmp_path):
    def job(cache):
        kiln = Kiln(XDG_RUNTIME_DIR=tmp_path, XDG_CACHE_HOME=tmp_path, KILND_CACHE_DIR=cache)
        try:
            return is_direct(kiln, work)
        finally:
            kiln("stop")

    assert not job(tmp_path / "saved")
    run("tar", "-cf", "all.tar", "work", "saved", cwd=tmp_path)
    for folder in (work, tmp_path / "saved"):
        shutil.rmtree(folder)
    run("tar", "-xmf", "all.tar", "--transform=s/^saved/restored/", cwd=tmp_path)
    assert job(tmp_path / "restored")


def test_they_are_entries_like_any_other(work, tmp_path):
    cache = ["--cache-dir", tmp_path / "cache"]
    with Daemon(*cache) as daemon:
        assert [is_direct(daemon.kiln, work) for _ in range(2)] == [False, True]
        for entry in (tmp_path / "cache").glob("entries/*/*"):
            entry.write_bytes(entry.read_bytes()[:-1] + b"?")
        assert [is_direct(daemon.kiln, work) for _ in range(2)] == [False, True]
        daemon.kiln("cache", "clear")
        assert [is_direct(daemon.kiln, work) for _ in range(2)] == [False, True]
    for flags in ([*cache, "--cache-salt", "new"], ["--no-cache"]):
        with Daemon(*flags) as daemon:
            assert not is_direct(daemon.kiln, work)
    with Daemon(*cache, "--cache-verify", 1) as daemon:
        assert not is_direct(daemon.kiln, work)
        figures = counts(daemon.kiln)
        assert (figures["verifiedHits"], figures["verifyMismatches"]) == (2, 0)


def test_a_command_keeps_its_last_eight_records(fresh, work):
    def with_header(number):
        (work / "n.h").write_text(f"int n = {number};\n")
        return is_direct(fresh, work, [*COMMAND, "-include", "n.h"])

    assert not any(with_header(number) for number in range(9))
    assert all(with_header(number) for number in range(1, 9)) and not with_header(0)


def test_a_result_of_many_pieces(fresh, work):
    (work / "large.c").write_text("int large[900000] = {1, [899999] = 2};\n")
    command = [*RISCV, "-c", "large.c"]
    assert [is_direct(fresh, work, command) for _ in range(2)] == [False, True]
    ours = (work / "large.o").read_bytes()
    run(*command, cwd=work)
    assert ours == (work / "large.o").read_bytes()


@pytest.mark.parametrize("variable", ["KILN_TRANSFORMS", "KILN_INCREMENTAL", "KILN_SAVE_REPLY"])
def test_each_switch_has_records_of_its_own(fresh, work, variable):
    assert not is_direct(fresh, work)
    assert not is_direct(fresh, work, **{variable: "1"})
    assert is_direct(fresh, work, **{variable: "1"}, UNREAD="any", TMPDIR=str(work))
    assert (work / "side-outputs.o.kiln.json").exists() == (variable == "KILN_SAVE_REPLY")


def test_a_hit_writes_as_clang_does(fresh, work):
    is_direct(fresh, work)
    for name in ("side-outputs.o", "side-outputs.d"):
        (work / name).unlink()
        (work / f"{name}.target").write_text("kept")
        (work / name).symlink_to(f"{name}.target")
    assert is_direct(fresh, work)
    assert (work / "side-outputs.o.target").read_text() == "kept"
    assert (work / "side-outputs.d.target").read_text().startswith("side-outputs.o:")


def test_a_hit_that_cannot_be_written_gets_clangs_error(fresh, work):
    (work / "out").mkdir()
    command = [*COMMAND, "-o", "out/a.o"]
    is_direct(fresh, work, command)
    shutil.rmtree(work / "out")
    ours = run(BIN / "kiln-cc", *command, cwd=work, env=fresh.env, status=1)
    assert ours.stderr == run(*command, cwd=work, status=1).stderr


def test_a_caller_gets_only_its_own_records_and_those_that_are_shared(work, tmp_path):
    roles = {"ci": "read-write", "ann": "read-write", "bob": "read-write", "guest": "read-only"}
    tokens = {name: os.urandom(16).hex() for name in roles}
    for name, token in tokens.items():
        (tmp_path / name).write_text(token)
    lines = [f"{tokens[name]} {role} {name}\n" for name, role in roles.items()]
    (tmp_path / "tokens").write_text("".join(lines))

    with Daemon("--token-file", tmp_path / "tokens", "--share-records", "ci") as daemon:

        def hits(*names):
            def as_caller(name):
                daemon.kiln.env["KILN_TOKEN_FILE"] = str(tmp_path / name)
                return is_direct(daemon.kiln, work)

            return [as_caller(name) for name in names]

        assert hits("guest", "guest", "ann", "ann", "guest") == [False, False, False, True, False]
        assert hits("ci", "ci", "bob", "guest") == [False, True, True, True]
