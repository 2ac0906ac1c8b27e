"""What an incremental reply says: of cached units, of bad input, and of why it was not cut."""

import pytest

from incremental.units import compiled, cut
from support.daemon import Daemon
from support.farm import metrics
from support.modules import AMDGPU, RISCV, SMALL, write
from support.tools import BIN, RV64GCV, front_end, run

SOURCE = """
void warned(void) __attribute__((warning("do not call this")));
static int twice(int x) { return 2 * x; }
void scale(int* a, int n) { for (int i = 0; i < n; i++) a[i] = twice(a[i]); }
void careless(void) { warned(); }
int edited(void) { return %d; }
"""


def test_cached_units_are_in_the_reply(kiln, tmp_path):
    flags = ["--remarks-passed=inline|loop-vectorize", "--save-remarks", tmp_path / "m.yaml"]
    for number in (1, 2):
        source = write(tmp_path, SOURCE % number, "m.c")
        module = front_end(source, tmp_path / "m.bc", *RV64GCV, "-gline-tables-only")
        reply = cut(kiln, module, "/dev/null", *flags)
    assert compiled(reply) == 2
    yaml = (tmp_path / "m.yaml").read_text()
    whole = kiln.reply(module, *flags)
    assert len(whole["remarks"]) == 2 and len(whole["diagnostics"]) == 1
    assert yaml == (tmp_path / "m.yaml").read_text()
    for part in ("remarks", "diagnostics", "target"):
        assert reply[part] == whole[part]
    for part in ("functions", "irBefore", "irAfter", "counters"):
        assert reply["statistics"][part] == whole["statistics"][part]

    limited = cut(kiln, module, "/dev/null", flags[0], "--max-remarks=1")
    assert (len(limited["remarks"]), limited["remarksDropped"]) == (1, 1)
    again = cut(kiln, module, "/dev/null", *flags)
    assert again["cacheHit"] and compiled(again) == 0


def test_a_renumbered_function_keeps_its_name(kiln, tmp_path):
    module = write(
        tmp_path,
        RISCV + "define internal i32 @f.7(i32 %x) noinline { ret i32 %x }\n"
        "define i32 @g(i32 %x) { %y = call i32 @f.7(i32 %x)\n store volatile ptr @f.7, ptr null\n"
        " store volatile i32 %y, ptr null\n ret i32 %y }",
    )
    reply = cut(kiln, module, "/dev/null", "--remarks=.*")
    assert [function["name"] for function in reply["statistics"]["functions"]] == ["f.7", "g"]
    assert "f.7" in str(reply["remarks"]) and ".kiln" not in str(reply["remarks"])


KERNEL = AMDGPU + 'define amdgpu_kernel void @k(ptr %p) "target-cpu"="gfx90a" { {} \n ret void }\n'
FUNCTION = RISCV + "define void @f(ptr %p) { {} \n ret void }\n"
WHOLE = {
    "indirect call": KERNEL.replace("{}", "call void %p()"),
    "the linker chooses: printf": KERNEL.replace("{}", "call i32 (ptr, ...) @printf(ptr @text)")
    + '@text = constant [2 x i8] c"a\\00"\ndeclare i32 @printf(ptr, ...)',
    "iglp_opt": KERNEL.replace("{}", "call void @llvm.amdgcn.iglp.opt(i32 0)"),
    "beyond it: .macro": FUNCTION.replace("{}", "") + 'module asm "/* */ .macro m; .endm"',
    "beyond it: .set": FUNCTION.replace("{}", 'call void asm ".set n, 1", ""()'),
    "beyond it: .org": FUNCTION.replace("{}", 'call void asm ".org 64", ""()'),
    "option for good": FUNCTION.replace("{}", 'call void asm ".option norvc", ""()'),
    "another section": FUNCTION.replace("{}", 'call void asm ".section .text.b", ""()'),
    "disagree on a section": FUNCTION.replace(
        "{}", 'call void asm ".pushsection a; .popsection", ""()'
    )
    + 'module asm ".section a, \\22aw\\22"',
    "leave a gap": FUNCTION.replace(
        "{}", 'call void asm ".pushsection a; .byte 2; .balign 4; .popsection", ""()'
    )
    + 'module asm ".section a; .byte 1"',
    "a gap in a section: .data.t": FUNCTION.replace(
        "{}", 'call void asm ".pushsection .data.t; .byte 2; .balign 4; .popsection", ""()'
    )
    + 'module asm ".section .data.t; .byte 1"',
    "group of sections": RISCV + 'module asm ".section a, \\22aG\\22, @progbits, g, comdat"',
    ".llvm_stackmaps": FUNCTION.replace(
        "{}", "call void (i64, i32, ...) @llvm.experimental.stackmap(i64 1, i32 0)"
    ),
    "address of a label": FUNCTION.replace("{}", "br label %there\nthere:")
    + "@shared = global ptr blockaddress(@f, %there)",
    "defined nowhere": FUNCTION.replace("{}", "call void @g()")
    + "define available_externally void @g() noinline { fence seq_cst\n ret void }",
    "replaceable alias": FUNCTION.replace("{}", "store i8 1, ptr @b")
    + "@a = global i8 0\n@b = weak alias i8, ptr @a",
    "weak function": FUNCTION.replace("{}", "call void @g() alwaysinline\n call void @g()")
    + "define weak void @g() { ret void }",
    "beyond it: .globl": FUNCTION.replace("{}", "call void @g()")
    + 'module asm ".globl g"\ndefine internal void @g() noinline { ret void }',
}


