"""`kiln report`, in each format. The page is opened in Chromium."""

import html
import json
import re
from urllib.parse import unquote

import pytest
from markdown_it import MarkdownIt
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from support.browser import click, table
from support.modules import RISCV, SMALL, write
from support.tools import CASES, RV64GCV, amdgpu, front_end

pytestmark = pytest.mark.slow

GPUS = ["gfx90a", "gfx1100"]
SCRIPT = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"
MESSAGE = "a | b `c` [d](e) {0} \\| *f* <b>g</b>\n# h \x1b[31m %DATA% <!--"


def save(kiln, module, path, *flags, **options):
    path.write_text(kiln("compile", module, "-o/dev/null", "--json", *flags, **options).stdout)
    return path


@pytest.fixture(scope="module")
def kernels(kiln, tmp_path_factory):
    """A folder with the replies for one source on two GPUs."""
    folder = tmp_path_factory.mktemp("kernels")
    for gpu in GPUS:
        source = CASES / "programs" / "kernels.cl"
        module = front_end(source, folder / f"{gpu}.bc", *amdgpu(gpu), "-gline-tables-only")
        save(kiln, module, folder / f"{gpu}.json", "--time-passes", "--remarks=regalloc")
    return folder


@pytest.fixture(scope="module")
def hostile(kiln, tmp_path_factory):
    """A reply in which every name, message and source line looks like markup."""
    folder = tmp_path_factory.mktemp("hostile")
    text = (
        SMALL.read_text().replace("@scale", f'@"{SCRIPT}"').replace("done\n", f"done ;{SCRIPT}\n")
    )
    module = write(folder, text, "<i>a|b c.ll")
    reply = kiln.reply(module, "--text-positions", "--remarks-passed=loop-vectorize")
    reply["remarks"][0]["message"] = MESSAGE
    return write(folder, json.dumps(reply), "reply.json")


def figures(reply):
    functions = json.loads(reply.read_text())["statistics"]["functions"]
    return {function["name"]: function for function in functions}


def test_the_kernel_table_has_the_replys_figures_and_sorts(show, kernels):
    page = show(kernels / "gfx90a.json")
    expected = {name: f for name, f in figures(kernels / "gfx90a.json").items() if f["kernel"]}
    rows = {row["Kernel"]: row for row in table(page, "kernels")}
    assert list(rows)[0] == "spills" and rows.keys() == expected.keys()
    for name, row in rows.items():
        assert row["Occupancy"] == f"{expected[name]['occupancy']}/8"
        assert row["VGPRs"] == str(expected[name]["vgprs"])
        assert row["LDS"] == f"{expected[name]['ldsBytes']:,}"
    assert rows["uses_lds"]["Limited by"] == "LDS" and rows["plain"]["Limited by"] == ""
    assert rows["calls_out"]["Limited by"].startswith("VGPRs")

    for descending in (True, False):
        click(page, "kernels", "VGPRs")
        assert [int(row["VGPRs"]) for row in table(page, "kernels")] == sorted(
            (kernel["vgprs"] for kernel in expected.values()), reverse=descending
        )
    click(page, "kernels", "Kernel")
    assert [row["Kernel"] for row in table(page, "kernels")] == sorted(expected)

    click(page, "kernels", "uses_scratch")
    assert "kernel void uses_scratch" in page.find_element(By.CSS_SELECTOR, ".line.target").text
    assert page.execute_script("return performance.getEntriesByType('resource')") == []


def test_time_by_pass_is_a_chart(show, kernels):
    page = show(kernels / "gfx90a.json")
    passes = json.loads((kernels / "gfx90a.json").read_text())["statistics"]["passes"]
    assert table(page, "time")[0]["Pass"] == passes[0]["name"]
    widths = [bar.rect["width"] for bar in page.find_elements(By.CSS_SELECTOR, "#time .bar")]
    assert widths[0] > 100
    assert widths[5] == pytest.approx(
        widths[0] * passes[5]["seconds"] / passes[0]["seconds"], abs=2
    )


def test_gpus_are_set_side_by_side(kiln, show, kernels):
    rows = {row["Kernel"]: row for row in table(show(kernels), "gpus")}
    text = kiln("report", kernels).stdout.split("Side by side")[1]
    assert len(rows) == 5
    for gpu in GPUS:
        k = figures(kernels / f"{gpu}.json")["calls_out"]
        waves = f"{k['occupancy']}/{k['maxOccupancy']}"
        assert rows["calls_out"][gpu].startswith(f"{waves}{k['vgprs']} VGPRs")
        assert re.search(rf"{waves}, {k['vgprs']} VGPRs.* calls_out", text)
    assert "Side by side" not in kiln("report", kernels / "gfx90a.json").stdout


