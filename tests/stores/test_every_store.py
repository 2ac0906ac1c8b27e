"""What holds for every kind of store, against a real server."""

import json
import os
import signal
import socket

import pytest

from stores.jobs import Jobs, answering
from support.farm import Authority
from support.launcher import RISCV
from support.slow_link import SlowLink
from support.stores import Minio, Nginx, RedisStore, Runner
from support.tools import wait_for

pytestmark = pytest.mark.slow

HASTY = {"KILND_SHARED_CACHE_TIMEOUT": "700ms"}


def check(runner, status):
    printed = runner.kiln("cache", "check", status=status)
    assert "s3cret" not in printed.stdout + printed.stderr
    return printed.stdout


def builds_without(jobs, variables, cause, **more):
    """One warning names the cause, and so do the statistics and the check."""
    with Runner(variables, **more) as runner:
        jobs.build(runner)
        assert not runner.shared()["reachable"]
        assert cause in runner.kiln("cache", "stats").stdout
        assert cause in check(runner, 1)
        [warning] = runner.warnings()
        assert cause in warning


def test_a_second_runner_has_direct_hits(store, jobs):
    assert jobs.direct_hits(store.variables()) == 0
    keys = store.keys()
    with Runner(store.variables()) as runner:
        jobs.build(runner)
        report = runner.report()
        assert int(report["directHits"]) == Jobs.COUNT
        tiers = {tier["name"]: tier for tier in report["cache"]["tiers"]}
        assert int(tiers["shared"]["hits"]) == int(tiers["disk"]["misses"]) == Jobs.COUNT
        assert int(tiers["shared"]["readBytes"]) > 30_000 * Jobs.COUNT
        assert {tiers["shared"][name] for name in ("misses", "writtenBytes", "errors")} == {"0"}

        daemon = runner.daemon()
        for process in (daemon, *daemon.children(recursive=True)):
            assert "s3cret" not in " ".join(process.cmdline())
        assert "s3cret" not in str([child.environ() for child in daemon.children()])
    assert sorted(store.keys()) == sorted(keys)


def test_a_record_still_hits_after_another_runner_has_stored_a_newer_one(store, tmp_path):
    (tmp_path / "a.c").write_text('#include "n.h"\nint n = N;\n')

    def is_direct(number):
        (tmp_path / "n.h").write_text(f"#define N {number}\n")
        with Runner(store.variables()) as runner:
            runner.compile(*RISCV, "-S", "a.c", cwd=tmp_path)
            assert f".word\t{number} " in (tmp_path / "a.s").read_text()
            return runner.report()["directHits"] == "1"

    assert [is_direct(number) for number in (7, 8, 7, 8)] == [False, False, True, True]


def test_a_read_only_runner_hits_and_writes_nothing(store, jobs):
    jobs.direct_hits(store.variables(), [0])
    before = sorted(store.keys())
    assert jobs.direct_hits(store.variables(), KILND_SHARED_CACHE_READ_ONLY=1) == 1
    with Runner(store.variables(), KILND_SHARED_CACHE_READ_ONLY=1) as runner:
        assert "not tried, since it is read-only" in check(runner, 0)
    assert sorted(store.keys()) == before


def test_the_check_passes_and_leaves_no_entry(store):
    with Runner(store.variables()) as runner:
        steps = json.loads(runner.kiln("cache", "check", "--json").stdout)["steps"]
    assert [step["name"] for step in steps] == ["connect", "read", "write", "read back", "remove"]
    assert store.keys() == []


def test_a_store_that_is_down_and_comes_back(store, jobs):
    store.kill()
    builds_without(jobs, store.variables(), "Connection refused")
    with Runner(store.variables()) as runner:
        jobs.build(runner, [0])
        store.start()
        wait_for(lambda: runner.shared()["reachable"], "the store to be noticed")
        jobs.build(runner, [1])
        assert [" is back" in line for line in runner.warnings()] == [False, True]
    assert jobs.direct_hits(store.variables(), [1]) == 1


def test_a_stalled_store_is_passed_by(store, jobs):
    store.process.send_signal(signal.SIGSTOP)
    builds_without(jobs, store.variables(), "--shared-cache-timeout", **HASTY)


def test_a_store_that_is_quick_to_miss_and_slow_to_hit_stays_away(store, jobs):
    jobs.direct_hits(store.variables())
    with SlowLink(store.address, bytes_a_second=15_000) as link:
        with Runner(store.variables(link.address), **HASTY) as runner:
            jobs.build(runner, [0])
            wait_for(lambda: int(runner.shared()["errors"]) >= 2, "a trial read to fail too")
            jobs.build(runner, [1, 2, 3])
            assert not runner.shared()["reachable"]
            assert len(runner.warnings()) == 1


