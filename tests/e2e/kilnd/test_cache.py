"""The result cache: what hits, what does not, and what a fault costs."""

import contextlib
import json
import os
import random
import re
import shutil
import subprocess

import pytest
import xxhash

from support.daemon import Daemon, has_ended
from support.launcher import counts
from support.modules import CRASHING, ENDLESS, RISCV, SMALL, large_module, numbered, write
from support.tools import BIN, CASES, in_parallel, run, wait_for


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def entries(cache):
    return sorted(cache.glob("entries/*/*"))


def hits(kiln, module, *flags):
    return kiln.reply(module, *flags)["cacheHit"]


def test_a_hit_replays_everything_and_needs_no_worker(tmp_path):
    module = write(
        tmp_path,
        SMALL.read_text() + 'declare void @old() "dontcall-warn"="gone"\n'
        "define void @f() {\n call void @old()\n ret void\n}",
    )
    with Daemon("--workers=1", "--queue-jobs=0") as daemon:
        miss = daemon.kiln.reply(module, "--remarks=.*", output=tmp_path / "miss.o")
        blocker = daemon.kiln.start("compile", *ENDLESS, "-o/dev/null")
        daemon.busy_workers()
        hit = daemon.kiln.reply(module, "--remarks=.*", output=tmp_path / "hit.o")
        blocker.kill()
        blocker.communicate()
    assert miss["diagnostics"] and miss["remarks"] and not miss["cacheHit"]
    assert hit.pop("requestId") != miss.pop("requestId") and hit == {**miss, "cacheHit": True}
    assert (tmp_path / "hit.o").read_bytes() == (tmp_path / "miss.o").read_bytes()


def test_options_count_in_normal_form():
    with Daemon() as daemon:
        assert not hits(daemon.kiln, SMALL)
        assert hits(daemon.kiln, SMALL, "-O2", "--emit=obj", "--vectorize", "--timeout=1m")
        for flag in ("-O3", "--stock", "--remarks=.*", "--function-sections", "--no-cache"):
            assert not hits(daemon.kiln, SMALL, flag), flag
        assert counts(daemon.kiln)["entries"] == 5


def test_a_name_counts_only_where_it_reaches_the_result(tmp_path):
    with Daemon() as daemon:
        for text, flags, shared in [
            (SMALL.read_text(), [], True),
            (RISCV, [], False),
            (SMALL.read_text(), ["--emit=llvm-ir"], False),
        ]:
            daemon.kiln.compile(write(tmp_path, text, "a.ll"), *flags)
            other = write(tmp_path, text, "b.ll")
            reply = daemon.kiln.reply(other, *flags, output=tmp_path / "out")
            assert (reply["cacheHit"], reply["moduleName"]) == (shared, str(other))
            assert (tmp_path / "out").read_bytes() == daemon.kiln.compile(
                other, *flags, "--no-cache"
            )


def test_a_crash_or_a_limit_is_not_stored(cache):
    with Daemon("--cache-dir", cache, "--max-output=1MiB") as daemon:
        daemon.kiln.reply(*CRASHING, status=1)
        daemon.kiln.reply(CASES / "bad-input/large-reply.ll", status=1)
    assert entries(cache) == []


def test_a_large_module_hits_without_its_upload(cache, tmp_path):
    module = large_module(tmp_path / "m.ll", 3)
    with Daemon("--cache-dir", cache) as daemon:

        def bytes_sent():
            run(
                "strace",
                "-f",
                "-etrace=sendmsg",
                "-o",
                tmp_path / "trace",
                BIN / "kiln",
                "compile",
                module,
                "-o/dev/null",
                env=daemon.kiln.env,
            )
            return sum(map(int, re.findall(r"= (\d+)$", (tmp_path / "trace").read_text(), re.M)))

        assert bytes_sent() > 3 << 20
        assert bytes_sent() < 10_000


