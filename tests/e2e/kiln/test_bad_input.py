"""Bad input gets an error with its cause, writes nothing, and leaves the daemon serving."""

import csv
import re

import pytest

from support.daemon import Daemon
from support.modules import AMDGPU, RISCV, SMALL, SMALL_KERNEL, write
from support.tools import CASES, RV64GCV, front_end, run

FOLDER = CASES / "bad-input"
with (FOLDER / "expected.tsv").open() as table:
    ROWS = list(csv.DictReader(table, delimiter="\t"))


@pytest.fixture(scope="module")
def strict():
    """Has tight limits, and runs beside the file that two of the cases try to read."""
    with Daemon(
        "--job-timeout=5s", "--job-memory=1GiB", "--max-output=64MiB", cwd=FOLDER
    ) as daemon:
        yield daemon


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
def test_each_listed_case(strict, tmp_path, row):
    output = tmp_path / "out.o"
    # On standard input, so that the file's name cannot stand in for the message.
    with (FOLDER / row["file"]).open("rb") as module:
        result = strict.kiln(
            "compile",
            "-",
            *row["flags"].split(),
            "-o",
            output,
            "--json",
            stdin=module,
            status=0 if row["outcome"] == "compile" else 1,
        )
    if row["outcome"] == "compile":
        assert output.read_bytes().startswith(b"\x7fELF")
        assert result.stderr == ""
    else:
        assert "error: " in result.stderr
        assert re.search(row["says"], result.stderr, re.IGNORECASE), result.stderr
        assert list(tmp_path.iterdir()) == []
    secret = (FOLDER / "private-note.txt").read_text().strip()
    assert secret not in result.stdout + result.stderr
    assert strict.kiln.compile(SMALL, "--no-cache").startswith(b"\x7fELF")


FUNCTION = "define void @f() {attributes} {{\n ret void\n}}\n"
FLAG = '!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"{}", {}}}\n'


def function(attributes):
    return FUNCTION.format(attributes=attributes)


