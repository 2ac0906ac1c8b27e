"""A search for the smallest RISC-V code."""

import re

import pytest

from search.running import FEW, PROGRAMS, RV64GC, TARGETS, few, freestanding, glibc_headers
from search.running import linked_code, settings_of, size_module
from support.daemon import Daemon
from support.launcher import report_of
from support.modules import RISCV, SMALL, write
from support.projects import PROJECTS, Build, source_of
from support.terminal import on_a_terminal
from support.tools import BIN, link_riscv, qemu, run

FRAMES = PROGRAMS / "frames.c"
SEARCH = ["-Oz", "--search"]
SAVING = [*SEARCH, "--force-setting", "save-restore"]


def routines(path):
    listed = run("llvm-nm-22", path).stdout
    return set(re.findall(r"(\w) __riscv_(?:save|restore)_", listed))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("source", ["lua5.4/src/ltable.c", "zlib/gzwrite.c"])
def test_real_code_is_smaller_after_linking_by_what_the_reply_says(
    kiln, corpus, tmp_path, source, target
):
    package, _, name = source.partition("/")
    flags = [*TARGETS[target], *glibc_headers(tmp_path), "-DHAVE_UNISTD_H", "-w"]
    module = size_module(source_of(package) / name, tmp_path / "m.bc", *flags)
    run("clang-22", *flags, "-Oz", "-c", source_of(package) / name, "-o", tmp_path / "clang.o")
    search = kiln.reply(module, *SEARCH, output=tmp_path / "ours.o")["search"]
    theirs, ours = (linked_code(tmp_path / "linked", tmp_path / o) for o in ("clang.o", "ours.o"))
    assert ours < 0.96 * theirs
    assert int(search["stockBytes"]) == pytest.approx(theirs, abs=4)
    assert int(search["bytes"]) == pytest.approx(ours, abs=4)
    gains = [gain for function in search["functions"] for gain in function["gains"]]
    assert gains and all(gain["codeBytes"] > 0 for gain in gains)
    assert {gain["setting"] for gain in gains} <= set(settings_of(kiln, "riscv32"))


def test_each_setting_changes_some_code(kiln, corpus, tmp_path):
    module = size_module(source_of("zlib") / "deflate.c", tmp_path / "m.bc", *RV64GC)
    settings = settings_of(kiln, "riscv64")
    objects = {kiln.compile(module, *SEARCH, "--force-setting", name) for name in settings}
    # Those that did nothing would all give one object. This setting suits no function here.
    objects.add(kiln.compile(module, *SAVING, "--mllvm=-enable-machine-outliner=never"))
    assert len(objects) == len(settings) + 1 > 10


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "front, back",
    [([], []), (["-g", "-fno-omit-frame-pointer"], ["--function-sections"]), (["-mno-relax"], [])],
)
def test_frames_of_each_size_are_saved_and_restored(kiln, tmp_path, target, front, back):
    module = size_module(FRAMES, tmp_path / "m.bc", *TARGETS[target], *front)
    runner = freestanding(tmp_path, target)
    kiln("compile", module, "-Oz", "--stock", *back, "-o", tmp_path / "stock.o")
    kiln("compile", module, *SAVING, *back, "-o", tmp_path / "ours.o")
    assert routines(tmp_path / "ours.o") == {"t"}
    assert "__riscv_save_12" in run("llvm-nm-22", tmp_path / "ours.o").stdout
    expected = runner(tmp_path / "stock.o")
    assert runner(tmp_path / "ours.o") == expected and expected[1]

    kiln("compile", module, *SAVING, *back, "--emit", "asm", "-o", tmp_path / "ours.s")
    run("clang-22", *TARGETS[target], "-c", tmp_path / "ours.s", "-o", tmp_path / "again.o")
    assert runner(tmp_path / "again.o") == expected


def test_an_exception_unwinds_through_such_frames(kiln, tmp_path):
    text = FRAMES.read_text().replace("{ return x * 5", "{ if (--left == 0) throw x; return x * 5")
    text = "static int left = 150;\n" + text.replace("int printf", 'extern "C" int printf')
    text = text.replace("int main(void) {", "int main() try {")
    text += 'catch (long x) { printf("caught %lx", x); }'
    module = size_module(write(tmp_path, text, "m.cc"), tmp_path / "m.bc", *RV64GC, "-fwrapv")
    printed = []
    for flags in (["-Oz", "--stock"], SAVING):
        kiln("compile", module, *flags, "-o", tmp_path / "m.o")
        printed.append(qemu(link_riscv(tmp_path / "m", tmp_path / "m.o")).stdout)
    assert printed[0] == printed[1] and printed[0].startswith("caught")


