"""What an operator sees and sets: metrics, probes, the JSON log and the configuration file."""

import json
import os
import pwd
import re
import shutil
import socket
from pathlib import Path

import grpc
import pytest

from support.daemon import Daemon
from support.farm import Redis, fetch, metrics
from support.modules import CRASHING, ENDLESS, SMALL, write
from support.tools import BIN, ROOT, Kiln, run, wait_for

pytestmark = pytest.mark.slow

METRICS = "--metrics-listen=127.0.0.1:0"


def lookups(figures, tier, result):
    return figures[f'kiln_cache_lookups_total{{kind="result",tier="{tier}",result="{result}"}}']


def test_metrics_count_outcomes_tiers_and_times():
    with Redis() as redis, Daemon(METRICS, *redis.flags) as daemon:
        at_start = metrics(daemon)
        daemon.kiln.compile(SMALL)
        daemon.kiln.compile(SMALL)
        wait_for(redis.keys, "the write")
        daemon.kiln("cache", "clear")
        daemon.kiln.compile(SMALL)
        daemon.kiln.reply(*CRASHING, status=1)
        figures = metrics(daemon)
    assert figures.keys() == at_start.keys()
    for tier, expected in {"disk": [1, 3], "shared": [1, 2]}.items():
        assert [lookups(figures, tier, result) for result in ("hit", "miss")] == expected
    assert {
        'kiln_requests_total{outcome="compiled"}': 3,
        'kiln_requests_total{outcome="crashed"}': 1,
        'kiln_cache_answers_total{result="hit"}': 2,
        'kiln_request_duration_seconds_count{cache="hit"}': 2,
        'kiln_queue_wait_seconds_count{priority="batch"}': 2,
        "kiln_shared_cache_up": 1,
        "kiln_shared_cache_writes_total": 1,
    }.items() <= figures.items()
    assert figures["process_resident_memory_bytes"] > 1 << 20

    names = {re.sub(r"(_bucket|_count|_sum)?(\{.*)?$", "", series) for series in figures}
    manual = (ROOT / "docs/daemon.md").read_text()
    # test_access.py has the one that takes TLS.
    names.add("kiln_certificate_expiry_timestamp_seconds")
    assert names == set(re.findall(r"`((?:kiln|process)_\w+)", manual))


def test_restarts_are_counted_and_a_drain_is_alive_but_not_ready():
    with Daemon(METRICS, "--workers=1") as daemon:
        assert [fetch(daemon, p)[0] for p in ("/healthz", "/readyz", "/")] == [200, 200, 404]
        client = daemon.kiln.start("compile", *ENDLESS, "-o/dev/null")
        [job] = daemon.busy_workers()
        daemon.workers()[0].kill()
        job.kill()
        for name in ("kiln_job_reruns_total", "kiln_worker_restarts_total"):
            wait_for(lambda: metrics(daemon)[name] == 1, name)
        daemon.process.terminate()
        wait_for(lambda: fetch(daemon, "/readyz") == (503, "draining\n"), "the drain")
        assert fetch(daemon, "/healthz")[0] == 200 and metrics(daemon)["kiln_draining"] == 1
        client.kill()
        client.communicate()
        assert daemon.process.wait(60) == 0


def test_a_metrics_port_that_is_taken_stops_the_start(tmp_path):
    with Daemon(listen="127.0.0.1:0") as other:
        flags = [f"--listen=unix:{tmp_path}/s", "--no-cache", "--metrics-listen", other.address]
        assert "cannot serve metrics" in run(BIN / "kilnd", *flags, status=1).stderr


def test_the_json_log_has_each_calls_id(api, tmp_path):
    name = 'a\n","outcome":"forged\\ é.ll'
    with Daemon("--log-format=json") as daemon:
        reply = daemon.kiln.reply(write(tmp_path, SMALL.read_text(), name))
        channel = grpc.insecure_channel(daemon.address)
        compiler = api.CompilerStub(channel)
        ids = [
            dict(
                compiler.Compile.future(
                    api.CompileRequest(priority="INTERACTIVE"), metadata=[("x-request-id", given)]
                ).trailing_metadata()
            )["kiln-request-id"]
            for given in ("7F00:1-a", 'x" y')
        ]
        channel.close()
        daemon.kiln("stop")
        assert daemon.process.wait(60) == 0
        lines = [json.loads(line) for line in daemon.log().splitlines()]
    assert all({"time", "level", "message"} <= line.keys() for line in lines)
    jobs = [line for line in lines if line["message"] == "job"]
    assert [job["request_id"] for job in jobs] == [reply["requestId"], *ids]
    assert ids[0] == "7F00:1-a" and re.fullmatch("[0-9a-f]{16}", ids[1])
    assert (jobs[0]["module"], jobs[0]["outcome"]) == (str(tmp_path / name), "compiled")
    assert jobs[0]["out_bytes"] > 0 and jobs[0]["caller"] == pwd.getpwuid(os.geteuid()).pw_name
    assert (jobs[1]["priority"], jobs[1]["outcome"]) == ("interactive", "invalid_argument")


