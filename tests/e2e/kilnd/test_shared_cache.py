"""What is particular to a shared cache in Redis. tests/stores has what holds for every store."""

import hashlib
import hmac
import re
import signal
import socket
import threading

import pytest

from support.daemon import Daemon
from support.farm import Redis, client, shared_stats
from support.launcher import counts
from support.modules import RISCV, SMALL, numbered, write
from support.tools import BIN, BUILD, run, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def redis():
    with Redis() as running:
        yield running


def hits(daemon, module, *flags):
    return daemon.kiln.reply(module, *flags)["cacheHit"]


def store(daemon, module, *flags):
    """Compiles it, and returns the object once Redis has it."""
    before = shared_stats(daemon)["writes"]
    compiled = daemon.kiln.compile(module, *flags)
    wait_for(lambda: shared_stats(daemon)["writes"] > before, "the write")
    return compiled


def test_a_second_daemon_hits_and_keeps_a_copy(redis, tmp_path):
    named = write(tmp_path, RISCV)
    with Daemon(*redis.flags) as first, Daemon(*redis.flags) as second:
        for module in (SMALL, named):
            expected = store(first, module)
            assert second.kiln.reply(module, output=tmp_path / "out")["cacheHit"]
            assert (tmp_path / "out").read_bytes() == expected
        assert (shared_stats(second)["hits"], shared_stats(second)["writes"]) == (2, 0)
        assert f"{redis.url}, reachable" in second.kiln("cache", "stats").stdout
        assert "2 entries checked" in second.kiln("cache", "verify").stdout

        first.kiln("cache", "clear")
        assert len(redis.keys()) == 2
        redis.cli("FLUSHALL")
        assert hits(second, SMALL) and not hits(first, SMALL)


def test_units_come_back_from_every_tier(redis, tmp_path):
    result = run(BUILD / "tests/unit_lookups", tmp_path, redis.url, 200, 1)
    assert result.stderr == "" and len(redis.keys()) == 200


@pytest.mark.parametrize("role, shared", [("read-write", True), ("read-only", False)])
def test_an_edit_on_another_daemon_reuses_a_trusted_callers_units(redis, tmp_path, role, shared):
    def version(last):
        bodies = enumerate([*range(7), last])
        text = "".join(f"define i32 @f{i}() {{\n ret i32 {value}\n}}\n" for i, value in bodies)
        return write(tmp_path, RISCV + text)

    tokens = write(tmp_path, f"s3cret-of-16-bytes {role}", "tokens")
    with Daemon(*redis.flags, "--share-units=*", "--token-file", tokens) as first:
        client(first, KILN_TOKEN_FILE=tokens).compile(version(7), "--incremental")
        first.process.terminate()
        assert first.process.wait(60) == 0
    assert bool(redis.keys()) == shared

    with Daemon(*redis.flags, "--share-units=*") as second:
        reply = second.kiln.reply(version(70), "--incremental", output=tmp_path / "out")
        cold = second.kiln.compile(version(70), "--incremental", "--no-cache")
        reused = reply["incremental"]["reusedUnits"]
        assert reused >= 7 if shared else reused == 0
        assert counts(second.kiln)["unitHits"] == reused
        assert (tmp_path / "out").read_bytes() == cold


def test_an_entry_of_version_1_is_signed_as_its_header_says(redis):
    with Daemon(*redis.flags) as daemon:
        store(daemon, SMALL)
        [file] = daemon.folder.glob("kiln/entries/*/*")
        entry = file.read_bytes()
    text = b"\x01" + hashlib.sha256(entry).digest() + file.name.encode()
    signature = hmac.digest(redis.key_file.read_bytes().strip(), text, "sha256")
    assert redis.cli("GET", f"kiln:1:{file.name}") == b"\x01" + signature + entry


