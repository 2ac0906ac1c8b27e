"""kiln-dtlto, beside LLD's own ThinLTO."""

import re

import pytest

from support.daemon import Daemon
from support.launcher import counts, growth
from support.tools import BIN, Kiln, amdgpu, qemu, run

SOURCES = {
    "main.c": "int twice(int), shift(int);\nextern int base;\n"
    'void _start(void) {\n  register long status __asm("a0") = shift(twice(base));\n'
    '  __asm volatile("li a7, 93; ecall" :: "r"(status) : "a7");\n}\n',
    "twice.c": "static volatile int calls;\nint twice(int x) { return calls++, 2 * x; }\n",
    "shift.c": "volatile int base = 20;\n"
    "__attribute__((noinline)) int shift(int x) { return x + base / 10; }\n",
}
DISTRIBUTED = f"-fthinlto-distributor={BIN}/kiln-dtlto"


def build(folder, flags):
    """Returns a function that links the program, with two of its modules in an archive."""
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    command = ["clang-22", "-O2", "-flto=thin", *flags]
    run(*command, "-c", *SOURCES, cwd=folder)
    run("llvm-ar-22", "rcs", "lib parts.a", "twice.o", "shift.o", cwd=folder)

    def link(output, *more, **options):
        return run(
            *command,
            "-fuse-ld=lld",
            "-nostdlib",
            "-static",
            "main.o",
            "lib parts.a",
            *more,
            "-o",
            output,
            cwd=folder,
            **options,
        )

    return link


def described(program):
    """Its ELF flags, its ISA and its instructions."""
    listing = run("llvm-readelf-22", "-h", "-A", program).stdout
    code = run("llvm-objdump-22", "-d", "--no-addresses", "--no-show-raw-insn", program).stdout
    # Padding, and so addresses, follow the ISA, which LLD's own back end does not take in full.
    code = re.sub(r"^.*\t(unimp|nop)\n|0x\w+ (?=<)", "", code.split("\n", 2)[2], flags=re.MULTILINE)
    return re.findall(r"Flags: .*|Value: rv.*", listing), code


TARGETS = [
    "--target=riscv64-linux-gnu -march=rv64gcv",
    "--target=riscv64-linux-gnu -march=rv64g",
    "--target=riscv64-linux-gnu -march=rv64imac -mabi=lp64",
    "--target=riscv32-unknown-elf -march=rv32imafc -mabi=ilp32f",
]


@pytest.mark.parametrize("target", TARGETS)
def test_a_link_is_llds_own_and_a_second_is_all_hits(tmp_path, target):
    link = build(tmp_path, target.split())
    link("expected")
    with Daemon() as daemon:
        env = {**daemon.kiln.env, "KILN_STRICT": "1"}
        assert growth(daemon.kiln, lambda: link("first", DISTRIBUTED, env=env)) == {
            "served": 3,
            "misses": 3,
        }
        assert growth(daemon.kiln, lambda: link("second", DISTRIBUTED, env=env)) == {
            "served": 3,
            "hits": 3,
        }
    assert described(tmp_path / "first") == described(tmp_path / "expected")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()
    run("qemu-" + re.search(r"riscv\d+", target)[0], tmp_path / "first", status=42)


@pytest.mark.parametrize("target", TARGETS)
def test_without_the_service_the_isa_and_abi_are_still_the_modules(tmp_path, target):
    link = build(tmp_path, target.split())
    link("expected")
    away = Kiln(KILN_SERVER=f"unix:{tmp_path}/none", XDG_CACHE_HOME=tmp_path)
    link("local", DISTRIBUTED, env=away.env)
    assert counts(away)["service away"] == 3
    assert described(tmp_path / "local")[0] == described(tmp_path / "expected")[0]
    assert (
        "KILN_STRICT"
        in link("strict", DISTRIBUTED, env={**away.env, "KILN_STRICT": "1"}, status=1).stderr
    )


def test_an_edit_to_an_imported_function_reaches_its_importer(kiln, tmp_path, monkeypatch):
    build(tmp_path, TARGETS[0].split())("before", DISTRIBUTED, env=kiln.env)
    monkeypatch.setitem(SOURCES, "twice.c", SOURCES["twice.c"].replace("2 * x", "3 * x"))
    link = build(tmp_path, TARGETS[0].split())
    assert growth(kiln, lambda: link("after", DISTRIBUTED, env=kiln.env)) == {
        "served": 3,
        "misses": 2,
        "hits": 1,
    }
    qemu(tmp_path / "after", status=62)


def test_amdgpu(kiln, tmp_path):
    (tmp_path / "k.cl").write_text(
        "int twice(int);\nkernel void k(global int *p) { *p = twice(*p); }"
    )
    (tmp_path / "t.cl").write_text("int twice(int x) { return 2 * x; }")
    command = ["clang-22", *amdgpu("gfx90a"), "-O2", "-flto=thin"]
    run(*command, "-c", "k.cl", "t.cl", cwd=tmp_path)
    link = ["ld.lld-22", "-shared", "--no-undefined", "-plugin-opt=mcpu=gfx90a", "k.o", "t.o", "-o"]
    run(*link, "expected", cwd=tmp_path)
    run(
        *link,
        "ours",
        f"--thinlto-distributor={BIN}/kiln-dtlto",
        "--thinlto-remote-compiler=/usr/bin/clang-22",
        cwd=tmp_path,
        env={**kiln.env, "KILN_STRICT": "1"},
    )
    assert described(tmp_path / "ours") == described(tmp_path / "expected")


def test_another_target_runs_locally_even_when_strict(kiln, tmp_path):
    (tmp_path / "m.c").write_text("int main(void) { return 7; }")
    assert growth(
        kiln,
        lambda: run(
            "clang-22",
            "-O2",
            "-flto=thin",
            "-fuse-ld=lld",
            DISTRIBUTED,
            "m.c",
            cwd=tmp_path,
            env={**kiln.env, "KILN_STRICT": "1"},
        ),
    ) == {"other target": 1}
    run(tmp_path / "a.out", status=7)


@pytest.mark.parametrize(
    "text, says",
    [
        ("{", "not a job file"),
        ('{"jobs": []}', "common"),
        ('{"common": {"args": ["cc"]}, "jobs": [{"args": []}]}', "a job needs"),
    ],
)
def test_a_bad_job_file_is_refused(tmp_path, text, says):
    (tmp_path / "jobs.json").write_text(text)
    assert says in run(BIN / "kiln-dtlto", tmp_path / "jobs.json", status=1).stderr


def test_a_code_generation_flag_is_honoured_when_lld_passes_it(kiln, tmp_path):
    link = build(tmp_path, TARGETS[0].split())
    flag = "-Wl,--thinlto-remote-compiler-arg=-fstack-size-section"
    link("sized", DISTRIBUTED, flag, env={**kiln.env, "KILN_STRICT": "1"})
    assert ".stack_sizes" in run("llvm-readelf-22", "-S", tmp_path / "sized").stdout
