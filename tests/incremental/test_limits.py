"""An incremental job is contained like any other, and leaves room for other callers."""

from incremental.units import compiled, cut
from support.daemon import Daemon
from support.modules import CRASHING, ENDLESS, RISCV, SMALL, write
from support.tools import wait_for


def test_a_unit_meets_the_jobs_time_limit():
    with Daemon("--job-timeout", "1s") as daemon:
        assert daemon.kiln.reply(*ENDLESS, "--incremental", status=1)["exceededLimit"] == "TIME"
        cut(daemon.kiln, SMALL, "/dev/null")


def test_a_unit_meets_the_output_limit(tmp_path):
    module = write(
        tmp_path, RISCV + "@a = global { i8, [9000000 x i8] } { i8 1, [9000000 x i8] undef }"
    )
    with Daemon("--max-output", "1MiB") as daemon:
        assert daemon.kiln.reply(module, "--incremental", status=1)["exceededLimit"] == "OUTPUT"


def test_a_crash_in_a_unit_is_reported_as_a_whole_compile_would(kiln):
    ours = kiln.reply(*CRASHING, "--incremental", status=1)
    whole = kiln.reply(*CRASHING, status=1)
    assert (ours["outcome"], ours["diagnostics"]) == (whole["outcome"], whole["diagnostics"])


def test_a_killed_worker_does_not_change_the_bytes(kiln, modules, tmp_path):
    module = modules["stb-vorbis"].path
    cut(kiln, module, tmp_path / "expected.o")
    with Daemon("--workers", 2) as daemon:
        job = daemon.kiln.start("compile", module, "--incremental", "-o", tmp_path / "m.o")
        daemon.busy_workers()[0].kill()
        assert job.wait() == 0
    assert (tmp_path / "m.o").read_bytes() == (tmp_path / "expected.o").read_bytes()


def test_a_large_job_uses_every_worker_and_yields_to_a_small_one(modules):
    with Daemon("--workers", 2) as daemon:
        large = daemon.kiln.start(
            "compile", modules["gtest-all"].path, "--incremental", "-o", "/dev/null"
        )
        wait_for(lambda: daemon.kiln.status().get("runningJobs") == 2, "both workers")
        daemon.kiln.compile(SMALL)
        assert large.poll() is None
        large.kill()
        wait_for(lambda: not daemon.kiln.status().get("runningJobs"), "the cancelled job to end")


def test_units_outlive_the_daemon(tmp_path):
    for number in (1, 2):
        module = write(tmp_path, SMALL.read_text() + f"; Version {number}.\n")
        with Daemon("--cache-dir", tmp_path / "cache") as daemon:
            reply = cut(daemon.kiln, module, "/dev/null")
            daemon.kiln("stop")
            daemon.process.wait()
    assert compiled(reply) == 0 and not reply.get("cacheHit")


def test_a_module_that_is_larger_than_the_output_limit_is_still_cut(tmp_path):
    """Its unused tables are in its units, but not in its object."""
    table = "x" * 16000
    text = RISCV + "".join(
        f'@t{i} = internal constant [16004 x i8] c"{i:04}{table}"\n'
        f"define i8 @f{i}() {{ %x = load i8, ptr @t{i}\n ret i8 %x }}\n"
        for i in range(640)
    )
    with Daemon("--max-output", "1MiB") as daemon:
        cut(daemon.kiln, write(tmp_path, text), "/dev/null")
