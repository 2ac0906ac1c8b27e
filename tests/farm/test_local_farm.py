"""Real clients, through HAProxy with TLS, to two daemons that share Redis."""

import itertools
import socket
import ssl
import struct
import subprocess
import threading

import grpc
import psutil
import pytest

from farm.local_farm import LOCAL_FARM, Farm
from support.daemon import has_ended
from support.modules import ENDLESS, SMALL, large_module, write
from support.tools import BIN, BUILD, CASES, RV64GCV, run, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with Farm(tmp_path_factory.mktemp("a farm")) as running:
        yield running


def test_one_connection_reaches_both_daemons_and_the_second_hits_what_the_first_compiled(farm):
    client = subprocess.Popen(
        [BUILD / "tests/load_clients", "1"],
        env=farm.kiln.env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )

    def compile_once():
        print(f"0\t{SMALL}\t; for both\t", file=client.stdin, flush=True)
        sockets = psutil.Process(client.pid).connections
        _, cache, digest = client.stdout.readline().split()
        [connection] = sockets()
        return cache, digest, connection.laddr

    def calls():
        return [d.metrics()['kiln_requests_total{outcome="compiled"}'] for d in farm.daemons]

    shared_hit = 'kiln_cache_lookups_total{kind="result",tier="shared",result="hit"}'
    before, writes, hits = (
        calls(),
        farm.total("kiln_shared_cache_writes_total"),
        farm.total(shared_hit),
    )
    cache, digest, connection = compile_once()
    assert cache == "miss"
    wait_for(lambda: farm.total("kiln_shared_cache_writes_total") > writes, "the write to Redis")
    assert {compile_once() for _ in range(9)} == {("hit", digest, connection)}
    client.communicate()

    assert all(now > then for now, then in zip(calls(), before))
    assert farm.total(shared_hit) == hits + 1


def test_the_proxy_lets_an_upload_fill_a_long_link(farm):
    context = ssl.create_default_context(cafile=farm.kiln.env["KILN_TLS_CA"])
    context.set_alpn_protocols(["h2"])
    host = farm.kiln.env["KILN_SERVER"].rsplit(":", 1)[0]
    with context.wrap_socket(
        socket.create_connection((host, farm.port)), server_hostname=host
    ) as tls:
        tls.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0")
        reply = tls.makefile("rb")
        length = int.from_bytes(reply.read(9)[:3], "big")
        settings = dict(struct.iter_unpack(">HI", reply.read(length)))
    initial_window, round_trip = settings.get(4, 65535), 0.04
    assert initial_window / round_trip > 50e6


def test_a_launcher_gets_clangs_object(farm, tmp_path):
    command = ["clang-22", *RV64GCV, "-O2", "-c", CASES / "builds/two-functions.c", "-o"]
    run(*command, tmp_path / "clang.o")
    run(BIN / "kiln-cc", *command, tmp_path / "kiln.o", env=farm.client(KILN_STRICT=1).env)
    assert (tmp_path / "kiln.o").read_bytes() == (tmp_path / "clang.o").read_bytes()


def test_a_large_module_streams_both_ways(farm, kiln, tmp_path):
    module = large_module(tmp_path / "m.ll", 20)
    assert farm.kiln.compile(module) == kiln.compile(module)


def test_a_reply_comes_whole_though_the_caller_is_slow_to_close_its_side(farm, api):
    """If the daemon ended the call first, HAProxy would drop the rest of the reply."""
    module = CASES / "bad-input/large-reply.ll"
    token = (farm.folder / "read-write.token").read_text().strip()
    headers = [("authorization", f"Bearer {token}"), ("kiln-half-closes", "1")]
    trust = grpc.ssl_channel_credentials((farm.folder / "cert.pem").read_bytes())
    expected = farm.kiln.compile(module)
    has_object = threading.Event()

    def requests():
        request = {"inputs": [{"name": str(module), "data": module.read_bytes()}]}
        yield api.CompileStreamRequest(request=request)
        has_object.wait()

    options = [("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(f"127.0.0.1:{farm.port}", trust, options) as channel:
        reply = b""
        try:
            for message in api.CompilerStub(channel).CompileStream(requests(), metadata=headers):
                reply += message.response_chunk
                if len(reply) > len(expected):
                    has_object.set()
        finally:
            has_object.set()
    assert api.CompileResponse.FromString(reply).outputs[0].data == expected


def test_a_caller_that_leaves_stops_its_job(farm):
    client = farm.kiln.start("compile", *ENDLESS, "-o/dev/null")
    wait_for(lambda: farm.total("kiln_running_jobs") == 1, "the job to start")
    client.kill()
    client.communicate()
    wait_for(lambda: farm.total("kiln_running_jobs") == 0, "the job to be stopped")


def test_a_streamed_job_outlives_its_daemon(kiln, tmp_path):
    module = large_module(tmp_path / "m.ll", 2)
    with Farm(tmp_path / "farm") as farm:
        workers = {daemon: daemon.process.children() for daemon in farm.daemons}
        for worker in itertools.chain(*workers.values()):
            worker.suspend()
        client = farm.kiln.start("compile", module, "-o", tmp_path / "m.o")
        [doomed] = wait_for(
            lambda: [d for d in farm.daemons if d.metrics()["kiln_running_jobs"]], "the job"
        )
        del workers[doomed]
        doomed.process.kill()
        for worker in itertools.chain(*workers.values()):
            worker.resume()
        assert client.communicate(timeout=300) == ("", "") and client.returncode == 0
        assert f"{doomed.name} /kiln.v1.Compiler/" in (farm.folder / "haproxy.log").read_text()
    assert (tmp_path / "m.o").read_bytes() == kiln.compile(module)


def test_the_daemons_check_the_callers_token(farm, tmp_path):
    wrong = write(tmp_path, "0" * 64, "token")
    for token in (None, wrong):
        result = farm.client(KILN_TOKEN_FILE=token)("compile", SMALL, "-o/dev/null", status=1)
        assert "token" in result.stderr
    assert "admin" in farm.kiln("cache", "clear", status=1).stderr
    farm.client(KILN_TOKEN_FILE=farm.folder / "admin.token")("cache", "clear")


def test_no_secret_is_in_a_log_or_a_command_line(farm):
    farm.kiln.compile(SMALL)
    processes = psutil.Process(farm.script.pid).children()
    public = "".join(path.read_text() for path in farm.folder.glob("*.log"))
    public += str([process.cmdline() for process in processes])
    for name in ("cache-key", "redis-password", "read-write.token", "admin.token"):
        assert (farm.folder / name).read_text().strip() not in public


def test_the_script_refuses_what_it_would_harm(farm, tmp_path):
    assert "already running" in run(LOCAL_FARM, farm.folder, status=1).stderr
    taken = run(LOCAL_FARM, "--port", farm.port, tmp_path / "second", status=1)
    assert "redis did not start" in taken.stderr and "already in use" in taken.stderr
    assert "other files" in run(LOCAL_FARM, tmp_path, status=1).stderr
    assert "usage" in run(LOCAL_FARM, "--daemons", "two", status=2).stderr


def test_the_script_stops_all_that_it_started(tmp_path):
    with Farm(tmp_path) as farm:
        processes = psutil.Process(farm.script.pid).children(recursive=True)
        farm.script.terminate()
        assert farm.script.wait(timeout=60) == 0
        wait_for(lambda: all(map(has_ended, processes)), "the farm to end")
