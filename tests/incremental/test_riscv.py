"""Programs that are built incrementally behave as clang's builds do, and their code is as good."""

import re
from pathlib import Path

import pytest

from incremental.units import compiled, cut, launched, size, symbols
from support.modules import write
from support.tools import CASES, RV64GCV, front_end, in_parallel, link_riscv, qemu, run
from transforms import workloads

FEATURES = Path(__file__).parent / "programs" / "features.cc"


def launch(kiln, *arguments):
    launched(kiln, "clang++-22", *RV64GCV, *arguments)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    run("clang++-22", *RV64GCV, "-O2", "-c", FEATURES, "-o", folder / "clang.o")
    return qemu(link_riscv(folder / "clang", folder / "clang.o")).stdout, folder / "clang.o"


@pytest.mark.parametrize(
    "flags",
    [
        "-O2",
        "-O1 -fno-pic -mno-relax -fstack-size-section",
        "-O3 -fPIC -ffunction-sections -fdata-sections",
        "-Os -fPIC -fno-semantic-interposition -ffunction-sections -fno-unique-section-names",
        "-O2 -g",
        "-Oz -g -ffunction-sections",
        "-O2 -gline-tables-only -fpatchable-function-entry=2",
    ],
)
@pytest.mark.slow
def test_every_feature_of_cxx(kiln, tmp_path, expected, flags):
    ours = tmp_path / "ours.o"
    launch(kiln, *flags.split(), "-c", FEATURES, "-o", ours)
    program = link_riscv(tmp_path / "ours", ours, "-Wl,--gc-sections,--icf=safe,-znostart-stop-gc")
    assert qemu(program).stdout == expected[0]
    if "-fPIC" in flags:
        run("ld.lld-22", "-shared", ours, "-o", tmp_path / "ours.so")
    if "-g" in flags:
        run("llvm-dwarfdump-22", "--verify", ours)
        run("llvm-dwarfdump-22", "--verify", link_riscv(tmp_path / "whole", ours))
        address = re.search(r"(\w+) T Target", run("llvm-nm-22", program).stdout)[1]
        line = 1 + FEATURES.read_text().split("int Target(")[0].count("\n")
        assert (
            f"features.cc:{line}" in run("llvm-symbolizer-22", "-e", program, f"0x{address}").stdout
        )


def test_it_has_the_symbols_of_clangs_object(kiln, tmp_path, expected):
    cut(kiln, front_end(FEATURES, tmp_path / "m.bc", *RV64GCV), tmp_path / "m.o", "--stock")
    ours, theirs = symbols(tmp_path / "m.o"), symbols(expected[1])
    # Which inline functions are left over is the inliner's choice.
    strong = [{row for row in side if row[2] == "GLOBAL" and row[4]} for side in (ours, theirs)]
    assert strong[0] == strong[1]
    assert "kiln" not in run("llvm-nm-22", "-a", tmp_path / "m.o").stdout


def test_googletest_runs_its_samples(kiln, corpus, modules, tmp_path):
    gtest = corpus / "pkg/usr/src/googletest/googletest"
    cut(kiln, modules["gtest-all"].path, tmp_path / "all.o")
    # The last two have a main of their own, and tests that are meant to fail.
    sources = [gtest / "src/gtest_main.cc", *gtest.glob("samples/sample[1-8][._]*")]
    sources = [source for source in sources if source.suffix == ".cc"]
    objects = [tmp_path / f"{source.stem}.o" for source in sources]
    in_parallel(
        lambda pair: launch(kiln, "-O2", f"-I{gtest}/include", "-c", pair[0], "-o", pair[1]),
        zip(sources, objects),
    )
    program = link_riscv(tmp_path / "samples", tmp_path / "all.o", *objects)
    assert "[  PASSED  ] 48 tests." in qemu(program).stdout


@pytest.mark.parametrize("name", workloads.WORKLOADS)
def test_workloads_agree_and_run_no_more_instructions(kiln, corpus, tmp_path, name):
    whole, _ = workloads.build(kiln, corpus, name, tmp_path / "a", "--stock")
    ours, replies = workloads.build(kiln, corpus, name, tmp_path / "b", "--stock", "--incremental")
    assert all(reply["incremental"]["units"] > 0 for reply in replies)
    counter = workloads.build_counter(tmp_path)
    theirs, mine = (workloads.run_counted(program, counter) for program in (whole, ours))
    assert mine[0] == theirs[0] != ""
    assert mine[1] <= 1.02 * theirs[1]
    for path in tmp_path.glob("b-*.o"):
        assert size(path) <= 1.02 * size(tmp_path / path.name.replace("b-", "a-", 1))