def test_a_store_that_throttles(store, jobs):
    if isinstance(store, RedisStore):
        store.cli("CONFIG", "SET", "maxclients", 1)
        with socket.create_connection(("127.0.0.1", store.port)):
            builds_without(jobs, store.variables(), "speaks TLS" if store.tls else "maxclients")
    elif isinstance(store, Nginx):
        store.restart("limit_req zone=rare; limit_req_status 429;")
        builds_without(jobs, store.variables(), "throttling")
    else:
        with answering(lambda _: (503, {}, b"<Error><Code>SlowDown</Code></Error>")) as server:
            store.tls = False
            builds_without(jobs, store.variables(server.address), "throttling")


def test_a_full_store_still_hits(store, jobs):
    jobs.direct_hits(store.variables(), [0])
    store.fill()
    with Runner(store.variables()) as runner:
        jobs.build(runner, [1, 2, 3, 0])
        assert runner.report()["directHits"] == "1"
        cause = "OOM" if isinstance(store, RedisStore) else "full"
        assert cause in check(runner, 1).partition("write")[2]
        [warning] = runner.warnings()
        assert cause in warning


def test_wrong_credentials(store, jobs):
    remedy = "AWS_SECRET_ACCESS_KEY" if isinstance(store, Minio) else "--shared-cache-password-file"
    builds_without(jobs, store.variables(secret="s3cret-but-wrong"), remedy)


DAMAGE = {
    "cut off": lambda value, other: value[:-9],
    "changed": lambda value, other: value[:-1] + bytes([value[-1] ^ 1]),
    "misplaced": lambda value, other: other,
    "an error page": lambda value, other: b"<html>Please log in</html>",
}


def test_damaged_entries_are_refused_and_replaced(store, jobs):
    jobs.direct_hits(store.variables(), [0, 1])
    true = {key: store.get(key) for key in store.keys()}
    others = [*true.values()][1:] + [*true.values()][:1]
    for damage in DAMAGE.values():
        for (key, value), other in zip(true.items(), others):
            store.put(key, damage(value, other))
        with Runner(store.variables()) as runner:
            jobs.build(runner, [0, 1])
            assert runner.report()["directHits"] == "0"
            assert int(runner.shared()["rejectedEntries"]) >= 4
            [warning] = runner.warnings()
            assert "signature is wrong" in warning
    assert jobs.direct_hits(store.variables(), [0, 1]) == 2


def test_a_connection_that_ends_within_an_entry(store, jobs):
    jobs.direct_hits(store.variables())
    with SlowLink(store.address, most_bytes=20_000) as link:
        with Runner(store.variables(link.address), KILND_SHARED_CACHE_READ_ONLY=1) as runner:
            jobs.build(runner)
            assert runner.report()["directHits"] == "0"
            assert len([line for line in runner.warnings() if " is back" not in line]) == 1


@pytest.mark.parametrize("store", ["s3", "https", "rediss"], indirect=True)
@pytest.mark.parametrize("fault", ["no authority", "other authority", "other name", "expired"])
def test_a_wrong_certificate_is_refused(store, jobs, tmp_path, fault):
    authority = {"no authority": None, "other authority": Authority(tmp_path).cert}
    variables = store.variables()
    if fault in authority:
        variables["KILND_SHARED_CACHE_CA_FILE"] = authority[fault]
    else:
        wrong = {"expired": True} if fault == "expired" else {"hosts": "DNS:other.example"}
        store.kill()
        store.cert, store.cert_key = store.authority.issue("wrong", **wrong)
        store.start()
    builds_without(jobs, variables, "--shared-cache-ca-file")


def test_files_may_be_named_from_the_jobs_folder_and_secrets_then_deleted(store, jobs, tmp_path):
    files = {name: path for name, path in store.variables().items() if "FILE" in name and path}
    relative = {name: os.path.relpath(path, tmp_path) for name, path in files.items()}
    with Runner(store.variables(), **relative) as runner:
        runner.kiln("cache", "check", cwd=tmp_path)
        for name in files.keys() - {"KILND_SHARED_CACHE_CA_FILE"}:
            files[name].unlink()
        runner.kiln("cache", "check", cwd=tmp_path)
        runner.kiln("stop", cwd=tmp_path)