def test_an_exception_unwinds_through_functions_that_end_alike(kiln, tmp_path):
    text = FEW + "int main() try { return user3(1, 2); } catch (int x) { return x; }"
    source = write(tmp_path, text.replace("int user", "[[gnu::noinline]] int user"), "m.cc")
    module = size_module(source, tmp_path / "m.bc", *RV64GC, "-DEDIT=1")
    kiln("compile", module, *SEARCH, "-o", tmp_path / "m.o")
    assert routines(tmp_path / "m.o") == {"t"}
    thrower = write(tmp_path, "int log_it(int x) { throw x + 38; }", "thrower.cc")
    qemu(link_riscv(tmp_path / "m", tmp_path / "m.o", thrower), status=42)


@pytest.mark.parametrize(
    "front, back, expected",
    [
        ([], [], {"t"}),
        (["-mno-save-restore"], [], set()),
        (["-msave-restore"], [], {"U"}),
        ([], ["--mllvm=-enable-machine-outliner=never"], set()),
        (['-DIN=__attribute__((section(".ram")))'], [], set()),
        (["-ffixed-x9"], [], set()),
        (["-fsanitize=shadow-call-stack"], [], set()),
        (["-march=rv64ec", "-mabi=lp64e"], [], set()),
    ],
)
def test_the_users_choice_about_shared_code_stands(kiln, tmp_path, front, back, expected):
    text = "#ifndef IN\n#define IN\n#endif\n" + FEW.replace("int user", "IN int user")
    module = few(tmp_path, *front, text=text)
    kiln("compile", module, *SEARCH, *back, "-o", tmp_path / "m.o")
    assert routines(tmp_path / "m.o") == expected


def test_a_routine_that_would_not_pay_is_left_out(kiln, tmp_path):
    module = few(tmp_path, text=FEW.replace("USER(2) USER(3) USER(4) USER(5) USER(6)", ""))
    kiln("compile", module, *SEARCH, "-o", tmp_path / "m.o")
    assert routines(tmp_path / "m.o") == set()


def test_where_nothing_is_smaller_the_object_is_stocks(kiln, tmp_path):
    module = few(tmp_path, text="int f(int a, int b) { return a * b + 1; }")
    search = kiln.reply(module, *SEARCH)["search"]
    assert search["idleReason"] == "stock's code is as small"
    assert search["bytes"] == search["stockBytes"] == "8"
    assert kiln.compile(module, *SEARCH) == kiln.compile(module, "-Oz", "--stock")


def test_cxx_starts_as_stocks_and_so_needs_nothing_more(kiln, tmp_path):
    text = """#include <string>
    struct Shape { virtual int sides() const = 0; Shape(int n) : a(n * 3), b(n ^ 5) {} int a, b; };
    struct Square : Shape { using Shape::Shape; int sides() const override; };
    void show(const Shape&, const std::string&);
    #define USER(n) void user##n(int a, const char* s) { show(Square(a + n), std::string(s) + s); }
    USER(1) USER(2) USER(3) USER(4) USER(5) USER(6)"""
    module = size_module(write(tmp_path, text, "m.cc"), tmp_path / "m.bc", *RV64GC, level="-Os")
    search = kiln.reply(module, "-Os", "--search")["search"]
    assert search["idleReason"] == "" and int(search["bytes"]) < 0.95 * int(search["stockBytes"])


def test_an_edit_above_assertions_searches_only_its_own_function(tmp_path):
    text = (
        "#include <assert.h>\n" + "\n" * 70 + "%s" + FEW.replace("{ return", "{ assert(a); return")
    )
    with Daemon() as daemon:
        daemon.kiln.reply(few(tmp_path, text=text % ""), *SEARCH)
        search = daemon.kiln.reply(few(tmp_path, text=text % "\n\n"), *SEARCH)["search"]
    assert search["reusedUnits"] == search["units"] - 1 > 5


@pytest.mark.parametrize("flags", [[], ["-ffunction-sections"]])
@pytest.mark.parametrize("alignment", [4, 16, 64])
def test_padding_counts_as_the_linker_leaves_it(kiln, tmp_path, alignment, flags):
    module = few(tmp_path, f"-falign-functions={alignment}")
    back = ["--function-sections"] * len(flags)
    kiln("compile", module, "-Oz", "--stock", *back, "-o", tmp_path / "stock.o")
    search = kiln.reply(module, *SEARCH, *back, output=tmp_path / "ours.o")["search"]
    theirs, ours = (linked_code(tmp_path / "linked", tmp_path / o) for o in ("stock.o", "ours.o"))
    assert (int(search["stockBytes"]), int(search["bytes"])) == (theirs, ours)
    assert ours <= theirs