# From the true value, and that of another key. None is a value of another type.
FORGERIES = {
    "a changed byte": lambda true, other: true[:-1] + bytes([true[-1] ^ 1]),
    "no signature": lambda true, other: true[33:],
    "a true entry of another key": lambda true, other: other,
    "one byte": lambda true, other: b"\x01",
    "a list": lambda true, other: None,
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_forged_entry_is_refused_and_replaced(redis, tmp_path, forgery):
    with Daemon(*redis.flags) as daemon:
        expected = store(daemon, SMALL)
        [key] = redis.keys()
        store(daemon, numbered(tmp_path, 1))
        [other_key] = set(redis.keys()) - {key}
        forged = FORGERIES[forgery](redis.cli("GET", key), redis.cli("GET", other_key))
        redis.cli("DEL", key)
        redis.cli("-x", "SET" if forged else "LPUSH", key, input=forged or b"x")

        daemon.kiln("cache", "clear")
        assert store(daemon, SMALL) == expected
        assert shared_stats(daemon)["rejectedEntries"] == 1
        wait_for(lambda: f"{key[-64:]}, whose signature is wrong" in daemon.log(), "the warning")
        daemon.kiln("cache", "clear")
        assert hits(daemon, SMALL)


@pytest.mark.parametrize(
    "saved, same",
    [(lambda key: b"\xef\xbb\xbf" + key.strip() + b"\r\n", True), (lambda key: b"x" + key, False)],
    ids=["the same key from another editor", "another key"],
)
def test_only_the_same_key_hits(redis, tmp_path, saved, same):
    (tmp_path / "key").write_bytes(saved(redis.key_file.read_bytes()))
    other = [redis.flags[-1], *redis.hasty_flags[:-1]]
    with Daemon(*redis.flags) as first, Daemon(*other, tmp_path / "key") as second:
        store(first, SMALL)
        assert hits(second, SMALL) == same
        assert shared_stats(second)["rejectedEntries"] == (not same)


def test_jobs_go_on_while_redis_is_down_stalled_and_killed(redis, kiln, tmp_path):
    modules = (numbered(tmp_path, number) for number in range(100))

    def goes_on_without(daemon):
        for module in (next(modules) for _ in range(3)):
            assert daemon.kiln.compile(module) == kiln.compile(module)
        stats = shared_stats(daemon)
        assert not stats["reachable"] and stats["errors"] > 0

    def comes_back(daemon):
        wait_for(lambda: shared_stats(daemon)["reachable"], "Redis to be noticed")
        module = next(modules)
        store(daemon, module)

    redis.kill()
    with Daemon(*redis.hasty_flags) as daemon:
        goes_on_without(daemon)
        assert "Connection refused" in daemon.log()
        redis.start()
        comes_back(daemon)
        redis.process.send_signal(signal.SIGSTOP)
        goes_on_without(daemon)
        redis.process.send_signal(signal.SIGCONT)
        comes_back(daemon)
        redis.kill()
        goes_on_without(daemon)
        assert daemon.log().count(" is away") == 1


def test_a_restart_of_redis_between_calls_costs_no_write(redis, tmp_path):
    with Daemon(*redis.flags) as daemon:
        store(daemon, SMALL)
        redis.cli("CLIENT", "KILL", "TYPE", "normal")
        store(daemon, numbered(tmp_path, 1))
        assert shared_stats(daemon)["droppedWrites"] == 0


@pytest.mark.parametrize("answer", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"$900000\r\nslow"])
def test_a_server_that_is_not_redis_is_only_away(redis, kiln, answer):
    with socket.create_server(("127.0.0.1", 0)) as server:
        accepted = []

        def serve():
            while True:
                try:
                    accepted.append(server.accept()[0])
                    accepted[-1].sendall(answer)
                except OSError:
                    return

        threading.Thread(target=serve, daemon=True).start()
        url = f"redis://127.0.0.1:{server.getsockname()[1]}"
        with Daemon("--shared-cache", url, *redis.hasty_flags[2:]) as daemon:
            assert daemon.kiln.compile(SMALL) == kiln.compile(SMALL)
            assert not shared_stats(daemon)["reachable"]
        server.shutdown(socket.SHUT_RDWR)


