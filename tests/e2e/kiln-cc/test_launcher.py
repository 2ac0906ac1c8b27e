"""Through kiln-cc, the exit status, the messages and every file are clang's."""

import os
import shutil
import signal
import subprocess

import pytest

from support.daemon import Daemon
from support.launcher import assert_same_as_clang, counts, growth
from support.tools import BIN, CASES, ROOT, RV64GCV, Kiln, amdgpu, in_parallel, run

RISCV = ["clang-22", *RV64GCV]
HIP = [
    "clang-22",
    "-O2",
    "-nogpuinc",
    "-nogpulib",
    "--offload-arch=gfx90a",
    "-include",
    "hip-launch.h",
]


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    shutil.copytree(CASES / "builds", folder, dirs_exist_ok=True)
    for path in [*(CASES / "programs").iterdir(), *(ROOT / "deploy/examples").iterdir()]:
        shutil.copy(path, folder)
    return folder


@pytest.fixture
def fresh():
    """A kiln command whose cache and counts start empty."""
    with Daemon() as daemon:
        yield daemon.kiln


def check(kiln, command, folder, sources):
    """Compares twice, and returns how kiln-cc handled the two."""
    return growth(kiln, lambda: assert_same_as_clang(kiln, command, folder / "work", sources))


SERVED = {"served": 2, "misses": 1, "hits": 1}

MATRIX = [
    "",
    "-O1",
    "-O2",
    "-O3",
    "-Os",
    "-Oz",
    "-Og",
    "-Ofast -w",
    "-g",
    "-O2 -g",
    "-O2 -g3",
    "-O2 -gline-tables-only",
    "-O2 -gdwarf-4",
    "-O2 -glldb",
    "-O2 -g -gz",
    "-O2 -g -gsplit-dwarf",
    "-O2 -g -ffile-prefix-map=/tmp=/src",
    "-O2 -g -fstandalone-debug",
    "-O2 -fPIC",
    "-O2 -fno-pic",
    "-O2 -fno-pic -mcmodel=medany",
    "-O2 -fno-pic -mcmodel=large",
    "-O2 -fPIC -fno-plt -fno-semantic-interposition -fvisibility=hidden",
    "-O2 -ffunction-sections -fdata-sections",
    "-O2 -ffunction-sections -fno-unique-section-names",
    "-O2 -fno-addrsig",
    "-O2 -mno-relax",
    "-O2 -msave-restore",
    "-O2 -mstrict-align",
    "-O2 -mno-strict-align",
    "-O2 -fPIC -mtls-dialect=desc",
    "-O2 -femulated-tls",
    "-O2 -ftls-model=initial-exec",
    "-O2 -fno-use-init-array",
    "-O2 -fno-zero-initialized-in-bss",
    "-O2 -fcommon",
    "-O2 -falign-loops=32 -falign-functions=64",
    "-O2 -fstack-size-section",
    "-O2 -fno-vectorize -fno-slp-vectorize",
    "-O1 -fvectorize -funroll-loops",
    "-O2 -fno-unroll-loops",
    "-O2 -fno-math-errno -fveclib=SLEEF",
    "-O2 -ffp-contract=fast",
    "-O2 -ffp-contract=off",
    "-O2 -ffast-math",
    "-O2 -ffinite-math-only -fno-signed-zeros",
    "-O2 -Wa,-L",
    "-O2 -Wa,--crel,--allow-experimental-crel",
    "-O2 -mllvm -inline-threshold=0",
    "-O2 -fstack-protector-strong -fstack-clash-protection",
    "-O2 -fno-omit-frame-pointer",
    "-O2 -fno-builtin -ffreestanding",
    "-O2 -fno-strict-aliasing -fwrapv -fno-jump-tables",
    "-O2 -fno-inline -fno-asynchronous-unwind-tables",
    "-O2 -ftrivial-auto-var-init=zero",
    "-O2 -march=rv64g",
    "-O2 -march=rv64imac -mabi=lp64",
    "-O2 -march=rva23u64",
    "-O2 -mcpu=sifive-u74",
    "-O2 -mtune=sifive-7-series",
    "-O2 -mrvv-vector-bits=256",
    "-O2 --target=riscv32-unknown-elf -march=rv32imafc -mabi=ilp32f -msmall-data-limit=8",
    "-O2 -MD",
    "-O2 -fpatchable-function-entry=2",
    "-O2 -march=rv64gc_zicfiss1p0 -menable-experimental-extensions -fcf-protection=return",
    "-O2 -MMD -MP -MT custom -MF deps.mk",
    "-O2 -Weverything -fcolor-diagnostics",
    "-O2 -std=c99 -pedantic -pthread -pipe -lm",
    "-O2 -fno-discard-value-names",
    "-O2 -x c++ -std=c++20 -Drestrict=__restrict -D_Thread_local=thread_local -fno-rtti",
]


