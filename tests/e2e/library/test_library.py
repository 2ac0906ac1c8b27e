"""The library as a user installs it."""

import pytest

from support.modules import SMALL
from support.tools import BUILD, ROOT, Kiln, run

pytestmark = pytest.mark.slow


def test_the_example_builds_against_an_installed_kiln(kiln, tmp_path):
    prefix = tmp_path / "prefix"
    run("cmake", "--install", BUILD, "--prefix", prefix)
    run(
        "cmake",
        "-S",
        ROOT / "client/examples",
        "-B",
        tmp_path / "build",
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run("cmake", "--build", tmp_path / "build")
    example = tmp_path / "build/compile_file"
    assert "llvm::" not in run("llvm-nm-22", "-C", example).stdout
    assert "grpc" not in "".join(path.read_text() for path in prefix.rglob("*.h")).replace(
        "gRPC", ""
    )

    env = Kiln(PATH=prefix / "bin", XDG_RUNTIME_DIR=tmp_path, XDG_CACHE_HOME=tmp_path).env
    try:
        assert "scale: " in run(example, SMALL, tmp_path / "m.o", env=env).stdout
    finally:
        run(prefix / "bin/kiln", "stop", env=env)
    assert (tmp_path / "m.o").read_bytes() == kiln.compile(SMALL)
