"""`kiln diff` as a gate, on replies from `kiln compile` and from kiln-cc."""

import json
import re
import shutil

import pytest

from support.modules import RISCV, SMALL, write
from support.tools import BIN, CASES, ROOT, RV64GCV, amdgpu, front_end, run

pytestmark = pytest.mark.slow

KERNEL = """
#define ID __builtin_amdgcn_workitem_id_x()
void elsewhere(void);
__attribute__((reqd_work_group_size(256, 1, 1))) %s
kernel void reduce(volatile global float16* data) {
  float16 a = data[ID], b = data[ID + 1], c = data[ID + 2];
  data[ID] = c, data[ID + 1] = b, data[ID + 2] = a;
  %s
}
kernel void steady(global int* data) { *data = 1; }
"""
KERNELS = {
    "base": ("", ""),
    "scratch": ("", "volatile int table[9]; table[ID] = 1;"),
    "spills": ("__attribute__((amdgpu_num_vgpr(16)))", ""),
    "registers": ("", '__asm volatile("" ::: "v100");'),
    "lds": ("", "volatile local char tile[32768]; tile[ID] = 1;"),
    "unknown": ("", "elsewhere();"),
    "longer": ("", "data[ID + 9] = a;"),
}

BLUR = """
void report(int);
namespace dsp {
void blur(int* __restrict out, const int* in, %s n) {
  for (int i = 0; i < n; i++) { out[i] = in[i] + in[i + 1]; %s }
}
}
int steady(int x) { return x + 1; }
"""
BLURS = {
    "blur": ("int", ""),
    "scalar": ("int", "report(i);"),
    "retyped": ("long", "report(i);"),
    "vla": ("int", "volatile char a[n]; a[i] = 0;"),
}


@pytest.fixture(scope="module")
def replies(kiln, tmp_path_factory):
    folder = tmp_path_factory.mktemp("replies")
    for name, parts in {**KERNELS, **BLURS}.items():
        text, file, flags = (
            (KERNEL, "k.cl", amdgpu("gfx90a")) if name in KERNELS else (BLUR, "b.cc", RV64GCV)
        )
        source = write(folder, text % parts, file)
        module = front_end(source, source.with_suffix(".bc"), *flags, "-gline-tables-only")
        write(folder, json.dumps(kiln.reply(module, "--remarks=loop-vectorize")), name)
    return folder


@pytest.fixture
def diff(kiln, replies, tmp_path):
    def compare(old, new, *flags, budget=None, status=0):
        if budget is not None:
            flags += ("--budget", write(tmp_path, budget, "budget"))
        result = kiln("diff", replies / old, replies / new, *flags, status=status)
        return result.stdout + result.stderr

    return compare


@pytest.mark.parametrize(
    "new, problem",
    [
        ("scratch", r"gained scratch: 0 -> \d+ bytes"),
        ("spills", r"gained VGPR spills: 0 -> \d+"),
        ("registers", "lost occupancy: 8 -> 4, limited by VGPRs"),
        ("lds", "lost occupancy: 8 -> 2, limited by LDS"),
        ("unknown", "gained scratch with no bound"),
    ],
)
def test_a_kernel_that_gets_worse_fails_by_name(diff, new, problem):
    output = diff("base", new, status=1)
    assert re.search(rf"k.cl:5 +reduce +on gfx90a, {problem}", output)
    assert "steady" not in output
    assert "Passed" in diff(new, "base") and "0 changed" in diff(new, new)


def test_other_changes_are_listed_and_pass(diff):
    assert re.search(r"\d+ -> \d+ +gfx90a +reduce\n", diff("base", "longer"))
    assert re.search(
        r"0 -> \d+ +1 -> 0 +dsp::blur\(int\*, int const\*, int\)", diff("blur", "scalar")
    )


