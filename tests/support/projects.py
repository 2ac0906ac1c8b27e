"""The reference set: real projects, each built by its own build system, with its own flags and a
RISC-V or AMDGPU target. Their sources are unpacked into build/projects on first use."""

import os
import shlex
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from support.corpus import ensure_corpus
from support.project_checks import check_lua, check_sqlite, check_zlib
from support.tools import BUILD, ROOT, run

LINUX = "clang-22 --target=riscv64-linux-gnu"
BINUTILS = ["AR=llvm-ar-22", "RANLIB=llvm-ranlib-22"]
JOBS = f"-j{os.cpu_count()}"
MAKE = ["make", "-s", "-O", "--no-print-directory", JOBS]
# What a compiler leaves behind.
PRODUCTS = {".o", ".d", ".s", ".su", ".dwo", ".a"}


@dataclass
class Project:
    """Both functions take the build folder. `configure` fills it, and runs no launcher."""

    configure: Callable
    # Also takes the launcher, as a list of no words or one. Returns the command that builds.
    command: Callable
    targets: Sequence[str] = ()
    # A target that must be made again whenever the launcher changes, and is no part of the build.
    setup: str = ""
    # Takes the folder once it is built, and fails if the programs there are wrong.
    check: Callable | None = None


def source_of(package):
    run(ROOT / "tests/get-sources", BUILD / "projects", package)
    return BUILD / "projects" / package


# They are older than clang's strictness.
TORTURE_FLAGS = ["-std=gnu89", "-w", "-Wno-int-conversion", "-Wno-incompatible-pointer-types"]


def torture_tests():
    """GCC's programs that check themselves."""
    return sorted(source_of("gcc-12-source").glob("gcc/testsuite/gcc.c-torture/execute/*.c"))


def copy_of(package):
    return lambda folder: shutil.copytree(source_of(package), folder, dirs_exist_ok=True)


def make(*words, compiler=LINUX):
    def command(folder, launcher):
        whole = " ".join([*map(str, launcher), compiler])
        return [*MAKE, f"CC={whole}", *words]

    return command


def cmake(source, *definitions, targets=()):
    def configure(folder):
        toolchain = [
            f"-DCMAKE_{language}_{name}={value}"
            for language, compiler in (("C", "clang-22"), ("CXX", "clang++-22"))
            for name, value in (("COMPILER", compiler), ("COMPILER_TARGET", "riscv64-linux-gnu"))
        ]
        system = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -static"]
        run("cmake", "-GNinja", "-S", source(), "-B", folder, *toolchain, *system, *definitions)

    def command(folder, launcher):
        value = "".join(map(str, launcher))
        run(
            "cmake", folder, *(f"-DCMAKE_{name}_COMPILER_LAUNCHER={value}" for name in ("C", "CXX"))
        )
        return ["ninja", "--quiet", JOBS, *targets]

    return Project(configure, command)


def zlib(folder):
    copy_of("zlib")(folder)
    tools = dict(tool.split("=") for tool in BINUTILS)
    variables = {**os.environ, **tools, "CC": LINUX, "LDFLAGS": "-fuse-ld=lld -static"}
    run("./configure", "--static", cwd=folder, env=variables)


def sqlite(folder):
    tools = [f"CC={LINUX}", "LDFLAGS=-fuse-ld=lld", "BUILD_CC=gcc", *BINUTILS]
    options = ["--host=riscv64-linux-gnu", "--disable-shared", "--disable-tcl"]
    run(source_of("sqlite3") / "configure", *options, *tools, cwd=folder)
    run("make", JOBS, "sqlite3.c", cwd=folder)


def ffmpeg(folder):
    options = "--enable-cross-compile --arch=riscv64 --target-os=linux --disable-everything"
    codecs = "--disable-autodetect --disable-doc --enable-decoder=flac,mjpeg,mp3,vorbis"
    tools = [f"--{tool}=llvm-{tool}-22" for tool in ("ar", "nm", "ranlib", "strip")]
    tools += [f"--cc={LINUX}", "--extra-ldflags=-fuse-ld=lld"]
    run(source_of("ffmpeg") / "configure", *options.split(), *codecs.split(), *tools, cwd=folder)


KERNEL = ["LLVM=-22", "ARCH=riscv", "HOSTCC=gcc"]
KERNEL_SAMPLE = """kernel/fork.o kernel/signal.o kernel/time/hrtimer.o mm/memory.o mm/slub.o
    fs/namei.o fs/ext4/inode.o net/ipv4/tcp.o lib/vsprintf.o drivers/tty/tty_io.o
    drivers/virtio/virtio_ring.o arch/riscv/kernel/""".split()


def linux(folder):
    tree = source_of("linux-source-6.1")
    run("make", "-C", tree, f"O={folder}", JOBS, *KERNEL, "defconfig", "prepare")


RV32 = "clang-22 --target=riscv32-unknown-elf"


def newlib(folder):
    # Its code is from before clang made errors of these.
    flags = "-Os -g -Wno-error=implicit-function-declaration -Wno-error=int-conversion"
    options = ["--host=riscv32-unknown-elf", "--disable-multilib", f"CC={RV32}", *BINUTILS]
    script = source_of("newlib-source") / "newlib/configure"
    run(script, *options, f"CFLAGS={flags}", cwd=folder)


