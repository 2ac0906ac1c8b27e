"""What another user of the same machine can and cannot do to a daemon and its cache."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.daemon import Daemon
from support.farm import Authority
from support.modules import SMALL
from support.tools import BIN, RV64GCV, Kiln, run, wait_for
from support.users import ALICE, AS_ROOT, MALLORY, as_user

pytestmark = pytest.mark.slow


@pytest.fixture
def shared(public):
    """This test's own folder, which everyone may write to."""
    folder = Path(tempfile.mkdtemp(dir=public))
    folder.chmod(0o1777)
    shutil.copyfile(SMALL, folder / "m.ll")
    (folder / "m.ll").chmod(0o644)
    return folder


def kiln_as(uid, shared, *arguments, status=0, **variables):
    env = Kiln(HOME=shared / "nowhere", XDG_CACHE_HOME=None, **variables).env
    program = shared.parent / "bin/kiln"
    return run(*as_user(uid), program, *arguments, env=env, cwd=shared, status=status)


def alices_daemon(shared, listen, *flags):
    return Daemon(
        f"--cache-dir={shared}/cache",
        *flags,
        listen=listen.format(shared),
        program=shared.parent / "bin/kilnd",
        prefix=as_user(ALICE),
        umask=0,
    )


@pytest.mark.parametrize("listen", ["unix:{}/socket", "127.0.0.1:0", "localhost:0", "127.0.0.9:0"])
def test_only_the_owner_stops_a_daemon_or_clears_its_cache(shared, listen):
    with alices_daemon(shared, listen) as daemon:
        server = {"KILN_SERVER": daemon.address}
        kiln_as(MALLORY, shared, "compile", "m.ll", "-o/dev/null", **server)
        kiln_as(MALLORY, shared, "status", **server)
        for command in ("cache clear", "cache verify", "stop"):
            said = kiln_as(MALLORY, shared, *command.split(), status=1, **server).stderr
            assert "as the daemon's own user" in said
        for command in ("cache clear", "cache verify", "stop"):
            kiln_as(ALICE, shared, *command.split(), **server)
        assert daemon.process.wait(60) == 0
        access = re.findall(r'call=Shutdown access=(\w+) .* caller="(.*)"', daemon.log())
        assert access == [("permission_denied", f"uid-{MALLORY}"), ("granted", f"uid-{ALICE}")]


def test_tls_on_loopback_does_not_hide_the_user(shared):
    authority = Authority(shared)
    cert, key = authority.issue("server")
    run("chmod", "a+r", cert, key, authority.cert)
    with alices_daemon(shared, "127.0.0.1:0", "--tls-cert", cert, "--tls-key", key) as daemon:
        server = {"KILN_SERVER": daemon.address, "KILN_TLS_CA": authority.cert}
        kiln_as(MALLORY, shared, "stop", status=1, **server)
        kiln_as(ALICE, shared, "stop", **server)


@pytest.mark.parametrize("flags, is_shared", [([], False), (["--share-units=*"], True)])
def test_users_have_units_of_their_own(shared, flags, is_shared):
    with alices_daemon(shared, "unix:{}/socket", *flags) as daemon:

        def hits(uid):
            command = ["compile", "m.ll", "--incremental", "--json", "-o/dev/null"]
            reply = kiln_as(uid, shared, *command, KILN_SERVER=daemon.address).stdout
            return json.loads(reply)["incremental"].get("reusedUnits", 0) > 0

        assert [hits(MALLORY), hits(MALLORY), hits(ALICE)] == [False, True, is_shared]
        kiln_as(ALICE, shared, "stop", KILN_SERVER=daemon.address)


@pytest.mark.parametrize(
    "folder, owner, mode, says",
    [
        (".", MALLORY, "755", f"belongs to user {MALLORY}"),
        (".", ALICE, "777", "chmod -R go-w"),
        (".", ALICE, "1777", "chmod -R go-w"),
        (".", ALICE, "770", "chmod -R go-w"),
        ("entries", ALICE, "777", "chmod -R go-w"),
        ("incoming", MALLORY, "755", "belongs to user"),
    ],
)
def test_a_folder_that_another_user_could_write_to_is_refused(shared, folder, owner, mode, says):
    cache = shared / "cache"
    run(*AS_ROOT, "install", "-d", "-o", ALICE, "-m755", cache)
    run(*AS_ROOT, "install", "-d", "-o", owner, "-g61000", "-m", mode, cache / folder)
    kilnd = [shared.parent / "bin/kilnd", f"--listen=unix:{shared}/socket", "--cache-dir", cache]
    assert says in run(*as_user(ALICE), *kilnd, status=2).stderr


