"""The daemon that a client starts for itself, and each way in which such daemons go wrong."""

import json
import os
import shutil
import stat
import subprocess

import psutil
import pytest

from support.daemon import has_ended
from support.modules import ENDLESS, SMALL
from support.tools import BIN, Kiln, in_parallel, run, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def private(tmp_path):
    """Makes kiln commands that use a private daemon under this test's folder, and stops them."""
    made = []

    def make(**variables):
        made.append(Kiln(**{"XDG_RUNTIME_DIR": tmp_path, "XDG_CACHE_HOME": tmp_path, **variables}))
        return made[-1]

    yield make
    for kiln in made:
        kiln("stop", status=None)


def daemon_of(kiln):
    return psutil.Process(kiln.status()["pid"])


def copy_of_the_build(folder):
    folder.mkdir()
    for name in ("kilnd", "kiln-worker"):
        shutil.copy(BIN / name, folder)
    return folder / "kilnd"


def test_it_starts_on_demand_stays_warm_and_stops(private):
    kiln = private()
    assert "no private daemon is running" in kiln("status", status=3).stderr
    kiln("stop")
    kiln.compile(SMALL)
    kiln.compile(SMALL)
    assert kiln.status()["finishedJobs"] == {"compiled": "2"}
    daemon = daemon_of(kiln)
    workers = daemon.children()
    kiln("stop")
    kiln("status", status=3)
    wait_for(lambda: all(map(has_ended, [daemon, *workers])), "its processes to end")


def test_many_cold_clients_get_one_daemon(private, tmp_path):
    kiln = private()
    assert len(set(in_parallel(lambda _: kiln.compile(SMALL), range(32), threads=32))) == 1
    assert kiln.status()["finishedJobs"] == {"compiled": "32"}
    [log] = tmp_path.glob("kiln/*.log")
    assert log.read_text().count("listening on") == 1


def test_it_keeps_nothing_of_its_starter(private, tmp_path):
    kiln = private()
    reader, writer = os.pipe()
    # This would never return if the daemon held standard output or standard error.
    kiln("compile", SMALL, "-o/dev/null", pass_fds=[writer], cwd=tmp_path)
    os.close(writer)
    os.set_blocking(reader, False)
    assert os.read(reader, 1) == b""
    daemon = daemon_of(kiln)
    assert daemon.cwd() == "/" and os.getsid(daemon.pid) != os.getsid(0)


def test_idle_means_that_nothing_is_running(private):
    kiln = private(KILND_IDLE_EXIT="0.3s")
    client = kiln.start("compile", *ENDLESS, "-o/dev/null", "--timeout=2s")
    wait_for(lambda: kiln("status", status=None).returncode == 0, "the daemon to start")
    daemon = daemon_of(kiln)
    assert "time limit of 2s" in client.communicate()[1]
    wait_for(lambda: has_ended(daemon), "the idle daemon to exit")


def test_a_client_that_meets_an_exiting_daemon_starts_another(private, tmp_path):
    kiln = private(KILND_IDLE_EXIT="1ms")
    [expected] = set(in_parallel(lambda _: kiln.compile(SMALL), range(100), threads=2))
    assert expected.startswith(b"\x7fELF")

    def has_started_another():
        assert kiln.compile(SMALL) == expected
        return sum(log.read_text().count("listening on") for log in tmp_path.glob("kiln/*.log")) > 1

    # The two threads may have kept the first one busy throughout.
    wait_for(has_started_another, "a second daemon")


def test_a_draining_daemon_does_not_hold_up_new_clients(private):
    kiln = private()
    client = kiln.start("compile", *ENDLESS, "-o/dev/null")
    wait_for(lambda: " 1 running" in kiln("status", status=None).stdout, "the job to run")
    old = daemon_of(kiln)
    old.terminate()
    wait_for(lambda: kiln("status", status=None).returncode == 3, "the socket to be given up")
    kiln.compile(SMALL)
    assert daemon_of(kiln) != old and not has_ended(old)
    client.kill()
    client.communicate()
    wait_for(lambda: has_ended(old), "the old daemon to exit")


def test_a_daemon_killed_in_mid_job_is_replaced_with_its_stale_socket(private, modules, tmp_path):
    kiln = private()
    client = kiln.start("compile", modules["stb-truetype"].path, "-o", tmp_path / "m.o")
    wait_for(lambda: " 1 running" in kiln("status", status=None).stdout, "the job to run")
    old = daemon_of(kiln)
    old.kill()
    assert client.communicate() == ("", "") and (tmp_path / "m.o").exists()
    assert daemon_of(kiln) != old


def test_no_stored_process_id_is_trusted(private, tmp_path):
    kiln = private()
    kiln.compile(SMALL)
    old = daemon_of(kiln)
    old.kill()
    wait_for(lambda: has_ended(old), "the daemon to die")
    with subprocess.Popen(["sleep", "600"]) as bystander:
        for path in tmp_path.glob("kiln/*.lock"):
            path.write_text(f"{bystander.pid}\n")
        kiln("stop")
        kiln.compile(SMALL)
        assert bystander.poll() is None
        bystander.kill()


