"""GoogleTest and its samples, built for riscv64 by real build tools as docs/builds.md says."""

import shutil
import subprocess

import psutil
import pytest

from support.daemon import Daemon
from support.launcher import counts, growth
from support.tools import BIN, CASES, RV64GCV, Kiln, qemu, run, wait_for

pytestmark = pytest.mark.slow

LAUNCHER = [f"-DCMAKE_CXX_COMPILER_LAUNCHER={BIN}/kiln-cc"]
# The library, its main, ten samples, and four builds of the files that they test.
COMPILES = 16


def configure(corpus, checkout, build_type, *definitions, flags=""):
    shutil.copytree(corpus / "pkg/usr/src/googletest", checkout)
    run(
        "cmake",
        "-S",
        checkout,
        "-B",
        checkout / "out",
        "-GNinja",
        "-DCMAKE_SYSTEM_NAME=Linux",
        "-DCMAKE_C_COMPILER=clang-22",
        "-DCMAKE_CXX_COMPILER=clang++-22",
        "-DCMAKE_C_COMPILER_TARGET=riscv64-linux-gnu",
        "-DCMAKE_CXX_COMPILER_TARGET=riscv64-linux-gnu",
        f"-DCMAKE_CXX_FLAGS=-ffile-prefix-map={checkout}=. -w {flags}",
        "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -static",
        f"-DCMAKE_BUILD_TYPE={build_type}",
        "-DBUILD_GMOCK=OFF",
        "-Dgtest_build_samples=ON",
        *definitions,
    )
    return checkout / "out"


def assert_samples_pass(build):
    samples = sorted(build.glob("googletest/sample*_unittest"))
    assert len(samples) == 10
    for sample in samples:
        qemu(sample)


@pytest.mark.parametrize("build_type", ["Release", "Debug"])
def test_cmake_builds_it_and_a_second_checkout_is_all_hits(corpus, tmp_path, build_type):
    with Daemon() as daemon:

        def build(name):
            folder = configure(corpus, tmp_path / name, build_type, *LAUNCHER)
            return growth(
                daemon.kiln,
                lambda: run("ninja", "-C", folder, env={**daemon.kiln.env, "KILN_STRICT": "1"}),
            )

        assert build("first")["served"] == COMPILES
        assert_samples_pass(tmp_path / "first/out")
        assert build("second") == {"served": COMPILES, "hits": COMPILES}


def test_it_links_through_kiln_dtlto_and_a_second_link_is_all_hits(corpus, tmp_path):
    folder = configure(corpus, tmp_path / "source", "Release", flags="-flto=thin")
    run(
        "cmake",
        folder,
        "-DCMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld -static " f"-fthinlto-distributor={BIN}/kiln-dtlto",
    )
    with Daemon() as daemon:

        def link():
            run("ninja", "-C", folder, env={**daemon.kiln.env, "KILN_STRICT": "1"})

        jobs = growth(daemon.kiln, link)["served"]
        assert_samples_pass(folder)
        linked = {path: path.read_bytes() for path in folder.glob("googletest/sample*_unittest")}
        for sample in linked:
            sample.unlink()
        assert growth(daemon.kiln, link) == {"served": jobs, "hits": jobs} and jobs > 30
        assert all(path.read_bytes() == data for path, data in linked.items())

    def functions(program):
        listing = run("llvm-nm-22", "--print-size", "--defined-only", program).stdout
        return sorted(line.split()[1:] for line in listing.splitlines() if " t " in line.lower())

    # The same functions, of the same sizes, as from LLD's own ThinLTO.
    sample = "googletest/sample6_unittest"
    ours = functions(folder / sample)
    command = run("ninja", "-t", "commands", sample, cwd=folder).stdout.splitlines()[-1]
    run("sh", "-c", command.replace(f"-fthinlto-distributor={BIN}/kiln-dtlto", ""), cwd=folder)
    assert ours == functions(folder / sample)


@pytest.fixture
def project(tmp_path):
    """Twelve sources and a Makefile, with the objects that clang makes of them in expected/."""
    for name in ("work", "expected"):
        (tmp_path / name).mkdir()
        for number in range(12):
            (tmp_path / name / f"part{number}.c").write_text(
                f"int part = {number};\n" + (CASES / "programs/vectors.c").read_text()
            )
        (tmp_path / name / "Makefile").write_text(
            f"CFLAGS = -O2 {' '.join(RV64GCV)}\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n"
        )
    run("make", "-j2", "CC=clang-22", cwd=tmp_path / "expected")
    return tmp_path / "work"


def assert_objects_are_clangs(project):
    def objects(folder):
        return {path.name: path.read_bytes() for path in folder.glob("*.o")}

    assert objects(project) == objects(project.parent / "expected") != {}


@pytest.mark.parametrize(
    "compiler, variables",
    [(f"{BIN}/kiln-cc clang-22", {}), ("ccache clang-22", {"CCACHE_PREFIX": f"{BIN}/kiln-cc"})],
    ids=["make", "ccache"],
)
def test_make_alone_and_behind_ccache(project, compiler, variables):
    with Daemon() as daemon:
        run(
            "make",
            "-j2",
            f"CC={compiler}",
            cwd=project,
            env={**daemon.kiln.env, **variables, "KILN_STRICT": "1"},
        )
        assert counts(daemon.kiln)["served"] == 12
    assert_objects_are_clangs(project)


def test_a_build_survives_its_server_being_killed(project):
    with Daemon() as daemon:
        make = subprocess.Popen(
            ["make", "-sj2", f"CC={BIN}/kiln-cc clang-22"], cwd=project, env=daemon.kiln.env
        )
        wait_for(lambda: "job=2" in daemon.log(), "the build to be under way")
        daemon.process.kill()
        assert make.wait() == 0
        assert counts(daemon.kiln)["service away"] > 0
    assert_objects_are_clangs(project)


def test_a_strict_build_survives_its_private_daemon_being_killed(project, tmp_path):
    kiln = Kiln(XDG_RUNTIME_DIR=tmp_path, XDG_CACHE_HOME=tmp_path, KILN_STRICT=1)
    make = subprocess.Popen(
        ["make", "-sj2", f"CC={BIN}/kiln-cc clang-22"], cwd=project, env=kiln.env
    )
    try:
        wait_for(lambda: list(project.glob("*.o")), "the build to be under way")
        first = kiln.status()["pid"]
        psutil.Process(first).kill()
        assert make.wait() == 0 and kiln.status()["pid"] != first
    finally:
        kiln("stop")
    assert_objects_are_clangs(project)