def test_a_flag_beats_the_environment_and_that_beats_the_file(tmp_path):
    text = f"""\ufeff# Saved on Windows.
listen = "unix:{tmp_path}/unused"
workers = 3
queue-jobs = 5
max-input = 2 MiB  # Small.
job-timeout='90s'
cache-dir = "{tmp_path}/a#b é"
no-cache = false
"""
    config = tmp_path / "kilnd.conf"
    config.write_bytes(text.replace("\n", "\r\n").encode())
    variables = ["env", "KILND_WORKERS=2", "KILND_QUEUE_JOBS=6"]
    with Daemon("--config", config, "--workers=1", prefix=variables) as daemon:
        limits = daemon.kiln.status()["limits"]
        folder = json.loads(daemon.kiln("cache", "stats", "--json").stdout)["cache"]["folder"]
    assert (limits["workers"], limits["queueJobs"], limits["jobTimeoutSeconds"]) == (1, 6, 90)
    assert (limits["maxInputBytes"], Path(folder)) == (str(2 << 20), tmp_path / "a#b é")
    run(BIN / "kilnd", "--check", "--config", config, env=Kiln().env)
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize(
    "text, says",
    [
        ("wrokers = 2", ":2: 'wrokers' is not a setting"),
        ("workers = 0", ":2: --workers"),
        ("job-timeout = soon", ":2: --job-timeout: 'soon' is not a duration"),
        ("workers: 2", ":2: write NAME = VALUE"),
        ("listen = unix:t", ":2: listen is set twice"),
        ("allow-insecure = perhaps", ":2: "),
        ("config = other", "'config' is not a setting"),
        ("cache-dir = ~bob/kiln", ":2: --cache-dir: cannot tell whose home"),
    ],
)
def test_a_wrong_line_is_named(tmp_path, text, says):
    config = write(tmp_path, f"listen = unix:s\n{text}", "kilnd.conf")
    assert says in run(BIN / "kilnd", "--check", "--config", config, status=2).stderr


@pytest.mark.parametrize("word", ["false", "no", "0", "off"])
def test_a_switch_that_is_off_is_off(tmp_path, word):
    config = write(tmp_path, f'listen = "0.0.0.0:0"\nallow-insecure = {word}', "kilnd.conf")
    run(BIN / "kilnd", "--check", "--config", config, status=2)
    env = Kiln(KILND_ALLOW_INSECURE=word).env
    run(BIN / "kilnd", "--check", "--listen=0.0.0.0:0", env=env, status=2)


@pytest.mark.parametrize(
    "flags, says",
    [
        ("--listen=127.0.0.1:7420 --metrics-listen=0.0.0.0:7420", "has the port of --listen"),
        ("--listen=unix:absent/s", "there is no folder"),
        ("--listen=unix:s --memory=8", "give a unit"),
        ("--listen=unix:s --job-memory=2", "--job-memory is 2 bytes"),
        ("--listen=unix:s --cache-size=10", "--cache-size is 10 bytes"),
        ("--listen=unix:s --cache-dir=file/cache", "is not a folder"),
        ("--listen=unix:s --shared-cache-key-file=file", "give --shared-cache"),
    ],
)
def test_a_check_fails_for_a_daemon_that_would_be_of_no_use(tmp_path, flags, says):
    write(tmp_path, "k" * 32, "file")
    assert says in run(BIN / "kilnd", "--check", *flags.split(), cwd=tmp_path, status=2).stderr


def test_a_check_looks_for_the_worker(tmp_path):
    alone = shutil.copy(BIN / "kilnd", tmp_path)
    assert "kiln-worker" in run(alone, "--check", "--listen=127.0.0.1:0", status=2).stderr


def test_the_metrics_port_is_free_once_the_log_says_stopped():
    with Daemon(METRICS) as daemon:
        port = int(re.search(r"serving metrics on .*:(\d+)", daemon.log())[1])
        daemon.process.terminate()
        wait_for(lambda: "stopped" in daemon.log(), "the stop")
        socket.create_server(("127.0.0.1", port)).close()
