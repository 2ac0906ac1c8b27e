"""kilnd: listening, its queue, its log and its drain."""

import re
import signal
import subprocess

import pytest

from support.daemon import Daemon
from support.modules import CRASHING, ENDLESS, SMALL, large_module
from support.tools import BIN, Kiln, run, wait_for


def test_tcp_on_loopback_even_behind_a_proxy():
    with Daemon(listen="127.0.0.1:0") as daemon:
        # The proxy is this same daemon's port, which does not speak HTTP/1.
        proxy = f"http://{daemon.address}"
        kiln = Kiln(KILN_SERVER=daemon.address, https_proxy=proxy, http_proxy=proxy, no_proxy=None)
        assert kiln.compile(SMALL).startswith(b"\x7fELF")
        assert (
            "is another program using it"
            in run(BIN / "kilnd", "--listen", daemon.address, status=1).stderr
        )


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0"])
def test_tcp_beyond_loopback_is_refused(address):
    assert "loopback alone" in run(BIN / "kilnd", "--listen", address, status=2).stderr


def test_a_second_daemon_does_not_take_the_socket(daemon):
    assert "another kilnd" in run(BIN / "kilnd", "--listen", daemon.address, status=1).stderr
    assert daemon.kiln.status()["pid"] == daemon.process.pid


def test_a_file_is_not_replaced_by_the_socket(tmp_path):
    (tmp_path / "notes").write_text("kept")
    assert "not a socket" in run(BIN / "kilnd", f"--listen=unix:{tmp_path}/notes", status=1).stderr
    assert (tmp_path / "notes").read_text() == "kept"


@pytest.mark.parametrize(
    "flag, says",
    [
        ("--workers=0", "--workers"),
        ("--job-timeout=soon", "not a duration"),
        ("--job-timeout=0", "more than 0"),
        ("--job-memory=lots", "--job-memory"),
        ("--max-input=2GiB", "--max-input"),
        ("--nonesuch", "nonesuch"),
    ],
)
def test_a_wrong_flag_is_wrong_usage(tmp_path, flag, says):
    assert says in run(BIN / "kilnd", f"--listen=unix:{tmp_path}/s", flag, status=2).stderr


def test_each_job_gets_one_log_line(tmp_path):
    forger = tmp_path / 'a\njob=9 outcome=compiled ".ll'
    forger.write_text(SMALL.read_text())
    with Daemon() as daemon:
        daemon.kiln.compile(forger)
        daemon.kiln.reply(*CRASHING, status=1)
        daemon.kiln("compile", SMALL, "--cpu=nonesuch", "-o/dev/null", status=1)
        wait_for(lambda: "job=3" in daemon.log(), "the log")
        lines = daemon.log().splitlines()[1:]
        assert [
            re.match(r"\S+ info job=(\d) outcome=(\w+) module=", line).groups() for line in lines
        ] == [("1", "compiled"), ("2", "crashed"), ("3", "invalid_argument")]
        assert daemon.kiln.status()["finishedJobs"] == {
            "compiled": "1",
            "crashed": "1",
            "invalid_argument": "1",
        }


@pytest.mark.parametrize("bound", ["--queue-jobs=0", "--queue-bytes=1MiB"])
def test_a_full_queue_turns_a_client_away_until_there_is_room(tmp_path, bound):
    with Daemon("--workers=1", bound) as daemon:
        blocker = daemon.kiln.start("compile", *ENDLESS, "-o/dev/null")
        daemon.busy_workers()
        waiting = daemon.kiln.start("compile", large_module(tmp_path / "m.ll", 2), "-o", tmp_path)
        wait_for(lambda: daemon.log().count("the queue is full") >= 2, "the client to try again")
        blocker.kill()
        blocker.communicate()
        assert waiting.communicate() == ("", "") and (tmp_path / "m.o").exists()


def start_running_and_queued(daemon, modules, folder):
    """Returns the two clients, and the running job's process, which is held still."""
    running = daemon.kiln.start("compile", modules["stb-truetype"].path, "-o", folder / "a.o")
    [job] = daemon.busy_workers()
    job.suspend()
    queued = daemon.kiln.start("compile", SMALL, "-o", folder / "b.o")
    wait_for(lambda: daemon.kiln.status()["queuedJobs"] == 1, "the second job to be queued")
    return [running, queued], job


@pytest.mark.parametrize("how", ["SIGTERM", "kiln stop"])
def test_a_drain_finishes_the_admitted_jobs_and_takes_no_more(modules, tmp_path, how):
    with Daemon("--workers=1", listen="127.0.0.1:0") as daemon:
        clients, job = start_running_and_queued(daemon, modules, tmp_path)
        if how == "SIGTERM":
            # As a supervisor does: to every process of the service.
            for process in [daemon.process, *daemon.workers()]:
                process.send_signal(signal.SIGTERM)
        else:
            clients.append(daemon.kiln.start("stop"))
        wait_for(lambda: daemon.kiln.status()["draining"], "the drain to begin")
        assert "draining" in daemon.kiln("compile", SMALL, "-o/dev/null", status=3).stderr
        job.resume()
        assert [client.communicate() for client in clients] == [("", "")] * len(clients)
        assert sorted(path.name for path in tmp_path.iterdir()) == ["a.o", "b.o"]
        assert daemon.process.wait(60) == 0


def test_a_successor_can_take_the_socket_during_a_drain(modules, tmp_path):
    with Daemon("--workers=1") as old:
        clients, job = start_running_and_queued(old, modules, tmp_path)
        old.process.terminate()
        wait_for(lambda: "draining" in old.log(), "the drain to begin")
        with Daemon(listen=old.address) as new:
            job.resume()
            assert [client.communicate() for client in clients] == [("", "")] * 2
            assert old.process.wait(60) == 0
            assert new.kiln.status()["pid"] == new.process.pid


@pytest.mark.parametrize("flags, signals", [(["--drain-timeout=0.2s"], 1), ([], 2)])
@pytest.mark.slow
def test_a_drain_can_be_cut_short(flags, signals):
    with Daemon(*flags) as daemon:
        client = daemon.kiln.start("compile", *ENDLESS, "-o/dev/null")
        daemon.busy_workers()
        for _ in range(signals):
            daemon.process.terminate()
            wait_for(lambda: "draining" in daemon.log(), "the drain to begin")
        assert daemon.process.wait(60) == 0
        client.communicate()
        assert client.returncode == 3


@pytest.mark.parametrize("reader", ["has gone", "has stopped reading"])
def test_the_daemon_keeps_serving_when_its_logs_reader(tmp_path, reader):
    address = f"unix:{tmp_path}/s"
    with subprocess.Popen(
        [BIN / "kilnd", "--listen", address, "--no-cache"], stderr=subprocess.PIPE, pipesize=4096
    ) as process:
        try:
            assert b"listening" in process.stderr.readline()
            if reader == "has gone":
                process.stderr.close()
            assert len({Kiln(KILN_SERVER=address).compile(SMALL) for _ in range(40)}) == 1
        finally:
            process.kill()
