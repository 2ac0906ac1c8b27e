"""RISC-V programs that spend their time in the corpus's modules, and print a digest of the work."""

from pathlib import Path

from support.tools import RV64GCV, link_riscv, run

PROGRAMS = Path(__file__).parent / "programs"

# For each program: its driver, the part of it to build, and the modules that it calls.
WORKLOADS = {
    "png": ("images.c", "PNG", ["stb-image_write", "stb-image"]),
    "jpeg": ("images.c", "JPEG", ["stb-image_write", "stb-image"]),
    "resize": ("images.c", "RESIZE", ["stb-image_resize"]),
    "dxt": ("images.c", "DXT", ["stb-dxt"]),
    "gemm": ("matrices.cc", "GEMM", ["eigen-gemm"]),
    "lu": ("matrices.cc", "LU", ["eigen-lu"]),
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
