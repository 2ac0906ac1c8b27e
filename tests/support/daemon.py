"""A real kilnd, for as long as a test needs it."""

import re
import subprocess
import tempfile
from pathlib import Path

import psutil

from support.tools import BIN, Kiln, wait_for


class Daemon:
    def __init__(self, *flags, listen=None, program=BIN / "kilnd", prefix=(), **options):
        self._folder = tempfile.TemporaryDirectory(prefix="kilnd-")
        self.folder = Path(self._folder.name)
        self._log = self.folder / "log"
        listen = listen or f"unix:{self.folder}/socket"
        command = [*prefix, program, "--listen", listen, *map(str, flags)]
        # Its cache, and its clients' counts and snapshots, are in its own folder.
        env = Kiln(XDG_CACHE_HOME=self.folder).env
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=env, **options)
        self.address = wait_for(self._listening, "kilnd to listen")[1]
        self.kiln = Kiln(
            KILN_SERVER=self.address, XDG_CACHE_HOME=self.folder, XDG_RUNTIME_DIR=self.folder
        )

    def _listening(self):
        assert self.process.poll() is None, self.log()
        return re.search(r"listening on (.*) with \d+ workers", self.log())

    def log(self):
        return self._log.read_text()

    def workers(self):
        """The warm parent and its forks, oldest first."""
        return sorted(
            psutil.Process(self.process.pid).children(),
            key=lambda process: (process.create_time(), process.pid),
        )

    def busy_workers(self, count=1):
        """Waits until `count` jobs are well into their work, and returns their processes."""

        def busy():
            try:
                found = [p for p in self.workers()[1:] if sum(p.cpu_times()[:2]) > 0.15]
            except psutil.NoSuchProcess:
                return None
            return found if len(found) >= count else None

        return wait_for(busy, "jobs to run")

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE or not process.is_running()
    except psutil.NoSuchProcess:
        return True
