"""What a farm's daemons depend on: a real Redis, and real certificates."""

import json
import re
import socket
import subprocess
import tempfile
import time
import urllib.error
import urllib.request
from pathlib import Path

from support.tools import Kiln, run, wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Redis:
    """`flags` are for a daemon that is to use it, however busy the machine. `hasty_flags` keep
    the usual timeout."""

    def __init__(self, *settings):
        self._folder = tempfile.TemporaryDirectory(prefix="redis-")
        self.folder = Path(self._folder.name)
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.key_file = self.folder / "key"
        self.key_file.write_text(run("openssl", "rand", "-hex", "32").stdout)
        self.hasty_flags = ["--shared-cache", self.url, "--shared-cache-key-file", self.key_file]
        self.flags = [*self.hasty_flags, "--shared-cache-timeout=30s"]
        self._settings = settings
        self.start()

    def start(self):
        log = self.folder / "log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
                + list(self._settings),
                cwd=self.folder,
                stdout=output,
            )

        def ready():
            assert self.process.poll() is None, log.read_text()
            return "Ready to accept" in log.read_text()

        wait_for(ready, "Redis to listen")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def cli(self, *command, **options):
        """The reply's bytes."""
        reply = run("redis-cli", "-p", self.port, "--raw", *command, text=False, **options)
        return reply.stdout.removesuffix(b"\n")

    def keys(self):
        return self.cli("KEYS", "*").decode().split()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self._folder.cleanup()


class Authority:
    NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]

    def __init__(self, folder, name="authority"):
        self._stem = folder / name
        self.cert, self._key = folder / f"{name}.pem", folder / f"{name}.key"
        outputs = ["-out", self.cert, "-keyout", self._key]
        run("openssl", "req", "-x509", *self.NEW_KEY, "-subj", f"/CN={name}", *outputs)

    def issue(self, name, expired=False, hosts="DNS:localhost,IP:127.0.0.1", seconds=None):
        """The files of a new certificate and its key."""
        cert, key = (Path(f"{self._stem}-{name}.{kind}") for kind in ("pem", "key"))
        subject = ["-subj", f"/CN={name}", "-addext", f"subjectAltName={hosts}"]
        request = run("openssl", "req", *self.NEW_KEY, *subject, "-keyout", key).stdout
        if seconds is not None:
            self._sign_briefly(request, cert, seconds)
            return cert, key
        signer = ["-CA", self.cert, "-CAkey", self._key, "-copy_extensions", "copy"]
        days = ["-days", -1 if expired else 2]
        run("openssl", "x509", "-req", *signer, *days, "-out", cert, input=request)
        return cert, key

    def _sign_briefly(self, request, cert, seconds):
        # Only `openssl ca` takes a time of less than a day.
        end = time.strftime("%y%m%d%H%M%SZ", time.gmtime(time.time() + seconds))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "index").touch()
            Path(folder, "request").write_text(request)
            Path(folder, "conf").write_text(
                "[ca]\ndatabase=index\nserial=serial\npolicy=any\n[any]\ncommonName=supplied\n"
            )
            how = "-batch -config conf -name ca -in request -outdir . -md sha256 -create_serial"
            files = ["-cert", self.cert, "-keyfile", self._key, "-out", cert]
            run("openssl", "ca", *how.split(), *files, "-enddate", end, cwd=folder)


def client(daemon, **variables):
    """The kiln command for this daemon, with more in its environment."""
    return Kiln(**{"KILN_SERVER": daemon.address, "XDG_CACHE_HOME": daemon.folder, **variables})


def shared_stats(daemon):
    stats = json.loads(daemon.kiln("cache", "stats", "--json").stdout)["cache"]["shared"]
    texts = ("address", "readError", "writeError")
    return {name: value if name in texts else int(value) for name, value in stats.items()}


def fetch(daemon, path):
    """The status and the text of a page at the daemon's --metrics-listen."""
    address = re.search(r"serving metrics on ([\d.:]+)", daemon.log())[1]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open(f"http://{address}{path}", timeout=60)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, response.read().decode()


def metrics(daemon):
    """Each series' value, by its name and labels as they are printed."""
    lines = fetch(daemon, "/metrics")[1].splitlines()
    pairs = (line.rsplit(" ", 1) for line in lines if not line.startswith("#"))
    return {series: float(value) for series, value in pairs}