def test_remarks_stand_under_their_lines(kiln, show, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "build").mkdir()
    loop = "  for (int i = 0; i < n; i++) a[i] += two(); // größe"
    text = f"static int two() {{ return 2; }}\r\nvoid add(int* a, int n) {{\r\n{loop}\r\n}}\r\n"
    source = tmp_path / "src" / "add.cc"
    source.write_bytes(text.encode())
    # clang names the source relative to neither the folder that it ran in nor this one.
    build = tmp_path / "build"
    module = front_end(source, build / "a.bc", *RV64GCV, "-gline-tables-only", cwd=build)
    reply = save(kiln, module, build / "a.json", "--remarks=.*")

    page = show(reply, cwd=tmp_path)
    (remark,) = page.find_elements(By.CSS_SELECTOR, ".remark")
    assert "vectorized loop" in remark.text and "add(int*, int)" in remark.text
    line = remark.find_element(By.XPATH, "preceding-sibling::*[1]")
    assert (line.get_attribute("data-line"), line.get_attribute("textContent")) == ("3", loop)
    Select(page.find_element(By.CSS_SELECTOR, "select")).select_by_value("inline")
    assert "'two' inlined into 'add'" in page.find_element(By.CSS_SELECTOR, ".remark").text

    assert "größe" not in show(reply, "--no-source", cwd=tmp_path).page_source
    moved = source.parent.rename(tmp_path / "build" / "elsewhere")
    assert "vectorized loop" in show(reply).find_element(By.CSS_SELECTOR, ".remark").text
    (tmp_path / "root").mkdir()
    moved.rename(tmp_path / "root" / "src")
    assert "größe" in show(reply, "--source-root", tmp_path / "root").page_source


def test_a_real_module_is_all_there_a_part_at_a_time(kiln, show, modules, tmp_path):
    reply = save(kiln, modules["gtest-filepath"].path, tmp_path / "a.json", "--remarks=.*")
    page = show(reply)
    assert len(table(page, "functions")) == 12
    click(page, "functions", "Show more")
    assert len(table(page, "functions")) == len(figures(reply))
    page.find_element(By.CSS_SELECTOR, "#functions input").send_keys("filepath::normalize")
    assert [row["Function"] for row in table(page, "functions")] == [
        "testing::internal::FilePath::Normalize()"
    ]
    assert page.find_elements(By.CSS_SELECTOR, ".remark")


def test_a_module_that_failed_is_reported(kiln, show, tmp_path):
    reply = save(kiln, write(tmp_path, RISCV + "oops"), tmp_path / "a.json", status=1)
    assert "expected top-level entity" in table(show(reply), "diagnostics")[0]["Message"]
    assert "1 did not compile" in kiln("report", reply).stdout
    (result,) = json.loads(kiln("report", reply, "--format=sarif").stdout)["runs"][0]["results"]
    assert result["level"] == "error"
    assert result["locations"][0]["physicalLocation"]["region"] == {"startLine": 2}


def test_markup_stays_text_in_the_page(show, hostile):
    page = show(hostile, cwd=hostile.parent)
    assert table(page, "functions")[0]["Function"] == SCRIPT
    assert MESSAGE in page.find_element(By.CSS_SELECTOR, ".remark").get_attribute("textContent")
    assert SCRIPT in page.find_element(By.CSS_SELECTOR, ".line.marked").text
    assert page.title.startswith("<i>a|b c.ll")
    assert page.execute_script("return window.ran") is None
    assert not page.find_elements(By.CSS_SELECTOR, "img, main script")


def test_markup_stays_text_in_markdown_and_in_the_terminal(kiln, hostile):
    shown = MESSAGE.replace("\n", " ").replace("\x1b", "\\x1b")
    markdown = kiln("report", hostile, "--format=markdown").stdout
    rendered = MarkdownIt("commonmark").enable("table").render(markdown)
    tags = set(re.findall(r"<(\w+)", rendered))
    assert tags == {"p", "h3", "table", "thead", "tbody", "tr", "th", "td", "code"}
    cells = [html.unescape(cell) for cell in re.findall("<td><code>(.*?)</code></td>", rendered)]
    assert SCRIPT in cells and shown in cells

    text = kiln("report", hostile).stdout
    assert SCRIPT in text and shown in text and "\x1b" not in text


