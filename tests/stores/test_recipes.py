"""The manual's recipes for CI build Lua twice, each time on a new runner."""

import re

import pytest
import yaml

from support.launcher import launcher_counts
from support.projects import Build
from support.stores import Minio, Nginx, Runner
from support.tools import BIN, ROOT, run

pytestmark = pytest.mark.slow

MANUAL = (ROOT / "docs/shared-cache.md").read_text()
GITHUB, GITLAB = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", MANUAL, re.S))
BUILD_STEP = "make CC='kiln-cc clang-22 --target=riscv64-linux-gnu'"


@pytest.fixture(scope="module")
def lua(tmp_path_factory):
    return Build("Lua", tmp_path_factory.mktemp("recipes"))


def job(lua, script, variables):
    """Gives the counts of direct hits and of compiles."""
    assert BUILD_STEP in script
    with Runner(variables) as runner:
        env = {**runner.kiln.env, "RUNNER_TEMP": str(runner.folder)}
        env["PATH"] = f"{BIN}:{env['PATH']}"
        command = lua.prepare(["kiln-cc"], env)
        script = script.replace(BUILD_STEP, '"$@"')
        printed = run("bash", "-ec", script, "job", *command, cwd=lua.folder, env=env).stdout
        assert "FAILED" not in printed and "s3cret" not in printed
        counts = launcher_counts(runner.kiln)
        return counts["direct"], counts["served"]


def assert_second_job_hits(lua, script, trusted, untrusted, store):
    hits, compiles = job(lua, script, trusted)
    assert hits == 0 and compiles > 30
    products, keys = lua.products(), sorted(store.keys())
    assert job(lua, script, untrusted) == (compiles, compiles)
    assert lua.products() == products and sorted(store.keys()) == keys
    lua.project.check(lua.folder)


def test_github_actions_with_s3(lua):
    script = GITHUB["jobs"]["build"]["steps"][-1]["run"].replace("my-bucket", "bucket/ci")
    with Minio(tls=False) as store:
        given = {name: value for name, value in store.variables().items() if "AWS" in name}
        given["CACHE_KEY"] = store.key_file.read_text()
        reading = ["s3:GetObject", "s3:ListBucket"]
        push = given | store.temporary_credentials(*reading, "s3:PutObject")
        pull = given | store.temporary_credentials(*reading)
        push["GITHUB_EVENT_NAME"], pull["GITHUB_EVENT_NAME"] = "push", "pull_request"
        assert_second_job_hits(lua, script, push, pull, store)


def test_gitlab_ci_with_http(lua):
    with Nginx(tls=True) as store:
        script = "\n".join(GITLAB["build"]["script"]).replace("cache.example.com", store.address)
        token = store.variables()["KILND_SHARED_CACHE_TOKEN_FILE"]
        untrusted = {"CACHE_KEY": store.key_file, "CACHE_READ_TOKEN": token}
        untrusted["SSL_CERT_FILE"] = store.authority.cert
        trusted = untrusted | {"CACHE_TOKEN": token}
        assert_second_job_hits(lua, script, trusted, untrusted, store)


@pytest.mark.parametrize(
    "lines", [[GITHUB["jobs"]["build"]["steps"][-1]["run"]], GITLAB["build"]["script"]]
)
def test_a_fork_builds_without_the_store(jobs, lines):
    script = "\n".join(lines).replace(BUILD_STEP, '"$@"')
    with Runner({}) as runner:
        env = {**runner.kiln.env, "PATH": f"{BIN}:{runner.kiln.env['PATH']}"}
        run("bash", "-ec", script, "job", "kiln-cc", *jobs.command(0), cwd=jobs.folder, env=env)
        assert launcher_counts(runner.kiln)["served"] == 1