@pytest.mark.parametrize("flags", MATRIX)
@pytest.mark.slow
def test_a_set_of_flags_is_served(fresh, sources, tmp_path, flags):
    command = [*RISCV, *flags.split(), "-c", "options.c", "-o", "out.o"]
    assert check(fresh, command, tmp_path, sources) == SERVED


@pytest.mark.parametrize(
    "command",
    [
        [*RISCV, "-O2", "-c", "module-asm.c"],
        [*RISCV, "-O2", "-w", "-Wframe-larger-than=1024", "-c", "backend-warnings.c"],
        [
            *RISCV,
            "-O2",
            "-g",
            "-MD",
            "-gsplit-dwarf",
            "-c",
            "side-outputs.c",
            "-o",
            "response-files/x.o",
        ],
        [*RISCV, "-O2", "-fuse-ld=lld", "-static", "blur.c", "-o", "blur"],
        ["clang-22", *amdgpu("gfx90a:xnack+"), "-c", "kernels.cl", "-w"],
        [
            "clang-22",
            *amdgpu("gfx1100"),
            "-O2",
            "-g",
            "-mwavefrontsize64",
            "-c",
            "kernels.cl",
            "-w",
        ],
        *(
            [
                "clang-22",
                *amdgpu("gfx90a"),
                "-O2",
                "-x",
                "cl",
                "-cl-std=CL2.0",
                "-c",
                "fusion.cl",
                flag,
            ]
            for flag in (
                "-cl-fast-relaxed-math",
                "-cl-finite-math-only",
                "-cl-unsafe-math-optimizations",
            )
        ),
        [*HIP, "-c", "transpose.hip"],
        [*HIP, "--offload-device-only", "-ffast-math", "-c", "transpose.hip"],
    ],
    ids=lambda command: " ".join(command[-3:]),
)
def test_a_command_is_served(fresh, sources, tmp_path, command):
    assert check(fresh, command, tmp_path, sources) == SERVED


@pytest.mark.parametrize(
    "command",
    [
        [*HIP, "--offload-arch=gfx1030", "-c", "transpose.hip"],
        [*RISCV, "-c", "two-functions.c", "side-outputs.c"],
    ],
)
def test_each_compile_of_a_command_is_its_own_job(fresh, sources, tmp_path, command):
    assert check(fresh, command, tmp_path, sources) == {"served": 2, "misses": 2, "hits": 2}


def test_response_files(fresh, sources, tmp_path):
    command = [*RISCV, "@outer.rsp", "-c", "main.c"]
    assert check(fresh, command, tmp_path, sources / "response-files") == SERVED


@pytest.mark.parametrize(
    "flags, reason, forbidden",
    [
        ("-fsanitize=address -c", "flag -fsanitize", True),
        ("-fprofile-generate -c", "flag -fprofile-instrument", True),
        ("-flto=thin -c", "flag -flto", True),
        ("-fstack-usage -c", "flag -stack-usage-file", True),
        ("-fsave-optimization-record -c", "flag -opt-record-file", True),
        ("-Rpass=inline -c", "flag -Rpass", True),
        ("-g -grecord-command-line -c", "flag -dwarf-debug-flags", True),
        ("-MJ entry.json -c", "flag -MJ", True),
        ("-g -gsplit-dwarf=single -c", "flag -gsplit-dwarf=single", True),
        ("-mllvm -enable-gvn-hoist -c", "request refused", True),
        ("-S", "flag -S", True),
        ("-emit-llvm -c", "flag -emit-llvm-bc", True),
        ("-E", "no compile", False),
        ("-fsyntax-only", "no compile", False),
        ("-### -c", "no compile", False),
        ("-fnonesuch -c", "command failed", False),
    ],
)
@pytest.mark.slow
def test_anything_else_runs_the_real_compiler(fresh, sources, tmp_path, flags, reason, forbidden):
    command = [*RISCV, "-O2", *flags.split(), "side-outputs.c"]
    assert check(fresh, command, tmp_path, sources) == {reason: 2}
    strict = run(
        BIN / "kiln-cc",
        *command,
        cwd=tmp_path / "work",
        status=None,
        env={**fresh.env, "KILN_STRICT": "1"},
    )
    assert (f"locally ({reason})" in strict.stderr and strict.returncode == 1) == forbidden


@pytest.mark.parametrize(
    "compiler, reason", [("clang-22", "other target"), ("gcc", "other compiler")]
)
def test_other_targets_and_compilers_pass_even_when_strict(
    fresh, sources, tmp_path, compiler, reason
):
    fresh.env["KILN_STRICT"] = "1"
    assert check(fresh, [compiler, "-O2", "-c", "side-outputs.c"], tmp_path, sources) == {reason: 2}


