"""What real projects ask of kiln-lsp, and what editors expect of it."""

import json
import shlex
from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest

from support.lsp import Editor, write_database
from support.modules import write
from support.tools import RV64GCV, run

CLAMP = "int clamp(int x) {\n  return x ^ limit();\n}\n"
LIMIT = "static inline int limit(void) { return 10; }\n"
HIP = ["clang-22", "-xhip", "-nogpuinc", "-nogpulib", "--offload-arch=gfx942", "-O3", "-c"]


@pytest.fixture
def editor(kiln):
    with Editor(kiln.env) as running:
        yield running


def has_figures(editor, path):
    assert editor.open(path).diagnostics() == []
    return [title.split()[0] for title in editor.lenses(path).values()] == ["code"]


@pytest.mark.parametrize(
    "pch, flags",
    [
        ("c.pch", "-Xclang -include-pch -Xclang c.pch -Xclang -include -Xclang common.h"),
        ("c.pch", "-include-pch c.pch"),
        ("common.h.gch", "-Winvalid-pch -include common.h"),
    ],
)
def test_a_precompiled_header_need_not_be_fresh(editor, tmp_path, pch, flags):
    header, path = write(tmp_path, LIMIT, "common.h"), write(tmp_path, CLAMP, "a.c")
    run("clang-22", *RV64GCV, "-O2", "-xc-header", header, "-o", tmp_path / pch)
    header.write_text(LIMIT.replace("10", "77"))
    write_database(tmp_path, ["clang-22", *RV64GCV, "-O2", *flags.split(), "-c", "a.c"])
    assert has_figures(editor, path) and "77" in editor.hover(path, 1)


@pytest.mark.parametrize(
    "name, isa, bits",
    [
        ("riscv-none-elf", "rv32imac_zicsr -mabi=ilp32", 32),
        ("riscv-none-embed", "rv64imac -mabi=lp64", 64),
        ("riscv64-unknown-elf", "rv32ec -mabi=ilp32e", 32),
        ("riscv32-esp-elf", "rv32imc", 32),
    ],
)
def test_a_bare_metal_gcc_is_stood_in_for_with_its_headers(editor, tmp_path, name, isa, bits):
    for folder in ("tools/bin", f"tools/{name}/include"):
        (tmp_path / folder).mkdir(parents=True)
    write(tmp_path, "#!/bin/sh\nexit 1", f"tools/bin/{name}-gcc").chmod(0o755)
    write(tmp_path, LIMIT, f"tools/{name}/include/limit.h")
    flags = (
        "-Os -mcmodel=medany -msmall-data-limit=8 -misa-spec=2.2 -mtune=size --specs=nano.specs"
        " -fstrict-volatile-bitfields -fno-tree-loop-distribute-patterns -fno-shrink-wrap"
        " -mpreferred-stack-boundary=4 -fcallgraph-info=su -fstack-usage -Wlogical-op -Werror"
        " -Wa,-adhlns=a.lst -nostartfiles -MMD -MF a.d"
    )
    write_database(tmp_path, f"tools/bin/{name}-gcc -march={isa} {flags} -c a.c".split())
    text = f'#include <limit.h>\n_Static_assert(__riscv_xlen == {bits}, "");\n'
    assert has_figures(editor, write(tmp_path, text + CLAMP, "a.c"))


@pytest.mark.parametrize(
    "name", ["a b", 'it\'s "so"', "a\\b", "100%25 #?&;$(x)", "größe😀", "a:1 @[ b"]
)
def test_a_command_is_split_as_a_shell_would_in_a_folder_of_any_name(editor, tmp_path, name):
    (folder := tmp_path / name).mkdir()
    text = '_Static_assert(sizeof ONE == 3 && sizeof TWO == 4 && sizeof THREE == 4, "");\n'
    path = write(folder, text + LIMIT + CLAMP, f"{name}.c")
    quoted = r"""'-DONE="\\\n"' -DTWO="\"a\tb\"" -DTHREE=\"a\ b\" """
    command = f"clang-22 {' '.join(RV64GCV)} -O2 {quoted} -c {shlex.quote(str(path))}"
    run("sh", "-c", command, cwd=folder)
    entry = {"directory": str(folder), "file": str(path), "command": command}
    write(folder, json.dumps([entry]), "compile_commands.json")
    assert has_figures(editor, path) and "instruction" in editor.hover(path, 3)


def test_a_lens_follows_a_templates_argument_and_scratch_is_named(editor, tmp_path):
    text = """template <int N> __attribute__((global)) void k(int* p) {
      int counts[N]; for (int i = 0; i < *p; i++) counts[p[i]] = i; *p = counts[p[1]]; }
    template __attribute__((global)) void k<1024>(int*);"""
    write_database(tmp_path, [*HIP, "--offload-device-only", "k.hip"])
    path = write(tmp_path, text, "k.hip")
    [note] = [each for each in editor.open(path).diagnostics() if each["code"] == "scratch"]
    assert (note["message"], note["range"]["start"]["line"]) == ("in scratch: counts (4096 B)", 0)
    assert "B (+4096)" in editor.edit(path, text.replace("1024", "2048")).lenses(path)[0]


@pytest.mark.parametrize("shows", [True, False])
def test_a_lens_opens_its_functions_assembly(kiln, tmp_path, shows):
    write_database(tmp_path, ["clang-22", *RV64GCV, "-O2", "-c", "a.c"])
    path = write(tmp_path, LIMIT + CLAMP + "int clamp2(int x) { return x * x; }", "a.c")
    with Editor(kiln.env, capabilities={"window": {"showDocument": {"support": shows}}}) as editor:
        command = editor.open(path).ask("codeLens", path)[0]["command"]
        assert (
            command["command"]
            in editor.server["capabilities"]["executeCommandProvider"]["commands"]
        )
        listing = Path(
            unquote(urlparse(editor.call("workspace/executeCommand", **command)["uri"]).path)
        )
        said = editor.heard[-1]
        assert said["method"] == ("window/showDocument" if shows else "window/showMessage")
        assert str(listing) in str(said["params"])
        text = listing.read_text()
        assert "# 3: return x ^ limit();\n" in text and "\tret" in text and "mul" not in text
        assert editor.quit() == 0
    assert not listing.parent.exists()


def test_it_keeps_to_the_protocols_order(kiln, tmp_path):
    write_database(tmp_path, ["clang-22", *RV64GCV, "-O2", "-c", "a.c"])
    path = write(tmp_path, LIMIT + CLAMP, "a.c")
    with Editor(kiln.env, capabilities=False) as editor:

        def code(method):
            return editor.request(method, textDocument={"uri": path.as_uri()})["error"]["code"]

        editor.open(path)
        assert code("textDocument/codeLens") == code("shutdown") == -32002
        editor.call("initialize", capabilities={})
        assert code("initialize") == -32600 and editor.ask("codeLens", path) is None
        hover = editor.open(path).ask("hover", path, position={"line": 2, "character": 0})[
            "contents"
        ]
        assert hover["kind"] == "plaintext" and "`" not in hover["value"]
        editor.call("shutdown")
        assert code("textDocument/codeLens") == code("shutdown") == -32600
