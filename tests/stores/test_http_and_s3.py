"""What is particular to the stores that speak HTTP."""

import contextlib
import re
import threading
import time

import pytest

from stores.jobs import Jobs, answering
from support.modules import RISCV, write
from support.stores import Minio, Nginx, Runner
from support.tools import BIN, ROOT, run, wait_for

pytestmark = pytest.mark.slow


@pytest.fixture(params=["token", "password", "s3"])
def variables_for(request, tmp_path):
    """Gives a daemon's variables for a server's address."""
    secret = write(tmp_path, "s3cret\r\n", "secret")
    key = {"KILND_SHARED_CACHE_KEY_FILE": write(tmp_path, "k" * 32, "key")}
    return (
        lambda address: key
        | {
            "token": {
                "KILND_SHARED_CACHE": f"http://{address}",
                "KILND_SHARED_CACHE_TOKEN_FILE": secret,
            },
            "password": {
                "KILND_SHARED_CACHE": f"http://ci@{address}",
                "KILND_SHARED_CACHE_PASSWORD_FILE": secret,
            },
            "s3": {
                "KILND_SHARED_CACHE": "s3://bucket",
                "AWS_ENDPOINT_URL_S3": f"http://{address}",
                "AWS_ACCESS_KEY_ID": "id",
                "AWS_SECRET_ACCESS_KEY": "s3cret",
                "AWS_SESSION_TOKEN": "s3cret-session",
            },
        }[request.param]
    )


def failure(variables, **more):
    with Runner(variables, **more) as runner:
        return runner.kiln("cache", "check", status=1).stdout


@pytest.mark.parametrize("status", [302, 307])
def test_a_redirect_is_not_followed(variables_for, jobs, status):
    with answering(lambda _: (404, {}, b"")) as elsewhere:
        location = {"Location": f"http://{elsewhere.address}/?s3cret"}
        with answering(lambda _: (status, location, b"")) as server:
            with Runner(variables_for(server.address)) as runner:
                jobs.build(runner, [0])
                [warning] = runner.warnings()
    assert "redirect" in warning and elsewhere.requests == []
    assert all("Authorization" in headers for _, _, headers in server.requests)


def test_plain_text_never_goes_through_a_proxy(variables_for, jobs):
    with answering(lambda _: (502, {}, b"")) as proxy:
        names = {name: f"http://{proxy.address}" for name in ("http_proxy", "ALL_PROXY")}
        with answering(lambda request: (404 if request.command == "GET" else 200, {}, b"")) as near:
            jobs.direct_hits(variables_for(near.address), [0], **names, no_proxy="", NO_PROXY="")
    assert near.requests and proxy.requests == []


@pytest.mark.parametrize("status", [200, 403, 500, 502])
def test_a_page_that_repeats_the_request_is_not_quoted(variables_for, jobs, status):
    def page(request):
        return status, {}, f"<Code>s3cret</Code>{request.headers}".encode()

    with answering(page) as server, Runner(variables_for(server.address)) as runner:
        jobs.build(runner, [0, 1])
        said = runner.kiln("cache", "check", status=1).stdout + runner.kiln("cache", "stats").stdout
        assert "s3cret" not in said and "Authorization" not in said
        assert len(runner.warnings()) == 1


def test_an_answer_of_any_size_is_cut_off_and_refused(variables_for, jobs):
    endless = {"Content-Length": 1 << 40}
    with answering(lambda _: (200, endless, bytes(17 << 20))) as server:
        with Runner(variables_for(server.address), KILND_SHARED_CACHE_READ_ONLY=1) as runner:
            jobs.build(runner, [0])
            assert int(runner.shared()["rejectedEntries"]) > 0


def test_one_passing_error_is_no_outage(variables_for, jobs):
    kept, seen = {}, set()

    def answer(request):
        if (request.command, request.path) not in seen:
            seen.add((request.command, request.path))
            return 503, {}, b""
        if request.command == "PUT":
            kept[request.path] = request.body
        return 200 if request.path in kept else 404, {}, kept.get(request.path, b"")

    with answering(answer) as server:
        assert [jobs.direct_hits(variables_for(server.address), [0]) for _ in "ab"] == [0, 1]