def test_another_clang_version_runs_itself(fresh, sources, tmp_path):
    older = tmp_path / "clang-older"
    older.write_text('#!/bin/bash\nclang-22 "$@" 2>&1 | sed "s/version 22/version 21/" >&2\n')
    older.chmod(0o755)
    command = [older, *RV64GCV, "-c", "side-outputs.c"]
    assert check(fresh, command, tmp_path, sources) == {"other clang version": 2}


@pytest.mark.parametrize("flags", ["", "-Werror"])
def test_back_end_warnings_keep_their_positions(fresh, sources, tmp_path, flags):
    command = [
        *RISCV,
        "-O2",
        "-Wframe-larger-than=1024",
        *flags.split(),
        "-c",
        "backend-warnings.c",
    ]
    assert (
        "backend-warnings.c:7:3" in assert_same_as_clang(fresh, command, tmp_path / "w", sources)[2]
    )
    assert counts(fresh)["back end warned"] == 2


@pytest.mark.parametrize(
    "text, handled",
    [
        ("int f(void) { return nonesuch; }", {"served": 2}),
        ('void f(void) { __asm__("nonesuch"); }', {"back end failed": 2, "misses": 2}),
        ('__asm__(".data\\n.incbin \\"a.c\\"");', {"back end failed": 2, "misses": 2}),
    ],
)
def test_errors_and_included_files_are_clangs(fresh, tmp_path, text, handled):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.c").write_text(text)
    (tmp_path / "src/a.o").write_text("stale")
    assert check(fresh, [*RISCV, "-MD", "-c", "a.c"], tmp_path, tmp_path / "src") == handled


def test_every_corpus_source(fresh, modules, tmp_path):
    fresh.env["KILN_STRICT"] = "1"
    (tmp_path / "empty").mkdir()
    in_parallel(
        lambda module: assert_same_as_clang(
            fresh,
            ["clang-22", module.source_arguments, "-MD", "-c", "-o", "out.o"],
            tmp_path / module.name,
            tmp_path / "empty",
        ),
        modules.values(),
    )
    figures = counts(fresh)
    assert (figures["served"], figures["misses"], figures["hits"]) == (106, 53, 53)


@pytest.mark.slow
def test_it_compiles_locally_when_the_service_is_away(sources, tmp_path):
    away = Kiln(KILN_SERVER=f"unix:{tmp_path}/none", XDG_CACHE_HOME=tmp_path)
    command = [*RISCV, "-O2", "-Wall", "-c", "options.c"]
    assert_same_as_clang(away, command, tmp_path / "w", sources, rounds=1)
    assert counts(away)["service away"] == 1
    run(
        BIN / "kiln-cc",
        *command,
        cwd=tmp_path / "w",
        env={**away.env, "KILN_STRICT": "1"},
        status=3,
    )


def test_transforms_are_opt_in(fresh, sources, tmp_path):
    def compiled(**variables):
        run(
            BIN / "kiln-cc",
            *RISCV,
            "-O2",
            "-c",
            sources / "vectors.c",
            "-o",
            tmp_path / "a.o",
            env={**fresh.env, **variables},
        )
        return (tmp_path / "a.o").read_bytes()

    assert compiled() == compiled(KILN_TRANSFORMS="0") != compiled(KILN_TRANSFORMS="1")


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: "// A comment that adds a line.\n" + text,
        lambda text: text.replace("total", "sum"),
        lambda text: "int unused_declaration(void);\n" + text,
    ],
)
def test_an_edit_that_leaves_the_ir_alone_hits(fresh, sources, tmp_path, edit):
    text = (sources / "side-outputs.c").read_text()
    for folder, version, flags in (("a", text, []), ("b", edit(text), ["-Wall"])):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "s.c").write_text(version)
        run(
            BIN / "kiln-cc",
            *RISCV,
            "-O2",
            *flags,
            "-c",
            tmp_path / folder / "s.c",
            cwd=tmp_path,
            env=fresh.env,
        )
    assert counts(fresh)["hits"] == 1


def test_a_script_around_clang_runs_itself(fresh, sources, tmp_path):
    script = tmp_path / "clang-script"
    script.write_text('#!/bin/sh\nexec clang-22 $MORE "$@"\n')
    script.chmod(0o755)
    command = [script, *RV64GCV, "-c", "side-outputs.c"]
    assert check(fresh, command, tmp_path, sources) == {"other compiler": 2}


def test_an_output_that_is_a_link_is_replaced_as_by_clang(fresh, sources, tmp_path):
    (tmp_path / "kept").write_text("kept")
    (tmp_path / "a.o").symlink_to("kept")
    run(BIN / "kiln-cc", *RISCV, "-c", sources / "options.c", "-o", tmp_path / "a.o", env=fresh.env)
    assert (tmp_path / "kept").read_text() == "kept" and not (tmp_path / "a.o").is_symlink()


