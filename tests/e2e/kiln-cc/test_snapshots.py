"""Snapshots of the front end. The oracle is clang, run from the start on the same files."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from support.daemon import Daemon, has_ended
from support.launcher import HIP, RISCV, counts, report_of
from support.modules import write
from support.snapshots import front_end_outcome, holders, incremental, prefixes, resume_at_random
from support.snapshots import sockets
from support.source_edits import of_corpus
from support.tools import BIN, CASES, ROOT, in_parallel, link_riscv, qemu, run, wait_for
from support.users import ALICE, AS_ROOT, MALLORY, as_user

# Enough work to be worth a snapshot.
INCLUDES = "".join(f"#include <{name}.h>\n" for name in "stdio stdlib math unistd pthread".split())
FIRST = "int first(int unused) {\n  return 1;\n}\n"


def resumed(kiln):
    return int(report_of(kiln)["resumed"])


class Project:
    """A folder with a.c, which is compiled by kiln-cc and by clang after each change."""

    def __init__(self, kiln, folder, flags=("-O2", "-g", "-Wall", "-Wextra"), **variables):
        self.kiln, self.folder, self.command = kiln, folder, [*RISCV, *flags, "a.c"]
        self.env = incremental(kiln, KILN_STRICT="1", **variables)

    def save(self, name, text):
        """As most editors do: a new file takes the old one's place."""
        (self.folder / name).parent.mkdir(exist_ok=True)
        write(self.folder, text, "saving").rename(self.folder / name)

    def compile(self, text=None, **variables):
        """Returns how many front ends were resumed."""
        if text is not None:
            self.save("a.c", text)
        before, options = resumed(self.kiln), {"cwd": self.folder, "env": {**self.env, **variables}}
        ours = front_end_outcome([BIN / "kiln-cc", *self.command], self.folder, **options)
        self.outcome = front_end_outcome(self.command, self.folder, **options)
        assert ours == self.outcome
        return resumed(self.kiln) - before


@pytest.fixture
def project(fresh, tmp_path):
    return Project(fresh, tmp_path)


ENDS = {
    "a function": "int second(void) { return 2; }\n",
    "nothing": "",
    "no last line end": "int x;",
    "a warning, far down": "\n" * 500 + "int f(void) { int idle; return 0; }\n",
    "an error": "int f(void) { return missing; }\n",
    "an open comment": "/* never closed",
    "assembly": '#define NOP asm("nop\\nnop")\nvoid f(void) { NOP; asm("nop"); }\n',
    "its own time": "const char *changed = __TIMESTAMP__;\n",
    "itself": '#ifndef AGAIN\n#define AGAIN\n#define first other\n#include "./a.c"\n#endif\n',
    "its own bytes": "const char own[] = {\n#embed __FILE__\n};\n",
    "another include": "#include <string.h>\nsize_t f(const char *s) { return strlen(s); }\n",
}


def test_any_new_end_of_the_file_is_resumed(project):
    assert project.compile(INCLUDES + FIRST + "int old;\n") == 0
    for name, end in ENDS.items():
        assert project.compile(INCLUDES + FIRST + end) == 1, name
        assert "unused parameter" in project.outcome[1]


BEGINNINGS = {
    "it includes itself": '#ifndef AGAIN\n#define AGAIN\n#include "a.c"\n#undef AGAIN\n#endif\n',
    "it embeds itself": "const char own[] = {\n#embed __FILE__\n};\n",
    "it asks its size": "#if __has_embed(__FILE__ clang::offset(330)) == 1\nint is_long;\n#endif\n",
    "it has its own time": "const char *changed = __TIMESTAMP__;\n",
    "it has an error": "int wrong = missing;\n",
    "it may begin a conflict": "<<<<<<< ours\n",
}


@pytest.mark.parametrize("beginning", BEGINNINGS.values(), ids=BEGINNINGS)
def test_a_beginning_that_depends_on_the_end_is_not_resumed(project, beginning):
    for number, end in enumerate(["", "extern int a;\n" * 30 + "=======\n>>>>>>> theirs\n"]):
        project.save("a.c", beginning + INCLUDES + "int first(void);\n" + end)
        os.utime(project.folder / "a.c", (number * 100, number * 100))
        assert project.compile() == 0


