"""64 clients send KILN_LOAD_JOBS jobs to three daemons, in rounds, most of which have a fault.

One daemon is killed and one is drained. The third lives through it all, so a leak would show there.
"""

import contextlib
import os
import time

import psutil

import pytest

from farm.load import Clients, Mix
from farm.local_farm import Farm
from support.tools import BIN, run, wait_for

pytestmark = pytest.mark.slow

JOBS = int(os.environ.get("KILN_LOAD_JOBS", 4000))
CLIENTS = 64
# Up to nine connections to Redis are opened as look-ups overlap, and libcurl gives each three.
STORE_DESCRIPTORS = 27


def signal_workers(workers, action):
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            action(worker)


def hold_a_job(daemon, clients, count):
    """Starts a round with the daemon's workers stopped, so that a fault is sure to meet a job."""
    workers = daemon.process.children()
    signal_workers(workers, psutil.Process.suspend)
    clients.send(count)
    daemon.await_metric("kiln_running_jobs", 1)
    return workers


def no_fault(farm, clients, count):
    clients.send(count)
    clients.receive()


def workers_killed(farm, clients, count):
    daemon = farm.daemons[2]
    before = daemon.metrics()
    signal_workers(hold_a_job(daemon, clients, count), psutil.Process.kill)
    clients.receive()
    for metric in ("kiln_job_reruns_total", "kiln_worker_restarts_total"):
        assert daemon.metrics()[metric] > before[metric], metric


def daemon_killed(farm, clients, count):
    daemon = farm.daemons[0]
    hold_a_job(daemon, clients, count)
    daemon.process.kill()
    clients.receive()
    daemon.restart()


def daemon_drained(farm, clients, count):
    daemon = farm.daemons[1]
    workers = hold_a_job(daemon, clients, count)
    daemon.process.terminate()
    daemon.await_metric("kiln_draining", 1)
    signal_workers(workers, psutil.Process.resume)
    clients.receive()
    daemon.await_end()
    assert '"stopped"' in daemon.log()
    assert "cancelled" not in {job["outcome"] for job in daemon.jobs()}
    daemon.restart()


def redis_stalled(farm, clients, count):
    farm.redis.process.suspend()
    no_fault(farm, clients, count)
    farm.daemons[2].await_metric("kiln_shared_cache_up", 0)


def redis_killed(farm, clients, count):
    farm.redis.process.resume()
    farm.daemons[2].await_metric("kiln_shared_cache_up", 1)
    clients.send(count)
    clients.receive(count // 3)
    farm.redis.process.kill()
    clients.receive()
    farm.daemons[2].await_metric("kiln_shared_cache_up", 0)
    farm.redis.restart()
    farm.daemons[2].await_metric("kiln_shared_cache_up", 1)


ROUNDS = [
    no_fault,
    no_fault,
    workers_killed,
    daemon_killed,
    workers_killed,
    daemon_drained,
    redis_stalled,
    redis_killed,
    workers_killed,
    no_fault,
]


def at_rest(daemon):
    """Its resident MiB, and its descriptors but for those of idle connections."""

    def descriptors():
        process = daemon.process
        return process.num_fds() - len([c for c in process.connections("tcp") if c.raddr])

    # The warm parent and two spares.
    wait_for(lambda: len(daemon.process.children()) == 3, "the spares to be replaced")
    return daemon.process.memory_info().rss / 2**20, descriptors()


def test_every_job_gets_the_right_answer_through_every_fault(kiln, tmp_path):
    mix = Mix(tmp_path, kiln)
    samples = []
    with Farm(tmp_path / "farm", daemons=3) as farm, Clients(
        CLIENTS, farm.kiln.env, mix
    ) as clients:
        print(f"\n{'round':16}{'seconds':>8}{'MiB':>8}{'fds':>6}")
        for play in ROUNDS:
            started = time.monotonic()
            play(farm, clients, JOBS // len(ROUNDS))
            assert not clients.wrong, play.__name__
            memory, descriptors = at_rest(farm.daemons[2])
            samples.append((memory, descriptors))
            seconds = time.monotonic() - started
            print(f"{play.__name__:16}{seconds:8.1f}{memory:8.1f}{descriptors:6}")
        # Those that were restarted are back at work.
        for daemon in farm.daemons:
            assert daemon.metrics()['kiln_requests_total{outcome="compiled"}'] > 0
        assert farm.daemons[2].metrics()["kiln_connections"] <= CLIENTS

    print(f"{clients.answered.total()} right: {dict(clients.answered)}")
    print(f"{clients.hits} hits, {len(clients.objects)} distinct answers")
    assert clients.answered.total() == JOBS and clients.hits > JOBS / 2
    (warm_memory, warm_descriptors), (memory, descriptors) = samples[1], samples[-1]
    assert descriptors <= warm_descriptors + 2 + STORE_DESCRIPTORS
    # A sanitizer's own records grow with each thread and allocation.
    assert memory < warm_memory + 12 or "__sanitizer_" in run("llvm-nm-22", BIN / "kilnd").stdout
