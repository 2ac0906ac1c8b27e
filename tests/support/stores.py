"""Real servers for a shared cache, each with a password, and the CI runners that use them."""

import base64
import hashlib
import json
import os
import re
import socket
import subprocess
import tempfile
import urllib.parse
from pathlib import Path

import psutil

from support.conda import from_conda_forge
from support.farm import Authority, free_port
from support.launcher import report_of
from support.tools import BIN, Kiln, run, wait_for

SECRET = "s3cret-of-the-store"


class Store:
    """A subclass gives `command`, `settings`, `keys`, `get`, `put` and `fill`."""

    def __init__(self, tls):
        self.tls = tls
        self._folder = tempfile.TemporaryDirectory(prefix="store-")
        self.folder = Path(self._folder.name)
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.authority = Authority(self.folder)
        self.cert, self.cert_key = self.authority.issue("store")
        self.key_file = self.file("key", "s3cret-" + os.urandom(32).hex())
        self.start()

    def file(self, name, text):
        (self.folder / name).write_text(text + "\n")
        return self.folder / name

    def variables(self, address=None, secret=SECRET):
        """A daemon's. It waits long enough for a busy machine."""
        return {
            "KILND_SHARED_CACHE_KEY_FILE": self.key_file,
            "KILND_SHARED_CACHE_CA_FILE": self.authority.cert if self.tls else None,
            "KILND_SHARED_CACHE_TIMEOUT": "30s",
            **self.settings(address or self.address, secret),
        }

    def start(self, **variables):
        with (self.folder / "log").open("w") as log:
            env = {**os.environ, **variables}
            self.process = subprocess.Popen(
                list(map(str, self.command())), cwd=self.folder, env=env, stdout=log, stderr=log
            )

        def listens():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        wait_for(listens, "the store to listen")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self._folder.cleanup()


class RedisStore(Store):
    def command(self):
        tls = ["--port", 0, "--tls-port", self.port, "--tls-auth-clients", "no"]
        tls += ["--tls-cert-file", self.cert, "--tls-key-file", self.cert_key]
        where = ["--bind", "127.0.0.1", *(tls if self.tls else ["--port", self.port])]
        return ["redis-server", self.file("conf", f"requirepass {SECRET}"), "--save", "", *where]

    def settings(self, address, secret):
        return {
            "KILND_SHARED_CACHE": f"redis{'s' * self.tls}://{address}",
            "KILND_SHARED_CACHE_PASSWORD_FILE": self.file("password", secret),
        }

    def cli(self, *command, **options):
        tls = ["--tls", "--cacert", self.authority.cert] * self.tls
        env = {**os.environ, "REDISCLI_AUTH": SECRET}
        reply = run("redis-cli", "-p", self.port, *tls, *command, text=False, env=env, **options)
        return reply.stdout.removesuffix(b"\n")

    def keys(self):
        return [key.removeprefix("kiln:1:") for key in self.cli("KEYS", "*").decode().split()]

    def get(self, key):
        return self.cli("GET", f"kiln:1:{key}")

    def put(self, key, value):
        self.cli("-x", "SET", f"kiln:1:{key}", input=value)

    def fill(self):
        self.cli("CONFIG", "SET", "maxmemory", 1)


class Nginx(Store):
    """WebDAV. It wants a token with TLS, and a password without. `rules` are more of its own."""

    def __init__(self, tls, rules="client_max_body_size 16m;"):
        self.rules = rules
        super().__init__(tls)

    def command(self):
        digest = base64.b64encode(hashlib.sha1(SECRET.encode()).digest()).decode()
        users = self.file("users", "ci:{SHA}" + digest)
        access = f"auth_basic kiln; auth_basic_user_file {users};"
        if self.tls:
            access = f"ssl_certificate {self.cert}; ssl_certificate_key {self.cert_key};"
            access += f'if ($http_authorization != "Bearer {SECRET}") {{ return 401; }}'
        kinds = "client_body proxy fastcgi uwsgi scgi".split()
        conf = f"""daemon off; master_process off; pid pid; events {{}}
            http {{
                {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
                limit_req_zone $binary_remote_addr zone=rare:1m rate=1r/m;
                server {{
                    listen {self.address} {"ssl" * self.tls};
                    access_log requests; root data; dav_methods PUT; create_full_put_path on;
                    {access} {self.rules}
                }}
            }}"""
        return ["/usr/sbin/nginx", "-e", "stderr", "-p", self.folder, "-c", self.file("conf", conf)]

    def restart(self, rules):
        self.kill()
        self.rules = rules
        self.start()

    def settings(self, address, secret):
        url = f"https://{address}/kiln" if self.tls else f"http://ci@{address}/kiln/"
        kind = "TOKEN" if self.tls else "PASSWORD"
        file = self.file("secret", secret)
        return {"KILND_SHARED_CACHE": url, f"KILND_SHARED_CACHE_{kind}_FILE": file}

    def requests(self):
        return re.findall(r'"(\w+) (\S+) HTTP', (self.folder / "requests").read_text())

    def keys(self):
        return [file.name for file in self.folder.glob("data/kiln/ac/*") if file.stat().st_size]

    def get(self, key):
        return (self.folder / "data/kiln/ac" / key).read_bytes()

    def put(self, key, value):
        (self.folder / "data/kiln/ac" / key).write_bytes(value)

    def fill(self):
        """It then answers as it does when its disk has no room."""
        self.restart("if ($request_method = PUT) { return 507; }")