@pytest.mark.parametrize(
    "old, new, budget, problem",
    [
        ("base", "base", "function { max_vgprs: 20 }", r"reduce .*VGPRs, over the budget of 20"),
        ("base", "base", "function { max_sgprs: 2 }", "SGPRs, over the budget of 2"),
        ("lds", "lds", "function { max_lds_bytes: 32767 }", "has 32768 bytes of LDS"),
        ("lds", "lds", "function { max_lds_bytes: 32768 }", None),
        ("base", "registers", "function { min_occupancy: 4 }", "lost occupancy"),
        ("base", "registers", 'function { name: "*" min_occupancy: 4 }', None),
        ("base", "registers", "function { min_occupancy: 5 }", "has occupancy 4, under"),
        ("base", "registers", 'function { name: "steady" min_occupancy: 4 }', "lost occupancy"),
        ("base", "scratch", 'function { name: "reduce" max_scratch_bytes: 64 }', None),
        ("unknown", "unknown", "function { max_scratch_bytes: 9999 }", "scratch with no bound"),
        ("unknown", "unknown", "function {max_scratch_bytes: 99 allow_dynamic_stack: true}", None),
        (
            "blur",
            "vla",
            "function { max_stack_bytes: 512 }",
            r"(?s)0 -> \d+\+.*stack with no bound",
        ),
        ("blur", "vla", "function { max_stack_bytes: 512 allow_dynamic_stack: true }", None),
        ("scratch", "scratch", "function { max_scratch_bytes: 0 }", "over the budget of 0"),
        ("spills", "spills", "function { max_spills: 0 }", "spills, over the budget of 0"),
        ("base", "spills", 'function { name: "*" max_spills: 999 max_scratch_bytes: 9999 }', None),
        ("blur", "scalar", "function { max_stack_bytes: 0 }", r"blur.* bytes of stack, over"),
        ("blur", "blur", 'function { name: "steady" max_code_bytes: 3 }', "has 4 bytes of code"),
        ("blur", "blur", 'function { name: "_Z6steadyi" max_code_bytes: 4 }', None),
        ("base", "longer", "function { max_code_growth_percent: 1 }", r"reduce .*grew from"),
        ("base", "longer", "function { max_code_growth_percent: 90 }", None),
        ("base", "longer", "max_total_code_growth_percent: 0", "the code grew from"),
        ("base", "base", "max_total_code_growth_percent: 0", None),
        ("base", "base", "max_total_code_bytes: 10", "over the budget of 10"),
        ("blur", "blur", 'function { name: "dsp::blur" min_vectorized_loops: 1 }', None),
        ("scalar", "scalar", 'function { name: "*blur" min_vectorized_loops: 1 }', "has 0 vec"),
        ("blur", "scalar", "function { keep_vectorized: true }", "1 -> 0; line 5: loop not vec"),
        ("blur", "retyped", "function { keep_vectorized: true }", r"long\) +lost a vectorised"),
        # The later rule wins.
        ("base", "base", 'function {max_vgprs: 9} function {name: "red*" max_vgprs: 99}', None),
        ("base", "base", 'function {name: "red*" max_vgprs: 99} function {max_vgprs: 9}', "of 9"),
        ("base", "base", '\ufeff# Ours\r\nfunction { module: "k.bc" max_vgprs: 99 }\r\n', None),
        ("base", "base", "function {max_sgprs: 99} # Ours\rfunction {max_vgprs: 9}\r", "of 9"),
        # Rules that would check nothing.
        ("base", "base", 'function { name: "reduse" max_vgprs: 99 }', "reduse.* matches no func"),
        ("base", "base", 'function { target: "gfx942" max_vgprs: 99 }', "matches no function"),
        ("base", "base", 'function { module: "x.bc" max_vgprs: 99 }', "matches no function"),
        ("blur", "blur", "function { max_vgprs: 99 }", "has limits for kernels, but matches none"),
        ("scalar", "blur", "function { keep_vectorized: true }", "no vectorised loop in the old"),
        # Mistakes.
        (
            "base",
            "base",
            "\nfunction { max_vgpr: 9 }",
            "budget:2: unknown key 'max_vgpr'.*max_vgprs",
        ),
        ("base", "base", "max_vgprs: 9", "budget:1: unknown key 'max_vgprs'.*outside `function"),
        ("base", "base", "function { max_vgprs: -1 }", "budget:1: Expected integer"),
        ("base", "base", "function { max_vgprs: 1 max_vgprs: 99 }", "multiple times"),
        ("base", "base", '{"max_vgprs": 9}', "a budget is written as"),
        ("base", "base", 'function { name: "reduce" }', "sets no limit"),
        ("base", "base", "# Nothing yet\n", "sets no limit"),
        ("base", "base", "max_total_code_growth_percent: nan", "not a finite number"),
        ("base", "base", "version: 2", "upgrade kiln"),
    ],
)
def test_a_budget(diff, old, new, budget, problem):
    output = diff(old, new, budget=budget, status=1 if problem else 0)
    assert re.search(problem or "Passed", output)


def test_the_manuals_budget_is_one(diff):
    budget = re.search(r"```textproto\n(.*?)```", (ROOT / "docs/gate.md").read_text(), re.S)[1]
    assert '"blur*" min_vectorized_loops: 1 }` matches no' in diff(
        "base", "base", budget=budget, status=1
    )