def test_a_daemon_whose_socket_is_removed_makes_way(private, tmp_path):
    kiln = private()
    kiln.compile(SMALL)
    old = daemon_of(kiln)
    next(tmp_path.glob("kiln/*.sock")).unlink()
    kiln.compile(SMALL)
    wait_for(lambda: has_ended(old), "the unreachable daemon to exit")
    assert daemon_of(kiln) != old


def test_the_folder_is_the_users_alone(private, tmp_path):
    kiln = private()
    kiln("compile", SMALL, "-o/dev/null", umask=0)
    assert stat.S_IMODE((tmp_path / "kiln").stat().st_mode) == 0o700
    (tmp_path / "kiln").chmod(0o777)
    kiln.compile(SMALL)
    assert kiln.status()["address"].startswith(f"unix:{tmp_path}/kiln.")
    kiln("stop")
    (tmp_path / "kiln").chmod(0o700)


def test_a_long_runtime_folder_works(private, tmp_path):
    folder = tmp_path / ("long " * 40) / ("é%#?" * 30)
    folder.mkdir(parents=True)
    kiln = private(XDG_RUNTIME_DIR=folder)
    kiln.compile(SMALL)
    assert kiln.status()["address"].startswith(f"unix:{folder}/kiln/")


@pytest.mark.parametrize("runtime", [None, "", "relative", "/nonexistent"])
def test_no_usable_runtime_folder_works(private, tmp_path, runtime):
    # A build of its own, so that this never meets the daemon of whoever runs the tests.
    kiln = private(XDG_RUNTIME_DIR=runtime, KILN_DAEMON=copy_of_the_build(tmp_path / "bin"))
    kiln.compile(SMALL)
    assert kiln.status()["address"].startswith(f"unix:/tmp/kiln-{os.geteuid()}/")


def test_an_upgrade_never_meets_the_old_daemon(private, tmp_path):
    program = copy_of_the_build(tmp_path / "bin")
    kiln = private(KILN_DAEMON=program)
    kiln.compile(SMALL)
    old = daemon_of(kiln)
    (tmp_path / "bin/kiln-worker").unlink()
    shutil.copy(BIN / "kiln-worker", tmp_path / "bin")
    kiln.compile(SMALL)
    assert daemon_of(kiln) != old
    old.terminate()


def test_one_clients_settings_and_limits_do_not_bind_another(private):
    assert (
        "time limit"
        in private(KILND_JOB_TIMEOUT="0.1s")("compile", *ENDLESS, "-o/dev/null", status=1).stderr
    )
    kiln = private()
    limited = ["prlimit", "--fsize=100000", BIN / "kiln"]
    run(*limited, "compile", SMALL, "-o/dev/null", env=kiln.env)
    try:
        kiln.compile(SMALL)
        assert kiln.status()["limits"]["jobTimeoutSeconds"] == 600
        assert daemon_of(kiln).rlimit(psutil.RLIMIT_FSIZE) == psutil.Process().rlimit(
            psutil.RLIMIT_FSIZE
        )
    finally:
        run(*limited, "stop", env=kiln.env)


def test_kilnd_is_found_on_the_path(private, tmp_path):
    shutil.copy(BIN / "kiln", tmp_path / "alone")
    command = [tmp_path / "alone", "compile", SMALL, "-o/dev/null"]
    assert (
        "cannot find kilnd" in run(*command, env=private(PATH="/nonexistent").env, status=3).stderr
    )
    run(*command, env=private(PATH=BIN).env)


def test_a_daemon_that_cannot_start_says_why(private, tmp_path):
    shutil.copy(BIN / "kilnd", tmp_path)
    for variables, says in [
        ({"KILN_DAEMON": tmp_path / "kilnd"}, "kiln-worker must be beside"),
        ({"KILN_DAEMON": tmp_path / "nonesuch"}, "not a program"),
        ({"KILND_WORKERS": "many"}, "--workers"),
    ]:
        assert says in private(**variables)("compile", SMALL, "-o/dev/null", status=3).stderr


def test_it_follows_the_contents_of_its_configuration_file(private, tmp_path):
    kiln = private(KILND_CONFIG="kilnd.conf")

    def start_in(name, text):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "kilnd.conf").write_text(f"idle-exit = 60s\n{text}")
        kiln("compile", SMALL, "-o/dev/null", cwd=tmp_path / name)
        return json.loads(kiln("status", "--json", cwd=tmp_path / name).stdout)

    statuses = [
        start_in("a", "queue-jobs = 5"),
        start_in("b", "# The same.\r\nqueue-jobs = 5\r\n"),
        start_in("a", "queue-jobs = 6"),
        start_in("a", "cache-dir = 'here'"),
        start_in("b", "cache-dir = 'here'"),
    ]
    pids = [status["pid"] for status in statuses]
    for pid in set(pids):
        psutil.Process(pid).terminate()
    assert [status["limits"]["queueJobs"] for status in statuses[:3]] == [5, 5, 6]
    assert pids[0] == pids[1] and len(set(pids)) == 4
    assert (tmp_path / "a/here").is_dir() and (tmp_path / "b/here").is_dir()
