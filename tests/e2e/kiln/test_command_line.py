"""The kiln command: its inputs, outputs, messages and exit statuses."""

import json
import os
import re
import shutil
import stat

import pytest

from support.modules import CRASHING, SMALL, SMALL_KERNEL
from support.terminal import on_a_terminal
from support.tools import CASES, Kiln, run


@pytest.fixture(scope="module")
def small_object(kiln):
    return kiln.compile(SMALL)


def test_standard_input_goes_to_standard_output(kiln, small_object):
    assert kiln("compile", "-", input=SMALL.read_bytes(), text=False).stdout == small_object


@pytest.mark.parametrize(
    "emit, name, begins",
    [
        ("obj", "kernel.o", b"\x7fELF"),
        ("asm", "kernel.s", b"\t.amdgcn_target"),
        ("llvm-ir", "kernel.ll", b"; ModuleID"),
        ("llvm-bc", "kernel.bc", b"BC"),
        ("hsaco", "kernel.hsaco", b"\x7fELF"),
    ],
)
def test_the_default_output_is_named_after_the_input(kiln, tmp_path, emit, name, begins):
    kiln("compile", SMALL_KERNEL, "--emit", emit, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name).read_bytes().startswith(begins)


def test_several_inputs_go_on_past_a_failure(kiln, tmp_path, small_object):
    inputs = [SMALL, CASES / "bad-input/no-triple.ll", tmp_path / "missing.ll", SMALL_KERNEL]
    result = kiln(
        "compile", *inputs, "-o", tmp_path, "--json", "--save-remarks", tmp_path, status=1
    )
    assert [json.loads(line)["outcome"] for line in result.stdout.splitlines()] == [
        "COMPILED",
        "REJECTED",
        "COMPILED",
    ]
    assert re.search("cannot read '.*missing.ll': No such file", result.stderr)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "kernel.o",
        "kernel.opt.yaml",
        "loop.o",
        "loop.opt.yaml",
    ]
    assert (tmp_path / "loop.o").read_bytes() == small_object


def test_the_json_reply_has_its_fixed_names_and_no_code(kiln):
    reply = kiln.reply(SMALL_KERNEL, "--remarks=prologepilog", "--no-cache")
    assert (reply["formatVersion"], reply["cacheHit"], reply["diagnostics"]) == (1, False, [])
    assert reply["outputs"] == [{"kind": "OBJECT", "data": ""}]
    assert {"kind", "pass", "name", "function", "message"} <= reply["remarks"][0].keys()
    [kernel] = reply["statistics"]["functions"]
    for name in (
        "codeBytes",
        "stackBytes",
        "vgprs",
        "sgprs",
        "scratchBytes",
        "ldsBytes",
        "occupancy",
    ):
        assert isinstance(kernel[name], int)


def test_an_output_is_replaced_whole_and_only_on_success(kiln, tmp_path, small_object):
    output = tmp_path / "out.o"
    output.write_text("old")
    kiln("compile", *CRASHING, "-o", output, status=1)
    assert output.read_text() == "old"
    with output.open() as reader:
        kiln("compile", SMALL, "-o", output)
        assert reader.read() == "old"
    assert output.read_bytes() == small_object and list(tmp_path.iterdir()) == [output]


def test_a_fifo_a_device_and_a_link_are_kept(kiln, tmp_path, small_object):
    os.mkfifo(tmp_path / "fifo")
    client = kiln.start("compile", SMALL, "-o", tmp_path / "fifo")
    assert (tmp_path / "fifo").read_bytes() == small_object
    assert client.communicate() == ("", "") and (tmp_path / "fifo").is_fifo()

    kiln("compile", SMALL, SMALL_KERNEL, "-o", "/dev/null")
    assert stat.S_ISCHR(os.stat("/dev/null").st_mode)

    (tmp_path / "link").symlink_to("real")
    kiln("compile", SMALL, "-o", tmp_path / "link")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_bytes() == small_object


@pytest.mark.parametrize(
    "output, says", [("/dev/full", "No space left"), ("/nonexistent/a.o", "No such file")]
)
def test_a_failed_write_is_an_error(kiln, output, says):
    assert (
        f"cannot write '{output}': {says}" in kiln("compile", SMALL, "-o", output, status=1).stderr
    )


def test_a_file_name_need_not_be_utf8(kiln, tmp_path, small_object):
    odd = tmp_path / os.fsdecode(b"caf\xe9 $(x).ll")
    shutil.copy(SMALL, odd)
    kiln("compile", odd, cwd=tmp_path)
    assert odd.with_suffix(".o").read_bytes() == small_object


