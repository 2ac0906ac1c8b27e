"""Builds that hide something from the gate, which must not pass them for that."""

import shutil

import pytest

from reports.firmware import SOURCES, build, compiler, report
from support.modules import write
from support.tools import run

HIDDEN = """static int hidden(int i) { volatile char a[900]; return a[i]; }
int (*volatile hook)(int) = hidden;
int _start(int i) { return hook(i) + 1; }"""


@pytest.fixture
def gate(kiln, tmp_path):
    def judge(old, new, budget, status=1):
        return kiln(
            "diff", old, new, "--budget", write(tmp_path, budget, "budget"), status=status
        ).stdout

    return judge


def link(path, text, *flags, by="clang"):
    path.parent.mkdir(exist_ok=True)
    source = write(path.parent, text, "source.c")
    run(
        *compiler(by, "rv32imac"),
        "-O2",
        *["-fuse-ld=lld"] * (by == "clang"),
        *flags,
        source,
        "-o",
        path,
    )
    return path


def with_data(size):
    return f"char data[{size}] = {{1}}; int _start(int i) {{ return data[i]; }}"


def test_gccs_objects_for_lto_have_no_figures(gate, tmp_path):
    objects = build(tmp_path, "-O2", "-flto", by="gcc", link=["-Wl,-u,main"]).parent / "objects"
    assert "holds bitcode" in gate(objects, objects, "max_flash_bytes: 99999")


def test_a_function_that_lto_has_made_worse_is_checked_in_the_image(gate, tmp_path):
    flags = [*compiler("gcc", "rv32imac"), "-O2", "-flto", "-ffat-lto-objects"]
    write(
        tmp_path,
        "int g(int); int _start(int i) { volatile char a[400]; return g(i) + a[i]; }",
        "a.c",
    )
    write(tmp_path, "int g(int i) { volatile char a[400]; return a[i]; }", "b.c")
    run(*flags, "-c", "a.c", "b.c", cwd=tmp_path)
    budget = "function { max_stack_bytes: 500 }"
    gate(tmp_path, tmp_path, budget, 0)
    run(*flags, "a.o", "b.o", "-o", "a.elf", cwd=tmp_path)
    assert "over the budget of 500" in gate(tmp_path, tmp_path, budget)


@pytest.mark.parametrize("by", ["clang", "gcc"])
@pytest.mark.parametrize("flag", ["-s", "-Wl,-x"])
def test_stripped_functions_are_not_passed(gate, tmp_path, by, flag):
    folder = link(tmp_path / "build/boot.elf", with_data(4), by=by).parent
    link(folder / "app.elf", HIDDEN, flag, by=by)
    budget = "function { max_stack_bytes: 500 }"
    assert "is stripped" in gate(folder, folder, budget)
    gate(folder, folder, budget + 'allow_unmeasured: "app.elf"', 0)


def test_each_image_is_held_to_its_own_growth(gate, tmp_path):
    old, new, budget = tmp_path / "old", tmp_path / "new", "max_ram_growth_bytes: 10"
    for folder in (old, new):
        link(folder / "boot.elf", with_data(4))
    shutil.copy(old / "boot.elf", old / "app-1.0.elf")
    link(new / "app-1.1.elf", with_data(400))
    assert "RAM of app-1.1.elf grew from 4 to 400" in gate(old, new, budget)
    (new / "boot.elf").rename(new / "loader.elf")
    assert "nothing to be compared with" in gate(old, new, budget + " allow_removed_modules: true")


def test_objects_that_are_in_no_image_get_a_warning(gate, tmp_path):
    folder = link(tmp_path / "build/boot.elf", with_data(4)).parent
    run(*compiler("clang", "rv32imac"), "-c", SOURCES / "main.c", cwd=folder)
    assert "is in no image" in gate(folder, folder, "max_flash_bytes: 999", 0)


def test_a_file_that_was_cut_at_a_tidy_place_is_damaged(kiln, tmp_path):
    objects = build(tmp_path, "-Os").parent / "objects"
    run("llvm-ar-22", "rc", tmp_path / "all.a", objects / "main.o", objects / "start.o")
    whole = (tmp_path / "all.a").read_bytes()
    (tmp_path / "all.a").write_bytes(whole[: whole.rindex(b"start.o/")])
    assert "is damaged" in kiln("report", tmp_path / "all.a", status=1).stderr
    (objects / "other.c.obj").touch()
    assert "is damaged" in kiln("report", objects, status=1).stderr


def test_code_beside_constructors_is_not_in_ram(kiln, tmp_path):
    script = "SECTIONS { .text : { *(.text*) KEEP(*(.init_array)) } .data : { *(.*data*) } }"
    text = (
        with_data(40) + "__attribute__((constructor)) void first(void) { ++*(volatile char*)data; }"
    )
    image = link(tmp_path / "a.elf", text, "-T", write(tmp_path, script, "link.ld"))
    assert "WAX" in run("llvm-readelf-22", "-S", image).stdout
    assert report(kiln, image)["sizes"][0]["bytes"]["ram"] == "40"