def test_markup_stays_text_in_a_diff(kiln, hostile, tmp_path):
    budget = write(tmp_path, "function { max_code_bytes: 1 }", "budget")
    result = kiln("diff", hostile, hostile, "--budget", budget, "--format=markdown", status=1)
    rendered = MarkdownIt("commonmark").enable("table").render(result.stdout)
    assert f"<td><code>{html.escape(SCRIPT)}</code></td>" in rendered
    assert "&lt;i&gt;a|b c.ll:6</code></td>" in rendered and SCRIPT in result.stderr


def test_markup_stays_text_in_sarif(kiln, hostile):
    log = json.loads(kiln("report", hostile, "--format=sarif", cwd=hostile.parent).stdout)
    (run,) = log["runs"]
    (result,) = run["results"]
    assert log["version"] == "2.1.0" and run["tool"]["driver"]["rules"] == [
        {"id": result["ruleId"]}
    ]
    (location,) = result["locations"]
    uri = location["physicalLocation"]["artifactLocation"]["uri"]
    assert re.fullmatch(r"[\w%.]+", uri) and unquote(uri) == "<i>a|b c.ll"
    assert location["logicalLocations"][0]["fullyQualifiedName"] == SCRIPT
    text = result["message"]["text"]
    assert "{{0}}" in text and "\\[d\\]" in text
    assert re.sub(r"\\([][\\])", r"\1", text).format() == f"{SCRIPT}: {MESSAGE}"


def test_sarif_warns_of_spills_on_the_kernels_line(kiln, kernels, tmp_path):
    kiln("report", kernels / "gfx90a.json", "-o", tmp_path / "k.sarif", cwd=CASES)
    results = json.loads((tmp_path / "k.sarif").read_text())["runs"][0]["results"]
    (result,) = (result for result in results if result["ruleId"] == "kernel/spills")
    assert result["level"] == "warning"
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "programs/kernels.cl"},
        "region": {"startLine": 20},
    }


def test_long_tables_are_cut_and_say_so(kiln, kernels):
    assert "and 8 more" in kiln("report", kernels, "--rows=2").stdout
    assert "more;" not in kiln("report", kernels, "--rows=0").stdout


def test_replies_are_read_as_people_save_them(kiln, kernels, tmp_path):
    texts = [(kernels / f"{gpu}.json").read_text() for gpu in sorted(GPUS)]
    replies = [json.loads(text) for text in texts]
    expected = kiln("report", kernels).stdout
    for text in (
        "".join(texts),
        "\ufeff" + "".join(texts).replace("\n", "\r\n"),
        "".join(json.dumps(reply, sort_keys=True) + "\n" for reply in replies),
        json.dumps([{**reply, "fromALaterRelease": [1]} for reply in replies]),
    ):
        assert kiln("report", "-", input=text.encode(), text=False).stdout.decode() == expected


def test_a_report_never_replaces_its_input(kiln, hostile):
    assert "is an input" in kiln("report", hostile, "-o", hostile, status=2).stderr


@pytest.mark.parametrize(
    "name, quoted", [("gen.y", True), ("../outside", False), ("link", False), (".git/x", False)]
)
def test_a_line_directive_brings_in_only_the_projects_files(kiln, tmp_path, name, quoted):
    project = tmp_path / "project"
    (project / ".git").mkdir(parents=True)
    for file in ("gen.y", "../outside", ".git/x"):
        write(project, "private words\n", file)
    (project / "link").symlink_to("../outside")
    source = write(project, f'#line 1 "{name}"\nkernel void k() {{}}\n', "k.cl")
    flags = [*amdgpu("gfx90a"), "-gline-tables-only"]
    reply = save(kiln, front_end(source, project / "k.bc", *flags, cwd=project), project / "k.json")
    assert ("private words" in kiln("report", reply, "--format=html", cwd=project).stdout) == quoted


def test_sarif_has_errors_first_a_location_for_each_and_at_most_25000(kiln, tmp_path):
    reply = kiln.reply(SMALL)
    remark = {"kind": "MISSED", "pass": "p", "name": "N", "file": "a.c", "message": "no"}
    reply["remarks"] = [{**remark, "line": line} for line in range(1, 26_000)]
    reply["diagnostics"] = [{"severity": level, "message": level} for level in ("NOTE", "ERROR")]
    path = write(tmp_path, json.dumps(reply), "a.json")
    results = json.loads(kiln("report", path, "--format=sarif").stdout)["runs"][0]["results"]
    assert len(results) == 25_000 and results[0]["level"] == "error"
    assert results[-1]["message"]["text"] == "1002 more results did not fit"
    write(tmp_path, 'function { name: "absent" max_code_bytes: 1 }', "budget")
    gate = kiln("diff", path, path, "--budget=budget", "--format=sarif", cwd=tmp_path, status=1)
    (result,) = json.loads(gate.stdout)["runs"][0]["results"]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "budget"
