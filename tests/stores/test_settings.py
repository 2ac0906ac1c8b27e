"""The settings of a shared cache that kilnd takes and refuses. Nothing here opens a connection."""

import os

import pytest

from support.modules import write
from support.tools import BIN, Kiln, run

KEYS = {"AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "s3cret"}


@pytest.fixture
def check(tmp_path):
    write(tmp_path, "s3cret" * 6, "secret")
    write(tmp_path, "Bearer s3cret", "spaced")
    write(tmp_path, "\n", "blank")

    def message(words, variables, status):
        url, *flags = words.split()
        flags = [f"--shared-cache-{flag}" for flag in ["key-file=secret", *flags]]
        env = Kiln(**{name: None for name in os.environ if name.startswith("AWS_")} | variables).env
        command = [BIN / "kilnd", "--check", "--listen=unix:s", "--cache-dir=cache"]
        return run(*command, "--shared-cache", url, *flags, env=env, cwd=tmp_path, status=status)

    return message


@pytest.mark.parametrize(
    "words, variables",
    [
        ("s3://bucket", {}),
        ("s3://a.bucket/a/prefix/", KEYS | {"AWS_SESSION_TOKEN": "s3cret/+=\n"}),
        ("s3://bucket allow-insecure", {"AWS_ENDPOINT_URL": "http://minio.invalid:9000/"}),
        ("https://ci@example.org@cache.invalid/a/b password-file=secret", {}),
        ("https://cache.invalid:8443 token-file=secret read-only", {}),
        ("http://[::1]:8080", {}),
        ("http://cache.invalid allow-insecure", {}),
        ("rediss://default@redis.invalid:6380/2 password-file=secret", {}),
        ("redis://localhost/", {}),
    ],
)
def test_these_are_taken(check, words, variables):
    assert "s3cret" not in check(words, variables, 0).stderr


@pytest.mark.parametrize(
    "words, variables, says",
    [
        ("redis://redis.invalid", {}, "--shared-cache-allow-insecure"),
        ("http://cache.invalid", {}, "--shared-cache-allow-insecure"),
        ("http://127.0.0.1.invalid", {}, "--shared-cache-allow-insecure"),
        ("http://localhost@cache.invalid password-file=secret", {}, "allow-insecure"),
        ("s3://bucket", {"AWS_ENDPOINT_URL": "http://minio.invalid"}, "allow-insecure"),
        ("s3://bucket", {"AWS_ENDPOINT_URL": "https://id:s3cret@a.invalid"}, "AWS_ENDPOINT_URL"),
        ("s3://bucket", {"AWS_ENDPOINT_URL": "minio.invalid:9000"}, "https://HOST"),
        ("s3://bucket", {"AWS_SECRET_ACCESS_KEY": "s3cret"}, "set both"),
        ("s3://bucket", KEYS | {"AWS_SESSION_TOKEN": "s3cret\r\nHost: x"}, "AWS_SESSION_TOKEN"),
        ("s3://bucket", {"AWS_REGION": "x.invalid/"}, "AWS_REGION"),
        ("s3://bucket/a+b", {}, "letters, digits"),
        ("s3://localhost:9000/bucket", {}, "AWS_ENDPOINT_URL"),
        ("s3://bucket token-file=secret", {}, "AWS_ACCESS_KEY_ID"),
        ("s3://id:s3cret/+@bucket", {}, "holds a password"),
        ("https://ci:s3cret@cache.invalid", {}, "--shared-cache-password-file"),
        ("https://ci@x.org:s3cret@cache.invalid", {}, "https://[USER@]HOST"),
        ("https://cache.invalid/?token=s3cret", {}, "https://[USER@]HOST"),
        ("https://s3cret@cache.invalid", {}, "go together"),
        ("https://cache.invalid password-file=secret", {}, "go together"),
        ("https://ci@cache.invalid password-file=secret token-file=secret", {}, "not both"),
        ("https://cache.invalid token-file=spaced", {}, "the token alone"),
        ("https://cache.invalid token-file=blank", {}, "no secret on its first line"),
        ("https://cache.invalid ca-file=secret", {}, "holds no certificate"),
        ("http://localhost ca-file=secret", {}, "would check nothing"),
        ("https://cache.invalid timeout=0", {}, "more than 0"),
        ("redis://:s3cret@localhost", {}, "--shared-cache-password-file"),
        ("redis://kiln@localhost", {}, "--shared-cache-password-file"),
        ("redis://localhost:65536", {}, "redis://[USER@]HOST"),
        ("redis://localhost/s3cret", {}, "give its number"),
        ("redis://localhost token-file=secret", {}, "no token"),
        ("s3://bucket/../other", {}, "without . and .."),
        ("https://cache.invalid token=s3cret", {}, "--shared-cache-token is not a flag"),
        ("gs://s3cret", {}, "s3://BUCKET[/PREFIX], https://"),
    ],
)
def test_these_are_refused_without_their_secret(check, words, variables, says):
    message = check(words, variables, 2).stderr
    assert says in message and "s3cret" not in message


def test_a_check_without_a_store_says_how_to_name_one(kiln):
    assert "KILND_SHARED_CACHE" in kiln("cache", "check", status=None).stderr


@pytest.mark.parametrize("program", ["kiln", "kiln-cc", "kilnd"])
def test_no_program_loads_libcurl_at_its_start(program):
    needed = run("llvm-readelf-22", "--needed-libs", "--file-header", BIN / program).stdout
    assert "ELF Header" in needed and "curl" not in needed