def test_a_folder_hits_at_another_path_but_not_under_another_salt(cache, tmp_path):
    with Daemon("--cache-dir", cache) as daemon:
        expected = daemon.kiln.compile(SMALL)
    # As CI restores one: without times or owners.
    shutil.copytree(cache, tmp_path / "restored", copy_function=shutil.copyfile)
    shutil.rmtree(cache)
    with Daemon("--cache-dir", tmp_path / "restored") as daemon:
        assert hits(daemon.kiln, SMALL) and daemon.kiln.compile(SMALL) == expected
    with Daemon("--cache-dir", tmp_path / "restored", "--cache-salt=new") as daemon:
        assert not hits(daemon.kiln, SMALL)


def test_a_folder_of_version_1_opens_whole(cache):
    shutil.copytree(CASES / "formats/cache-version-1", cache)
    with Daemon("--cache-dir", cache) as daemon:
        assert json.loads(daemon.kiln("cache", "verify", "--json").stdout) == {
            "entries": "1",
            "damagedEntries": "0",
        }
        wait_for(lambda: counts(daemon.kiln)["entries"] == 1, "the entries to be counted")


def test_the_least_recently_used_go_first(cache, tmp_path):
    with Daemon("--cache-dir", cache, "--cache-size=200KiB") as daemon:
        modules = [numbered(tmp_path, number, 18_000) for number in range(16)]
        for module in modules:
            daemon.kiln.compile(module)
            assert hits(daemon.kiln, modules[0])
        wait_for(lambda: counts(daemon.kiln)["sizeBytes"] <= 200 << 10, "the sweep")
        figures = counts(daemon.kiln)
        assert figures["entries"] == len(entries(cache)) == 16 - figures["evictions"] < 11
        assert hits(daemon.kiln, modules[-1]) and not hits(daemon.kiln, modules[1])
    with Daemon("--cache-dir", cache, "--cache-size=50KiB"):
        wait_for(lambda: len(entries(cache)) == 2, "a lower limit to take effect")


def test_clear_removes_only_entries(cache):
    with Daemon("--cache-dir", cache) as daemon:
        daemon.kiln.compile(SMALL)
        note = write(entries(cache)[0].parent, "kept", "note")
        daemon.kiln("cache", "clear")
        assert entries(cache) == [note] and counts(daemon.kiln)["sizeBytes"] == 0
        assert not hits(daemon.kiln, SMALL)


def test_other_files_in_the_folder_are_never_changed(cache, tmp_path):
    hashed = "ab" * 32
    names = ["usage", "incoming/upload.csv", "incoming/.kiln-notes", "entries/list"]
    names += [f"entries/ab/{hashed}", f"entries/other/{hashed}"]
    files = {name: f"Someone's own {name}." for name in names}
    # A disk image begins with zeros.
    files |= {f"entries/cd/{'cd' * 32}": "\0" * 512 + "CD001", f"entries/ef/{'ef' * 32}": ""}
    for name, text in files.items():
        (cache / name).parent.mkdir(parents=True, exist_ok=True)
        os.utime(write(cache, text, name), (0, 0))
    with Daemon("--cache-dir", cache, "--cache-size=100KiB") as daemon:
        for number in range(8):
            daemon.kiln.compile(numbered(tmp_path, number, 18_000))
        wait_for(lambda: counts(daemon.kiln)["evictions"] > 0, "a sweep")
        daemon.kiln("cache", "verify")
        daemon.kiln("cache", "clear")
    assert {name: (cache / name).read_text() for name in files} == files


def test_the_daemons_own_build_is_part_of_the_compilers_identity(cache, tmp_path):
    notes = run("llvm-readelf-22", "-n", BIN / "kilnd").stdout
    build_id = bytes.fromhex(re.search(r"Build ID: (\w+)", notes)[1])
    other = tmp_path / "kilnd"
    other.write_bytes((BIN / "kilnd").read_bytes().replace(build_id, build_id[::-1]))
    other.chmod(0o755)
    (tmp_path / "kiln-worker").symlink_to(BIN / "kiln-worker")
    for program, is_hit in [(BIN / "kilnd", False), (other, False), (BIN / "kilnd", True)]:
        with Daemon("--cache-dir", cache, program=program) as daemon:
            assert hits(daemon.kiln, SMALL) == is_hit


