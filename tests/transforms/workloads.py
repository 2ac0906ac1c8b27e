"""RISC-V programs that spend their time in the corpus's modules, and print a digest of the work."""

from pathlib import Path

from support.tools import RV64GCV, link_riscv, qemu, run

PROGRAMS = Path(__file__).parent / "programs"

# For each program: its driver, the part of it to build, and the modules that it calls.
WORKLOADS = {
    "png": ("images.c", "PNG", ["stb-image_write", "stb-image"]),
    "jpeg": ("images.c", "JPEG", ["stb-image_write", "stb-image"]),
    "resize": ("images.c", "RESIZE", ["stb-image_resize"]),
    "dxt": ("images.c", "DXT", ["stb-dxt"]),
    "gemm": ("matrices.cc", "GEMM", ["eigen-gemm"]),
    "lu": ("matrices.cc", "LU", ["eigen-lu"]),
    "hash": ("texts.cc", "HASH", ["xxhash"]),
    "json": ("texts.cc", "JSON", ["json-roundtrip"]),
}


def build(kiln, corpus, name, program, *flags):
    """Links a workload to modules compiled with `flags`. Returns it, and Kiln's replies."""
    driver, part, modules = WORKLOADS[name]
    headers = corpus / "pkg" / "usr" / "include"
    run(
        "clang-22",
        *RV64GCV,
        "-O1",
        "-DNDEBUG",
        f"-D{part}",
        f"-I{headers}",
        f"-I{headers}/eigen3",
        "-c",
        PROGRAMS / driver,
        "-o",
        f"{program}.o",
    )
    objects = [f"{program}-{module}.o" for module in modules]
    replies = [
        kiln.reply(corpus / "riscv" / f"{module}.bc", *flags, output=output)
        for module, output in zip(modules, objects)
    ]
    # The modules come first, so that theirs are the copies of inline functions that are kept.
    return link_riscv(program, *objects, f"{program}.o"), replies


def build_counter(folder):
    """A QEMU plugin that counts executed instructions."""
    counter = folder / "count_instructions.so"
    run("clang-22", "-O2", "-shared", "-fPIC", PROGRAMS / "count_instructions.c", "-o", counter)
    return counter


def run_counted(program, counter, vlen=128):
    """Its output and its instructions. The C library's start-up reads the program's name, so
    compare programs whose names have one length."""
    result = qemu(program, vlen=vlen, env={"PATH": "/usr/bin", "QEMU_PLUGIN": str(counter)})
    return result.stdout, int(result.stderr)