class Minio(Store):
    REGION = "eu-west-1"

    def command(self):
        (self.folder / "certs").mkdir(exist_ok=True)
        if self.tls:
            (self.folder / "certs/public.crt").write_bytes(self.cert.read_bytes())
            (self.folder / "certs/private.key").write_bytes(self.cert_key.read_bytes())
        program = from_conda_forge("minio-server", "minio") / "minio"
        return [program, "server", "--certs-dir", "certs", "--address", self.address, "data"]

    def start(self):
        root = {"MINIO_ROOT_USER": "root", "MINIO_ROOT_PASSWORD": SECRET, "HOME": str(self.folder)}
        quiet = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CI_CD": "1"}
        super().start(**root, **quiet, MINIO_SITE_REGION=self.REGION)

        def has_bucket():
            return self.request("PUT", "/bucket", b"", None)[0] in (200, 409)

        wait_for(has_bucket, "MinIO to make a bucket")

    def endpoint(self, address):
        return f"http{'s' * self.tls}://{address}"

    def settings(self, address, secret):
        return {
            "KILND_SHARED_CACHE": "s3://bucket/ci/kiln",
            "AWS_ENDPOINT_URL": self.endpoint(address),
            "AWS_REGION": self.REGION,
            "AWS_ACCESS_KEY_ID": "root",
            "AWS_SECRET_ACCESS_KEY": secret,
        }

    def request(self, method, path, body=b"", expected=200, service="s3"):
        signed = ["--aws-sigv4", f"aws:amz:{self.REGION}:{service}", "-u", f"root:{SECRET}"]
        signed += ["-H", f"x-amz-content-sha256: {hashlib.sha256(body).hexdigest()}"]
        how = ["-s", "--noproxy", "*", "--insecure", "-w", "%{http_code}"]
        how += ["-X", method, *(["--data-binary", "@-"] if body else [])]
        url = self.endpoint(self.address) + path
        answer = run("curl", *how, *signed, url, input=body, text=False, status=None).stdout
        assert expected in (None, int(answer[-3:])), answer
        return int(answer[-3:]), answer[:-3]

    def keys(self):
        listing = self.request("GET", "/bucket?list-type=2")[1].decode()
        sizes = re.findall(r"<Key>ci/kiln/1/(\w+)</Key>.*?<Size>(\d+)<", listing)
        return [key for key, size in sizes if size != "0"]

    def get(self, key):
        return self.request("GET", f"/bucket/ci/kiln/1/{key}")[1]

    def put(self, key, value):
        self.request("PUT", f"/bucket/ci/kiln/1/{key}", value)

    def fill(self):
        quota = json.dumps({"quota": 1, "size": 1, "quotatype": "hard"}).encode()
        self.request("PUT", "/minio/admin/v3/set-bucket-quota?bucket=bucket", quota)

    def temporary_credentials(self, *actions):
        """AWS's variables, for a session that may do only these."""
        allowed = {"Effect": "Allow", "Action": actions, "Resource": ["arn:aws:s3:::*"]}
        policy = json.dumps({"Version": "2012-10-17", "Statement": [allowed]})
        form = {"Action": "AssumeRole", "Version": "2011-06-15", "Policy": policy}
        body = urllib.parse.urlencode(form).encode()
        answer = self.request("POST", "/", body, service="sts")[1].decode()
        names = {
            "AWS_ACCESS_KEY_ID": "AccessKeyId",
            "AWS_SECRET_ACCESS_KEY": "SecretAccessKey",
            "AWS_SESSION_TOKEN": "SessionToken",
        }
        return {name: re.search(f"<{tag}>(.*?)<", answer)[1] for name, tag in names.items()}


STORES = {
    "s3": lambda: Minio(tls=True),
    "https": lambda: Nginx(tls=True),
    "http": lambda: Nginx(tls=False),
    "rediss": lambda: RedisStore(tls=True),
    "redis": lambda: RedisStore(tls=False),
}


class Runner:
    """A machine with an empty disk, and a private daemon that has these variables."""

    def __init__(self, variables, **more):
        self._folder = tempfile.TemporaryDirectory(prefix="runner-")
        self.folder = Path(self._folder.name)
        inherited = {name: None for name in os.environ if name.startswith("AWS_")}
        folders = {"XDG_CACHE_HOME": self.folder, "XDG_RUNTIME_DIR": self.folder}
        self.kiln = Kiln(**{**inherited, **folders, "KILN_STRICT": 1, **variables, **more})

    def compile(self, *command, **options):
        return run(BIN / "kiln-cc", *command, env=self.kiln.env, **options)

    def report(self):
        return report_of(self.kiln)

    def shared(self):
        return self.report()["cache"]["shared"]

    def daemon(self):
        [daemon] = [
            process
            for process in psutil.process_iter(["cmdline"])
            if f"--listen=unix:{self.folder}" in " ".join(process.info["cmdline"] or [])
        ]
        return daemon

    def log(self):
        return "".join(log.read_text() for log in self.folder.glob("kiln/*.log"))

    def warnings(self):
        """All that the daemon had to say of the store, once it has stopped."""
        self.stop()
        return [line for line in self.log().splitlines() if "shared cache" in line]

    def stop(self):
        self.kiln("stop", status=None)
        wait_for(lambda: not self.log() or self.log().endswith("stopped\n"), "the daemon's end")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with self._folder:
            self.stop()
            assert "s3cret" not in self.log()