def test_a_huge_input_is_refused_unread(kiln, tmp_path):
    with (tmp_path / "huge.bc").open("wb") as file:
        file.truncate(1 << 40)
    assert "over the limit" in kiln("compile", tmp_path / "huge.bc", "-o/dev/null", status=1).stderr


@pytest.mark.parametrize(
    "arguments, says",
    [
        ([], "Usage"),
        (["nonesuch"], "nonesuch"),
        (["compile"], "INPUT is required"),
        (["compile", "a.ll", "-O7"], "not one of 0|1|2|3|s|z"),
        (["compile", "a.ll", "--emit=exe"], "not one of obj"),
        (["compile", "a.ll", "--timeout=soon"], "not a duration"),
        (["compile", "a.ll", "--server=nowhere"], "not an address"),
        (["compile", "a.ll", "--emit=llvm-ir"], "would be both the input 'a.ll'"),
        (["compile", "a.ll", "b/a.ll"], "would be both an output of 'a.ll'"),
        (["compile", "a.ll", "b.ll", "-o", "a.o"], "several inputs need one"),
        (["compile", "a.ll", "-o-", "--json"], "standard output would be both"),
        (["compile", "-", "-"], "only once"),
        (["targets", "x86"], "not an architecture"),
    ],
)
def test_wrong_usage_exits_2(kiln, tmp_path, arguments, says):
    assert says in kiln(*arguments, cwd=tmp_path, status=2).stderr


@pytest.mark.slow
def test_no_service_exits_3(tmp_path):
    kiln = Kiln(KILN_SERVER=f"unix:{tmp_path}/none")
    for command in (["compile", SMALL, "-o/dev/null"], ["status"], ["stop"], ["targets"]):
        assert f"{tmp_path}/none" in kiln(*command, status=3).stderr


def test_a_terminal_shows_progress_and_gets_no_binary(kiln, tmp_path):
    shown = on_a_terminal(kiln, "compile", SMALL, SMALL_KERNEL, "--no-cache", "-o", tmp_path)
    assert re.search(r"\[0/2\].* \(optimising\)", shown) and shown.endswith("\r\x1b[K")
    assert "binary output to a terminal" in on_a_terminal(kiln, "compile", SMALL, "-o-")


def test_targets_lists_what_a_request_may_name(kiln):
    assert re.search(r"amdgcn CPUs:.* gfx90a ", kiln("targets").stdout, re.DOTALL)
    assert " zvl256b " in kiln("targets", "riscv64").stdout.replace("\n", " ")
    assert " instcombine<" in kiln("targets", "--passes").stdout


def test_every_allowed_llvm_option_exists(kiln):
    names = json.loads(kiln("targets", "--json").stdout)["llvmOptions"]
    known = set(re.findall(r"^  --([\w-]+)", run("llc-22", "--help-hidden").stdout, re.MULTILINE))
    assert len(names) > 10 and set(names) - known == set()


def test_a_reproducer_replays_a_crash_without_its_input(kiln, tmp_path):
    shutil.copy(CRASHING[0], tmp_path / "m.ll")
    first = kiln(
        "compile",
        "m.ll",
        *CRASHING[1:],
        "--save-reproducer=m.repro",
        "--json",
        cwd=tmp_path,
        status=1,
    )
    assert "`kiln replay m.repro`" in first.stderr
    (tmp_path / "m.ll").unlink()
    again = kiln("replay", "m.repro", "--json", cwd=tmp_path, status=1)
    assert json.loads(again.stdout)["crash"] == json.loads(first.stdout)["crash"]


def test_a_reproducer_of_version_1_replays(kiln):
    replayed = kiln("replay", CASES / "formats/version-1.repro", "-o-", text=False).stdout
    assert replayed == kiln.compile(SMALL, "-O1", "--function-sections")


def test_a_damaged_reproducer_is_refused(kiln, tmp_path):
    good = (CASES / "formats/version-1.repro").read_bytes()
    for damaged, says in [
        (b"hello", "not a reproducer"),
        (good[:-200], "cut off"),
        (good.replace(b"reproducer 1", b"reproducer 2"), "upgrade Kiln"),
        (good.replace(b"mul i32 %x, 3", b"mul i32 %x, 4"), "do not match"),
    ]:
        (tmp_path / "r").write_bytes(damaged)
        assert says in kiln("replay", tmp_path / "r", status=1).stderr