def test_a_store_that_comes_and_goes_is_worth_one_warning(variables_for, jobs):
    def answer(request):
        return 404 if is_up else 429, {}, b""

    with answering(answer) as server:
        with Runner(variables_for(server.address), KILND_SHARED_CACHE_READ_ONLY=1) as runner:
            for number in range(2):
                is_up = False
                jobs.build(runner, [number])
                assert not runner.shared()["reachable"]
                is_up = True
                wait_for(lambda: runner.shared()["reachable"], "the store to be noticed")
            assert [" is back" in line for line in runner.warnings()] == [False, True]


def test_units_stay_on_the_runner(tmp_path):
    functions = "".join(f"define i32 @f{i}() {{\n ret i32 {i}\n}}\n" for i in range(300))
    module = write(tmp_path, RISCV + functions)
    with Nginx(tls=False) as store:
        for hit in (False, True):
            with Runner(store.variables()) as runner:
                reply = runner.kiln.reply(module, "--incremental")
                assert reply["cacheHit"] == hit and reply["incremental"]["units"] >= 300
        assert len(store.requests()) < 12


def test_an_entry_that_nginx_finds_too_large_does_not_stop_the_others(jobs):
    (jobs.folder / "small.c").write_text("int small;\n")
    with Nginx(tls=False, rules="client_max_body_size 20k;") as store:
        assert "client_max_body_size" in failure(store.variables())
        with Runner(store.variables()) as runner:
            jobs.build(runner)
            runner.compile(*jobs.command("small"), cwd=jobs.folder)
            [warning] = runner.warnings()
        assert "too large" in warning
        with Runner(store.variables()) as runner:
            runner.compile(*jobs.command("small"), cwd=jobs.folder)
            assert runner.report()["directHits"] == "1"


def test_a_replaced_token_needs_no_restart(jobs):
    with Nginx(tls=True) as store, Runner(store.variables(secret="s3cret-old")) as runner:
        jobs.build(runner, [0])
        assert not runner.shared()["reachable"]
        store.variables()
        wait_for(lambda: runner.shared()["reachable"], "the new token to be tried")


def test_temporary_credentials_and_their_policies(jobs):
    with Minio(tls=True) as store:
        authority = {"KILND_SHARED_CACHE_CA_FILE": None, "AWS_CA_BUNDLE": store.authority.cert}
        reading = ["s3:GetObject", "s3:ListBucket"]
        writer = store.variables() | authority
        writer |= store.temporary_credentials(*reading, "s3:PutObject")
        reader = store.variables() | store.temporary_credentials(*reading)
        assert jobs.direct_hits(writer, [0]) == 0
        assert jobs.direct_hits(reader, [0, 1], KILND_SHARED_CACHE_READ_ONLY=1) == 1

        assert "allow s3:PutObject" in failure(reader)
        assert "AWS_SESSION_TOKEN" in failure(writer, AWS_SESSION_TOKEN=None)
        assert "NoSuchBucket" in failure(writer, KILND_SHARED_CACHE="s3://other")
        assert "AWS_REGION" in failure(writer, AWS_REGION="us-west-2")
        nobody = {"AWS_ACCESS_KEY_ID": None, "AWS_SECRET_ACCESS_KEY": None}
        assert "no credentials" in failure(store.variables(), **nobody)


def test_a_job_with_other_credentials_gets_a_daemon_of_its_own():
    with Minio(tls=False) as store, Runner(store.variables()) as runner:
        runner.kiln("cache", "check")
        same_machine = {**runner.kiln.env, "AWS_SECRET_ACCESS_KEY": "s3cret-but-wrong"}
        assert "SignatureDoesNotMatch" in failure(same_machine)
        run(BIN / "kiln", "stop", env={**runner.kiln.env, "AWS_PAGER": "less"})
        wait_for(lambda: runner.log().count("stopped") == 2, "both daemons to end")


def gets(server):
    return [path for method, path, _ in server.requests if method == "GET" and "0" * 64 not in path]


def test_writes_outlast_a_moment_of_errors(variables_for, jobs):
    kept, errors = {}, {}

    def answer(request):
        if request.command == "PUT":
            if status := next(errors.setdefault(request.path, iter([502, 429, 503])), None):
                return status, {}, b""
            kept[request.path] = request.body
        return 200 if request.path in kept else 404, {}, kept.get(request.path, b"")

    with answering(answer) as server:
        assert [jobs.direct_hits(variables_for(server.address)) for _ in "ab"] == [0, Jobs.COUNT]