def test_a_budget_that_is_not_there_fails(diff):
    assert "cannot read ''" in diff("base", "base", "--budget", "", status=1)


def test_a_failure_is_in_the_file_and_in_the_log(diff, tmp_path):
    assert "lost occupancy" in diff("base", "lds", "-o", tmp_path / "d.md", status=1)
    assert re.search(r"\| `reduce` \| `on gfx90a, lost", (tmp_path / "d.md").read_text())
    diff("base", "lds", "-o", tmp_path / "d.sarif", status=1)
    (result,) = json.loads((tmp_path / "d.sarif").read_text())["runs"][0]["results"]
    assert (result["ruleId"], result["level"]) == ("regression/occupancy", "error")


@pytest.mark.parametrize("command", ["diff", "report"])
@pytest.mark.parametrize(
    "spoil, cause",
    [
        (lambda text: "", "holds no reply"),
        (lambda text: "[]", "holds no reply"),
        (lambda text: f"[{text},", "its list does not end"),
        (lambda text: f"[{text}", "its list does not end"),
        (lambda text: text[:-40], "is damaged: it ends in the middle"),
        (lambda text: text.replace('"codeBytes": ', '"codeBytes": "x", "y": '), "is damaged"),
        (lambda text: text + "\nkiln: error", "from line 2, is not a Kiln reply"),
        (lambda text: '{"name": "left-pad"}', "is not a Kiln reply: it has no formatVersion"),
        (lambda text: '{"formatVersion": 1}', "is not a Kiln reply"),
        (lambda text: '{"formatVersion": 1, "a": ' + "[" * 100_000 + "}", "is damaged"),
        (lambda text: text.replace('Version": 1', 'Version": 2'), "version 2.*upgrade kiln"),
        (lambda text: text.encode("utf-16"), "is UTF-16"),
    ],
)
def test_a_file_that_is_no_reply_is_named_with_the_cause(
    kiln, replies, tmp_path, command, spoil, cause
):
    spoilt = spoil((replies / "base").read_text())
    (tmp_path / "bad.json").write_bytes(spoilt if isinstance(spoilt, bytes) else spoilt.encode())
    result = kiln(command, replies / "base", tmp_path / "bad.json", status=1)
    assert re.search(f"bad.json'.*{cause}", result.stderr) and result.stdout == ""


def test_the_gate_never_passes_on_nothing(kiln, diff, replies, tmp_path):
    def reply(name, module, *flags, **options):
        return write(tmp_path, json.dumps(kiln.reply(module, *flags, **options)), name)

    assert "nothing was compared" in diff("base", "blur", status=1)
    as_ir = reply("ir", SMALL, "--emit=llvm-ir")
    assert "compiled to IR" in diff(as_ir, as_ir, status=1)
    broken = reply("broken", write(tmp_path, RISCV + "oops"), status=1)
    assert "did not compile: expected top-level" in diff("blur", broken, status=1)
    assert "nothing was compared" in diff(broken, "blur", status=1)
    quiet = reply("quiet", SMALL)
    budget = "function { min_vectorized_loops: 1 }"
    assert "--remarks loop-vectorize" in diff(quiet, quiet, budget=budget, status=1)
    # A function in common does not make up for the kernels.
    renamed = re.sub('"(reduce|steady)"', r'"\1_2"', (replies / "base").read_text())
    assert "no kernel is in both" in diff("base", write(tmp_path, renamed, "renamed"), status=1)
    (tmp_path / "empty").mkdir()
    assert "holds no reply" in diff(tmp_path / "empty", tmp_path / "empty", status=1)


def test_a_kernel_is_followed_to_another_module(diff, replies, tmp_path):
    for folder, kernels, name in (("old", "base", "a"), ("new", "lds", "b")):
        (tmp_path / folder).mkdir()
        shutil.copy(replies / "blur", tmp_path / folder / "blur.json")
        text = (replies / kernels).read_text().replace("k.bc", f"{name}.bc")
        write(tmp_path / folder, text, f"{name}.json")
    assert "lost occupancy" in diff(tmp_path / "old", tmp_path / "new", status=1)


def launch(kiln, *arguments, cwd, **options):
    env = {**kiln.env, "KILN_SAVE_REPLY": "1"}
    return run(BIN / "kiln-cc", "clang-22", "-O2", *arguments, cwd=cwd, env=env, **options)


