"""deploy/local-farm, for as long as a test needs it."""

import contextlib
import json
import random
import socket
import subprocess
from urllib.request import ProxyHandler, build_opener

import psutil

from support.daemon import has_ended
from support.farm import metrics
from support.tools import BIN, ROOT, Kiln, run, wait_for

LOCAL_FARM = ROOT / "deploy/local-farm"


def free_ports(count):
    """The first of that many in a row, below those that the kernel hands out."""
    while True:
        first = random.randrange(20_000, 30_000)
        with contextlib.ExitStack() as stack, contextlib.suppress(OSError):
            for port in range(first, first + count):
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first


def get(port, path):
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=60) as page:
        return page.read().decode()


class Member:
    """One of the farm's processes, which a test may end and start again."""

    def __init__(self, folder, name, port, command, ready):
        self.name, self.port = name, port
        self._folder, self._command, self._ready = folder, command, ready
        self.process = psutil.Process(int((folder / f"{name}.pid").read_text()))

    def log(self):
        return (self._folder / f"{self.name}.log").read_text()

    def await_end(self):
        wait_for(lambda: has_ended(self.process), f"{self.name} to end")

    def restart(self):
        self.await_end()
        starts = self.log().count(self._ready)
        with (self._folder / f"{self.name}.log").open("a") as log:
            self.process = psutil.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)
        wait_for(lambda: self.log().count(self._ready) > starts, f"{self.name} to start")


class FarmDaemon(Member):
    def __init__(self, folder, name, port):
        command = [BIN / "kilnd", "--config", f"{name}.conf"]
        super().__init__(folder, name, port, command, "listening on")

    def metrics(self):
        return metrics(self)

    def await_metric(self, name, value):
        wait_for(lambda: self.metrics()[name] == value, f"{name} to be {value} on {self.name}")

    def jobs(self):
        """The log's record of each call."""
        whole_lines = self.log().split("\n")[:-1]
        return [json.loads(line) for line in whole_lines if '"outcome"' in line]


class Farm:
    def __init__(self, folder, daemons=2):
        self.folder = folder
        self.port = free_ports(2 + 2 * daemons)
        command = [LOCAL_FARM, "--daemons", str(daemons), "--port", str(self.port), folder]
        self.script = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert any("is running" in line for line in self.script.stdout)

        self.redis = Member(
            folder, "redis", self.port + 1, ["redis-server", "./redis.conf"], "Ready to accept"
        )
        self.daemons = [
            FarmDaemon(folder, f"kiln{i}", self.port + 2 * i) for i in range(1, daemons + 1)
        ]
        exported = run("bash", "-c", ". ./env && env", cwd=folder, env={}).stdout.splitlines()
        self._variables = dict(line.split("=", 1) for line in exported if line.startswith("KILN"))
        self.kiln = self.client()

    def client(self, **variables):
        return Kiln(**{**self._variables, "XDG_CACHE_HOME": self.folder, **variables})

    def total(self, metric):
        return sum(daemon.metrics()[metric] for daemon in self.daemons)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        # A failed test may have left one stopped, or in a job without end.
        for member in [*self.daemons, self.redis]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.process.kill()
                member.await_end()
        self.script.terminate()
        self.script.communicate(timeout=60)
