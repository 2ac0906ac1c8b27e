"""Every byte of a binary, beside llvm-size's count, and the gate's limits on them."""

import json
import random
import re
import shutil

import pytest

from reports.firmware import SOURCES, build, compiler, report
from support.modules import SMALL, write
from support.tools import RV64GCV, run

KINDS = ["code", "constants", "data", "zeros"]
SCRIPT = """MEMORY {
  FLASH (rx) : ORIGIN = 0x20000000, LENGTH = 1M
  RAM (rwx) : ORIGIN = 0x80000000, LENGTH = 1M
}
SECTIONS {
  .text : { *(.text.main .text.first .text) } > FLASH
  .rodata : { *(.rodata* .srodata*) } > FLASH
  .fast : { *(.text*) } > RAM AT > FLASH
  .data : { *(.data* .sdata*) } > RAM AT > FLASH
  .bss : { *(.bss* .sbss*) } > RAM
}"""


def check_sums(kiln, path, *files):
    [whole] = report(kiln, path)["sizes"]
    text, data, zeros = (
        run("llvm-size-22", "-t", "--common", *files or [path]).stdout.splitlines()[-1].split()[:3]
    )
    sizes = {kind: int(count) for kind, count in whole["bytes"].items()}
    assert (sizes["code"] + sizes["constants"], sizes["data"], sizes["zeros"]) == (
        int(text),
        int(data),
        int(zeros),
    )
    for rows in ("sections", "sources", "symbols"):
        for kind in sizes:
            assert sum(int(row["bytes"][kind]) for row in whole[rows]) == sizes[kind]
    return whole


@pytest.mark.parametrize("by", ["clang", "gcc"])
@pytest.mark.parametrize("flags", ["-O2 -g", "-Oz -ffunction-sections -fdata-sections -fcommon -g"])
def test_sizes_are_llvm_sizes(kiln, tmp_path, by, flags):
    image = build(tmp_path, *flags.split(), by=by)
    objects = sorted((tmp_path / "objects").glob("*.o"))
    run("llvm-ar-22", "rc", tmp_path / "all.a", *objects)
    run("llvm-ar-22", "rcT", tmp_path / "thin.a", *objects)
    run("llvm-strip-22", image, "-o", tmp_path / "stripped")
    for path in (objects[0], tmp_path / "all.a", tmp_path / "stripped"):
        check_sums(kiln, path)
    for path in (tmp_path / "objects", tmp_path / "thin.a"):
        check_sums(kiln, path, *objects)
    symbols = {row["name"]: row for row in check_sums(kiln, image)["symbols"]}
    for name, kind, size in (
        ("squares", "constants", 600),
        ("counts", "data", 160),
        ("buffer", "zeros", 5000),
    ):
        assert symbols[name]["bytes"][kind] == str(size)
    assert {symbols[name]["source"] for name in ("squares", "buffer", "main")} == {
        str(SOURCES / "main.c")
    }


@pytest.mark.parametrize("flags", [["-static"], ["-pie"], ["-shared", "-fPIC"]])
@pytest.mark.parametrize(
    "by", [["clang-22", *RV64GCV, "-fuse-ld=lld"], ["riscv64-linux-gnu-gcc-12"]]
)
def test_so_are_those_of_a_program_for_linux(kiln, tmp_path, by, flags):
    text = "#include <stdio.h>\n__thread int a = 1, b[9];\n"
    text += 'int main(void) { return printf("%d", a + b[a]); }'
    run(*by, *flags, "-O2", write(tmp_path, text, "a.c"), "-o", tmp_path / "a")
    check_sums(kiln, tmp_path / "a")
    [main] = [row for row in report(kiln, tmp_path / "a")["stacks"] if row["name"] == "main"]
    assert main["unbounded"] and (
        "-static" in flags or "which is not in the build" in main["unbounded"]
    )
    assert "0x" not in main["unbounded"] or "-static" in flags
    kiln("diff", tmp_path, tmp_path)


def test_code_that_is_copied_to_ram_counts_in_both(kiln, tmp_path):
    image = build(
        tmp_path, "-Os", "-ffunction-sections", link=["-T", write(tmp_path, SCRIPT, "link.ld")]
    )
    sections = {row["name"]: row["bytes"] for row in check_sums(kiln, image)["sections"]}
    where = {name: (each["flash"] != "0", each["ram"] != "0") for name, each in sections.items()}
    assert (where[".text"], where[".fast"]) == ((True, False), (True, True))
    assert (where[".data"], where[".bss"]) == ((True, True), (False, True))


@pytest.fixture(scope="module")
def builds(tmp_path_factory):
    """The new one has 1,000 more bytes of constants, and 3,000 more of zeros."""
    folder = tmp_path_factory.mktemp("builds")
    text = (SOURCES / "main.c").read_text()
    for name, source in (
        ("old", text),
        ("new", text.replace("[300]", "[800]").replace("5000", "8000")),
    ):
        (folder / name).mkdir()
        build(folder / name, "-Os", "-g", source=write(folder / name, source, "main.c"))
    return folder