def test_a_program_of_the_corpus(kiln, modules, tmp_path):
    module = modules["zlib-enough"]
    cut(kiln, module.path, tmp_path / "ours.o")
    run("clang-22", *RV64GCV, "-O2", "-c", module.path, "-o", tmp_path / "clang.o")
    ours, theirs = (
        qemu(link_riscv(tmp_path / name, tmp_path / f"{name}.o"), 60, 6, 12).stdout
        for name in ("ours", "clang")
    )
    assert ours == theirs != ""


def test_riscv32(kiln, tmp_path):
    source = CASES / "programs" / "vectors.c"
    run("clang-22", source, "-o", tmp_path / "host")
    flags = ["--target=riscv32-unknown-elf", "-march=rv32gcv", "-ffreestanding"]
    cut(kiln, front_end(source, tmp_path / "m.bc", *flags), tmp_path / "m.o")
    run("ld.lld-22", tmp_path / "m.o", "-o", tmp_path / "m")
    ours = run("qemu-riscv32", "-cpu", "rv32,v=true,vext_spec=v1.0", tmp_path / "m").stdout
    assert ours == run(tmp_path / "host").stdout


@pytest.mark.parametrize(
    "source, calls",
    [
        (
            "static double exp2[4]; double pow(double, double);"
            "double* table(void) { return exp2; } double f(double x) { return pow(2.0, x); }",
            ["pow"],
        ),
        (
            'int putchar = 3; int printf(const char*, ...); void f(void) { printf("x"); }',
            ["printf"],
        ),
        (
            "__attribute__((noinline)) static long strlen(const char* s) { return s[9]; }"
            'long f(const char* s) { return strlen(s) + strlen("a constant string"); }',
            ["strlen", "strlen"],
        ),
        (
            "char buffer[8]; void f(char* s, long n) "
            "{ __builtin___memcpy_chk(buffer, s, n, __builtin_object_size(buffer, 0)); }",
            ["__memcpy_chk"],
        ),
    ],
)
def test_library_calls_take_other_units_globals_into_account(kiln, tmp_path, source, calls):
    module = front_end(write(tmp_path, source, "m.c"), tmp_path / "m.bc", *RV64GCV, "-w")
    cut(kiln, module, tmp_path / "m.o")
    relocations = run("llvm-objdump-22", "-r", tmp_path / "m.o").stdout
    assert re.findall(r"R_RISCV_CALL_PLT +(\w+)", relocations) == calls


def test_a_function_is_not_shown_a_whole_chain_of_calls(kiln, tmp_path):
    def compile(last):
        calls = "outside(x);" * 13
        links = "".join(
            f"void f{i + 1}(int x) {{ {calls} f{i}(x); {calls[:11]} }}" for i in range(40)
        )
        source = f"void outside(int); void f0(int x) {{ {calls} outside({last}); }} {links}"
        module = front_end(write(tmp_path, source, "m.c"), tmp_path / "m.bc", *RV64GCV)
        return compiled(cut(kiln, module, "/dev/null"))

    compile(1)
    assert 2 <= compile(2) <= 4


def test_a_table_that_many_functions_call_through_is_not_shown_to_them(kiln, tmp_path):
    def compile(first):
        names = [f"h{i}" for i in range(40)]
        source = f"typedef int op(char*); static op {', '.join(names)};"
        source += f"static op* const table[] = {{{first}, {', '.join(names)}}};"
        source += "".join(
            f"int {name}(char* p) {{ return table[*p](p + {name[1:]}); }}" for name in names
        )
        source += "int run(char* p) { return table[*p](p); }"
        module = front_end(write(tmp_path, source, "m.c"), tmp_path / "m.bc", *RV64GCV)
        return compiled(cut(kiln, module, "/dev/null"))

    compile("h1")
    assert compile("h2") == 1


def test_other_objects_can_find_a_thread_locals_initialiser(kiln, tmp_path):
    source = write(
        tmp_path, "int f(); inline thread_local int v = f(); int g() { return v; }", "m.cc"
    )
    cut(kiln, front_end(source, tmp_path / "m.bc", *RV64GCV), tmp_path / "m.o")
    assert ("_ZTH1v", "FUNC", "WEAK", "DEFAULT", True) in symbols(tmp_path / "m.o")