@pytest.mark.parametrize("flags", ["-g -gembed-source", "-g -Xclang -gsrc-hash=sha1"])
def test_a_flag_that_takes_the_whole_file_means_a_full_front_end(fresh, tmp_path, flags):
    project = Project(fresh, tmp_path, flags.split())
    assert [project.compile(INCLUDES + FIRST + end) for end in ("", "int x;\n")] == [0, 0]
    assert project.outcome[0] == 0


NUMBERED = {
    "-fopenmp -S -emit-llvm": "#pragma omp taskloop reduction(+ : p[0:n])\n",
    "-flto -ffat-lto-objects -O2 -c": 'asm("nop");\n',
}


@pytest.mark.parametrize("flags", NUMBERED)
def test_an_output_that_holds_source_locations_has_clangs(fresh, tmp_path, flags):
    loop = "for (int i = 0; i < n; i++) p[0] += i;"
    write(tmp_path, f"void sum(int n, int *p) {{\n{NUMBERED[flags]}{loop}\n}}\n", "own.h")
    write(tmp_path, INCLUDES + '#include "own.h"\n', "a.c")
    command, options = [*RISCV, *flags.split(), "a.c", "-o-"], {"cwd": tmp_path, "text": False}
    ours = run(BIN / "kiln-cc", *command, env=incremental(fresh), **options).stdout
    assert ours == run(*command, **options).stdout


@pytest.mark.parametrize("path", ["/dev/stdin", "/proc/self/fd/0", "link.h"])
def test_an_end_that_includes_standard_input_gets_it(fresh, tmp_path, path):
    (tmp_path / "link.h").symlink_to("/dev/stdin")
    command = [BIN / "kiln-cc", *RISCV, "-S", "-emit-llvm", "a.c", "-o-"]
    for end in ("", f'#include "{path}"\n'):
        write(tmp_path, INCLUDES + FIRST + end, "a.c")
        ir = run(*command, cwd=tmp_path, env=incremental(fresh), input="int piped = 1;").stdout
    assert "@piped" in ir and resumed(fresh) == 1


def test_a_source_that_is_a_link_may_come_to_lead_elsewhere(project):
    beginning = '#if __has_include("one.c")\n#endif\n' + INCLUDES + "int first(void);\n"
    project.save("one.c", beginning + "int one = 1;\n")
    project.save("two.c", beginning + '#ifndef AGAIN\n#define AGAIN\n#include "one.c"\n#endif\n')
    for target in ("one.c", "two.c"):
        (project.folder / "a.c").unlink(missing_ok=True)
        (project.folder / "a.c").symlink_to(target)
        project.compile()
        assert b"@one" in project.outcome[2]


def test_an_edit_of_the_line_that_a_snapshot_is_in_shows_in_its_warning(project):
    for comment in ("one", "two"):
        project.compile(INCLUDES + f"int first(int a, int a_) {{ // {comment}\n  return a;\n}}\n")
        assert comment in project.outcome[1]


def test_a_change_of_what_was_read_is_seen(project):
    folder = project.folder
    project.command[-1:-1] = ["-Ia", "-Ib"]
    text = "#include <own.h>\n#if __has_include(<extra.h>)\nint extra;\n#endif\n" + INCLUDES
    text += "int value = VALUE;\n"
    project.save("b/own.h", "#define VALUE 1\n")
    project.save("a/other.h", "")

    def rewrite_with_the_same_size_and_time():
        before = (folder / "b/own.h").stat()
        (folder / "b/own.h").write_text("#define VALUE 2\n")
        os.utime(folder / "b/own.h", ns=(before.st_atime_ns, before.st_mtime_ns))

    modules = set()
    for change in (
        lambda: None,
        rewrite_with_the_same_size_and_time,
        lambda: project.save("a/own.h", "#define VALUE 3\n"),
        lambda: project.save("b/extra.h", ""),
    ):
        change()
        assert (project.compile(text), project.compile(text)) == (0, 1)
        modules.add(project.outcome[2])
    assert len(modules) == 4


