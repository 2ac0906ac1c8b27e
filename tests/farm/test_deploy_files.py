"""Each file in deploy/ passes its own tool, which fails a spoiled copy, and agrees with kilnd."""

import json
import re
import shutil
import tomllib

import psutil
import pytest
import yaml

from farm.local_farm import Farm
from support.daemon import Daemon
from support.modules import CRASHING, SMALL, SMALL_KERNEL, write
from support.tools import BIN, BUILD, ROOT, Kiln, run, wait_for

pytestmark = pytest.mark.slow

DEPLOY = ROOT / "deploy"
UNIT = (DEPLOY / "systemd/kilnd.service").read_text()


def check(tool, path, text, right, wrong, says):
    path.write_text(text)
    result = tool(path)
    assert result.returncode == 0, result.stdout + result.stderr
    assert right in text
    path.write_text(text.replace(right, wrong))
    result = tool(path)
    assert result.returncode != 0 and says in result.stdout + result.stderr


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    """A folder with a certificate, keys and tokens."""
    with Farm(tmp_path_factory.mktemp("secrets"), daemons=1) as farm:
        return farm.folder


@pytest.fixture(scope="module")
def linters():
    folder = BUILD / "tests/linters"
    shutil.copytree(ROOT / "tests/farm/linters", folder, dirs_exist_ok=True)
    run("npm", "install", "--ignore-scripts", "--no-audit", "--no-fund", cwd=folder)
    return folder


def test_haproxy_accepts_its_configuration(secrets, tmp_path):
    def haproxy(path):
        # -dW makes a warning an error.
        return run("/usr/sbin/haproxy", "-c", "-dW", "-f", path, status=None)

    text = (DEPLOY / "haproxy/haproxy.cfg").read_text().replace("/etc/haproxy", str(secrets))
    check(haproxy, tmp_path / "haproxy.cfg", text, "leastconn", "least", "balance")


def test_systemd_accepts_the_unit(tmp_path):
    def verify(path):
        return run("systemd-analyze", "verify", "--recursive-errors=no", path, status=None)

    text = UNIT.replace("=kilnd ", f"={BIN}/kilnd ")
    check(verify, tmp_path / "kilnd.service", text, "ProtectHome", "ProtectHomes", "ProtectHomes")


def test_systemd_finds_the_unit_hardened(tmp_path):
    def security(path):
        # An exposure of 1.5, on a scale to 10.
        return run(
            "systemd-analyze", "security", "--offline=1", "--threshold=15", path, status=None
        )

    check(security, tmp_path / "kilnd.service", UNIT, "User=kiln", "", "runs as root")


def system_calls(name):
    if not name.startswith("@"):
        return {name}
    members = run("systemd-analyze", "syscall-filter", name).stdout.splitlines()[1:]
    names = [line.strip() for line in members if line.strip() and "#" not in line]
    return set().union(*map(system_calls, names))


def test_the_unit_allows_all_that_the_daemon_asks_of_the_kernel(secrets, tmp_path):
    allowed = set()
    for denied, names in re.findall(r"^SystemCallFilter=(~?)(.*)", UNIT, re.MULTILINE):
        calls = set().union(*map(system_calls, names.split()))
        allowed = allowed - calls if denied else allowed | calls

    trace = tmp_path / "trace"
    flags = ["--tls-cert=cert.pem", "--tls-key=key.pem", "--token-file=tokens"]
    flags += ["--metrics-listen=127.0.0.1:0", f"--cache-dir={tmp_path}/cache"]
    prefix = ["strace", "-f", "-o", trace]
    with Daemon(*flags, listen="127.0.0.1:0", prefix=prefix, cwd=secrets) as daemon:
        [kilnd] = psutil.Process(daemon.process.pid).children()
        try:
            kiln = Kiln(
                KILN_SERVER=daemon.address,
                KILN_TLS_CA=secrets / "cert.pem",
                KILN_TOKEN_FILE=secrets / "admin.token",
            )
            kiln.compile(SMALL)
            kiln.compile(SMALL_KERNEL, "--emit=hsaco")
            kiln.reply(*CRASHING, status=1)
            kiln("cache", "clear")
        finally:
            kilnd.terminate()
        wait_for(lambda: daemon.process.poll() is not None, "kilnd to end")
    used = set(re.findall(r"^\d+ +(\w+)\(", trace.read_text(), re.MULTILINE))
    assert "seccomp" in used and used - allowed == set()


