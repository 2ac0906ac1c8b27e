"""kiln-lsp, through its protocol. test_neovim.py has it in a real editor."""

import json
import os
import re

import pytest

from support.daemon import Daemon, has_ended
from support.farm import Redis
from support.launcher import counts, report_of
from support.lsp import Editor, write_database
from support.modules import AMDGPU, CRASHING, ENDLESS, RISCV, SMALL, SMALL_KERNEL, write
from support.snapshots import holders, prefixes
from support.tools import CASES, RV64GCV, Kiln, amdgpu, front_end, run, wait_for

ERROR, WARNING, INFORMATION, HINT = 1, 2, 3, 4

LOOPS = """\
static int square(int x) { return x * x; }
void squares(int* restrict out, const int* restrict in, int n) {
  for (int i = 0; i < n; i++)
    out[i] = square(in[i]);
}
void report(int);
void each(const int* in, int n) {
  for (int i = 0; i < n; i++) report(in[i]);
}
void shift(int* a, int n) {
  for (int i = 0; i < n; i++) a[a[i]] += 1;
}
"""


@pytest.fixture
def editor(kiln):
    with Editor(kiln.env) as running:
        yield running


def source(folder, text, name="a.c", flags=RV64GCV, compiler=("clang-22",)):
    write_database(folder, [*compiler, *flags, "-O2", "-c", name])
    return write(folder, text, name)


def marked(text, diagnostic):
    """The line's number and the text that an editor would underline."""
    start, end = diagnostic["range"]["start"], diagnostic["range"]["end"]
    units = re.split("\r\n|\r|\n", text)[start["line"]].encode("utf-16-le")
    return start["line"], units[2 * start["character"] : 2 * end["character"]].decode("utf-16-le")