def test_a_whole_build_is_gated_across_checkouts(kiln, diff, tmp_path):
    def build(checkout, kernel, *flags):
        folder = tmp_path / checkout / "build"
        (folder / "gpu").mkdir(parents=True, exist_ok=True)
        write(folder, "[]", "compile_commands.json")
        source = write(folder.parent, KERNEL % KERNELS[kernel], "k.cl")
        launch(kiln, *amdgpu("gfx90a"), "-c", source, "-o", "gpu/k.o", cwd=folder)
        source = write(folder.parent, BLUR % BLURS["blur"], "b.cc")
        launch(kiln, *RV64GCV, *flags, "-c", source, cwd=folder)
        return folder

    old, new = build("old", "base"), build("new", "base")
    budget = 'function { module: "b.cc" keep_vectorized: true }'
    assert "Passed. Compared 6 functions" in diff(old, new, budget=budget)
    run("clang-22", "-O2", *RV64GCV, "-c", new.parent / "b.cc", "-o", tmp_path / "clang.o")
    assert (new / "b.o").read_bytes() == (tmp_path / "clang.o").read_bytes()

    assert re.search("new/k.cl +reduce +on gfx90a, lost", diff(old, build("new", "lds"), status=1))
    # clang leaves the reply of the build before, which must not stand in.
    build("new", "base")
    run("clang-22", "-O1", *RV64GCV, "-c", new.parent / "b.cc", cwd=new)
    assert "is older than its object" in diff(old, new)
    assert "b.o' has no reply" in diff(old, new, budget=budget, status=1)
    assert "b.o' has no reply" in diff(new, old, budget=budget, status=1)
    # This is all that a compile which failed leaves.
    (new / "b.o").unlink()
    assert "the new build has no such module" in diff(old, new, status=1)
    assert "no such module" in diff(old, new, budget="allow_removed_modules: true")