def test_an_edit_searches_only_its_function_and_gives_the_bytes_of_an_empty_cache(tmp_path):
    def compile(kiln, *flags, **changes):
        reply = kiln.reply(few(tmp_path, *flags, **changes), *SEARCH, output=tmp_path / "m.o")
        return reply["search"]["units"] - reply["search"]["reusedUnits"]

    with Daemon("--workers=3") as many, Daemon("--workers=1") as one:
        assert compile(many.kiln, "-g") == 8
        assert compile(many.kiln, "-g") == 0
        # Stock's module is always compiled again.
        assert compile(many.kiln, "-g", text='\nconst char* added = "first";' + FEW) == 1
        assert compile(many.kiln, "-g", edit=2) == 2
        warm = (tmp_path / "m.o").read_bytes()
        assert compile(one.kiln, "-g", edit=2) == 8
        assert (tmp_path / "m.o").read_bytes() == warm


@pytest.mark.parametrize(
    "flags, reason",
    [
        (["-O2"], "its target is searched only for size, at -Os and -Oz"),
        (["-O0"], "it is not optimised"),
        (["-Oz", "--emit", "llvm-ir"], "its output is IR"),
        (["--passes", "sroa"], "it has a pipeline of its own"),
        (["-O2", "--incremental"], "its target is searched only for size, at -Os and -Oz"),
    ],
)
def test_where_there_is_nothing_to_search_for_it_says_so(kiln, tmp_path, flags, reason):
    done = kiln("compile", SMALL, *flags, "--search", "-o", tmp_path / "out")
    assert done.stderr == f"kiln: note: {SMALL}: the search changed nothing, since {reason}\n"
    assert (tmp_path / "out").read_bytes() == kiln.compile(SMALL, *flags)


def test_a_module_that_does_not_compile_gets_its_usual_error(kiln, tmp_path):
    text = 'define void @f() {\n call void asm sideeffect "nonsense", ""()\n ret void\n}'
    module = write(tmp_path, RISCV + text)
    plain, searched = (kiln("compile", module, *f, "-o-", status=1) for f in (["-Oz"], SEARCH))
    assert searched.stderr == plain.stderr and "nonsense" in plain.stderr


def test_an_unknown_setting_is_refused(kiln):
    said = kiln("compile", SMALL, *SEARCH, "--force-setting", "fast", "-o-", status=None).stderr
    assert "'fast' is not a search setting; `kiln targets riscv64` lists them" in said
    assert re.search(r"--search, version \d+:\n  inline ", kiln("targets", "riscv64").stdout)


def test_a_terminal_shows_progress_and_then_the_gain(kiln, tmp_path):
    shown = on_a_terminal(kiln, "compile", few(tmp_path), *SEARCH, "--no-cache", "-o", "/dev/null")
    assert re.search(r"few.bc \(searching \[[#.]{20}\] \d+/\d+\)", shown)
    assert re.search(r"\x1b\[Kkiln: note: .* bytes to \d+ after linking \(-\d+\.\d%\)", shown)


def test_a_build_searches_only_while_the_variable_is_set(tmp_path):
    source = write(tmp_path, FEW, "few.c")
    with Daemon() as daemon:

        def compile(level, *launcher, **variables):
            command = [*launcher, "clang-22", *RV64GC, level, "-DEDIT=1", "-c", source]
            assert run(*command, cwd=tmp_path, env={**daemon.kiln.env, **variables}).stderr == ""
            return (tmp_path / "few.o").read_bytes()

        for level in ("-Os", "-Oz"):
            assert compile(level, BIN / "kiln-cc", KILN_SEARCH="1") != compile(level)
            assert compile(level, BIN / "kiln-cc") == compile(level)
        assert compile("-O2", BIN / "kiln-cc", KILN_SEARCH="1") == compile("-O2")
        assert list(report_of(daemon.kiln)["idleSearches"].values()) == ["1"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, flags, program",
    [("zlib", "CFLAGS=-Oz -g -DHAVE_UNISTD_H", "example"), ("Lua", "MYCFLAGS=-Oz -g", "src/lua")],
)
def test_a_project_passes_its_tests(kiln, tmp_path, name, flags, program):
    build, env = Build(name, tmp_path), {**kiln.env, "KILN_SEARCH": "1", "KILN_STRICT": "1"}
    build.run([*build.prepare([BIN / "kiln-cc"], env), flags], env)
    PROJECTS[name].check(build.folder)
    assert routines(build.folder / program) == {"t"}
    run("llvm-dwarfdump-22", "--verify", build.folder / program)
