"""Tokens, certificates and rights."""

import contextlib
import hashlib
import subprocess
import time

import grpc
import pytest

from support.daemon import Daemon
from support.farm import Authority, Redis, client, fetch, free_port, metrics
from support.launcher import counts
from support.modules import SMALL, large_module, numbered, write
from support.tools import BIN, CASES, RV64GCV, Kiln, run, wait_for

pytestmark = pytest.mark.slow

TOKENS = """# Who may compile.
s3cret-0123456789-plain
s3cret-0123456789-fork read-only forks  # Pull requests.
s3cret-0123456789-root admin operator
"""
LOOPBACK = "127.0.0.1:0"
METRICS = f"--metrics-listen={LOOPBACK}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("access")


@pytest.fixture(scope="module")
def authority(folder):
    return Authority(folder)


@pytest.fixture(scope="module")
def stranger(folder):
    return Authority(folder, "stranger")


@pytest.fixture(scope="module")
def tls(authority):
    cert, key = authority.issue("server")
    return ["--tls-cert", cert, "--tls-key", key]


@pytest.fixture(scope="module")
def tokens(folder):
    return ["--token-file", write(folder, TOKENS, "tokens")]


@pytest.fixture(scope="module")
def guarded(tls, tokens):
    with Daemon(*tls, *tokens, listen=LOOPBACK) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def mutual(tls, authority):
    with Daemon(*tls, "--tls-client-ca", authority.cert, listen=LOOPBACK) as daemon:
        yield daemon


def holder(daemon, name, **variables):
    token_file = write(daemon.folder, f"s3cret-0123456789-{name}\n", name)
    return client(daemon, KILN_TOKEN_FILE=token_file, **variables)


def refusal(kiln, module=SMALL, status=1):
    [line] = kiln("compile", module, "-o/dev/null", status=status).stderr.splitlines()
    assert "s3cret" not in line
    return line


def test_every_program_compiles_with_tls_and_a_token(guarded, authority, kiln, tmp_path):
    user = holder(guarded, "plain", KILN_TLS_CA=authority.cert, KILN_STRICT=1)
    for module in (SMALL, large_module(tmp_path / "large.ll", 2)):
        assert user.compile(module) == kiln.compile(module)

    source = write(tmp_path, "int main(void) { return 0; }", "main.c")
    clang = ["clang-22", *RV64GCV, "-O2"]
    run(BIN / "kiln-cc", *clang, "-c", source, "-o", tmp_path / "a.o", env=user.env)
    link = ["-flto=thin", "-fuse-ld=lld", f"-fthinlto-distributor={BIN}/kiln-dtlto"]
    run(*clang, *link, source, "-o", tmp_path / "a", env=user.env)
    assert counts(user)["served"] == 2
    name = "token-" + hashlib.sha256(b"s3cret-0123456789-plain").hexdigest()[:8]
    wait_for(lambda: guarded.log().count(f'caller="{name}"') >= 4, "the log")
    assert "s3cret" not in guarded.log()


def test_a_missing_or_wrong_token_is_refused(guarded, authority, tmp_path):
    trust = {"KILN_TLS_CA": authority.cert}
    for module in (SMALL, large_module(tmp_path / "large.ll", 2)):
        assert "needs a token; set KILN_TOKEN_FILE" in refusal(client(guarded, **trust), module)
        for wrong in ("wrong", "plai", "plain2"):
            assert "does not know the token" in refusal(holder(guarded, wrong, **trust), module)
    wait_for(lambda: guarded.log().count("does not know the token") >= 6, "the log")
    assert "s3cret" not in guarded.log()


def test_every_call_but_health_needs_a_token(api, guarded, authority):
    credentials = grpc.ssl_channel_credentials(authority.cert.read_bytes())
    with grpc.secure_channel(guarded.address, credentials) as channel:
        for service in api.DESCRIPTOR.services_by_name.values():
            for method in service.methods:
                with pytest.raises(grpc.RpcError) as caught:
                    channel.unary_unary(f"/{service.full_name}/{method.name}")(b"")
                assert caught.value.code() == grpc.StatusCode.UNAUTHENTICATED, method.name
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\x08\x01"
        # Reflection would give a thread to anyone.
        ask = channel.stream_stream(
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
        )
        assert ask(iter([])).code() == grpc.StatusCode.UNIMPLEMENTED


