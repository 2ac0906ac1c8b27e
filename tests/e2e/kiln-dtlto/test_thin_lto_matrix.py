"""Links made three ways: by LLD's own ThinLTO, through the service, and with the service away.

The images must be equal byte for byte, which covers their flags, attributes and relocations."""

import re
import shutil
from dataclasses import dataclass

import pytest

from support.launcher import growth
from support.tools import BIN, Kiln, run

pytestmark = pytest.mark.slow

SOURCES = {
    # Stubs of eight bytes each, unless they are compressed or relaxed.
    "stubs.c": '__asm__(".text\\n.globl stubs\\nstubs:\\n tail ten\\n tail eleven\\n");\n',
    "main.c": """
        extern char stubs[];
        extern int values[64];
        int sum(const int*, int), count(void);
        __attribute__((used)) int ten(void) { return 10; }
        __attribute__((used)) int eleven(void) { return 11; }
        int main(int n, char** v) {
          return ((int (*)(void))(stubs + 8 * n))() + sum(values, 63 + n) + count();
        }""",
    "sum.c": """
        __attribute__((noinline)) int sum(const int* p, int n) {
          int total = 0;
          for (int i = 0; i < n; i++) total += p[i] < 0 ? 0 : p[i];
          return total;
        }
        float sinf(float);
        void sines(float* p, int n) { for (int i = 0; i < n; i++) p[i] = sinf(p[i]); }""",
    "data.c": "int values[64] = {[3] = 10, [63] = 20};",
    "local.c": "_Thread_local int calls;\nint count(void) { return ++calls; }",
    "count.c": "int calls;\nint count(void) { return ++calls; }",
    # Neither the address of a function nor a variable that points at one can be imported.
    "ring.c": """
        int sum(const int*, int);
        struct node { struct node* next; int (*call)(const int*, int); } ring = {&ring, sum};
        _Thread_local struct node* current = &ring;""",
    "walk.c": """
        extern struct node { struct node* next; int (*call)(const int*, int); } ring;
        extern _Thread_local struct node* current;
        int sum(const int*, int);
        int count(void) { current = current->next; ring.call = sum; return current == &ring; }""",
    "shape.cc": """
        struct Shape { virtual int sides() const = 0; virtual int area() const = 0; };
        struct Square : Shape { int sides() const override; int area() const override; };
        struct Tile : Shape { int sides() const override; int area() const override; };
        int Square::sides() const { return 1; }
        int Square::area() const { return 0; }
        int Tile::sides() const { return 1; }
        int Tile::area() const { return 3; }
        Square square;
        Tile tile;
        Shape* volatile shapes[] = {&square, &tile};
        extern "C" int count() { return shapes[0]->sides() + shapes[0]->area(); }
        extern "C" void __cxa_pure_virtual() {}""",
    "kernel.cl": """
        extern constant float table[4];
        float scale(float);
        kernel void use(global float* p, int n) {
          for (int i = 0; i < n; i++) p[i] = scale(table[i & 3]);
        }""",
    "scale.cl": "__attribute__((noinline)) float scale(float x) { return 3 * x + 1; }",
    "table.cl": "constant float table[4] = {1, 2, 3, 4};",
}


@dataclass
class Link:
    flags: str
    link_flags: str = ""
    sources: str = "main.c stubs.c sum.c data.c count.c"
    # Why the service does not take it, if it does not.
    local: str = ""
    runs: bool = False


def linux(flags, link_flags="-static", last="local.c", **more):
    sources = f"main.c stubs.c sum.c data.c {last}"
    flags = f"--target=riscv64-linux-gnu -ffreestanding {flags}"
    return Link(flags, f"{link_flags} -lm", sources, runs="-static" in link_flags.split(), **more)


def bare(flags, link_flags=""):
    return Link(f"--target={flags}", f"-nostdlib -Wl,-e,main,--gc-sections {link_flags}")


def gpu(flags, link_flags="", **more):
    flags = f"--target=amdgcn-amd-amdhsa -nogpulib {flags}"
    return Link(flags, link_flags, "kernel.cl scale.cl table.cl", **more)