def test_a_daemon_can_run_without_one():
    with Daemon("--no-cache") as daemon:
        assert [hits(daemon.kiln, SMALL) for _ in range(2)] == [False, False]
        assert "has no cache" in daemon.kiln("cache", "stats", status=1).stderr


@pytest.mark.parametrize("leaver", [0, 1])
def test_identical_jobs_share_a_compile_that_outlives_a_cancel(modules, tmp_path, leaver):
    module = modules["stb-truetype"].path
    with Daemon("--workers=4") as daemon:

        def start(number):
            return daemon.kiln.start("compile", module, "-o", tmp_path / f"{number}.o")

        clients = [start(0)]
        [job] = daemon.busy_workers()
        job.suspend()
        clients += [start(1), start(2)]
        wait_for(lambda: daemon.kiln.status()["queuedJobs"] == 2, "the others to join")
        clients[leaver].kill()
        clients.pop(leaver).communicate()
        if leaver == 1:
            wait_for(lambda: "cancelled" in daemon.log(), "the daemon to notice")
        assert not has_ended(job)
        job.resume()
        assert [client.communicate() for client in clients] == [("", "")] * 2
        assert counts(daemon.kiln)["misses"] == 1
        assert len({path.read_bytes() for path in tmp_path.glob("*.o")}) == 1


def test_verify_mode_finds_an_entry_that_is_whole_but_wrong(cache, tmp_path):
    with Daemon("--cache-dir", cache, "--cache-verify=0.5") as daemon:
        right = daemon.kiln.compile(SMALL)
        assert [hits(daemon.kiln, SMALL) for _ in range(4)] == [True] * 4
        assert (counts(daemon.kiln)["verifiedHits"], counts(daemon.kiln)["verifyMismatches"]) == (
            2,
            0,
        )

        [entry] = entries(cache)
        value = run("zstd", "-d", input=entry.read_bytes()[13:], text=False).stdout
        (tmp_path / "value").write_bytes(value.replace(b"\x7fELF", b"\x7fELG"))
        body = run("zstd", "-c", tmp_path / "value", text=False).stdout
        seed = (xxhash.xxh3_64_intdigest(entry.name) + 1) % 2**64
        entry.write_bytes(
            b"KILN\x01" + xxhash.xxh3_64_intdigest(body, seed).to_bytes(8, "little") + body
        )

        result = daemon.kiln("compile", SMALL, "-o-", text=False)
        assert result.stdout == right and b"differed from this fresh one" in result.stderr
        assert counts(daemon.kiln)["verifyMismatches"] == 1
        assert daemon.kiln.compile(SMALL) == right


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:100] + bytes([data[100] ^ 1]) + data[101:],
        lambda data: data[: len(data) // 2],
        lambda data: b"",
    ],
    ids=["flipped byte", "cut off", "empty"],
)
def test_a_damaged_entry_is_a_miss_and_is_replaced(cache, damage):
    with Daemon("--cache-dir", cache) as daemon:
        expected = daemon.kiln.compile(SMALL)
        [entry] = entries(cache)
        entry.write_bytes(damage(entry.read_bytes()))
        assert daemon.kiln.compile(SMALL) == expected
        assert counts(daemon.kiln)["damagedEntries"] == 1 and hits(daemon.kiln, SMALL)

        entry.write_bytes(damage(entry.read_bytes()))
        # An empty file could be anyone's, so only a look-up of its key removes it.
        if entry.stat().st_size > 0:
            assert "1 damaged" in daemon.kiln("cache", "verify", status=1).stdout
        assert "0 damaged" in daemon.kiln("cache", "verify").stdout