@pytest.mark.parametrize("flags", [[], ["--offload-device-only"]])
def test_a_hip_object_has_a_reply_for_each_gpu(kiln, tmp_path, flags):
    hip = ["-nogpuinc", "-nogpulib", "-include", CASES / "builds" / "hip-launch.h", *flags]
    gpus = ["--offload-arch=gfx90a", "--offload-arch=gfx1100"]
    source = ROOT / "deploy" / "examples" / "transpose.hip"
    launch(kiln, *hip, *gpus, "-c", source, "-o", "t.o", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["t.o", "t.o.kiln.json"]
    assert re.search(r"gfx1100 +gfx90a +kernel\n.* transpose", kiln("report", tmp_path).stdout)


def test_a_reply_is_left_after_a_warning_and_not_after_an_error(kiln, tmp_path):
    source = shutil.copy(CASES / "builds" / "backend-warnings.c", tmp_path / "a.c")
    command = [*RV64GCV, "-Wframe-larger-than=1024", "-c", source]
    assert "warning" in launch(kiln, *command, cwd=tmp_path).stderr
    assert json.loads((tmp_path / "a.o.kiln.json").read_text())["statistics"]["functions"]
    launch(kiln, *command, "-o", "/dev/null", cwd=tmp_path)
    assert (tmp_path / "a.o.kiln.json").exists()
    source.write_text("oops")
    launch(kiln, *command, cwd=tmp_path, status=1)
    assert not (tmp_path / "a.o.kiln.json").exists()


def build_kernel(kiln, folder, kernel, name="k"):
    folder.mkdir(exist_ok=True)
    source = write(folder, KERNEL % KERNELS[kernel], f"{name}.cl")
    launch(kiln, *amdgpu("gfx90a"), "-c", source.name, cwd=folder)
    return folder


def test_the_manuals_recipe_gates_an_lds_kernel_behind_ccache(kiln, diff, tmp_path):
    manual = (ROOT / "docs/gate.md").read_text().partition("## In CI")[2]
    recipe = dict(word.split("=") for word in re.search("export (.*)", manual)[1].split())
    ccache = {"CCACHE_DIR": str(tmp_path / "ccache"), "CCACHE_PREFIX": str(BIN / "kiln-cc")}

    def build(folder, size, variables):
        folder.mkdir(exist_ok=True)
        text = f"kernel void k(int i) {{ volatile local char t[{size}]; t[i] = 1; }}"
        write(folder, text, "k.cl")
        command = ["ccache", "clang-22", "-O2", *amdgpu("gfx90a"), "-c", "k.cl", "-o", "k.o"]
        run(*command, cwd=folder, env={**kiln.env, **ccache, **variables})
        return folder

    old, new = build(tmp_path / "old", 256, recipe), build(tmp_path / "new", 32768, recipe)
    assert "lost occupancy" in diff(old, new, status=1)
    assert "Passed" in diff(old, build(new, 256, recipe))
    build(new, 32768, {})
    assert "lost occupancy" in diff(old, new, status=1)


def test_a_reply_does_not_stand_for_an_object_from_ccache(kiln, diff, tmp_path):
    ccache = {"CCACHE_DIR": str(tmp_path / "ccache"), "CCACHE_PREFIX": str(BIN / "kiln-cc")}
    env = {**kiln.env, **ccache, "KILN_SAVE_REPLY": "1"}
    for size in (4000, 16, 4000):
        write(tmp_path, f"void f(int i) {{ volatile char t[{size}]; t[i] = 0; }}", "a.c")
        run("ccache", "clang-22", "-O2", *RV64GCV, "-c", "a.c", cwd=tmp_path, env=env)
    for named in (tmp_path, tmp_path / "a.o.kiln.json"):
        budget = "function { max_stack_bytes: 100 }"
        assert re.search(r"has 40\d\d bytes of stack", diff(named, named, budget=budget, status=1))


def test_an_unchanged_build_passes_whoever_compiled_it(kiln, diff, tmp_path):
    build_kernel(kiln, tmp_path, "scratch")
    run("clang-22", *RV64GCV, "-g", "-c", write(tmp_path, "nop\n", "start.S"), cwd=tmp_path)
    source = write(tmp_path, "void f(void) {}", "a.c")
    (tmp_path / "link").symlink_to(".")
    hip = ["-xhip", "-nogpuinc", "-nogpulib", "--offload-arch=gfx90a"]
    hip += ["-include", CASES / "builds" / "hip-launch.h", ROOT / "deploy/examples/transpose.hip"]
    for flags in (
        [source],
        [*RV64GCV, source],
        [*RV64GCV, "-flto", source],
        hip,
        [*hip, "-fgpu-rdc"],
    ):
        run("clang-22", "-c", *flags, "-o", "a.o", cwd=tmp_path)
        assert "was not followed" in diff(tmp_path, tmp_path)


def test_what_a_renamed_source_left_behind_hides_nothing(kiln, diff, tmp_path):
    old, new = (build_kernel(kiln, tmp_path / name, "base") for name in ("old", "new"))
    build_kernel(kiln, new, "lds", "renamed")
    assert "lost occupancy" in diff(old, new, status=1)
    (new / "k.o").unlink()
    assert "left from an object that has gone" in diff(old, new, status=1)
    # Replies alone, as when they were kept from an earlier run.
    (old / "k.o").unlink()
    assert "Passed" in diff(old, old)


def test_nothing_unmeasured_or_new_slips_past_a_module_that_compares(diff, replies, tmp_path):
    def pair(name, edit):
        reply = json.loads((replies / name).read_text())
        edit(reply)
        both = [json.loads((replies / "base").read_text()), reply]
        return write(tmp_path, json.dumps(both), "pair")

    def rename(reply):
        reply["target"]["cpu"] = "gfx942"

    emptied = pair("blur", lambda reply: reply["statistics"].pop("functions"))
    assert "new build, it has no figures" in diff("base", emptied, status=1)
    assert "old build, it has no figures" in diff(emptied, "base", status=1)
    assert "is new, with" in diff("base", pair("spills", rename), status=1)
    budget = "function { max_spills: 999 max_scratch_bytes: 9999 }"
    assert "Passed" in diff("base", pair("spills", rename), budget=budget)
    assert "no bound" in diff("base", pair("unknown", rename), budget=budget, status=1)
    cut = pair("blur", lambda reply: reply.update(remarksDropped=1))
    budget = "function { keep_vectorized: true }"
    assert "dropped remarks" in diff(cut, cut, budget=budget, status=1)
    text = (replies / "base").read_text().replace('"occupancy"', '"other"')
    assert "lacks a figure" in diff(write(tmp_path, text, "lacking"), "lds", status=1)


def test_a_kernel_is_followed_when_its_template_arguments_change(diff, replies, tmp_path):
    for name, size in (("base", 1), ("lds", 2)):
        text = (replies / name).read_text().replace('"reduce"', f'"_Z3redILi{size}EEvPf"')
        write(tmp_path, text, name)
    assert re.search("red<2>.*lost occ", diff(tmp_path / "base", tmp_path / "lds", status=1))


def test_a_loop_is_followed_when_its_function_goes(diff, replies, tmp_path):
    budget = "function { keep_vectorized: true }"
    for name, status in (("blur", 0), ("scalar", 1)):
        new = write(tmp_path, (replies / name).read_text().replace("4blur", "4main"), name)
        output = diff("blur", new, budget=budget, status=status)
    assert "inlined or removed" in output
