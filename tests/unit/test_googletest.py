"""Runs each GoogleTest case of this folder as a test of its own."""

import pytest

from support.daemon import Daemon
from support.tools import BUILD, ROOT, run


def cases(program):
    names, suite = [], ""
    for line in run(BUILD / "tests" / program, "--gtest_list_tests").stdout.splitlines():
        if line.startswith(" "):
            names.append(suite + line.split()[0])
        else:
            suite = line.split()[0]
    assert names
    return names


def check(program, case, env=None):
    command = ["timeout", "120", BUILD / "tests" / program, f"--gtest_filter={case}"]
    result = run(*command, env=env, cwd=ROOT, status=None)
    assert result.returncode == 0 and "[  PASSED  ] 1 " in result.stdout, result.stdout


@pytest.mark.parametrize("case", cases("daemon_tests"))
def test_daemon(case):
    check("daemon_tests", case)


@pytest.mark.parametrize("case", cases("worker_tests"))
def test_worker(case):
    check("worker_tests", case)


@pytest.mark.parametrize("case", cases("client_tests"))
def test_client(case):
    with Daemon("--workers=2") as daemon:
        check("client_tests", case, daemon.kiln.env)