def test_a_write_holds_up_no_job_but_a_drain_waits_for_it(redis, tmp_path):
    with Daemon(*redis.flags) as daemon:
        redis.cli("CLIENT", "PAUSE", 60_000, "WRITE")
        daemon.kiln("compile", *[numbered(tmp_path, n) for n in range(4)], "-o", tmp_path)
        daemon.process.terminate()
        wait_for(lambda: "draining" in daemon.log(), "the drain to begin")
        assert redis.keys() == []
        redis.cli("CLIENT", "UNPAUSE")
        assert daemon.process.wait(60) == 0 and len(redis.keys()) == 4


def test_a_redis_that_takes_no_writes_still_hits(redis, tmp_path):
    with Daemon(*redis.flags) as daemon:
        store(daemon, SMALL)
        redis.cli("CONFIG", "SET", "maxmemory", 1)
        daemon.kiln.compile(numbered(tmp_path, 1))
        wait_for(lambda: "failed: OOM" in daemon.log(), "the warning")
        daemon.kiln("cache", "clear")
        assert hits(daemon, SMALL)


@pytest.mark.parametrize("user", ["", "kiln@"])
def test_a_password_opens_redis_and_stays_out_of_the_log(tmp_path, user):
    account = "kiln on >s3cret#1 ~kiln:* +ping +select +getrange +set +del".split()
    settings = ["--user", *account, "--requirepass", "other" if user else "s3cret#1"]
    with Redis(*settings) as redis:
        flags = ["--shared-cache", f"redis://{user}127.0.0.1:{redis.port}/3", *redis.flags[2:]]
        flags += ["--shared-cache-password-file", tmp_path / "password"]
        (tmp_path / "password").write_bytes(b"s3cret#1 \r\n")
        with Daemon(*flags) as daemon:
            store(daemon, SMALL)
            daemon.kiln("cache", "clear")
            assert hits(daemon, SMALL)
        (tmp_path / "password").write_text("s3cret#2")
        with Daemon(*flags) as daemon:
            assert not hits(daemon, SMALL)
            wait_for(lambda: "WRONGPASS" in daemon.log(), "the warning")
            assert "--shared-cache-password-file" in daemon.log() and "s3cret" not in daemon.log()


@pytest.mark.parametrize(
    "url, key, says",
    [
        ("redis://localhost", "s3cret" * 5 + "k\n", "a key needs 32"),
        ("redis://localhost", None, "needs --shared-cache-key-file"),
    ],
)
def test_a_wrong_key_is_refused_without_its_secret(tmp_path, url, key, says):
    flags = [f"--listen=unix:{tmp_path}/s", f"--cache-dir={tmp_path}", "--shared-cache", url]
    if key:
        flags += ["--shared-cache-key-file", write(tmp_path, key, "key")]
    message = run(BIN / "kilnd", "--check", *flags, status=2).stderr
    assert says in message and "s3cret" not in message


def test_what_is_there_still_hits_after_a_failed_snapshot(tmp_path):
    (tmp_path / "data").mkdir()
    with Redis("--save", "3600 1", "--dir", tmp_path / "data") as redis:
        with Daemon(*redis.flags) as first:
            store(first, SMALL)
        (tmp_path / "data").rmdir()
        redis.cli("BGSAVE")
        wait_for(lambda: b"MISCONF" in redis.cli("PING"), "the snapshot to fail")
        redis.cli("CONFIG", "RESETSTAT")
        with Daemon(*redis.flags) as second:

            def reads():
                found = re.search(rb"getrange:calls=(\d+)", redis.cli("INFO", "commandstats"))
                return int(found[1]) if found else 0

            wait_for(lambda: reads() >= 2, "the daemon to try Redis twice")
            assert hits(second, SMALL) and "is away" not in second.log()