def test_other_flags_variables_and_folders_have_snapshots_of_their_own(fresh, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        assert Project(fresh, tmp_path / name).compile(INCLUDES + FIRST) == 0
    assert Project(fresh, tmp_path / "a", ["-O1"]).compile() == 0
    project = Project(fresh, tmp_path / "a")
    project.save("new/stdio.h", "int shadowed;\n")
    assert project.compile(CPATH="new") == 0
    assert project.compile(UNRELATED="1", KILN_SNAPSHOT_IDLE="1h") == 1


def test_an_edit_of_a_header_resumes_before_it(project):
    text = INCLUDES + '#include "own.h"\n' + FIRST
    for number in range(3):
        project.save("own.h", f"int value = {number};\n")
        assert project.compile(text) == (number > 0)
    assert len(INCLUDES) in prefixes(project.env)


def test_a_second_edit_resumes_near_the_first(project):
    functions = [f"int f{n}(int x) {{\n  return x * {n};\n}}\n" for n in range(600)]
    for factor in (1, 2, 3):
        functions[500] = f"int edited(int x) {{\n  return x + {factor};\n}}\n"
        project.compile(INCLUDES + "".join(functions))
    edit = len(INCLUDES + "".join(functions[:500]))
    assert edit - 100 < max(prefixes(project.env)) <= edit + 30


def test_a_resumed_program_runs_and_its_record_is_a_direct_hit(fresh, tmp_path):
    env = {**fresh.env, "KILN_INCREMENTAL": "1", "KILN_STRICT": "1"}
    command = [BIN / "kiln-cc", *RISCV, "-O2", "-g", "-c", "a.c"]
    for word, header in (("one", ""), ("two", ""), ("two", ""), ("two", "#define puts perror\n")):
        if not (tmp_path / "own.h").exists() or header:
            write(tmp_path, header, "own.h")
        write(tmp_path, f'{INCLUDES}#include "own.h"\nint main() {{\n puts("{word}");\n}}\n', "a.c")
        run(*command, cwd=tmp_path, env=env)
        result = qemu(link_riscv(tmp_path / "a", tmp_path / "a.o"))
        assert (result.stderr if header else result.stdout).startswith(word)
    assert (counts(fresh)["direct"], resumed(fresh)) == (1, 2)


def test_the_back_ends_messages_have_the_new_positions(fresh, tmp_path):
    command, env = [*RISCV, "-O2", "-c", "a.c"], incremental(fresh)
    for lines in (0, 7):
        end = "\n" * lines + (CASES / "builds/backend-warnings.c").read_text()
        write(tmp_path, INCLUDES + FIRST + end, "a.c")
        ours = run(BIN / "kiln-cc", *command, cwd=tmp_path, env=env).stderr
        assert ours == run(*command, cwd=tmp_path).stderr != ""
    assert resumed(fresh) == 1


@pytest.mark.parametrize("end", ["", "int wrong = missing;\n"])
def test_an_output_that_cannot_be_made_gets_clangs_message(fresh, tmp_path, end):
    write(tmp_path, INCLUDES + FIRST + end, "a.c")
    for output in ("a.o", "missing/a.o", "b.o"):
        command, options = [*RISCV, "-Wextra", "-c", "a.c", "-o", output], {"cwd": tmp_path}
        ours = run(BIN / "kiln-cc", *command, env=incremental(fresh), status=None, **options)
        assert (tmp_path / output).exists() == (ours.returncode == 0)
        theirs = run(*command, status=None, **options)
        assert (ours.returncode, ours.stderr) == (theirs.returncode, theirs.stderr)


def test_both_halves_of_hip_are_resumed_with_the_new_kernel(fresh, tmp_path, sources):
    command = [*HIP, "--offload-arch=gfx1100", f"-I{sources}", "-g", "-c", "a.hip"]
    objects = []
    for factor, memory in ((3, "1g"), (5, "1g"), (5, "0")):
        kernel = f"__attribute__((global)) void scale(int *p) {{\n  *p *= {factor};\n}}\n"
        write(tmp_path, INCLUDES + kernel + "void *address = (void *)scale;\n", "a.hip")
        env = incremental(fresh, KILN_SNAPSHOT_MEMORY=memory, KILN_STRICT="1")
        run(BIN / "kiln-cc", *command, cwd=tmp_path, env=env)
        objects.append((tmp_path / "a.o").read_bytes())
    assert objects[0] != objects[1] == objects[2]
    assert resumed(fresh) == 3


def test_there_are_none_unless_asked_for(project):
    for variables in ({"KILN_INCREMENTAL": "0"}, {"KILN_SNAPSHOT_MEMORY": "0"}):
        project.compile(INCLUDES + FIRST, **variables)
        assert sockets(project.env) == holders(project.env) == []


@pytest.mark.parametrize("name", ["KILN_SNAPSHOT_MEMORY", "KILN_SNAPSHOT_IDLE"])
def test_a_wrong_setting_is_refused(fresh, name):
    refused = run(BIN / "kiln-cc", *RISCV, env=incremental(fresh, **{name: "lots"}), status=2)
    assert f"{name}: 'lots' is not a" in refused.stderr


@pytest.mark.slow
def test_they_stay_within_the_budget_and_the_oldest_go(fresh, tmp_path):
    def project(number, **variables):
        return Project(fresh, tmp_path, [f"-DNUMBER={number}"], **variables)

    env = incremental(fresh)
    project(0).compile(INCLUDES + FIRST)
    budget = sum(int(path.name.split("-")[3]) for path in sockets(env)) * 1024 * 7 // 2
    for number in range(1, 8):
        project(number, KILN_SNAPSHOT_MEMORY=str(budget)).compile()
        assert project(0).compile() == 1

    def held():
        sizes = [process.memory_info() for process in holders(env)]
        return len(sizes) == len(sockets(env)) and sum(size.rss - size.shared for size in sizes)

    assert wait_for(held, "the dropped ones to end") <= budget
    assert (project(7).compile(), project(1).compile()) == (1, 0)
    assert int(report_of(fresh)["snapshots"]) == len(sockets(env)) > 1
    assert project(7, KILN_SNAPSHOT_MEMORY="1MiB").compile() == 0
    assert sockets(env) == []


@pytest.mark.slow
@pytest.mark.parametrize("how", ["idle", "stop", "cache clear"])
def test_they_end(project, how):
    project.compile(INCLUDES + FIRST, KILN_SNAPSHOT_IDLE="2s" if how == "idle" else "1h")
    left = wait_for(lambda: holders(project.env), "a snapshot")
    if how != "idle":
        project.kiln(*how.split())
    wait_for(lambda: all(map(has_ended, left)), "the snapshots to end")
    assert sockets(project.env) == []


def test_a_snapshot_holds_nothing_of_its_job(fresh, tmp_path):
    write(tmp_path, INCLUDES + FIRST, "a.c")
    reader, writer = os.pipe()
    command, env = [BIN / "kiln-cc", *RISCV, "-c", "a.c"], incremental(fresh)
    subprocess.run(command, cwd=tmp_path, env=env, stdout=writer, pass_fds=[writer], check=True)
    os.close(writer)
    with open(reader) as pipe:
        assert pipe.read() == ""
    (holder,) = wait_for(lambda: holders(env), "a snapshot")
    assert os.getsid(holder.pid) != os.getsid(0)


@pytest.mark.slow
@pytest.mark.parametrize("harm", [signal.SIGKILL, signal.SIGSTOP])
def test_a_snapshot_that_does_not_answer_means_a_full_front_end(project, harm):
    project.compile(INCLUDES + FIRST)
    (holder,) = wait_for(lambda: holders(project.env), "a snapshot")
    holder.send_signal(harm)
    try:
        assert (project.compile(INCLUDES + FIRST + "int x;\n"), project.compile()) == (0, 1)
    finally:
        if not has_ended(holder):
            holder.kill()


SLOW = "constexpr long f(int n) { return n ? f(n - 1) + f(n - 1) : 1; }\nstatic_assert(f(N));\n"


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["kiln-cc", "the resumed front end"])
def test_a_resumed_job_that_is_killed_leaves_nothing_running(fresh, tmp_path, victim):
    command = [BIN / "kiln-cc", *RISCV, "-fconstexpr-steps=2000000000", "-c", "a.cc"]
    env = incremental(fresh, KILN_STRICT="1")
    write(tmp_path, INCLUDES + FIRST, "a.cc")
    run("env", "--ignore-signal=TERM", "--block-signal=TERM", *command, cwd=tmp_path, env=env)
    write(tmp_path, INCLUDES + FIRST + SLOW.replace("N", "40" if "-cc" in victim else "19"), "a.cc")
    job = psutil.Popen(command, cwd=tmp_path, env=env)
    (runner,) = wait_for(
        lambda: [c for h in holders(env) for c in h.children()], "the job to resume"
    )
    wait_for(lambda: resumed(fresh), "the job to be taken")
    (job if victim == "kiln-cc" else runner).kill()
    assert job.wait() == (-signal.SIGKILL if victim == "kiln-cc" else 0)
    wait_for(lambda: has_ended(runner), "the job to end")