@pytest.mark.parametrize(
    "text, flags, says",
    [
        ('target triple = "x86_64-linux-gnu"', [], "built for x86_64.*riscv32, riscv64 and amdgcn"),
        (RISCV, ["--target=amdgcn-amd-amdhsa"], "built for riscv64.*targets amdgcn"),
        (RISCV, ["--target=riscv32-linux-gnu"], "built for riscv64.*targets riscv32"),
        (
            RISCV + function('"target-features"="+m,+f,+d"'),
            ["--features=+v"],
            r"'\+v'.*'f'.*without",
        ),
        (
            RISCV + function('"target-features"="+m,+c"'),
            ["--features=-m"],
            "'-m'.*'f'.*built with it",
        ),
        (
            RISCV + function('"target-cpu"="sifive-u74"'),
            ["--cpu=rocket-rv64"],
            "sifive-u74.*rocket",
        ),
        (RISCV + function('"tune-cpu"="nonesuch"'), [], "nonesuch"),
        (
            RISCV + function('"target-features"="+m"') + FLAG.format("target-abi", '!"lp64d"'),
            ["--features=+d"],
            "function 'f' lacks the 'd' extension",
        ),
        (RISCV, ["--features=+v,-d"], "'-d' cannot be honoured"),
        (RISCV + FLAG.format("Code Model", "i32 3"), ["--code-model=medlow"], "another code model"),
        (
            RISCV + "define void @f() {\n call void @llvm.future()\n ret void\n}\n"
            "declare void @llvm.future()",
            [],
            "llvm.future",
        ),
        (
            RISCV + function('"target-features"="+relax"'),
            ["--features=-relax"],
            "'-relax'.*with it",
        ),
        (RISCV, ["--target=riscv64-unknown-elf"], "built for riscv64.*targets riscv64-unknown-elf"),
        (RISCV + "@g = external dso_local global i32", ["--relocation-model=pic"], "-fno-pic"),
        (
            RISCV + "@n = constant i8 0\ndefine void @f() {\n call void @llvm.instrprof.increment("
            "ptr @n, i64 0, i32 1, i32 0)\n ret void\n}",
            [],
            "profile counters",
        ),
        ("__CLANG_OFFLOAD_BUNDLE__", [], "--no-gpu-bundle-output"),
        (AMDGPU + function(""), [], "names a GPU"),
        (
            AMDGPU
            + function('"target-cpu"="gfx90a"')
            + function('"target-cpu"="gfx942"').replace("@f", "@g"),
            [],
            "gfx942.*gfx90a",
        ),
        (
            AMDGPU + function('"target-features"="-xnack"'),
            ["--cpu=gfx90a:xnack+"],
            r"-xnack.*\+xnack",
        ),
        (
            AMDGPU + FLAG.format("amdhsa_code_object_version", "i32 500"),
            ["--cpu=gfx90a", "--code-object-version=6"],
            "version 5, not 6",
        ),
        (
            AMDGPU + "define i64 @f() {\n %v = call i64 @llvm.riscv.vsetvlimax.i64(i64 0, i64 0)\n"
            " ret i64 %v\n}",
            ["--cpu=gfx90a"],
            "llvm.riscv.vsetvlimax.*another target",
        ),
        (
            AMDGPU
            + "define void @f(ptr addrspace(8) %r, ptr %p) {\n call void @llvm.memcpy.p0.p8.i64("
            "ptr %p, ptr addrspace(8) %r, i64 8, i1 false)\n ret void\n}",
            ["--cpu=gfx90a"],
            "space 8",
        ),
        ('target triple = "amdgpu10.30-amd-amdhsa"', ["--cpu=gfx90a"], "gfx1030.*gfx90a"),
        ("int main(void) { return 0; }", [], r"module.ll:1:1: error: .*clang -emit-llvm"),
    ],
)
def test_a_module_that_does_not_fit_is_rejected(kiln, tmp_path, text, flags, says):
    result = kiln("compile", write(tmp_path, text), *flags, "-o", "/dev/null", "--json", status=1)
    assert '"outcome": "REJECTED"' in result.stdout
    assert re.search(says, result.stderr), result.stderr