def test_an_oversized_request_is_refused(api, guarded, authority, tmp_path):
    credentials = grpc.ssl_channel_credentials(authority.cert.read_bytes())
    request = api.CompileRequest(inputs=[{"data": bytes(17 << 20)}])
    with grpc.secure_channel(guarded.address, credentials) as channel:
        compiler = api.CompilerStub(channel)
        token = [("authorization", "Bearer s3cret-0123456789-plain")]
        opening = iter([api.CompileStreamRequest(request=request)])
        for error in (
            compiler.Compile.future(request, metadata=token).exception(),
            compiler.CompileStream(opening, metadata=token).exception(),
        ):
            assert error.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
            assert "larger than max" in error.details() and "16777216" in error.details()
        # Without a token it is not even read.
        error = compiler.Compile.future(request).exception()
        assert error.code() == grpc.StatusCode.UNAUTHENTICATED


def test_the_launcher_compiles_locally_when_refused_and_says_why(guarded, stranger, tmp_path):
    user = holder(guarded, "plain", KILN_TLS_CA=stranger.cert, XDG_CACHE_HOME=tmp_path)
    command = [BIN / "kiln-cc", "clang-22", *RV64GCV, "-c", CASES / "builds/two-functions.c"]
    assert run(*command, cwd=tmp_path, env=user.env).stderr == ""
    assert counts(user)["token or certificate refused"] == 1
    strict = {**user.env, "KILN_STRICT": "1"}
    assert "is not trusted" in run(*command, cwd=tmp_path, env=strict, status=1).stderr


def test_stopping_and_clearing_take_an_administrator(tokens):
    with Daemon(*tokens) as daemon:
        commands = [["cache", "clear"], ["cache", "verify"], ["stop"]]
        for user in (holder(daemon, "plain"), holder(daemon, "fork")):
            user.compile(SMALL)
            for command in commands:
                assert "administrator's right" in user(*command, status=1).stderr
            assert counts(user)["entries"] == 1 and not user.status()["draining"]
        for command in commands:
            holder(daemon, "root")(*command)
        assert daemon.process.wait(60) == 0
        assert "call=Shutdown access=granted" in daemon.log()


def test_a_read_only_token_hits_but_stores_nothing(tokens, tmp_path):
    with Redis() as redis, Daemon(*tokens, *redis.flags) as daemon:
        trusted, fork = holder(daemon, "plain"), holder(daemon, "fork")
        assert [fork.reply(SMALL)["cacheHit"] for _ in range(2)] == [False, False]
        assert [user.reply(SMALL)["cacheHit"] for user in (trusted, fork)] == [False, True]
        fork.compile(numbered(tmp_path, 1))
        assert counts(fork)["entries"] == 1
        holder(daemon, "root")("stop")
        assert len(redis.keys()) == 1


def test_nobody_shares_a_read_only_callers_compile(tokens, modules):
    module = modules["stb-truetype"].path
    with Daemon(*tokens, "--workers=2") as daemon:
        fork = holder(daemon, "fork").start("compile", module, "-o/dev/null")
        [job] = daemon.busy_workers()
        job.suspend()
        assert not holder(daemon, "plain").reply(module)["cacheHit"]
        fork.kill()
        fork.communicate()


def test_tokens_change_without_a_restart(tmp_path):
    file = write(tmp_path, "s3cret-0123456789-old\n", "tokens")
    with Daemon("--token-file", file) as daemon:

        def accepts(name):
            return holder(daemon, name)("status", status=None).returncode == 0

        # As Notepad saves it. In its simplest form the same file serves the client.
        file.write_bytes(b"\xef\xbb\xbfs3cret-0123456789-new \r\n\r\n")
        wait_for(lambda: accepts("new"), "the new token")
        assert not accepts("old") and client(daemon, KILN_TOKEN_FILE=file).status()
        assert "s3cret" not in daemon.log()


def test_no_mistake_in_the_file_undoes_a_revocation(tmp_path):
    file = write(tmp_path, TOKENS, "tokens")
    with Daemon("--token-file", file, METRICS) as daemon:

        def accepted_after(text, logged):
            before = len(daemon.log())
            if text is None:
                file.unlink()
            else:
                write(tmp_path, text, "next").replace(file)
            # With no call to prompt it.
            wait_for(lambda: logged in daemon.log()[before:], logged)
            names = ("plain", "fork", "root")
            return [n for n in names if holder(daemon, n)("status", status=None).returncode == 0]

        typo = "s3cret-0123456789-fork read-only two words\ns3cret-0123456789-root admin\n"
        assert accepted_after(typo, "tokens:1: write TOKEN") == ["root"]
        assert metrics(daemon)["kiln_credentials_stale"] == 1
        assert accepted_after(None, "keeping the tokens") == ["root"]
        assert accepted_after("", "holds no token") == []
        assert len(accepted_after(TOKENS, "reloaded the tokens, and accepting 3")) == 3
        wait_for(lambda: metrics(daemon)["kiln_credentials_stale"] == 0, "the gauge")
        assert "s3cret" not in daemon.log()


