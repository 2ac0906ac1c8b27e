"""One job's crash, hang, memory or death costs that job and nothing else."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from support.daemon import Daemon, has_ended
from support.modules import CRASHING, ENDLESS, SMALL, large_module
from support.tools import BIN, CASES, wait_for


def finish(client):
    stdout, stderr = client.communicate(timeout=300)
    return client.returncode, stdout, stderr


@pytest.mark.parametrize(
    "flag, module, limit, says",
    [
        (
            "--job-timeout=1s",
            ENDLESS,
            "TIME",
            "time limit of 1s while generating code.*--job-timeout",
        ),
        (
            "--job-memory=100MiB",
            [CASES / "bad-input/asm-rept.ll"],
            "MEMORY",
            "memory limit of 100 MiB.*--job-memory",
        ),
        (
            "--max-output=1MiB",
            [CASES / "bad-input/large-reply.ll"],
            "OUTPUT",
            "output limit of 1 MiB.*--max-output",
        ),
        ("--workers=1", [CASES / "bad-input/deep-nesting.ll"], "STACK", "stack limit of 8 MiB"),
    ],
)
def test_a_limit_is_an_outcome(flag, module, limit, says):
    with Daemon(flag) as daemon:
        reply = daemon.kiln.reply(*module, status=1)
        assert (reply["outcome"], reply["exceededLimit"], reply["outputs"]) == (
            "OVER_LIMIT",
            limit,
            [],
        )
        assert re.search(says, reply["diagnostics"][0]["message"])
        assert daemon.kiln.reply(SMALL)["outcome"] == "COMPILED"


def test_remarks_count_against_the_output_limit(modules):
    with Daemon("--max-output=50KiB") as daemon:
        module = modules["stb-perlin"].path
        assert daemon.kiln.reply(module)["outcome"] == "COMPILED"
        assert daemon.kiln.reply(module, "--remarks=.*", status=1)["exceededLimit"] == "OUTPUT"


def test_an_input_over_the_limit_is_refused(tmp_path):
    with Daemon("--max-input=1MiB") as daemon:
        result = daemon.kiln("compile", large_module(tmp_path / "m.ll", 3), "-o/dev/null", status=1)
        assert "over the limit of 1 MiB" in result.stderr and "--max-input" in result.stderr


@pytest.mark.slow
def test_a_module_of_100_mib_compiles(kiln, tmp_path):
    module = large_module(tmp_path / "m.ll", 100)
    assert len(kiln.reply(module, output=tmp_path / "m.o")["statistics"]["functions"]) == 1600
    assert min(module.stat().st_size, (tmp_path / "m.o").stat().st_size) > 100 << 20


def test_a_crash_names_its_message_pass_and_function(kiln):
    reply = kiln.reply(*CRASHING, status=1)
    assert reply["outcome"] == "CRASHED"
    assert reply["crash"] == {
        "message": "Cannot select: intrinsic %llvm.amdgcn.mfma.f32.4x4x1f32",
        "pass": "AMDGPU DAG->DAG Pattern Instruction Selection",
        "function": "k",
        "killed": False,
    }


def test_a_crash_in_the_optimiser_does_too(kiln):
    crash = kiln.reply(SMALL, "--passes=function(trigger-crash-function)", status=1)["crash"]
    assert (crash["pass"], crash["function"]) == ("trigger-crash-function", "scale")
    assert crash["message"] == "Aborted"


def test_what_a_pass_prints_reaches_the_caller(kiln):
    [note] = kiln.reply(SMALL, "--passes=print<loops>")["diagnostics"]
    assert "Loop at depth 1" in note["message"]


def test_a_job_is_confined():
    with Daemon() as daemon:
        client = daemon.kiln.start("compile", *ENDLESS, "-o/dev/null")
        [job] = daemon.busy_workers()
        status = Path(f"/proc/{job.pid}/status").read_text()
        assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status
        held = sorted(
            os.readlink(path).split(":")[0] for path in Path(f"/proc/{job.pid}/fd").iterdir()
        )
        assert held == ["/dev/null", "/memfd", "/memfd", "socket"]
        assert job.rlimit(psutil.RLIMIT_CORE) == (0, 0)
        client.kill()
        finish(client)


@pytest.mark.slow
def test_a_deadline_stops_the_job():
    with Daemon() as daemon:
        client = daemon.kiln.start("compile", *ENDLESS, "-o/dev/null", "--timeout=3s")
        [job] = daemon.busy_workers()
        status, _, stderr = finish(client)
        assert status == 1 and "time limit of 3s" in stderr
        wait_for(lambda: has_ended(job), "the job to be stopped")


@pytest.mark.parametrize("victim", ["client", "job", "job twice", "warm parent", "every worker"])
def test_a_killing_harms_no_other_job(modules, tmp_path, victim):
    module = modules["stb-truetype"].path
    with Daemon("--workers=2") as daemon:
        doomed = daemon.kiln.start("compile", *ENDLESS, "-o/dev/null", "--json")
        [doomed_job] = daemon.busy_workers()
        other = daemon.kiln.start("compile", module, "-o", tmp_path / "m.o")
        [other_job] = set(daemon.busy_workers(2)) - {doomed_job}
        # Held still, so that it is certain to be in mid-job.
        other_job.suspend()

        if victim == "client":
            doomed.kill()
            wait_for(lambda: has_ended(doomed_job), "the job to be stopped")
        elif victim == "warm parent":
            daemon.workers()[0].kill()
        elif victim == "every worker":
            for worker in daemon.workers():
                worker.kill()
        else:
            doomed_job.kill()
            wait_for(lambda: not doomed_job.is_running(), "the job to be reaped")
            [second_try] = set(daemon.busy_workers(2)) - {other_job}
            if victim == "job twice":
                second_try.kill()
                status, stdout, _ = finish(doomed)
                assert status == 1 and "was killed" in json.loads(stdout)["crash"]["message"]
        if victim != "every worker":
            other_job.resume()

        assert finish(other) == (0, "", "")
        doomed.kill()
        doomed.wait()
        assert (tmp_path / "m.o").read_bytes() == daemon.kiln.compile(module, "--no-cache")
        # More jobs than there are spares.
        assert len({daemon.kiln.compile(SMALL, "--no-cache") for _ in range(6)}) == 1


def test_workers_die_with_their_daemon():
    with Daemon() as daemon:
        client = daemon.kiln.start("compile", *ENDLESS, "-o/dev/null")
        daemon.busy_workers()
        workers = daemon.workers()
        daemon.process.send_signal(signal.SIGKILL)
        wait_for(lambda: all(map(has_ended, workers)), "the workers to end")
        assert finish(client)[0] == 3


def test_a_restarted_worker_is_the_same_build_after_an_upgrade(tmp_path):
    for name in ("kilnd", "kiln-worker"):
        shutil.copy(BIN / name, tmp_path)
    with Daemon(program=tmp_path / "kilnd") as daemon:
        (tmp_path / "kiln-worker").unlink()
        for worker in daemon.workers():
            worker.kill()
        assert daemon.kiln.reply(SMALL)["outcome"] == "COMPILED"