def test_a_strangers_link_to_a_folder_is_refused(shared):
    run(*AS_ROOT, "install", "-d", "-o", ALICE, "-m755", shared / "other")
    run(*as_user(MALLORY), "ln", "-s", "other", shared / "link")
    kilnd = [shared.parent / "bin/kilnd", f"--listen=unix:{shared}/socket", "--cache-dir"]
    assert "is a link" in run(*as_user(ALICE), *kilnd, shared / "link/cache", status=2).stderr


def test_a_strangers_default_folder_is_left_alone(shared):
    theirs = shared / "kiln"
    run(*AS_ROOT, "install", "-d", "-o", MALLORY, "-m777", theirs)
    (shared / "a.c").write_text("int f(void) { return 1; }")
    with Daemon(prefix=["env", f"XDG_CACHE_HOME={shared}"]) as daemon:
        env = {**daemon.kiln.env, "XDG_CACHE_HOME": str(shared), "KILN_STRICT": "1"}
        run(BIN / "kiln-cc", "clang-22", *RV64GCV, "-c", "a.c", cwd=shared, env=env)
        wait_for(lambda: f"belongs to user {MALLORY}" in daemon.log(), "the warning")
        assert f"belongs to user {MALLORY}" in daemon.kiln("cache", "stats").stdout
    assert list(theirs.iterdir()) == []


def test_an_entry_counts_only_if_nobody_else_could_have_written_it(shared):
    cache = shared / "cache"
    cache.mkdir()
    cache.chmod(0o755)
    with Daemon("--cache-dir", cache, umask=0) as daemon:
        daemon.kiln.compile(SMALL)
        assert run("find", cache, "-perm", "/022").stdout == ""
        [entry] = cache.glob("entries/*/*")
        for change in (["chown", MALLORY], ["chmod", "666"]):
            assert daemon.kiln.reply(SMALL)["cacheHit"]
            run(*AS_ROOT, *change, entry)
            assert not daemon.kiln.reply(SMALL)["cacheHit"]

        # As restored under a umask of 0, into a folder that nobody else can enter.
        run("chmod", "-R", "a+rwX", cache)
        cache.chmod(0o700)
        assert daemon.kiln.reply(SMALL)["cacheHit"]


def test_a_stranger_cannot_block_a_private_daemon_or_stand_in_for_it(shared):
    runtime = shared / "run"
    run(*AS_ROOT, "install", "-d", "-o", ALICE, "-m1777", runtime)
    variables = {"XDG_RUNTIME_DIR": runtime, "KILND_NO_CACHE": 1}

    def compile_and_stop():
        for _ in range(2):
            kiln_as(ALICE, shared, "compile", "m.ll", "-o/dev/null", **variables)
        status = json.loads(kiln_as(ALICE, shared, "status", "--json", **variables).stdout)
        kiln_as(ALICE, shared, "stop", **variables)
        assert status["finishedJobs"] == {"compiled": "2"}
        return Path(status["address"].removeprefix("unix:"))

    usual = compile_and_stop()
    run(*AS_ROOT, "rm", "-r", usual.parent)
    run(*as_user(MALLORY), "mkdir", "-m777", usual.parent, runtime / "kiln.000000")
    program = shared.parent / "bin/kilnd"
    fake = Daemon("--no-cache", listen=f"unix:{usual}", program=program, prefix=as_user(MALLORY))
    with fake:
        assert compile_and_stop().parent not in (usual.parent, runtime / "kiln.000000")

        # Even inside a folder that passes for hers.
        run(*AS_ROOT, "chown", "-R", ALICE, usual.parent)
        run(*AS_ROOT, "chmod", "700", usual.parent)
        kiln_as(ALICE, shared, "status", status=3, **variables)
        assert "job=" not in fake.log()
        run(*AS_ROOT, "kill", fake.process.pid)


def test_another_programs_socket_is_not_replaced(tmp_path):
    path = tmp_path / "redis.sock"
    redis = ["redis-server", "--port", "0", "--unixsocket", path, "--save", ""]
    with subprocess.Popen(redis, stdout=subprocess.DEVNULL, cwd=tmp_path) as other:
        try:
            wait_for(path.exists, "its socket")
            said = run(BIN / "kilnd", f"--listen=unix:{path}", "--no-cache", status=1).stderr
            assert "another program is listening" in said
            assert run("redis-cli", "-s", path, "ping").stdout == "PONG\n"
        finally:
            other.kill()