VTABLES = "-fno-rtti -fno-exceptions -fvisibility=hidden"
LINKS = {
    "O0": linux("-O0"),
    "O0, PIE": linux("-O0", "-pie"),
    "O0, partial": linux("-O0", "-nostdlib -r"),
    "PIE with what cannot be imported": linux("-O2 -g", "-pie", last="ring.c walk.c"),
    "PIC in a PIE": linux("-O2 -fPIC", "-pie", last="ring.c walk.c"),
    "O1": linux("-O1"),
    "O2": linux("-O2"),
    "O3 with vectors": linux("-O3 -march=rv64gcv", "-pie"),
    "Oz": linux("-Oz"),
    "no compressed code": linux("-O2 -march=rv64g"),
    "no relaxation": linux("-O2 -march=rv64g -mno-relax"),
    "a CPU": linux("-O2 -mcpu=sifive-u74"),
    "a CPU for the link alone": linux("-O2", "-pie -mcpu=sifive-x280"),
    "features for the link alone": linux("-O2", "-pie -Wl,-mllvm,-mattr=+c"),
    "medany": linux("-O2 -mcmodel=medany -fno-pic"),
    "shared": linux("-O2 -fPIC", "-shared"),
    "emulated TLS": linux("-O2 -fPIC -femulated-tls"),
    "TLS descriptors": linux("-O2 -fPIC -mtls-dialect=desc", "-shared"),
    "partial, PIC": linux("-O2 -fPIC", "-nostdlib -r"),
    "partial, not PIC": linux("-O2 -fno-pic", "-nostdlib -r"),
    "partial, CREL": linux("-O2 -Wa,--crel,--allow-experimental-crel", "-nostdlib -r"),
    "debug information": linux("-O2 -g"),
    "debug information for LLDB": linux("-O2 -g -glldb -gdwarf-4", "-pie"),
    "split DWARF": linux("-O2 -g -gsplit-dwarf -mno-relax"),
    "stack sizes": linux("-O2 -fstack-size-section"),
    "a vector library": linux("-O2 -march=rv64gcv -fbuiltin -fveclib=SLEEF", "-nostdlib -r"),
    "the back end's own level": linux("-O2", "-static -Wl,--lto-CGO0"),
    "an allowed LLVM option": linux("-O2", "-static -Wl,-mllvm,-unroll-count=3"),
    "another LLVM option": linux(
        "-O2", "-static -Wl,-mllvm,-disable-block-placement", local="request refused"
    ),
    "a pipeline": linux(
        "-O2", "-static -Wl,--lto-newpm-passes=thinlto<O1>", local="flag --lto-newpm-passes"
    ),
    "saved remarks": linux("-O2 -fsave-optimization-record", local="flag --opt-remarks-filename"),
    "block address maps": linux(
        "-O2",
        "-pie -Wl,--lto-basic-block-address-map",
        local="flag --lto-basic-block-address-map",
    ),
    "a split unit": linux(f"-O2 {VTABLES} -fwhole-program-vtables", last="shape.cc"),
    "control-flow integrity": linux(
        f"-O2 {VTABLES} -fsanitize=cfi-vcall -fno-sanitize-ignorelist", last="shape.cc"
    ),
    "unified LTO": linux("-O2 -funified-lto"),
    "rv32im": bare("riscv32-unknown-elf -O2 -march=rv32im -mabi=ilp32"),
    "rv32imafc": bare("riscv32-unknown-elf -Os -march=rv32imafc -mabi=ilp32f"),
    "rv32e": bare("riscv32-unknown-elf -O2 -march=rv32emc -mabi=ilp32e"),
    "rv64imac, medany": bare("riscv64-unknown-elf -O2 -march=rv64imac -mcmodel=medany"),
    "rv64 with Zcmp": bare("riscv64-unknown-elf -O2 -march=rv64ima_zcmp_zba -mabi=lp64"),
    "gfx90a": gpu("-O2 -mcpu=gfx90a"),
    "gfx900 at O0": gpu("-O0 -mcpu=gfx900"),
    "gfx942 at O3": gpu("-O3 -mcpu=gfx942"),
    "gfx1030 at O1": gpu("-O1 -mcpu=gfx1030"),
    "xnack": gpu("-O2 -mcpu=gfx90a:xnack+:sramecc-"),
    "wave64": gpu("-O2 -mcpu=gfx1100 -mwavefrontsize64"),
    "code object 5": gpu("-O2 -mcpu=gfx1100 -mcode-object-version=5"),
    "a generic GPU": gpu("-O2 -mcpu=gfx10-3-generic"),
    "a GPU with debug information": gpu("-O2 -g -mcpu=gfx1200"),
    "x86-64": Link(
        "--target=x86_64-linux-gnu -O2 -g -fPIC -femulated-tls -march=haswell",
        "-shared",
        "sum.c data.c local.c",
        local="other target",
    ),
}


def files_in(folder):
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.mark.parametrize("name", LINKS)
def test_a_link_is_the_same_three_ways(kiln, tmp_path, name):
    link, work = LINKS[name], tmp_path / "work"
    clang = ["clang-22", "-Qunused-arguments", "-flto=thin", *link.flags.split()]
    sources = link.sources.split()
    for source in sources:
        (tmp_path / source).write_text(SOURCES[source])
    run(*clang, "-c", *sources, cwd=tmp_path)
    objects = [tmp_path / re.sub(r"\.\w+$", ".o", source) for source in sources]

    def outcome(*more, **options):
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        flags = ["-fuse-ld=lld", *objects, *link.link_flags.split(), *more, "-o", "image"]
        said = run(*clang, *flags, cwd=work, **options).stderr
        if link.runs:
            run("qemu-riscv64", work / "image", status=42)
        return {**files_in(work), "any message": bool(said)}

    def check(client):
        actual = outcome(f"-fthinlto-distributor={BIN}/kiln-dtlto", env=client.env)
        assert actual.keys() == expected.keys()
        assert [name for name in expected if actual[name] != expected[name]] == []

    expected = outcome()
    assert growth(kiln, lambda: check(kiln))[link.local or "served"] == len(sources)
    check(Kiln(KILN_SERVER=f"unix:{tmp_path}/none", XDG_CACHE_HOME=tmp_path))