@pytest.mark.parametrize(
    "name",
    "config token-file tls-cert tls-key tls-client-ca "
    "shared-cache-key-file shared-cache-password-file shared-cache-token-file".split(),
)
def test_an_empty_path_or_a_secret_in_its_place_is_refused(tmp_path, name):
    check = [BIN / "kilnd", "--check", "--listen", LOOPBACK]
    variable = "KILND_" + name.upper().replace("-", "_")
    for value, says in [("", "the path is empty"), ("s3cret/+=", "not its contents")]:
        ways = [([f"--{name}", value], {}), ([], {variable: value})]
        if name != "config":
            ways.append((["--config", write(tmp_path, f'{name} = "{value}"', "conf")], {}))
        for flags, variables in ways:
            message = run(*check, *flags, env={**Kiln().env, **variables}, status=2).stderr
            assert says in message and "s3cret" not in message


def test_the_environment_can_name_the_configuration(tokens, tmp_path):
    config = write(tmp_path, f'token-file = "{tokens[1]}"', "conf")
    with Daemon(prefix=["env", f"KILND_CONFIG={config}"]) as daemon:
        assert "needs a token" in refusal(daemon.kiln) and "(no TLS, tokens)" in daemon.log()


def test_a_certificate_that_expires_under_a_daemon_is_seen(authority):
    cert, key = authority.issue("brief", seconds=8)
    with Daemon("--tls-cert", cert, "--tls-key", key, METRICS, listen=LOOPBACK) as daemon:

        def left():
            return metrics(daemon)["kiln_certificate_expiry_timestamp_seconds"] - time.time()

        assert left() <= 8
        wait_for(lambda: "has expired" in daemon.log(), "the warning")
        assert fetch(daemon, "/readyz") == (503, "the certificate has expired\n")
        authority.issue("brief")
        wait_for(lambda: fetch(daemon, "/readyz")[0] == 200, "the renewal")
        assert left() > 24 * 3600


def test_a_token_does_not_leave_the_machine_in_the_clear(tokens):
    with Daemon(*tokens, listen=LOOPBACK) as daemon:
        # Not a loopback address, though it leads to this same daemon.
        server = daemon.address.replace("127.0.0.1", "0.0.0.0")
        assert "without TLS" in refusal(holder(daemon, "plain", KILN_SERVER=server))
        holder(daemon, "plain", KILN_SERVER=server, KILN_ALLOW_INSECURE=1).compile(SMALL)


def test_a_client_certificate_names_its_caller(mutual, authority):
    cert, key = authority.issue("builder-7")
    user = client(mutual, KILN_TLS_CA=authority.cert, KILN_TLS_CERT=cert, KILN_TLS_KEY=key)
    user.compile(SMALL)
    assert "administrator's right" in user("stop", status=1).stderr
    wait_for(lambda: 'caller="builder-7"' in mutual.log(), "the log")


@pytest.mark.parametrize(
    "fault, says",
    [
        ("none", "needs a client's certificate; set KILN_TLS_CERT"),
        ("untrusted", "use one from an authority in its --tls-client-ca"),
        ("expired", "which has expired; renew it"),
        ("wrong key", "are not a certificate and its key"),
    ],
)
def test_a_bad_client_certificate_is_refused(mutual, authority, stranger, fault, says):
    issuer = stranger if fault == "untrusted" else authority
    cert, key = (None, None) if fault == "none" else issuer.issue("bad", fault == "expired")
    if fault == "wrong key":
        key = authority.issue("other")[1]
    user = client(mutual, KILN_TLS_CA=authority.cert, KILN_TLS_CERT=cert, KILN_TLS_KEY=key)
    assert says in refusal(user)


def test_a_bad_server_certificate_is_refused_until_it_is_replaced(tmp_path, stranger):
    authority = Authority(tmp_path)
    cert, key = authority.issue("server", hosts="DNS:localhost")
    with Daemon("--tls-cert", cert, "--tls-key", key, listen=LOOPBACK) as daemon:

        def complaint(trusted=authority):
            return client(daemon, KILN_TLS_CA=trusted.cert)("status", status=None).stderr

        assert "set KILN_TLS_CA to the authority" in complaint(stranger)
        assert "IP address mismatch" in complaint()
        assert "if it uses TLS, set KILN_TLS_CA" in daemon.kiln("status", status=3).stderr
        authority.issue("server")
        wait_for(lambda: complaint() == "", "the new certificate")

        # What a renewal leaves for a moment.
        for spell, text in enumerate(["", authority.issue("next")[0].read_text()], 1):
            cert.write_text(text)

            def warned():
                assert complaint() == ""
                return daemon.log().count("keeping the certificates") >= spell

            wait_for(warned, "the warning")