def test_jobs_at_once_share_a_snapshot(project):
    project.compile(INCLUDES + FIRST)

    def compile_(number):
        command = [BIN / "kiln-cc", *RISCV, "-O2", "-c", "a.c", "-o", f"{number}.o"]
        run(*command, cwd=project.folder, env=project.env)
        return (project.folder / f"{number}.o").read_bytes()

    assert set(in_parallel(compile_, range(1, 9), threads=8)) == {compile_(0)}
    assert resumed(project.kiln) > 0


def test_another_user_can_neither_use_nor_plant_one(public):
    work = public / "snapshots"
    work.mkdir()
    work.chmod(0o1777)
    write(work, INCLUDES + FIRST, "a.c").chmod(0o644)
    for user in (ALICE, MALLORY):
        run(*as_user(user), "mkdir", "-m755", work / str(user))
    variables = f"KILN_INCREMENTAL=1 KILN_SERVER=unix:/none XDG_RUNTIME_DIR={work}/{ALICE}".split()
    command = [public / "bin/kiln-cc", *RISCV, "-c", "a.c", "-o", f"{ALICE}/a.o"]
    run(*as_user(ALICE), "env", *variables, f"HOME={work}/{ALICE}", *command, cwd=work)
    folder = work / f"{ALICE}/kiln/snapshots"
    (name,) = run(*as_user(ALICE), "ls", folder).stdout.split()
    assert "denied" in run(*as_user(MALLORY), "ls", folder, status=2).stderr

    # Even if its owner opens the folder, it closes the connection of anyone else.
    run(*as_user(ALICE), "chmod", "-R", "a+rwX", folder.parent)
    knock = "import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]);"
    knock += "s.settimeout(1); print(s.recv(1))"
    python = ["/usr/bin/python3", "-c", knock, name]
    assert run(*as_user(MALLORY), *python, cwd=folder).stdout == "b''\n"
    assert "timed out" in run(*as_user(ALICE), *python, cwd=folder, status=1).stderr
    run(*as_user(ALICE), "rm", folder / name)


