"""Runs the fuzzers side by side, for KILN_FUZZ_SECONDS, from real inputs and past findings.

An input that fails is kept in build/tests/fuzz. Once it is mended, add it to tests/cases/fuzz/NAME.
"""

import os
import re
import subprocess

import pytest

from fuzz import seeds
from support.tools import BUILD, CASES

pytestmark = pytest.mark.slow

NAMES = ["cache_entries", "worker_frames", "thin_lto_jobs"]
SECONDS = int(os.environ.get("KILN_FUZZ_SECONDS", 15))


def start(name, folder):
    corpus = folder / "corpus"
    corpus.mkdir()
    getattr(seeds, name)(corpus)
    command = [
        BUILD / "tests" / f"fuzz_{name}",
        f"-max_total_time={SECONDS}",
        "-max_len=16384",
        "-timeout=60",
        "-print_final_stats=1",
        f"-artifact_prefix={BUILD}/tests/fuzz/{name}-",
        corpus,
        *(CASES / "fuzz").glob(name),
    ]
    # Debian's libraries share inline functions with ours, and do not unpoison what those poison.
    env = {**os.environ, "ASAN_OPTIONS": "allow_user_poisoning=0:detect_container_overflow=0"}
    with (folder / "log").open("w") as log:
        return subprocess.Popen(command, stderr=log, cwd=folder, env=env), folder / "log"


@pytest.fixture(scope="module")
def fuzzers(tmp_path_factory):
    running = {name: start(name, tmp_path_factory.mktemp(name)) for name in NAMES}
    yield running
    for process, _ in running.values():
        process.kill()
        process.wait()


@pytest.mark.parametrize("name", NAMES)
def test_fuzzing_finds_no_fault(fuzzers, name):
    process, log = fuzzers[name]
    status = process.wait()
    text = log.read_text(errors="replace")
    assert status == 0, text[-6000:]
    runs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", text).groups()
    print(f"{name}: {runs} executions, {edges} edges")
    assert int(edges) > 100, "the fuzzer did not reach its parser"