def assert_compiled_whole(kiln, folder, module, reason, *flags):
    result = kiln("compile", module, "--incremental", *flags, "-o", folder / "out")
    assert reason in result.stderr
    assert reason in kiln.reply(module, "--incremental", *flags)["incremental"]["wholeReason"]
    assert (folder / "out").read_bytes() == kiln.compile(module, *flags)


@pytest.mark.parametrize("reason", WHOLE)
def test_what_cannot_be_cut_is_compiled_whole(kiln, tmp_path, reason):
    assert_compiled_whole(kiln, tmp_path, write(tmp_path, WHOLE[reason]), reason)


@pytest.mark.parametrize(
    "flag, reason",
    [("-O0", "-O0"), ("--emit=asm", "only objects"), ("--passes=sroa", "pipeline")],
)
def test_some_settings_need_the_whole_module(kiln, tmp_path, flag, reason):
    assert_compiled_whole(kiln, tmp_path, SMALL, reason, flag)


def test_a_whole_compile_shows_in_the_counts_the_log_and_the_metrics(tmp_path):
    source = write(tmp_path, 'asm(".macro secret\\n.endm");', "m.c")
    with Daemon("--metrics-listen=127.0.0.1:0") as daemon:
        env = {**daemon.kiln.env, "KILN_INCREMENTAL": "1"}
        run(BIN / "kiln-cc", "clang-22", *RV64GCV, "-O2", "-c", source, cwd=tmp_path, env=env)
        reason = "its assembly has a directive that reaches beyond it"
        assert f"1  compiled whole: {reason}\n" in daemon.kiln("cache", "stats").stdout
        assert f'whole="{reason}: .macro"' in daemon.log()
        assert metrics(daemon)[f'kiln_incremental_whole_total{{reason="{reason}"}}'] == 1


def test_each_function_has_its_own_warning_at_its_own_line(kiln, tmp_path):
    calls = "".join(f"void f{i}(void) {{ warned(); }}\n" for i in range(20))
    env = {**kiln.env, "KILN_INCREMENTAL": "1", "KILN_STRICT": "1"}
    for top in ("", "// A new line.\n"):
        source = write(tmp_path, top + SOURCE % 1 + calls, "m.c")
        command = ["clang-22", *RV64GCV, "-O2", "-g", "-Rpass=inline", "-c", source, "-o/dev/null"]
        said = run(*command).stderr
        assert run(BIN / "kiln-cc", *command, env=env).stderr == said
    module = front_end(source, tmp_path / "m.bc", *RV64GCV)
    assert len(cut(kiln, module, "/dev/null")["diagnostics"]) == 21


def test_a_remark_names_the_variables_in_a_frame(kiln, tmp_path):
    source = write(tmp_path, "void use(char*);\nvoid f(void) { char room[64]; use(room); }", "m.c")
    module = front_end(source, tmp_path / "m.bc", *RV64GCV, "-g")
    flag = "--remarks=stack-frame-layout"
    remarks = cut(kiln, module, "/dev/null", flag)["remarks"]
    assert remarks == kiln.reply(module, flag)["remarks"] and "room @ " in str(remarks)


def test_an_empty_module_is_an_object(kiln, tmp_path):
    cut(kiln, write(tmp_path, RISCV), tmp_path / "m.o")
    assert (tmp_path / "m.o").read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize("linkage", ["", "internal"])
def test_invalid_ir_is_refused_whether_or_not_it_is_used(kiln, tmp_path, linkage):
    body = "%a = add i32 %b, 1\n %b = add i32 %a, 1\n ret i32 %a"
    module = write(tmp_path, f"{RISCV}define {linkage} i32 @f() {{ {body} }}")
    result = kiln("compile", module, "--incremental", "-o", "/dev/null", status=1)
    assert "does not dominate" in result.stderr
