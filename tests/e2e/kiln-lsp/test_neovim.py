"""Headless Neovim, set up by the very lines in docs/editors.md."""

import os
import re

import pynvim
import pytest

from support.conda import from_conda_forge
from support.lsp import write_database
from support.modules import SMALL, write
from support.tools import BIN, ROOT, amdgpu, wait_for

pytestmark = pytest.mark.slow

KERNEL = """\
// Größe: 😀
kernel void scale(global float* data) {
  data[__builtin_amdgcn_workitem_id_x()] *= 3;
}
"""


@pytest.fixture
def neovim(kiln, tmp_path):
    manual = (ROOT / "docs" / "editors.md").read_text()
    init = write(tmp_path, re.search(r"```lua\n(.*?)```", manual, re.DOTALL)[1], "init.lua")
    variables = {
        "PATH": f"{BIN}:{os.environ['PATH']}",
        "KILN_SERVER": kiln.env["KILN_SERVER"],
        **{f"XDG_{kind}_HOME": tmp_path for kind in ("CACHE", "CONFIG", "DATA", "STATE")},
    }
    settings = [f"{name}={value}" for name, value in variables.items()]
    command = [
        "env",
        *settings,
        str(from_conda_forge("nvim") / "nvim"),
        "--embed",
        "--headless",
        "-n",
        "-u",
        str(init),
    ]
    editor = pynvim.attach("child", argv=command)
    yield editor
    editor.quit()
    editor.close()


def errors(neovim):
    return neovim.exec_lua("return vim.diagnostic.get(0, {severity = 1})")


def lenses(neovim):
    """What Neovim has drawn, by line."""
    return {
        line: "".join(text for text, _ in details["virt_lines"][0]).strip()
        for name, space in neovim.api.get_namespaces().items()
        if "codelens" in name
        for _, line, _, details in neovim.api.buf_get_extmarks(0, space, 0, -1, {"details": True})
    }


def wait_for_lens(neovim, line, condition):
    def found():
        # As when the user pauses.
        neovim.command("doautocmd CursorHold")
        title = lenses(neovim).get(line, "")
        return condition(title) and title

    return wait_for(found, "the lens")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_unsaved_error_lands_on_its_word(neovim, tmp_path, ending):
    path = tmp_path / "loop.ll"
    path.write_bytes(SMALL.read_text().replace("\n", ending).encode())
    neovim.command(f"edit {path}")
    assert neovim.eval("&fileformat") == ("dos" if ending == "\r\n" else "unix")
    wait_for_lens(neovim, 5, lambda title: title.startswith("code "))

    saved = neovim.current.buffer[13]
    neovim.current.buffer[13] = line = '  %"größe😀" = mul i32 %x, oops'
    (error,) = wait_for(lambda: errors(neovim), "the error")
    assert (error["lnum"], line.encode()[error["col"] : error["end_col"]]) == (13, b"oops")

    neovim.current.buffer[13] = "  %y = mul i32 %y, 3"
    wait_for(lambda: "Only PHI nodes" in str(errors(neovim)), "the verifier's error")
    assert [error["lnum"] for error in errors(neovim)] == [13]

    neovim.current.buffer[13] = saved
    wait_for(lambda: not errors(neovim), "the error to go")
    assert neovim.eval("&modified")


def test_a_kernels_lens_follows_an_edit_and_a_save(neovim, tmp_path):
    path = write(tmp_path, KERNEL, "scale.cl")
    write_database(tmp_path, ["clang-22", *amdgpu("gfx90a"), "-O2", "-c", path])
    neovim.command(f"edit {path}")
    first = wait_for_lens(neovim, 1, bool)
    assert first.startswith("occupancy 8/8 · VGPRs 2 ") and "(" not in first

    neovim.current.buffer.append('  __asm volatile("" ::: "v100");', 2)
    edited = wait_for_lens(neovim, 1, lambda title: title not in (first, ""))
    assert edited.startswith("occupancy 4/8 (-4), limited by VGPRs · VGPRs 101 (+99) ")
    assert path.read_text() == KERNEL

    neovim.command("write")
    wait_for_lens(neovim, 1, lambda title: "VGPRs 101 ·" in title and "(" not in title)

    neovim.current.window.cursor = (4, 2)
    neovim.exec_lua("vim.lsp.buf.hover()")
    wait_for(lambda: len(neovim.windows) == 2, "the hover's window")
    assert any("global_store_dword" in line for line in neovim.windows[1].buffer)

    neovim.command("fclose!")
    neovim.current.window.cursor = (2, 0)
    neovim.exec_lua("vim.lsp.codelens.run()")
    wait_for(lambda: neovim.current.buffer.name.endswith("scale.s"), "the assembly")
    assert "\ts_endpgm" in neovim.current.buffer
    assert "deprecated" not in neovim.command_output("messages")