def test_an_expired_server_certificate_is_refused(authority):
    # kilnd will not start with one, but a proxy will.
    cert, key = authority.issue("expired", expired=True)
    address = f"127.0.0.1:{free_port()}"
    command = ["openssl", "s_server", "-accept", address, "-www", "-cert", cert, "-key", key]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            assert b"ACCEPT\n" in server.stdout
            user = Kiln(KILN_SERVER=address, KILN_TLS_CA=authority.cert)
            assert "certificate has expired" in user("status", status=1).stderr
        finally:
            server.kill()


def test_tls_never_falls_back_to_plain_text(authority):
    with Daemon(listen=LOOPBACK) as daemon:
        assert "does not speak TLS" in refusal(client(daemon, KILN_TLS_CA=authority.cert))
        assert daemon.kiln.status()["finishedJobs"] == {}


@pytest.mark.parametrize(
    "variable, text, says",
    [
        ("KILN_TOKEN_FILE", None, "No such file"),
        ("KILN_TOKEN_FILE", b"\n", "does not begin with a token"),
        ("KILN_TOKEN_FILE", "s3cret-é".encode(), "printable ASCII"),
        ("KILN_TOKEN_FILE", "s3cret".encode("utf-16"), "save it as UTF-8"),
        ("KILN_TLS_CA", b"s3cret", "holds no CERTIFICATE"),
        ("KILN_TLS_CERT", b"", "set all three"),
    ],
)
def test_a_clients_wrong_file_is_named(guarded, tmp_path, variable, text, says):
    if text is not None:
        (tmp_path / "file").write_bytes(text)
    message = refusal(client(guarded, **{variable: tmp_path / "file"}))
    assert says in message and variable in message


def test_a_token_in_place_of_its_path_is_not_quoted(guarded):
    assert "not its contents" in refusal(client(guarded, KILN_TOKEN_FILE="s3cret/+="))


def test_beyond_loopback_takes_tls_and_authentication_or_a_flag(tls, tokens, authority):
    check = [BIN / "kilnd", "--check", "--listen=0.0.0.0:0"]
    certificates = ["--tls-client-ca", authority.cert]
    for flags in ([], tls, tokens):
        assert "--allow-insecure" in run(*check, *flags, status=2).stderr
    for flags in (tls + tokens, tls + certificates, ["--allow-insecure"]):
        run(*check, *flags)
    with Daemon(*tls, *tokens, listen="0.0.0.0:0") as daemon:
        server = daemon.address.replace("0.0.0.0", "localhost")
        holder(daemon, "plain", KILN_SERVER=server, KILN_TLS_CA=authority.cert).compile(SMALL)


def test_a_daemons_wrong_file_is_named(authority, tls, tmp_path):
    cert, key = authority.issue("old", expired=True)
    with contextlib.chdir(tmp_path):
        for flags, text, says in [
            (["--tls-cert", cert, "--tls-key", key], "", "has expired"),
            ([*tls[:3], key], "", "the certificate's key"),
            (tls[:2], "", "both --tls-cert and --tls-key"),
            (["--tls-cert=file", *tls[2:]], "s3cret", "a certificate in PEM"),
            ([*tls, "--tls-client-ca=file"], "s3cret", "an authority's certificate"),
            (["--token-file=absent"], "", "No such file"),
            (["--token-file=file"], "# None yet.", "holds no token"),
            (["--token-file=file"], "\nadmin s3cret", "file:2: write TOKEN, then"),
            (["--token-file=file"], TOKENS + TOKENS, "on an earlier line"),
            (["--token-file=file"], " read-only", "a token of 16 or more"),
            (["--token-file=file"], "s3cret-15-bytes", "a token of 16 or more"),
            (["--token-file=file"], "s3cret-0123456789,read-only", "a token of 16 or more"),
            (["--token-file=file"], "the-nightly-builds admin " + "s3cret" * 6, "the name last"),
        ]:
            write(tmp_path, text, "file")
            message = run(BIN / "kilnd", "--check", "--listen", LOOPBACK, *flags, status=2).stderr
            assert says in message and "s3cret" not in message
