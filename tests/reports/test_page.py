"""The page's parts for binaries and for a diff, and how it behaves under the reader's hands."""

import json
import shutil

import pytest
from selenium.webdriver.common.by import By

from reports.firmware import SOURCES, build, report
from search.kernels import hip_module
from support.browser import click, table
from support.modules import SMALL, write

pytestmark = pytest.mark.slow


def texts(page, selector):
    return [each.text for each in page.find_elements(By.CSS_SELECTOR, selector)]


def test_an_image_has_a_map_its_chains_and_its_assembly(kiln, show, tmp_path):
    image = build(tmp_path, "-Os", "-g")
    page = show(image, "--source-root", SOURCES)
    areas = {
        box.get_attribute("title").split(":")[0]: box.rect["width"] * box.rect["height"]
        for box in page.find_elements(By.CSS_SELECTOR, "#sizes .box")
    }
    assert areas["buffer"] / areas["squares"] == pytest.approx(5000 / 600, rel=0.1)
    click(page, "sizes", "main.c")
    assert "[rest of .bss]" not in texts(page, "#sizes .box")

    first = table(page, "stacks")[0]
    [start] = [row for row in report(kiln, image)["stacks"] if row["name"] == "_start"]
    assert (first["Function"], first["Worst"]) == ("_start", f"{int(start['bytes']):,}")
    assert "aligned" in first["Chain"] and "large 90" in first["Chain"]

    click(page, "functions", "aligned")
    [run] = [text for text in texts(page, "#assembly .run") if "<large>" in text]
    assert "return large(n + bytes[n]) + 1;" in run


def test_a_diff_has_a_page(show, tmp_path):
    old = build(tmp_path / "old", "-Os")
    text = (SOURCES / "main.c").read_text().replace("5000", "8000").replace("9000", "9600")
    new = build(tmp_path / "new", "-Os", source=write(tmp_path, text, "main.c"))
    budget = write(tmp_path, "max_ram_growth_bytes: 100", "budget")
    page = show(old, new, "--budget", budget, command="diff", status=1)
    assert texts(page, ".tile b")[0] == "Failed" and texts(page, ".tile b")[-1].startswith("+3,0")
    assert "by more than 100" in table(page, "problems")[0]["Problem"]
    assert table(page, "changed-sizes")[0]["Zeros"] == "5,000 → 8,000 +3,000"
    assert table(page, "changed-stacks")[0]["Function"] == "_start"
    assert "large" in [row["Function"] for row in table(page, "changed-functions")]


def test_the_search_of_remarks_looks_everywhere(kiln, show, tmp_path):
    reply = kiln.reply(SMALL)
    reply["remarks"] = [
        {"kind": kind, "pass": name, "name": title, "file": file, "line": 1, "message": message}
        for kind, name, title, file, message in [
            ("PASSED", "loop-vectorize", "Vectorized", "first.c", "wide"),
            ("PASSED", "loop-vectorize", "Vectorized", "second.c", "wider"),
            ("MISSED", "licm", "Kept", "third.c", "stays put"),
        ]
    ]
    page = show(write(tmp_path, json.dumps(reply), "a.json"))
    click(page, "remarks", "second.c")
    assert page.switch_to.active_element.text.startswith("second.c")
    search = page.find_element(By.CSS_SELECTOR, "#remarks input")
    for words in ("stays", "licm", "third"):
        search.send_keys(words)
        assert [text[:13] for text in texts(page, ".remark")] == ["licmstays put"]
        search.send_keys("\b" * len(words))
        assert len(texts(page, ".files button")) == 2


def test_what_a_figure_leaves_out_is_said(kiln, show, tmp_path):
    timed, untimed = kiln.reply(SMALL, "--time-passes"), kiln.reply(SMALL)
    function = untimed["statistics"]["functions"][0]
    untimed["statistics"]["functions"] = [{**function, "dynamicStack": True}] + [function] * 20
    page = show(write(tmp_path, json.dumps([timed, untimed]), "a.json"))
    assert "without 1 untimed module" in texts(page, "#time .heading")[0]
    assert "largest frame; 1 with no bound" in texts(page, ".tile span")
    page.find_element(By.CSS_SELECTOR, "#functions input").send_keys("absent")
    assert texts(page, "#functions .empty") == ["Nothing matches “absent”."]


def test_kernels_are_told_apart_and_stay_in_view(kiln, show, tmp_path):
    text = """KERNEL __attribute__((amdgpu_flat_work_group_size(256, 256))) void k(int i) {
      volatile __attribute__((shared)) char s[16384]; s[i] = 1; asm volatile("" ::: "v100"); }"""
    (tmp_path / "build").mkdir()
    kiln("compile", hip_module(tmp_path / "m.bc", text, "gfx90a"), "-o", tmp_path / "build/a.o")
    shutil.copy(tmp_path / "build/a.o", tmp_path / "build/b.o")
    page = show(tmp_path / "build")
    rows = table(page, "kernels")
    assert [row["Module"] for row in rows] == ["a.o", "b.o"]
    assert rows[0]["Limited by"] == "VGPRsLDS5 fewer VGPRs, with the rest eased, for more waves"
    page.set_window_size(500, 900)
    page.execute_script("document.querySelector('#kernels .scroll').scrollLeft = 300")
    assert page.find_element(By.CSS_SELECTOR, "#kernels td.name").rect["x"] > 0
    page.set_window_size(1280, 900)
