"""Limits hold, and a program that is short of memory or tasks waits or says so."""

import json
import re
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path

import grpc
import pytest

from support.daemon import Daemon
from support.farm import client
from support.modules import SMALL, numbered
from support.slow_link import SlowLink
from support.tools import BIN, BUILD, CASES, RV64GCV, Kiln, in_parallel, run, wait_for
from support.users import AS_ROOT, as_user

pytestmark = pytest.mark.slow

MIB = 1 << 20


def peak_bytes(daemon):
    status = Path(f"/proc/{daemon.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) << 10


@pytest.mark.parametrize(
    "method, compression",
    [
        ("kiln.v1.Compiler/Compile", "Gzip"),
        ("kiln.v1.Compiler/CompileStream", "Deflate"),
        ("grpc.health.v1.Health/Check", "Gzip"),
        ("kiln.v1.Compiler/Compile", "NoCompression"),
    ],
)
def test_a_message_that_is_too_large_is_refused_within_the_daemons_memory(method, compression):
    with Daemon("--memory=128MiB") as daemon:
        channel = grpc.insecure_channel(daemon.address, compression=grpc.Compression[compression])
        with channel, pytest.raises(grpc.RpcError) as caught:
            channel.unary_unary(f"/{method}")(bytes(200 * MIB), timeout=120)
        assert caught.value.code() != grpc.StatusCode.DEADLINE_EXCEEDED
        assert peak_bytes(daemon) < 128 * MIB
        daemon.kiln.compile(SMALL)


def test_a_compressed_request_is_served_up_to_the_limit(api, daemon):
    def compile_padded(size):
        request = api.CompileRequest(inputs=[{"data": SMALL.read_bytes().ljust(size)}])
        assert len(zlib.compress(request.SerializeToString())) < MIB
        with grpc.insecure_channel(daemon.address, compression=grpc.Compression.Gzip) as channel:
            return api.CompilerStub(channel).Compile(request, timeout=120)

    assert compile_padded(16 * MIB - 100).outcome == api.CompileResponse.COMPILED
    with pytest.raises(grpc.RpcError) as caught:
        compile_padded(16 * MIB)
    assert caught.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED


@pytest.mark.parametrize("limit", ["--as", "--data"])
def test_a_daemon_fits_itself_to_a_limit_on_memory(kiln, tmp_path, limit):
    modules = [numbered(tmp_path, number) for number in range(40)]
    with Daemon("--workers=2", prefix=["prlimit", f"{limit}={500 * MIB}"]) as daemon:
        objects = in_parallel(lambda m: daemon.kiln.compile(m, "--incremental"), modules, 40)
        assert objects[-1] == kiln.compile(modules[-1], "--incremental")
        assert int(daemon.kiln.status()["limits"]["jobMemoryBytes"]) < 500 * MIB
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0


def test_a_daemon_that_cannot_fit_says_so():
    command = ["prlimit", f"--as={300 * MIB}", BIN / "kilnd", "--listen=127.0.0.1:0"]
    assert "`ulimit -v`" in run(*command, env=Kiln().env, status=1).stderr


def test_a_client_that_runs_out_of_memory_says_so(kiln, tmp_path):
    with (tmp_path / "large.ll").open("w") as file:
        file.truncate(300 * MIB)
    for command in (["compile", file.name], ["report", file.name], ["replay", file.name]):
        limited = ["prlimit", f"--as={200 * MIB}", BIN / "kiln", *command]
        assert "out of memory; raise `ulimit -v`" in run(*limited, env=kiln.env, status=1).stderr


@pytest.fixture
def open_folder(public):
    folder = Path(tempfile.mkdtemp(dir=public))
    shutil.copyfile(SMALL, folder / "m.ll")
    shutil.copyfile(CASES / "builds/two-functions.c", folder / "a.c")
    run("chmod", "-R", "a+rwX", folder)
    return folder


def with_tasks(count):
    """Root has no such limit, and a user's counts all of that user's tasks."""
    return [*as_user(61100 + count), "prlimit", f"--nproc={count}"]


@pytest.mark.parametrize("tasks", [1, 2, 4, 30])
def test_a_client_that_is_short_of_tasks_compiles_or_says_so(public, open_folder, tasks):
    with Daemon(listen="127.0.0.1:0") as daemon:
        options = {"env": Kiln(KILN_SERVER=daemon.address).env, "cwd": open_folder}
        result = run(
            *with_tasks(tasks), public / "bin/kiln", "compile", "m.ll", status=None, **options
        )
        assert (result.returncode, "`ulimit -u`" in result.stderr) in [(0, False), (1, True)]
        assert result.returncode == 0 or tasks < 30

        # A launcher has clang to fall back on.
        clang = ["clang-22", *RV64GCV, "-O2", "-c", "a.c", "-o"]
        run(*with_tasks(tasks), public / "bin/kiln-cc", *clang, "a.o", **options)
        run(*clang, "clang.o", **options)
        assert (open_folder / "a.o").read_bytes() == (open_folder / "clang.o").read_bytes()


@pytest.mark.parametrize("tasks", [1, 6, 20, 31, 32, 33, 40])
def test_a_daemon_that_is_short_of_tasks_serves_or_says_so(public, open_folder, tasks):
    address, log = f"unix:{open_folder}/socket", open_folder / "log"
    command = [*with_tasks(tasks), public / "bin/kilnd", "--listen", address, "--workers=2"]
    command += ["--cache-dir", open_folder / "cache"]
    with log.open("w") as file:
        daemon = subprocess.Popen(command, stderr=file, env=Kiln().env, umask=0)
    try:
        wait_for(lambda: daemon.poll() is not None or "listening" in log.read_text(), "the start")
        if daemon.poll() is not None:
            assert daemon.returncode == 1 and "`ulimit -u`" in log.read_text() and tasks < 40
            return
        modules = [numbered(open_folder, number) for number in range(12)]
        Kiln(KILN_SERVER=address)("compile", *modules, "--incremental", "-j6", "-o", open_folder)
        run(*AS_ROOT, "kill", daemon.pid)
        assert daemon.wait(60) == 0
    finally:
        if daemon.poll() is None:
            run(*AS_ROOT, "kill", "-KILL", daemon.pid)


def test_an_upload_outlasts_the_keepalive_on_a_slow_link(kiln, tmp_path):
    module = tmp_path / "m.ll"
    module.write_bytes(SMALL.read_bytes().ljust(MIB - 1000))
    with Daemon(listen="127.0.0.1:0") as daemon, SlowLink(daemon.address, 60_000) as link:
        assert client(daemon, KILN_SERVER=link.address).compile(module) == kiln.compile(module)
        assert json.loads(daemon.kiln("status", "--json").stdout)["finishedJobs"] == {
            "compiled": "1"
        }


@pytest.mark.parametrize("listen", [None, "127.0.0.1:0"])
def test_an_idle_client_does_not_hold_up_a_drain(listen):
    with Daemon(listen=listen) as daemon:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [BUILD / "tests/load_clients", "1"], env=daemon.kiln.env, **pipes
        ) as idle:
            print(f"0\t{SMALL}\t; once\t", file=idle.stdin, flush=True)
            assert "miss" in idle.stdout.readline()
            daemon.process.terminate()
            # gRPC would wait until the daemon's own limit of ten seconds.
            assert daemon.process.wait(8) == 0