@pytest.mark.parametrize("part", ["", "objects", "firmware.elf"])
def test_flash_and_ram_are_limited_to_the_byte(kiln, builds, tmp_path, part):
    old, new = builds / "old" / part, builds / "new" / part
    sizes = report(kiln, new)["sizes"][0]["bytes"]
    before = report(kiln, old)["sizes"][0]["bytes"]
    growth, ram = (int(sizes[kind]) - int(before[kind]) for kind in ("flash", "ram"))
    assert (growth, ram) == pytest.approx((1000, 3000), abs=16)
    for key, most in {
        "max_flash_bytes": int(sizes["flash"]),
        "max_ram_bytes": int(sizes["ram"]),
        "max_flash_growth_bytes": growth,
        "max_ram_growth_bytes": ram,
        "max_ram_growth_percent": 5,
    }.items():
        kiln("diff", old, new, "--budget", write(tmp_path, f"{key}: {most}", "budget"))
        budget = write(tmp_path, f"{key}: {most - 1}", "budget")
        diff = json.loads(kiln("diff", old, new, "--json", "--budget", budget, status=1).stdout)
        assert [problem["rule"] for problem in diff["problems"]] == [f"budget/{key}"]
    assert [row["name"] for row in diff["sizes"][0]["symbols"]][:2] == ["buffer", "squares"]
    text = kiln("diff", old, new).stdout
    assert re.search(r"5000 -> 8000 +main.c +buffer", text) and f"bytes (+{growth})" in text


def test_what_was_not_measured_does_not_pass(kiln, builds, tmp_path):
    def problem(old, new, budget):
        return kiln(
            "diff", old, new, "--budget", write(tmp_path, budget, "budget"), status=1
        ).stdout

    reply = write(tmp_path, json.dumps(kiln.reply(SMALL)), "reply")
    assert "only RISC-V binaries tell" in problem(reply, reply, "max_flash_bytes: 99999")
    assert "matches no kernel, and no" in problem(
        reply, reply, "function { max_call_stack_bytes: 9 }"
    )
    objects, image = builds / "old/objects", builds / "old/firmware.elf"
    assert "name the images of both" in problem(objects, image, "max_ram_growth_percent: 900")
    run("llvm-strip-22", image, "-o", tmp_path / "stripped")
    assert "nothing was compared" in problem(image, tmp_path / "stripped", "max_ram_bytes: 999999")
    kiln("diff", tmp_path / "stripped", tmp_path / "stripped")


def test_bitcode_passes_only_unchanged_or_through_its_image(kiln, tmp_path):
    for name, level in (("old", "-Os"), ("new", "-O2")):
        build(tmp_path / name, level, "-flto")
    kiln("diff", tmp_path / "old", tmp_path / "new")
    old, new = tmp_path / "old/objects", tmp_path / "new/objects"
    kiln("diff", old, old)
    assert "holds bitcode" in kiln("diff", old, new, status=1).stdout
    budget = write(tmp_path, "max_flash_bytes: 99999", "budget")
    assert "holds bitcode" in kiln("diff", old, old, "--budget", budget, status=1).stdout


def test_a_folder_counts_each_byte_and_function_once(kiln, builds, tmp_path):
    folder = shutil.copytree(builds / "old/objects", tmp_path / "build")
    alone = report(kiln, folder)
    run("llvm-ar-22", "rc", folder / "all.a", *folder.glob("*.o"))
    (folder / "link.o").symlink_to("main.o")
    write(folder, "[]", "compile_commands.json")
    assert report(kiln, folder) == alone
    image = shutil.copy(builds / "old/firmware.elf", folder)
    run("llvm-objcopy-22", "--only-keep-debug", image, folder / "firmware.debug")
    both = report(kiln, folder)
    assert both["functions"] == alone["functions"] and both["sizes"] == report(kiln, image)["sizes"]


def test_outlined_code_counts_in_a_reply_too(kiln, tmp_path):
    text = "volatile int r[9];" + "".join(
        f"int f{n}(int a) {{ {'r[0] = a; r[3] = a; r[5] = -a;' * 5} return a + {n}; }}"
        for n in range(4)
    )
    flags = ["-Oz", "-emit-llvm", "-c", write(tmp_path, text, "a.c")]
    run(*compiler("clang", "rv32imac"), *flags, cwd=tmp_path)
    reply = write(
        tmp_path,
        json.dumps(kiln.reply(tmp_path / "a.bc", "-Oz", output=tmp_path / "a.o")),
        "a.json",
    )
    code = int(report(kiln, tmp_path / "a.o")["sizes"][0]["bytes"]["code"])
    for what in (reply, tmp_path):
        sizes = {f["name"]: f["figures"]["codeBytes"] for f in report(kiln, what)["functions"]}
        assert sum(sizes.values()) == code and sizes["OUTLINED_FUNCTION_*"] > 20


@pytest.mark.parametrize("name", ["objects/main.o", "firmware.elf"])
def test_a_damaged_file_gets_a_message(kiln, builds, tmp_path, name):
    whole, generator, path = (
        (builds / "old" / name).read_bytes(),
        random.Random(1),
        tmp_path / "a.o",
    )
    for cut in (0, 3, 20, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:cut])
        assert "a.o' is damaged" in kiln("report", tmp_path, status=1).stderr
    for _ in range(40):
        spoilt = bytearray(whole)
        for _ in range(20):
            spoilt[generator.randrange(-3000, len(whole))] = generator.choice([0, 1, 128, 255])
        path.write_bytes(spoilt)
        done = kiln("report", path, "--format=html", status=None, timeout=60)
        assert done.returncode == 0 or (done.returncode == 1 and "a.o' " in done.stderr)