def test_verify_mode_compares_them_with_a_full_front_end(tmp_path):
    with Daemon("--cache-verify=1") as daemon:
        project = Project(daemon.kiln, tmp_path)
        assert project.compile(INCLUDES + FIRST) == 0
        for end in ("int x;\n", "int wrong = missing;\n"):
            assert project.compile(INCLUDES + FIRST + end) == 1
        cache = report_of(daemon.kiln)["cache"]
        assert (cache["verifiedHits"], cache["verifyMismatches"]) == ("2", "0")


def test_verify_mode_finds_a_snapshot_that_has_gone_wrong(tmp_path):
    with Daemon("--cache-verify=1") as daemon:
        project = Project(daemon.kiln, tmp_path)
        project.save("own.h", '#define WORD "undamaged"\n')
        text = '#include "own.h"\n' + INCLUDES + FIRST
        project.compile(text)
        (holder,) = wait_for(lambda: holders(project.env), "a snapshot")
        script = "from support.snapshots import damage; damage(%d, b'undamaged', b'UNDAMAGED')"
        run(*AS_ROOT, sys.executable, "-Bc", script % holder.pid, cwd=ROOT / "tests")
        assert project.compile(text + "const char *word = WORD;\n") == 1
        assert report_of(daemon.kiln)["cache"]["verifyMismatches"] == "1"
        wait_for(lambda: has_ended(holder), "the snapshot to be dropped")


def test_the_corpus_gives_clangs_results_from_random_points(modules, tmp_path):
    def compare(numbered):
        number, module = numbered
        copy = of_corpus(module).copied_to(tmp_path / module.name)
        flags = ["-g", "-Weverything"] * (number % 2)
        with Daemon() as daemon:
            env = incremental(daemon.kiln)
            ours, theirs, reached = resume_at_random(
                [*copy.words, *flags], copy.source, env, number
            )
        assert ours == theirs and theirs[0] == 0, module.name
        return reached / copy.source.stat().st_size

    shares = in_parallel(compare, enumerate(modules.values()))
    assert sum(share > 0 for share in shares) >= 0.9 * len(modules)
    assert sum(share > 0.5 for share in shares) >= 0.25 * len(modules)