def test_sigkill_during_a_write_leaves_no_entry(cache, kiln, tmp_path):
    with Daemon("--cache-dir", cache) as daemon:
        daemon.kiln.compile(numbered(tmp_path, 1))
        killer = subprocess.Popen(
            [
                "strace",
                "-f",
                "-o/dev/null",
                f"-p{daemon.process.pid}",
                "-einject=/^rename:signal=KILL",
            ],
            stderr=subprocess.PIPE,
        )
        assert b"attached" in killer.stderr.readline()
        daemon.kiln("compile", SMALL, "-o/dev/null", status=3)
        assert daemon.process.wait(60) == -9
        killer.communicate()
    [half_done] = (cache / "incoming").iterdir()
    assert len(entries(cache)) == 1

    os.utime(half_done, (0, 0))
    with Daemon("--cache-dir", cache) as daemon:
        assert not hits(daemon.kiln, SMALL) and daemon.kiln.compile(SMALL) == kiln.compile(SMALL)
        daemon.kiln("cache", "verify")
    assert not half_done.exists()


def on_a_small_disk(cache, then=":"):
    """A prefix that gives a daemon its own 64 KiB disk at `cache`, which nothing else sees."""
    cache.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o size=64k,mode=700 none "$0" && {then} && exec "$@"'
    return ["unshare", "--mount", "--map-root-user", "sh", "-c", script, cache]


def test_a_full_disk_costs_the_cache_and_not_the_compile(cache, kiln, tmp_path):
    with Daemon("--cache-dir", cache, prefix=on_a_small_disk(cache)) as daemon:
        for number in range(6):
            module = numbered(tmp_path, number, 18_000)
            assert daemon.kiln.compile(module) == kiln.compile(module)
        assert counts(daemon.kiln)["failedWrites"] >= 2 and hits(daemon.kiln, tmp_path / "0.ll")
        wait_for(lambda: daemon.log().count("No space left") == 1, "one warning")
        daemon.kiln("cache", "verify")


def test_a_read_only_folder_still_hits(cache, kiln, tmp_path):
    with Daemon("--cache-dir", tmp_path / "saved") as daemon:
        daemon.kiln.compile(SMALL)
    prefix = on_a_small_disk(cache, f'cp -r {tmp_path}/saved/. "$0" && mount -o remount,ro "$0"')
    with Daemon("--cache-dir", cache, prefix=prefix) as daemon:
        assert hits(daemon.kiln, SMALL)
        assert daemon.kiln.compile(SMALL, "-O1") == kiln.compile(SMALL, "-O1")
        wait_for(lambda: "Read-only file system" in daemon.log(), "the warning")
        assert "Read-only" in daemon.kiln("cache", "clear", status=1).stderr


@pytest.mark.slow
def test_two_daemons_share_a_folder_while_it_is_swept_and_deleted(cache, kiln, tmp_path):
    modules = [numbered(tmp_path, number, 5000) for number in range(30)]
    expected = [kiln.compile(module) for module in modules]
    with contextlib.ExitStack() as stack:
        pair = [
            stack.enter_context(Daemon("--cache-dir", cache, "--cache-size=160KiB")) for _ in "ab"
        ]
        pair[0].kiln.compile(SMALL)
        assert hits(pair[1].kiln, SMALL)

        def compile_one(turn):
            if turn == 100:
                shutil.rmtree(cache, ignore_errors=True)
            number = random.Random(turn).randrange(len(modules))
            return pair[turn % 2].kiln.compile(modules[number]) == expected[number]

        assert all(in_parallel(compile_one, range(300), threads=6))
        figures = [counts(daemon.kiln) for daemon in pair]
        assert all(f["hits"] > 0 and f["damagedEntries"] == 0 for f in figures)
        assert sum(f["evictions"] for f in figures) > 0
        wait_for(lambda: len(entries(cache)) <= 21, "the folder to be within its size")
