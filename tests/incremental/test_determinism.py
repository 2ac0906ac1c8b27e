"""Neither timing, nor a signal, nor another caller changes what an incremental job gives."""

import os
import signal

import pytest

from incremental.units import compiled, cut
from support.daemon import Daemon
from support.farm import Redis, client, shared_stats
from support.modules import SMALL, write
from support.tools import RV64GCV, front_end, wait_for

# Only a whole compile sees that zero() is 0, and so drops what follows it.
ZERO = """static struct { int never, set; } s;
int set(int n) { return s.set += n; }
static int zero(void) { return s.never; }
"""
FAILING = "".join(
    f'__attribute__((error("{i}"))) void bad{i}(); void f{i}() {{ if (zero()) bad{i}(); }}\n'
    for i in range(8)
)
TOO_LARGE = (
    "void use(char*); static char table[3 << 20] = {1}; void g(void) { if (zero()) use(table); }\n"
)


@pytest.mark.parametrize(
    "source, expected",
    [
        (FAILING, ("COMPILED", "a unit did not compile")),
        (TOO_LARGE + FAILING, ("COMPILED", "a unit did not compile")),
        (TOO_LARGE, ("OVER_LIMIT", "")),
    ],
    ids=["errors", "errors and a limit", "a limit"],
)
def test_which_unit_fails_first_does_not_show(tmp_path, source, expected):
    module = front_end(write(tmp_path, ZERO + source, "a.c"), tmp_path / "a.bc", *RV64GCV)
    for workers in (1, 4):
        with Daemon("--workers", workers, "--max-output=1MiB") as daemon:
            for _ in range(5):
                reply = daemon.kiln.reply(module, "--incremental", "--no-cache", status=None)
                assert (reply["outcome"], reply["incremental"].get("wholeReason", "")) == expected


@pytest.mark.parametrize("name", ["HUP", "INT", "USR1", "ALRM", "SEGV", "ABRT", "XFSZ"])
def test_a_signal_from_outside_does_not_change_the_bytes(kiln, tmp_path, name):
    cut(kiln, SMALL, tmp_path / "expected.o")

    def restore_signals():
        signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_DFL)

    with Daemon("--workers=1", preexec_fn=restore_signals) as daemon:

        def spares():
            forks = daemon.workers()[1:]
            return len(forks) == 2 and all(f.status() != "zombie" for f in forks) and forks

        # Paused, so that the job is sure to be under way.
        forks = wait_for(spares, "the spares")
        for fork in forks:
            fork.suspend()
        job = daemon.kiln.start("compile", SMALL, "--incremental", "-o", tmp_path / "m.o")
        wait_for(lambda: daemon.kiln.status().get("runningJobs"), "the job")
        for fork in forks:
            os.kill(fork.pid, signal.Signals[f"SIG{name}"])
            fork.resume()
        assert job.communicate() == ("", "")
    assert (tmp_path / "m.o").read_bytes() == (tmp_path / "expected.o").read_bytes()


TOKENS = """0123456789abcdef-a read-write ann
0123456789abcdef-a2 read-write ann
0123456789abcdef-b read-write bob
0123456789abcdef-c read-write cat
0123456789abcdef-r read-only forks
"""


def holder(daemon, ending):
    return client(
        daemon, KILN_TOKEN_FILE=write(daemon.folder, f"0123456789abcdef-{ending}", ending)
    )


def test_a_caller_gets_units_only_from_those_whom_it_trusts(tmp_path):
    flags = ["--token-file", write(tmp_path, TOKENS, "tokens"), "--cache-dir", tmp_path / "cache"]

    def reuses(daemon, ending):
        reply = cut(holder(daemon, ending), SMALL, "/dev/null")
        return compiled(reply) < reply["incremental"]["units"]

    with Daemon(*flags) as daemon:
        assert [reuses(daemon, who) for who in ("a", "a2", "b", "r")] == [False, True, False, False]
        assert not holder(daemon, "a").reply(SMALL)["cacheHit"]
        assert holder(daemon, "b").reply(SMALL)["cacheHit"]
    with Daemon(*flags, "--share-units=ann, bob,forks") as daemon:
        assert [reuses(daemon, who) for who in ("b", "a", "r", "c")] == [False, True, True, False]
    # Bob is struck off, and his units go with him.
    with Daemon(*flags, "--share-units=ann,forks") as daemon:
        assert not reuses(daemon, "a")


def test_units_stay_apart_in_redis_too(tmp_path):
    tokens = ["--token-file", write(tmp_path, TOKENS, "tokens")]
    edited = write(tmp_path, SMALL.read_text() + "; Edited.\n")
    with Redis() as redis, Daemon(*redis.flags, *tokens) as one, Daemon(
        *redis.flags, *tokens
    ) as two:
        one.kiln = holder(one, "a")
        units = compiled(cut(one.kiln, SMALL, "/dev/null"))
        wait_for(lambda: shared_stats(one)["writes"] > units, "the writes")
        assert compiled(cut(holder(two, "b"), edited, "/dev/null")) == units
        assert compiled(cut(holder(two, "a"), edited, "/dev/null")) == 0