def test_one_key_that_cannot_be_read_does_not_keep_the_store_away(variables_for, jobs):
    def answer(request):
        return 403 if [request.path] == gets(server)[:1] else 404, {}, b""

    with answering(answer) as server:
        with Runner(variables_for(server.address), KILND_SHARED_CACHE_READ_ONLY=1) as runner:
            jobs.build(runner, [0])
            wait_for(lambda: " is back" in runner.log(), "the store to be noticed")
    assert gets(server).count(gets(server)[0]) == 1


@pytest.mark.parametrize("seconds, most_keys", [(0.7, 6), (3, 2)])
def test_a_slow_store_is_soon_no_longer_waited_for(variables_for, jobs, seconds, most_keys):
    with answering(lambda _: time.sleep(seconds) or (404, {}, b"")) as server:
        hasty = {"KILND_SHARED_CACHE_TIMEOUT": "1s", "KILND_SHARED_CACHE_READ_ONLY": 1}
        with Runner(variables_for(server.address), **hasty) as runner:
            jobs.build(runner)
            assert "--shared-cache-timeout" in runner.kiln("cache", "check", status=1).stdout
            [warning] = runner.warnings()
    assert "--shared-cache-timeout" in warning and 0 < len(set(gets(server))) <= most_keys


def test_a_stop_waits_for_writes_that_work_although_reads_do_not(variables_for, jobs):
    stored, is_slow = set(), threading.Event()

    def answer(request):
        if request.command == "GET":
            return 403, {}, b""
        time.sleep(is_slow.is_set())
        stored.add(request.path)
        return 200, {}, b""

    with answering(answer) as server:
        with Runner(variables_for(server.address)) as runner:
            jobs.build(runner, [0])
            wait_for(lambda: runner.shared()["writes"] != "0", "the first write")
            is_slow.set()
            jobs.build(runner, [1, 2, 3])
        slowly = set(stored)
        is_slow.clear()
        with Runner(variables_for(server.address)) as runner:
            jobs.build(runner)
    assert stored == slowly


def test_a_check_ends_although_an_answer_does_not(tmp_path):
    def answer(request):
        if request.command == "PUT":
            request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n")
            with contextlib.suppress(OSError):
                while not time.sleep(0.1):
                    request.wfile.write(bytes(1000))
        return 404, {}, b""

    with answering(answer) as server:
        variables = {
            "KILND_SHARED_CACHE": f"http://{server.address}",
            "KILND_SHARED_CACHE_TIMEOUT": "500ms",
        }
        said = failure(variables, KILND_SHARED_CACHE_KEY_FILE=write(tmp_path, "k" * 32, "key"))
    assert "too slow to finish" in said.partition("write")[2]


def test_a_fault_of_the_proxy_is_told_as_that(tmp_path):
    variables = {"KILND_SHARED_CACHE": "https://cache.invalid", "no_proxy": "", "NO_PROXY": ""}
    variables["KILND_SHARED_CACHE_KEY_FILE"] = write(tmp_path, "k" * 32, "key")
    with answering(lambda _: (407, {}, b"")) as proxy:
        variables["https_proxy"] = f"http://ci:s3cret@{proxy.address}"
        said = failure(variables)
    assert "the proxy answers with HTTP 407" in said
    said += failure(variables)
    assert "the proxy cannot be reached" in said and "s3cret" not in said


def test_the_manuals_tokens_for_nginx_and_the_cause_of_a_refused_write():
    [rule] = re.findall(r"set \$asked.*\n.*", (ROOT / "docs/shared-cache.md").read_text())
    with Nginx(tls=False, rules=f"location / {{ auth_basic off; {rule} }}") as store:

        def having(token):
            return store.variables() | {
                "KILND_SHARED_CACHE": f"http://{store.address}/kiln",
                "KILND_SHARED_CACHE_PASSWORD_FILE": None,
                "KILND_SHARED_CACHE_TOKEN_FILE": store.file("token", token),
            }

        assert "connect    FAILED: it answers with HTTP 403" in failure(having("OTHER"))
        assert "write      FAILED: it answers with HTTP 403" in failure(having("READ-TOKEN"))
        assert "client_max_body_size" in failure(having("WRITE-TOKEN"))


def test_a_check_that_passes_brings_the_store_back(jobs):
    with Nginx(tls=True) as store, Runner(store.variables(secret="s3cret-old")) as runner:
        jobs.build(runner, [0])
        store.variables()
        runner.kiln("cache", "check")
        assert runner.shared()["reachable"]