def newlib_command(folder, launcher):
    # Its Makefiles hand down only this setting of the compiler, and none from the command line.
    makefile, setting = folder / "Makefile", "\nCC_FOR_NEWLIB = "
    words = "".join(f"{word} " for word in launcher)
    makefile.write_text(makefile.read_text().replace(setting, setting + words))
    return MAKE


def kernels(commands):
    """For sources that have no build system. `commands` gives each one's arguments, by name."""

    def configure(folder):
        rules = "".join(
            f"all: {name}.o\n{name}.o:\n\t$(CC) {shlex.join(words)} -MD -c -o $@\n"
            for name, words in commands().items()
        )
        (folder / "Makefile").write_text(rules)

    return Project(configure, make(compiler="clang-22"))


def corpus_words(module):
    words = (ensure_corpus() / f"cmd/{module}.args").read_text().splitlines()
    return [word for word in words if word != "-w"]


def darktable():
    *flags, example = corpus_words("darktable-basic-gfx90a")
    return {path.stem: [*flags, str(path)] for path in sorted(Path(example).parent.glob("*.cl"))}


def rocprim():
    words = corpus_words("rocprim-scan-gfx90a")
    flags = [word for word in words if word.startswith(("-O", "-D", "-I", "-std", "-m", "--rocm"))]
    flags.remove("-O2")
    flags = ["-O3", *(flag for flag in flags if flag != "-mlink-builtin-bitcode")]
    libraries = [Path(word) for word in words if word.endswith(".bc")]
    flags.append(f"--hip-device-lib-path={libraries[0].parent}")
    for gpu in ("gfx908", "gfx90a"):
        flags.append(f"--offload-arch={gpu}")
        for library in libraries:
            flags += [f"-Xarch_{gpu}", f"--hip-device-lib={library.name.replace('90a', gpu[3:])}"]
    sources = sorted((ensure_corpus() / "src").glob("rocprim-*.hip"))
    return {path.stem: [*flags, str(path)] for path in sources}


def fmt():
    """Debian has taken its copy of GoogleTest out."""
    tests = source_of("fmtlib") / "test"
    (tests / "gtest").mkdir(exist_ok=True)
    (tests / "gtest/CMakeLists.txt").write_text(
        f"set(from {ensure_corpus()}/pkg/usr/src/googletest)\n"
        "add_library(gtest ${from}/googletest/src/gtest-all.cc"
        " ${from}/googlemock/src/gmock-all.cc)\n"
        "foreach(part googletest googlemock)\n"
        "  target_include_directories(gtest PUBLIC ${from}/${part} ${from}/${part}/include)\n"
        "endforeach()\n"
    )
    return tests.parent


FMT_TESTS = "args color compile core ostream ranges".split()

PROJECTS = {
    "Lua": Project(
        copy_of("lua5.4"),
        make(
            "linux",
            "AR=llvm-ar-22 rcu",
            "RANLIB=llvm-ranlib-22",
            "MYLDFLAGS=-fuse-ld=lld -static",
            compiler=LINUX + " -std=gnu99",
        ),
        check=check_lua,
    ),
    "zlib": Project(zlib, make(), check=check_zlib),
    "zstd": Project(copy_of("libzstd"), make("-C", "lib", "libzstd.a", "BUILD_DIR=obj", *BINUTILS)),
    "SQLite": Project(
        sqlite, make("LIBTOOL=./libtool --silent", "libsqlite3.la"), check=check_sqlite
    ),
    "FFmpeg": Project(ffmpeg, make("libavcodec/libavcodec.a", "libavutil/libavutil.a")),
    "Linux": Project(linux, make(*KERNEL, compiler="clang-22"), KERNEL_SAMPLE, setup="prepare"),
    "newlib": Project(newlib, newlib_command),
    "fmt": cmake(fmt, targets=[f"{name}-test" for name in FMT_TESTS]),
    "GoogleTest": cmake(
        lambda: ensure_corpus() / "pkg/usr/src/googletest",
        "-DCMAKE_BUILD_TYPE=RelWithDebInfo",
        "-Dgtest_build_samples=ON",
    ),
    "darktable": kernels(darktable),
    "rocPRIM": kernels(rocprim),
}


class Build:
    """A project that has been configured once, and is built afresh in one folder each time."""

    def __init__(self, name, scratch):
        self.project = PROJECTS[name]
        self.folder = scratch / name
        self._clean = scratch / f"{name}.clean"
        self.folder.mkdir()
        self.project.configure(self.folder)
        self.folder.rename(self._clean)

    def restore(self):
        """Empties the folder of what was built, and returns it."""
        shutil.rmtree(self.folder, ignore_errors=True)
        run("cp", "-a", self._clean, self.folder)
        return self.folder

    def prepare(self, launcher, env):
        """Restores the folder, and returns the command that builds it."""
        command = self.project.command(self.restore(), launcher)
        if self.project.setup:
            self.run([*command, self.project.setup], env)
        return [*command, *self.project.targets]

    def run(self, command, env):
        """Returns the build's messages, whose order is left to chance."""
        result = run(*command, cwd=self.folder, env=env, timeout=3600)
        return sorted((result.stdout + result.stderr).splitlines())

    def products(self):
        files = (path for path in self.folder.rglob("*") if path.suffix in PRODUCTS)
        return {str(path): path.read_bytes() for path in files if path.is_file()}


def share_served(counts):
    """Of the commands that compile for one of Kiln's targets: how many were served, and all."""
    others = {"direct", "no compile", "other target", "other compiler", "command failed"}
    return counts["served"], sum(count for how, count in counts.items() if how not in others)