def test_the_dockerfile_passes_its_linter(linters, tmp_path):
    def lint(path):
        return run(linters / "node_modules/.bin/dockerfile-utils", "lint", path, status=None)

    text = (DEPLOY / "Dockerfile").read_text()
    check(lint, tmp_path / "Dockerfile", text, "EXPOSE 7420", "EXPOSE grpc", "grpc")


def manifests():
    folder = DEPLOY / "kubernetes"
    names = yaml.safe_load((folder / "kustomization.yaml").read_text())["resources"]
    return "---\n".join((folder / name).read_text() for name in names)


def test_the_manifests_fit_the_kubernetes_schemas(linters, tmp_path):
    def validate(path):
        objects = json.dumps(list(yaml.safe_load_all(path.read_text())))
        return run("node", linters / "validate.js", input=objects, status=None)

    check(validate, tmp_path / "all.yaml", manifests(), "maxReplicas", "most", "maxReplicas")


def test_the_manifests_agree_with_the_daemons_settings(secrets, tmp_path):
    text = (DEPLOY / "kubernetes/kilnd.conf").read_text()
    settings = tomllib.loads(text)
    pod = next(yaml.safe_load_all(manifests()))["spec"]["template"]["spec"]
    [container] = pod["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert settings["listen"] == f"0.0.0.0:{ports['grpc']}"
    assert settings["metrics-listen"] == f"0.0.0.0:{ports['metrics']}"
    pause = int(container["lifecycle"]["preStop"]["exec"]["command"][1])
    drain = 60 * int(settings["drain-timeout"].removesuffix("m"))
    assert pod["terminationGracePeriodSeconds"] > pause + drain

    # Lays out the volumes in a folder.
    for mount in container["volumeMounts"]:
        shutil.copytree(secrets, tmp_path / mount["name"])
        (tmp_path / mount["name"]).chmod(0o777 if mount["name"] == "cache" else 0o755)
        text = text.replace(f'"{mount["mountPath"]}', f'"{tmp_path / mount["name"]}')
    shutil.copy(secrets / "cert.pem", tmp_path / "tls/tls.crt")
    shutil.copy(secrets / "key.pem", tmp_path / "tls/tls.key")
    run(BIN / "kilnd", "--check", "--config", write(tmp_path, text, "kilnd.conf"))


def test_the_worst_case_fits_in_a_pod():
    """The sum in docs/farm.md."""

    def mib(text):
        number, unit = re.fullmatch(r"(\d+)([MG])iB?", text).groups()
        return int(number) << {"M": 0, "G": 10}[unit]

    settings = tomllib.loads((DEPLOY / "kubernetes/kilnd.conf").read_text())
    names = ("job-memory", "max-output", "queue-bytes", "cache-memory")
    job, output, queue, cache = (mib(settings[name]) for name in names)
    processes = 2 * settings["workers"] * (job + 3 * output + 128) + 8 * 128
    daemon = 3 * queue + min(job, 1024) + 3 * cache + 1024
    [container] = next(yaml.safe_load_all(manifests()))["spec"]["template"]["spec"]["containers"]
    resources = container["resources"]
    assert processes + daemon <= mib(resources["limits"]["memory"])
    assert resources["requests"] == resources["limits"]


def test_the_manifests_name_this_version():
    version = re.search(r"project\(Kiln VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    [image] = yaml.safe_load((DEPLOY / "kubernetes/kustomization.yaml").read_text())["images"]
    assert image["newTag"] == version