FUNCTION = 'define i32 @f(i32 %a) "target-cpu"="generic-rv64" {\n'
BAD_IR = {
    "syntax": ('  %"é😀" = add i32 %a, oops\n  ret i32 0\n}\n', 2, "oops", "expected value"),
    "use before definition": (
        "  %w = add i32 %a, 2\n  %x = add i32 %y, 1\n  %y = add i32 %a, 1\n  ret i32 %x\n}\n",
        3,
        "%x",
        "does not dominate",
    ),
    "the second of two alike": (
        "  br i1 true, label %t, label %e\nt:\n  %x = add i32 %a, 1\n  ret i32 %x\n"
        "e:\n  ret i32 %x\n}\n",
        7,
        "ret",
        "does not dominate",
    ),
    "phi": (
        "  br label %next\nnext:\n  %x = add i32 %a, 1\n  %p = phi i32 [0, %0]\n  ret i32 %p\n}\n",
        5,
        "%p",
        "PHI nodes not grouped",
    ),
    "another target's intrinsic": (
        "  %x = add i32 %a, 1\n  %i = call i32 @llvm.amdgcn.workitem.id.x()\n  ret i32 %i\n}\n",
        3,
        "%i",
        "another target",
    ),
    "inline assembly": (
        '  %x = add i32 %a, 1\n  call void asm "frob a0", ""()\n  ret i32 %x\n}\n',
        3,
        'call void asm "frob a0", ""()',
        "unrecognized instruction",
    ),
    "cut short": ("  ret i32 0\n", 2, "ret i32 0", "end of file"),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("case", BAD_IR)
def test_an_error_in_unsaved_ir_lands_on_its_words(editor, tmp_path, case, ending):
    body, line, words, message = BAD_IR[case]
    path = write(tmp_path, SMALL.read_text(), "my módule.ll")
    assert all(d["severity"] == HINT for d in editor.open(path).diagnostics())
    text = (RISCV + FUNCTION + body).replace("\n", ending)
    (error,) = editor.edit(path, text).diagnostics()
    assert (error["severity"], marked(text, error)) == (ERROR, (line, words))
    assert message in error["message"]
    assert editor.lenses(path) == {} and editor.hover(path, 2) is None


@pytest.mark.parametrize("start, ending", [("", "\n"), ("\ufeff", "\r\n")])
def test_errors_in_unsaved_c_land_on_their_words(editor, tmp_path, start, ending):
    path = source(tmp_path, "int x;\n")
    write(tmp_path, "int fine;\nint broken = ;\n", "header.h")
    text = start + '/* é */ int a = naïve;\n#include "header.h"\n\t/* 😀 */ int b = other;\n'
    text = text.replace("\n", ending)
    errors = editor.open(path).edit(path, text).diagnostics()
    assert [marked(text, error) for error in errors] == [
        (0, "naïve"),
        (1, '#include "header.h"'),
        (2, "other"),
    ]
    assert "header.h:2:14" in errors[1]["message"]
    assert path.read_text() == "int x;\n"


def test_front_end_errors_can_be_left_to_clangd(kiln, tmp_path):
    with Editor(kiln.env, "--no-front-end-errors") as editor:
        assert editor.open(source(tmp_path, "int x = ;")).diagnostics() == []


def test_a_back_end_error_lands_on_its_kernel(editor, tmp_path):
    text = "\n\nkernel void k(void) {\n volatile local char tile[100000];\n tile[1] = 0;\n}\n"
    errors = editor.open(source(tmp_path, text, "k.cl", amdgpu("gfx90a"))).diagnostics()
    assert marked(text, errors[0])[0] == 2 and "local memory" in errors[0]["message"]


def test_remarks_are_few_and_can_be_hints(kiln, tmp_path):
    path = source(tmp_path, LOOPS)
    whole = {"start": {"line": 0, "character": 0}, "end": {"line": 99, "character": 0}}
    with Editor(kiln.env) as editor:
        remarks = editor.open(path).diagnostics()
        assert [(marked(LOOPS, r)[0], r["severity"]) for r in remarks] == [
            (2, HINT),
            (10, INFORMATION),
        ]
        assert "loop not vectorized: " in remarks[1]["message"]

    abilities = {
        "textDocument": {"inlayHint": {}},
        "workspace": {"codeLens": {"refreshSupport": True}},
    }
    with Editor(kiln.env, capabilities=abilities) as editor:
        assert {r["severity"] for r in editor.open(path).diagnostics()} == {INFORMATION}
        editor.wait_for(lambda message: message.get("method") == "workspace/codeLens/refresh")
        (hint,) = editor.ask("inlayHint", path, range=whole)
        assert hint["label"] == "vectorized: vscale x 4"
        assert hint["position"] == {"line": 2, "character": len(LOOPS.splitlines()[2])}

    with Editor(kiln.env, "--remarks=^inline$") as editor:
        assert {r["code"] for r in editor.open(path).diagnostics()} == {"inline"}


def test_an_edit_that_stops_a_loop_vectorising_is_a_warning_until_it_is_saved(editor, tmp_path):
    path = source(tmp_path, LOOPS)
    assert editor.open(path).lenses(path)[1].endswith("vectorised loops 1")
    text = "void note(void);\n" + LOOPS.replace("square(in[i]);", "square(in[i]), note();")
    warnings = [d for d in editor.edit(path, text).diagnostics() if d["severity"] == WARNING]
    assert {marked(text, warning)[0] for warning in warnings} <= {3, 4}
    assert "call instruction cannot be vectorized" in json.dumps(warnings)
    assert editor.lenses(path)[2].endswith("vectorised loops 0 (-1)")
    editor.tell("didSave", path)
    assert [d["severity"] for d in editor.diagnostics()] == [INFORMATION]


def test_a_hover_shows_the_lines_assembly_and_what_was_inlined_there(editor, tmp_path):
    path = source(tmp_path, LOOPS)
    editor.open(path)
    assert "vmul.vv" in editor.hover(path, 0) and "vse32.v" not in editor.hover(path, 0)
    assert "vmul.vv" in editor.hover(path, 3) and "vse32.v" in editor.hover(path, 3)
    assert "call report" in editor.hover(path, 7) and "in each" in editor.hover(path, 7)
    assert editor.hover(path, 5) is None and editor.hover(path, 1000) is None

    editor.open(SMALL_KERNEL)
    assert re.search(
        r"2 instructions in twice\ns_waitcnt .*\nv_add_f32", editor.hover(SMALL_KERNEL, 8)
    )


def test_lenses_have_the_figures_of_the_real_build(kiln, editor, tmp_path):
    text = (CASES / "programs" / "kernels.cl").read_text()
    path = source(tmp_path, text, "kernels.cl", amdgpu("gfx90a"))
    reply = kiln.reply(front_end(path, tmp_path / "k.bc", *amdgpu("gfx90a")), "--stock")
    figures = {function["name"]: function for function in reply["statistics"]["functions"]}
    lenses = {
        re.search(r"void (\w+)", text.splitlines()[line])[1]: title
        for line, title in editor.open(path).lenses(path).items()
    }
    assert lenses.pop("greedy") == f"code {figures['greedy']['codeBytes']} B · stack 0 B"
    assert len(lenses) == 5 and "limited by LDS" in lenses["uses_lds"]
    for name, title in lenses.items():
        k = figures[name]
        assert title.startswith(f"occupancy {k['occupancy']}/8")
        assert f"VGPRs {k['vgprs']} · SGPRs {k['sgprs']} · spills {k['vgprSpills']} ·" in title
        assert f"scratch {k['scratchBytes']}" in title and f"LDS {k['ldsBytes']} B" in title


def test_assembly_that_llvm_cannot_read_back_still_has_lenses(kiln, editor, tmp_path):
    # This GPU has no image instructions, but the back end writes them.
    text = AMDGPU + (
        'define amdgpu_kernel void @k(<8 x i32> %image) "target-cpu"="gfx942" {\n'
        "  call void @llvm.amdgcn.image.store.1d.f32.i32(float 0.0, i32 1, i32 0, "
        "<8 x i32> %image, i32 0, i32 0)\n  ret void\n}\n"
    )
    path = write(tmp_path, text)
    assert kiln.reply(path, "--emit=asm")["statistics"]["functions"] == []
    assert editor.open(path).diagnostics() == []
    assert editor.lenses(path)[1].startswith("occupancy") and "image_store" in editor.hover(path, 2)


def test_a_loop_that_spills_says_so(editor, tmp_path):
    text = (
        "__attribute__((amdgpu_num_vgpr(16))) kernel void k(volatile global float16* p, int n) {\n"
        "  for (int i = 0; i < n; i++) { float16 a = p[i], b = p[n]; p[i] = b, p[n] = a; }\n"
        "}\n"
    )
    found = editor.open(source(tmp_path, text, "k.cl", amdgpu("gfx90a"))).diagnostics()
    (spill,) = (d for d in found if d.get("code") == "regalloc")
    assert marked(text, spill) == (1, "for")
    assert re.match(r"in this loop, registers spilled: [1-9]\d*, reloaded: [1-9]", spill["message"])


def test_a_lens_counts_from_the_last_save(editor, tmp_path):
    def frame(size):
        return f"void f(int i) {{ volatile char a[{size}]; a[i] = 0; }}\n"

    path = source(tmp_path, frame(32))
    # The editor may start the server on text that is already changed.
    assert editor.open(path, frame(96)).lenses(path)[0].endswith("stack 96 B (+64)")
    assert editor.edit(path, "\n" + frame(16)).lenses(path)[1].endswith("stack 16 B (-16)")
    path.write_text("\n" + frame(16))
    editor.tell("didSave", path)
    assert editor.lenses(path)[1].endswith("stack 16 B")
    assert editor.edit(path, frame(32)).lenses(path)[0].endswith("stack 32 B (+16)")


def test_an_unsaved_header_reaches_its_sources(editor, tmp_path):
    header = write(tmp_path, "#define N 32\n", "n.h")
    path = source(tmp_path, '#include "n.h"\nvoid f(int i) { volatile char a[N]; a[i] = 0; }\n')
    assert editor.open(header).diagnostics() == []
    editor.open(path).edit(header, "#define N 64\n")
    assert editor.lenses(path)[1].endswith("stack 64 B (+32)")
    editor.tell("didClose", header)
    assert editor.lenses(path)[1].endswith("stack 32 B")


def test_hip_templates_get_a_lens_each_for_the_chosen_gpu(kiln, tmp_path):
    text = (
        "template <int N> __attribute__((global)) void fill(int* p) { *p = N; }\n"
        "template __attribute__((global)) void fill<1>(int*);\n"
        "template __attribute__((global)) void fill<2>(int*);\n"
    )
    flags = ["-nogpuinc", "-nogpulib", "--offload-arch=gfx1100", "--offload-arch=gfx90a"]
    path = source(tmp_path, text, "fill.hip", flags, ["hipcc"])
    for gpu, waves in (("gfx90a", 8), ("gfx1100", 16)):
        with Editor(kiln.env, f"--gpu={gpu}") as editor:
            titles = editor.open(path).lenses(path)[0].splitlines()
        assert [title.split(" · ")[0] for title in titles] == [
            f"void fill<{n}>: occupancy {waves}/{waves}" for n in (1, 2)
        ]


def test_gpu_names_the_gpu_of_ir_that_has_none(kiln, tmp_path):
    path = write(tmp_path, AMDGPU + "define amdgpu_kernel void @k() {\n ret void\n}\n")
    with Editor(kiln.env, "--gpu=gfx1100") as editor:
        assert editor.open(path).lenses(path)[1].startswith("occupancy 16/16")
        assert editor.open(SMALL_KERNEL).lenses(SMALL_KERNEL)[4].startswith("occupancy 8/8")


def test_a_builds_command_is_followed_but_never_run_and_writes_nothing(editor, tmp_path):
    build = tmp_path / "build"
    (tmp_path / "my headers").mkdir()
    build.mkdir()
    write(tmp_path / "my headers", "#define N 48\n", "n.h")
    path = write(
        tmp_path, '#include "n.h"\nvoid f(int i) { volatile char a[N]; a[i] = 0; }\n', "a.cc"
    )
    compiler = write(build, f"#!/bin/sh\ntouch {build}/ran\n", "riscv64-linux-gnu-g++")
    compiler.chmod(0o755)
    command = (
        f'ccache {compiler} "-I../my headers" -O2 -g -gsplit-dwarf -flto -Werror -Weverything -MD '
        f"-MF a.d -MJ a.json -fstack-usage -fsave-optimization-record -ftime-trace -Rpass=. "
        f"-ffile-prefix-map={tmp_path}=. -fcolor-diagnostics -o a.o -c ../a.cc"
    )
    entry = {"directory": str(build), "file": "../a.cc", "command": command}
    write(build, "\ufeff" + json.dumps([entry]), "compile_commands.json")
    before = set(tmp_path.rglob("*"))
    assert editor.open(path).diagnostics() == []
    assert editor.lenses(path)[1].endswith("stack 48 B")
    assert set(tmp_path.rglob("*")) == before


def test_nor_is_a_tool_that_the_command_names(editor, tmp_path):
    tool = write(tmp_path, f"#!/bin/sh\ntouch {tmp_path}/ran\necho gfx90a\n", "tool")
    tool.chmod(0o755)
    flags = ["-nogpuinc", "-nogpulib", "--offload-arch=native", f"--amdgpu-arch-tool={tool}"]
    path = source(tmp_path, "void f();\noops\n", "a.hip", flags)
    (found,) = editor.open(path).diagnostics()
    # Which it is depends on whether this machine has a GPU.
    assert re.search("cannot determine .* architecture|oops", found["message"])
    assert not (tmp_path / "ran").exists()


def for_cc1(*words):
    return [part for word in words for part in ("-Xclang", word)]


@pytest.mark.parametrize(
    "flags, refusal",
    [
        (["-I@plugin"], "argument that starts with @"),
        (["-Wp,@plugin"], "argument that starts with @"),
        (for_cc1("-load", "./absent.so"), "-load"),
        (for_cc1("-I", "-mllvm", "-w", "-I", "-fpass-plugin=./absent.so"), None),
        (["-mllvm", "-load=./absent.so"], "load"),
        (["--serialize-diagnostics", "notes"], None),
        (["@writes"], None),
        (["--config=./writes"], "flag --config"),
        (["-MJ", "notes", "-Wp,-cuid=x"], None),
        (["-MJnotes"], None),
        (["-I", "-mllvm", "-MJnotes"], None),
        (["-Wp,-MD,notes", "-gen-reproducer=always", "-save-temps"], None),
        (for_cc1("-dependency-file", "notes", "-MT", "x", "-o", "notes"), None),
        (["--driver-mode=cl"], "flag --driver-mode"),
        (["@pipe"], "not an ordinary file"),
        (["@itself"], "recursive expansion"),
        (["@doubles0"], "too many response files"),
    ],
)
def test_a_strangers_entry_loads_writes_and_deletes_nothing(editor, tmp_path, flags, refusal):
    write(tmp_path, "mine", "notes")
    write(tmp_path, "x -load ./absent.so", "plugin")
    write(tmp_path, "--serialize-diagnostics notes -MJ notes", "writes")
    write(tmp_path, "@itself", "itself")
    for depth in range(30):
        write(tmp_path, f"@doubles{depth + 1} " * 2 if depth < 29 else "", f"doubles{depth}")
    os.mkfifo(tmp_path / "pipe")
    path = source(tmp_path, "void f(void) {}\n", flags=[*RV64GCV, *flags])
    before = set(tmp_path.iterdir())
    said = "".join(d["message"] for d in editor.open(path).diagnostics())
    assert (refusal in said) if refusal else (said == "" and editor.lenses(path))
    assert not re.search("unable to load|Error opening", said)
    assert set(tmp_path.iterdir()) == before and (tmp_path / "notes").read_text() == "mine"


def test_the_projects_own_clang_is_not_found_through_path(kiln, tmp_path):
    write(tmp_path, f"#!/bin/sh\ntouch {tmp_path}/ran\n", "clang-22").chmod(0o755)
    path = source(tmp_path, "void f(void) {}\n")
    with Editor({**kiln.env, "PATH": ".:" + os.environ["PATH"]}) as editor:
        assert editor.open(path).lenses(path) and not (tmp_path / "ran").exists()


def test_closing_a_file_ends_a_front_end_that_hangs(kiln, tmp_path):
    os.mkfifo(tmp_path / "pipe.h")
    path = source(tmp_path, '#include "pipe.h"\n')
    with Editor(kiln.env) as editor:
        editor.open(path)
        # This returns once the front end has opened it too.
        with open(tmp_path / "pipe.h", "wb", buffering=0) as pipe:
            editor.tell("didClose", path)
            assert editor.quit() == 0
            with pytest.raises(BrokenPipeError):
                pipe.write(b" ")


def test_an_error_after_a_line_directive_is_on_its_own_line(editor, tmp_path):
    text = '#line 100 "gen.y"\nint a;\nint b = oops;\nint c;\n'
    (error,) = editor.open(source(tmp_path, text)).diagnostics()
    assert marked(text, error) == (2, "oops")


def test_a_build_folder_that_has_gone_is_named(editor, tmp_path):
    path = write(tmp_path, "", "a.c")
    entry = {"directory": str(tmp_path / "gone"), "file": str(path), "command": "cc a.c"}
    write(tmp_path, json.dumps([entry]), "compile_commands.json")
    assert "gone', which is missing" in editor.open(path).diagnostics()[0]["message"]


def test_a_frame_with_no_bound_says_so(editor, tmp_path):
    path = source(tmp_path, "void g(char*);\nvoid f(int n) { char a[n]; g(a); }\n")
    assert editor.open(path).lenses(path)[1].endswith("+ B, with no bound")


def test_an_lds_kernel_has_no_warning_and_names_its_gpu(editor, tmp_path):
    text = "kernel void k(int i) { volatile local int t[256]; t[i] = 1; }\n"
    path = source(tmp_path, text, "k.cl", amdgpu("gfx90a"))
    assert editor.open(path).diagnostics() == []
    assert editor.lenses(path)[0].endswith(" · gfx90a")


@pytest.mark.parametrize(
    "name, database, message",
    [
        ("a.c", None, None),
        ("a.c", ["cc", "--target=x86_64-linux-gnu", "-c", "a.c"], None),
        ("a.cl", None, "no compile_commands.json lists this file"),
        ("a.c", "[{", "compile_commands.json' is damaged"),
        ("a.c", ["cc", *RV64GCV, "-fno-such-flag", "a.c"], "unknown argument: '-fno-such-flag'"),
        ("a.c", ["cc", *RV64GCV, "-fplugin=./p.so", "a.c"], "cannot honour"),
    ],
)
def test_a_file_that_cannot_be_served_says_why_unless_it_is_not_kilns(
    editor, tmp_path, name, database, message
):
    path = write(tmp_path, "void f(void) {}\n", name)
    if isinstance(database, list):
        write_database(tmp_path, database)
    elif database:
        write(tmp_path, database, "compile_commands.json")
    found = editor.open(path).diagnostics()
    assert [message in d["message"] for d in found] == ([True] if message else [])
    assert editor.lenses(path) == {}

    write_database(tmp_path, ["cc", *RV64GCV, "-c", name])
    editor.tell("didSave", path)
    assert list(editor.lenses(path)) == [0]


def test_a_crash_is_one_error(kiln):
    with Editor(kiln.env, "--gpu=gfx1030") as editor:
        assert editor.open(CRASHING[0]).diagnostics()[0]["severity"] == ERROR
        assert editor.open(SMALL).lenses(SMALL)


def test_a_burst_of_edits_is_compiled_once(tmp_path):
    path = write(tmp_path, SMALL.read_text())
    with Daemon() as daemon, Editor(daemon.kiln.env, debounce="2s") as editor:
        editor.open(path).diagnostics()
        for factor in range(5, 25):
            editor.edit(path, SMALL.read_text().replace("%x, 3", f"%x, {factor}"))
        editor.diagnostics()
        assert [message["params"]["version"] for message in editor.heard] == [1, 21]
        assert daemon.kiln.status()["finishedJobs"] == {"compiled": "2"}


def test_an_edit_cancels_the_stale_job_and_so_does_quitting(tmp_path):
    path = write(tmp_path, ENDLESS[0].read_text())
    with Daemon("--workers=1") as daemon, Editor(daemon.kiln.env, "--gpu=gfx90a") as editor:
        editor.open(path)
        (job,) = daemon.busy_workers()
        assert editor.edit(path, SMALL_KERNEL.read_text()).diagnostics() == []
        assert has_ended(job) and len(editor.heard) == 1
        # Now it is compiling the saved text, for the lenses.
        (job,) = daemon.busy_workers()
        assert editor.quit() == 0
        wait_for(lambda: has_ended(job), "the job to be stopped")


def test_an_edit_goes_before_a_builds_jobs():
    with Daemon("--workers=1") as daemon, Editor(daemon.kiln.env) as editor:
        endless = ["compile", *ENDLESS, "--no-cache", "-o/dev/null"]
        running = daemon.kiln.start(*endless)
        daemon.busy_workers()
        waiting = daemon.kiln.start(*endless)
        wait_for(lambda: daemon.kiln.status()["queuedJobs"] == 1, "the build's job to queue")
        editor.open(SMALL)
        wait_for(lambda: daemon.kiln.status()["queuedJobs"] == 2, "the editor's job to queue")
        running.kill()
        assert editor.lenses(SMALL) and waiting.poll() is None
        waiting.kill()


def test_it_recovers_without_an_edit_when_the_daemon_returns(tmp_path):
    address = f"unix:{tmp_path}/socket"
    path = write(tmp_path, SMALL.read_text())
    with Editor(Kiln(KILN_SERVER=address).env) as editor:
        with Daemon(listen=address):
            assert editor.open(path).lenses(path)
        (warning,) = editor.edit(path, RISCV + "oops").diagnostics()
        assert warning["severity"] == WARNING and address in warning["message"]
        with Daemon(listen=address):
            while (found := editor.diagnostics())[0]["severity"] == WARNING:
                pass
            assert found[0]["range"]["start"]["line"] == 1


def test_closing_a_file_clears_its_diagnostics(editor, tmp_path):
    path = tmp_path / "never-saved.ll"
    assert editor.open(path, "").diagnostics() == []
    assert editor.edit(path, "oops").diagnostics()
    editor.tell("didClose", path)
    assert editor.diagnostics(path) == [] and editor.ask("codeLens", path) is None
    assert editor.quit() == 0


def large(factor):
    """Enough code to be compiled by functions."""
    bulk = "".join(
        f"int f{n}(int* p, int x) {{\n  return x > {n} ? p[x] * {n} : p[{n}] - x;\n}}\n"
        for n in range(600)
    )
    return f"#include <stdio.h>\n{bulk}int last(int x) {{\n  return x ^ {factor};\n}}\n"


@pytest.mark.slow
def test_a_large_file_resumes_and_reuses_units_and_still_has_hovers(tmp_path):
    with Daemon() as daemon, Editor(daemon.kiln.env) as editor:
        path = source(tmp_path, large(21))
        line = large(21).count("\n") - 2
        assert len(editor.open(path).lenses(path)) == 601
        for factor in (22, 23):
            before = counts(daemon.kiln)
            assert len(editor.edit(path, large(factor)).lenses(path)) == 601
            after = counts(daemon.kiln)
            assert after["unitMisses"] - before["unitMisses"] < 5 < after["unitHits"]
            assert re.search(rf"xori\s+a0, a0, {factor}", editor.hover(path, line))
        assert max(prefixes(daemon.kiln.env)) > len(large(21)) - 200
        scores = [f"/proc/{holder.pid}/oom_score_adj" for holder in holders(daemon.kiln.env)]
        assert run("cat", scores[0]).stdout == "1000\n"

        wrong = large("missing")
        (error,) = editor.edit(path, wrong).diagnostics()
        assert marked(wrong, error) == (line, "missing")
        assert editor.hover(path, line) is None


def test_a_snapshot_sees_an_unsaved_header_and_a_saved_one(editor, tmp_path):
    header = write(tmp_path, "#define FACTOR 21\n", "own.h")
    text = '#include "own.h"\n#include <stdio.h>\n#include <stdlib.h>\n#include <math.h>\n'
    text += "int first(void) {\n  return 1;\n}\nint last(int x) {\n  return x ^ FACTOR;\n}\n"
    path = source(tmp_path, text)
    assert "21" in editor.open(path).hover(path, 8)
    header.write_text("#define FACTOR 22\n")
    assert "22" in editor.edit(path, text + "\n").hover(path, 8)
    editor.open(header)
    for factor in (23, 24):
        assert str(factor) in editor.edit(header, f"#define FACTOR {factor}\n").hover(path, 8)


@pytest.mark.slow
def test_typing_displaces_nothing_of_a_builds_and_reaches_no_shared_cache(tmp_path):
    with Redis() as redis, Daemon("--cache-memory=1MiB", *redis.flags) as daemon:
        path = source(tmp_path, large(1))
        module = front_end(write(tmp_path, LOOPS, "built.c"), tmp_path / "built.bc", *RV64GCV)
        units = daemon.kiln.reply(module, "--incremental")["incremental"]["units"]

        def stored():
            return report_of(daemon.kiln)["cache"]["entries"], len(redis.keys())

        wait_for(lambda: stored() == (str(int(units) + 1), int(units) + 1), "the build's writes")
        before = stored()
        with Editor(daemon.kiln.env) as editor:
            editor.open(path).lenses(path)
            for factor in (2, 3):
                assert editor.edit(path, large(factor)).hover(path, 2)
        assert stored() == before
        assert int(report_of(daemon.kiln)["cache"]["unitMisses"]) > 1200