def test_a_quoted_dependency_target_is_not_taken_for_the_output(fresh, sources, tmp_path):
    for output in ("one.o", "two.o"):
        flags = ["-MD", "-MF", "deps.d", "-MQ", "one.o", "-o", output]
        run(
            BIN / "kiln-cc",
            *RISCV,
            *flags,
            "-c",
            sources / "options.c",
            cwd=tmp_path,
            env=fresh.env,
        )
        assert (tmp_path / "deps.d").read_text().startswith("one.o:")


class TestRememberedPlans:
    @pytest.fixture
    def compile_with(self, fresh, tmp_path):
        """Compiles a source. Says whether the driver was asked, and what the object defines."""
        (tmp_path / "bin").mkdir()
        compiler = shutil.copy(shutil.which("clang-22"), tmp_path / "bin/clang")

        def compile_with(name, *flags, **variables):
            (tmp_path / f"{name}.c").write_text("#include <v.h>\nint VALUE = 1;\n")
            tracer = ["strace", "-f", "-etrace=execve", "-o", tmp_path / "trace"]
            files = [
                "-MD",
                "-MT",
                f"{name}.o",
                "-MF",
                f"{name}.d",
                "-o",
                f"{name}.o",
                "-c",
                f"{name}.c",
            ]
            env = {**fresh.env, "KILN_STRICT": "1", **variables}
            # The copy's own headers are missing, and their folder's parents change with each run.
            run(
                *tracer,
                BIN / "kiln-cc",
                compiler,
                *RV64GCV,
                "-nostdinc",
                *flags,
                *files,
                cwd=tmp_path,
                env=env,
            )
            assert (tmp_path / f"{name}.d").read_text().startswith(f"{name}.o: {name}.c")
            symbols = run("llvm-nm-22", "-aj", tmp_path / f"{name}.o").stdout.split()
            assert f"{name}.c" in symbols
            return "-###" in (tmp_path / "trace").read_text(), symbols

        for folder in ("one", "two"):
            (tmp_path / folder).mkdir()
            (tmp_path / folder / "v.h").write_text(f"#define VALUE {folder}\n")
        return compile_with

    def test_one_serves_every_file_with_the_same_flags(self, compile_with):
        assert [compile_with(name, "-Ione")[0] for name in ("first", "second")] == [True, False]

    def test_none_is_shared_if_a_name_follows_from_the_files(self, compile_with, tmp_path):
        flags = ["-Ione", "-g", "-gsplit-dwarf"]
        assert [compile_with(name, *flags)[0] for name in ("first", "second", "second")] == [
            True,
            True,
            False,
        ]
        assert (tmp_path / "second.dwo").exists()

    def test_the_environment_counts(self, compile_with):
        for folder in ("one", "two"):
            assert folder in compile_with("first", CPATH=folder)[1]

    def test_a_response_file_counts(self, compile_with, tmp_path):
        for folder in ("one", "two"):
            (tmp_path / "flags").write_text(f"-I{folder}")
            assert folder in compile_with("first", "@flags")[1]

    def test_a_changed_compiler_counts(self, compile_with, tmp_path):
        compile_with("first", "-Ione")
        os.utime(tmp_path / "bin/clang")
        assert compile_with("first", "-Ione")[0]

    def test_a_damaged_one_is_forgotten(self, compile_with, fresh):
        compile_with("first", "-Ione")
        folder = os.path.join(fresh.env["XDG_CACHE_HOME"], "kiln/launcher/plans")
        [name] = os.listdir(folder)
        with open(os.path.join(folder, name), "r+b") as file:
            data = file.read()
            file.seek(0)
            file.write(data.replace(b"one", b"two"))
        asked, symbols = compile_with("first", "-Ione")
        assert asked and "one" in symbols


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_temporary_folder(tmp_path, interrupt):
    source = tmp_path / "endless.hip"
    source.write_text(
        "typedef int Huge __attribute__((vector_size(1 << 16)));\n"
        "__attribute__((device, used)) void f(Huge* a, Huge* b) { *a /= *b; }\n"
    )
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    command = [BIN / "kiln-cc", *HIP[:5], "--offload-device-only", "-c", source, "-o", "a.o"]
    with Daemon() as daemon:
        env = {**daemon.kiln.env, "TMPDIR": str(temporary)}
        with subprocess.Popen(command, cwd=tmp_path, env=env) as launcher:
            daemon.busy_workers()
            assert list(temporary.iterdir())
            launcher.send_signal(interrupt)
    assert launcher.returncode == -interrupt
    assert not list(temporary.iterdir())
