"""A stream of mixed jobs whose right answers are known, and the clients that send it."""

import hashlib
import queue
import random
import subprocess
import threading
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from support.modules import CRASHING, SMALL, SMALL_KERNEL, large_module, write
from support.tools import BUILD, CASES, run

STOCK = "pipeline { stock: true }"


def marker(version):
    return f"V{version:07}".encode()


def marker_as_ir(version):
    return f'@version = constant [8 x i8] c"{marker(version).decode()}"'


class Job(NamedTuple):
    """Each version of a job has its number in a constant, and so an object of its own."""

    kind: str
    module: Path
    request: str
    # The object of version 0, or else the outcome.
    first: bytes | str
    version: int = 0

    def expected(self):
        if isinstance(self.first, str):
            return self.first
        assert self.first.count(marker(0)) == 1
        return hashlib.sha256(self.first.replace(marker(0), marker(self.version))).hexdigest()


class Mix:
    """Objects come from clang, or, where only Kiln can make them, from a daemon left in peace."""

    def __init__(self, folder, kiln):
        def first_version(module):
            return write(folder, module.read_text() + marker_as_ir(0))

        def stock(kind, source, *flags):
            # With a name and a data layout of its own, it is the same module to clang and to Kiln.
            module = folder / f"{kind}.ll"
            run("opt-22", "-S", source, "-o", module)
            code = run("clang-22", "-O2", *flags, "-c", first_version(module), "-o-", text=False)
            return Job(kind, module, STOCK, code.stdout)

        def own(kind, module, request, *flags):
            return Job(kind, module, request, kiln.compile(first_version(module), *flags))

        riscv = stock("riscv", SMALL, "--target=riscv64-linux-gnu", "-march=rv64imafdcv")
        gpu = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib"]
        kernel = stock("amdgpu", SMALL_KERNEL, *gpu)
        large = large_module(folder / "large.ll", 2)
        large.write_text('source_filename = "large"\n' + large.read_text())
        # Each job, its share of the stream, and how often it is new to the farm.
        self._table = [
            (riscv, 40, 0.15),
            (kernel, 30, 0.15),
            (riscv._replace(kind="interactive", request=STOCK + " priority: INTERACTIVE"), 8, 0.3),
            (riscv._replace(kind="uncached", request=STOCK + " no_cache: true"), 4, 0),
            (own("incremental", riscv.module, "incremental: true", "--incremental"), 8, 0.3),
            (own("hsaco", kernel.module, "emit: HSACO", "--emit=hsaco"), 6, 0.15),
            (own("streamed", large, ""), 0.5, 0.15),
            (Job("rejected", CASES / "bad-input/use-before-definition.ll", "", "REJECTED"), 2, 0),
            (Job("crashing", CRASHING[0], 'target { cpu: "gfx1030" }', "CRASHED"), 1.5, 0),
        ]
        self._versions = Counter()
        self._random = random.Random(1)

    def next(self):
        [(job, _, new)] = self._random.choices(self._table, [share for _, share, _ in self._table])
        if self._random.random() < new:
            self._versions[job.kind] += 1
            version = self._versions[job.kind]
        else:
            version = self._random.randint(0, self._versions[job.kind])
        return job._replace(version=version)


class Clients:
    """Keeps count of the answers, and of each one that is not the expected."""

    def __init__(self, count, env, mix):
        self._mix = mix
        self._process = subprocess.Popen(
            [BUILD / "tests/load_clients", str(count)],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._lines = queue.SimpleQueue()
        threading.Thread(target=self._feed, daemon=True).start()
        self._sent = 0
        self.pending = {}
        self.answered = Counter()
        self.objects = set()
        self.hits = 0
        self.wrong = []

    def _feed(self):
        """On a thread of its own, since the pipe holds less than a round of jobs."""
        for line in iter(self._lines.get, None):
            print(line, file=self._process.stdin, flush=True)
        self._process.stdin.close()

    def send(self, count):
        for number in range(self._sent, self._sent + count):
            job = self.pending[number] = self._mix.next()
            self._lines.put(f"{number}\t{job.module}\t{marker_as_ir(job.version)}\t{job.request}")
        self._sent += count

    def receive(self, count=None):
        """That many answers, or all that are owed."""
        for _ in range(len(self.pending) if count is None else count):
            number, cache, answer = self._process.stdout.readline().rstrip("\n").split("\t")
            job = self.pending.pop(int(number))
            self.answered[job.kind] += 1
            self.objects.add(answer)
            self.hits += cache == "hit"
            if answer != job.expected():
                self.wrong.append((job.kind, answer))

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._lines.put(None)
        self._process.kill()
        self._process.wait()