@pytest.mark.parametrize(
    "module, flags, says",
    [
        (SMALL, ["--target=x86_64-linux-gnu"], "cannot compile for 'x86_64"),
        (SMALL, ["--cpu=gfx90a"], "'gfx90a' is not a CPU of riscv64"),
        (SMALL, ["--features=+vector"], r"'\+vector' is not a feature"),
        (SMALL, ["--features=rv64gcv"], "has no sign"),
        (SMALL, ["--abi=ilp32"], "not an ABI of riscv64"),
        (SMALL, ["--passes=function(nonesuch)"], "bad pipeline.*nonesuch"),
        (SMALL, ["--disable-pass=nonesuch"], "'nonesuch' is not one of Kiln's"),
        (SMALL, ["--remarks=("], "not a regular expression"),
        (SMALL, ["--emit=hsaco"], "hsaco is an AMDGPU"),
        (SMALL, ["--mllvm=-print-after-all"], "not allowed"),
        (SMALL, ["--mllvm=-inline-threshold=many"], "'many' is not a value"),
        (SMALL, ["--target=riscv64-lnux-gnu"], "cannot compile for 'riscv64-lnux-gnu"),
        (SMALL, ["--mllvm=-amdgpu-function-calls"], "not for riscv64"),
        (SMALL, ["--passes=default<O2>", "--no-vectorize"], "tune the default pipeline"),
        (SMALL_KERNEL, ["--code-model=large"], "AMDGPU has no code model"),
        (SMALL, ["--align-loops=3"], "power of two"),
        (SMALL, ["--emit=asm", "--split-dwarf=/dev/null"], "split DWARF needs an object"),
        (SMALL, ["--passes=" + "x" * 100_000], "bad pipeline"),
        (SMALL_KERNEL, ["--cpu=gfx9999"], "not a CPU of amdgcn"),
        (SMALL_KERNEL, ["--cpu=gfx90a:xnack"], "not a target ID"),
        (SMALL_KERNEL, ["--cpu=gfx90a:xnack+:xnack-"], "both on and off"),
        (SMALL_KERNEL, ["--features=+wavefrontsize32"], "wavefrontsize32"),
        (SMALL_KERNEL, ["--abi=lp64"], "AMDGPU has no ABI"),
        (SMALL_KERNEL, ["--code-object-version=9"], "no code object version 9"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_wrong_request_is_refused(kiln, module, flags, says):
    result = kiln("compile", module, *flags, "-o", "/dev/null", "--json", status=1)
    assert result.stdout == ""
    assert re.search(says, result.stderr), result.stderr


def test_an_object_is_not_mistaken_for_text(kiln, tmp_path):
    kiln("compile", SMALL, "-o", tmp_path / "a.o")
    assert "not LLVM bitcode" in kiln("compile", tmp_path / "a.o", "-o/dev/null", status=1).stderr


def test_a_library_for_another_target_is_rejected(kiln):
    result = kiln("compile", SMALL_KERNEL, "--link", SMALL, "-o", "/dev/null", status=1)
    assert re.search("library .*loop.ll' was built for riscv64", result.stderr)


def test_assembly_cannot_read_a_file_by_its_full_path(kiln, tmp_path):
    module = write(tmp_path, f'{RISCV}module asm ".incbin \\22{FOLDER}/private-note.txt\\22"')
    for emit in ("obj", "asm"):
        result = kiln("compile", module, "--emit", emit, "-o/dev/null", status=1)
        assert "cannot open files" in result.stderr


def test_module_assembly_survives_as_bitcode(kiln, tmp_path):
    kiln("compile", FOLDER / "module-asm.ll", "--emit=llvm-bc", "-o", tmp_path / "m.bc")
    assert "fadd.d" in run("llvm-dis-22", tmp_path / "m.bc", "-o", "-").stdout


def test_invalid_bitcode_with_debug_information_gets_the_verifiers_message(kiln, tmp_path):
    text = (FOLDER / "use-before-definition.ll").read_text() + FLAG.format(
        "Debug Info Version", "i32 3"
    )
    run(
        "llvm-as-22", "--disable-verify", "--disable-auto-upgrade-debug-info", write(tmp_path, text)
    )
    reply = kiln.reply(tmp_path / "module.bc", status=1)
    assert reply["outcome"] == "REJECTED" and "dominate" in reply["diagnostics"][0]["message"]


def test_a_back_end_error_has_its_source_position(kiln, tmp_path):
    source = write(tmp_path, "void f(void g(char*)) {\n  char big[5000];\n  g(big);\n}\n", "s.c")
    module = front_end(source, tmp_path / "m.bc", *RV64GCV, "-g", "-Wframe-larger-than=1024")
    [warning] = kiln.reply(module)["diagnostics"]
    assert (warning["severity"], warning["function"], warning["line"]) == ("WARNING", "f", 1)
    assert warning["file"].endswith("s.c") and "exceeds limit (1024)" in warning["message"]


def test_diagnostics_are_bounded(kiln, tmp_path):
    bad = "".join(
        f'define void @f{i}() {{\n call void asm sideeffect "nonesuch", ""()\n ret void\n}}\n'
        for i in range(1000)
    )
    diagnostics = kiln.reply(write(tmp_path, RISCV + bad), status=1)["diagnostics"]
    assert len(diagnostics) == 201 and "left out" in diagnostics[-1]["message"]


@pytest.mark.parametrize(
    "triple, cpu",
    [
        ("amdgpu10.30", "gfx1030"),
        ("amdgpu7.00", "gfx700"),
        ("amdgpu9.0a", "gfx90a"),
        ("amdgpu11", "gfx11-generic"),
    ],
)
def test_a_newer_triple_names_its_gpu(kiln, tmp_path, triple, cpu):
    module = write(tmp_path, f'target triple = "{triple}-amd-amdhsa"\n' + function(""))
    target = kiln.reply(module)["target"]
    assert (target["triple"], target["cpu"]) == ("amdgcn-amd-amdhsa", cpu)
