"""The packaged extension, in a real VS Code: code-server, in Chromium. With KILN_SCREENSHOTS, it
leaves pictures in that folder."""

import json
import os
import re
import signal
import subprocess

import pytest
from selenium.common.exceptions import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait

from support.browser import chromium
from support.conda import from_conda_forge
from support.lsp import write_database
from support.modules import write
from support.tools import BIN, ROOT, amdgpu, run, wait_for

pytestmark = pytest.mark.slow

KERNEL = """\
kernel void scale(global float* data) {
  data[__builtin_amdgcn_workitem_id_x()] *= 3;
}
"""
SETTINGS = {
    "chat.disableAIFeatures": True,
    "editor.autoClosingBrackets": "never",
    "editor.autoClosingQuotes": "never",
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": False,
    "files.autoSave": "off",
    "telemetry.telemetryLevel": "off",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}


@pytest.fixture
def address(kiln, tmp_path):
    programs = from_conda_forge("code-server")
    env = {**kiln.env, "PATH": f"{programs}:{os.environ['PATH']}", "HOME": str(tmp_path)}
    env |= {"EXTENSIONS_GALLERY": "{}", "XDG_CONFIG_HOME": str(tmp_path)}
    command = [programs / "code-server", "--user-data-dir", tmp_path / "data"]
    package = run(ROOT / "client/vscode/package", timeout=1800).stdout.strip()
    run(*command, "--install-extension", package, env=env)
    # A remote window takes a program's path from the machine's settings alone.
    for scope, settings in (("User", SETTINGS), ("Machine", {"kiln.path": str(BIN / "kiln-lsp")})):
        (tmp_path / "data" / scope).mkdir(parents=True, exist_ok=True)
        write(tmp_path / "data" / scope, json.dumps(settings), "settings.json")
    command += ["--auth=none", "--bind-addr=127.0.0.1:0", "--disable-workspace-trust"]
    command += ["--disable-telemetry", "--disable-update-check"]
    with (log := tmp_path / "log").open("w") as output:
        server = subprocess.Popen(command, env=env, stdout=output, start_new_session=True)
    try:
        yield wait_for(lambda: re.search(r"http://127.0.0.1:\d+", log.read_text()), "code-server")[
            0
        ]
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def test_a_kernel_has_a_lens_errors_and_its_assembly(address, tmp_path):
    (project := tmp_path / "my project").mkdir()
    path = write(project, KERNEL, "scale.cl")
    write_database(project, ["clang-22", *amdgpu("gfx90a"), "-O2", "-c", path])
    with chromium() as page:

        def shown(selector, words=""):
            found = page.find_elements(By.CSS_SELECTOR, selector)
            return [each for each in found if words in each.text.replace("\xa0", " ")]

        def until(look, what):
            errors = [WebDriverException, IndexError]
            WebDriverWait(page, 120, ignored_exceptions=errors).until(lambda _: look(), str(what))

        def find(*what):
            until(lambda: shown(*what), what)

        def click(*what, then):
            """An element may be drawn anew at any moment, which loses the click."""
            until(lambda: shown(*then) or shown(*what)[0].click(), what)

        def photograph(name):
            if folder := os.environ.get("KILN_SCREENSHOTS"):
                page.save_screenshot(f"{folder}/{name}.png")

        page.get(f"{address}/?folder={project}")
        click(".explorer-item", "scale.cl", then=[".view-line", "data["])
        find(".codelens-decoration a", "occupancy 8/8 · VGPRs 2")

        click(".view-line", "data[", then=[".statusbar-item", "Ln 2,"])
        ActionChains(page).send_keys(Keys.END, ' __asm volatile("" ::: "v100")').perform()
        find(".squiggly-error")
        photograph("error")
        ActionChains(page).send_keys(";").perform()
        lens = "occupancy 4/8 (-4), limited by VGPRs"
        click(".codelens-decoration a", lens, then=[".view-line", "global_store_dword"])
        ActionChains(page).key_down(Keys.CONTROL).send_keys("b").key_up(Keys.CONTROL).perform()
        photograph("assembly")
    assert path.read_text() == KERNEL
