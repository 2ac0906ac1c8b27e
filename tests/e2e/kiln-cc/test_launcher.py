"""Through kiln-cc, the exit status, the messages and every file are clang's."""

import shutil

import pytest

from support.launcher import HIP, RISCV, SERVED, assert_same_as_clang, counts, handling
from support.tools import BIN, RV64GCV, Kiln, amdgpu, in_parallel, run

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
    "-O2 --target=riscv32-unknown-elf -march=rv32emc -mabi=ilp32e",
    "-O2 -mcpu=sifive-x280 -march=rv64gc",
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
    "-O2 -Wwrite-strings -mstack-alignment=16 -fmax-type-align=8",
    "-O2 -fstack-protector -mstack-protector-guard=tls -mstack-protector-guard-reg=tp"
    " -mstack-protector-guard-offset=64",
    "-Os -fstack-usage",
    "-Oz -g -fstack-usage",
    "-O2 -Rpass",
    "-O2 -g -Rpass=inline -Rpass-missed=.* -Rpass-analysis=loop-vectorize|prologepilog",
    "-O2 -Reverything",
    "-O2 -fsave-optimization-record",
    "-O2 -g -fsave-optimization-record=yaml -foptimization-record-passes=licm|asm-printer",
    "-O2 -g -grecord-command-line -frecord-command-line",
    "-O2 -finstrument-functions",
    "-O2 -pg",
    "-O2 -Wa,--noexecstack,--fatal-warnings,--no-warn -mrelax-all",
    "-O2 -g -gsplit-dwarf=single",
    "-O2 -g -gdwarf64 -gstrict-dwarf -fforce-dwarf-frame -fdebug-types-section",
    "-O2 -Xclang -fmerge-functions -floop-interchange -fseparate-named-sections",
    "-O2 -fsanitize=undefined -fopenmp",
    "-O0 -flto",
    "-O2 -g -flto",
    "-O0 -flto=thin",
    "-O2 -g -flto=thin -fsplit-lto-unit",
    "-O2 -g -emit-llvm",
    "-O2 -g -save-temps",
    "-O2 -g -gsplit-dwarf -S",
    "-O2 -H --serialize-diagnostics said.dia -Weverything",
]


@pytest.mark.parametrize("flags", MATRIX)
@pytest.mark.slow
def test_a_set_of_flags_is_served(fresh, sources, tmp_path, flags):
    command = [*RISCV, *flags.split(), "-c", "options.c", "-o", "out.o"]
    assert handling(fresh, command, tmp_path, sources) == SERVED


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
        [*RISCV, "-O2", "-g", "-S", "options.c"],
        [*RISCV, "-O2", "-fno-integrated-as", "-fbinutils-version=2.40", "-S", "options.c"],
        [*RISCV, "-O2", "-S", "-emit-llvm", "options.c"],
        [*RISCV, "-O2", "-S", "-o", "-", "side-outputs.c"],
        [*RISCV, "-O2", "-c", "loop.ll"],
        [*RISCV, "-O2", "-march=rv64imac", "-mabi=lp64", "-c", "target-attributes.c"],
        [*RISCV, "-Os", "-c", "repeated-asm.c"],
        [*RISCV, "-Werror", "-c", "-x", "c", "/dev/null", "-o", "/dev/null"],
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
        [*HIP, "-c", "transpose.hip", "-fgpu-rdc"],
        [*HIP, "-c", "transpose.hip", "--offload-new-driver"],
        [*HIP, "-c", "transpose.hip", "-Rpass-analysis=kernel-resource-usage"],
        [*HIP, "-c", "transpose.hip", "-mllvm", "-amdgpu-sched-strategy=max-ilp"],
        [*HIP, "-c", "transpose.hip", "--offload-device-only", "--no-gpu-bundle-output"],
        [*HIP, "--offload-device-only", "-ffast-math", "-c", "transpose.hip"],
    ],
    ids=lambda command: " ".join(command[-3:]),
)
def test_a_command_is_served(fresh, sources, tmp_path, command):
    assert handling(fresh, command, tmp_path, sources) == SERVED


@pytest.mark.parametrize(
    "command",
    [
        [*HIP, "--offload-arch=gfx1030", "-c", "transpose.hip"],
        [*RISCV, "-c", "two-functions.c", "side-outputs.c"],
    ],
)
def test_each_compile_of_a_command_is_its_own_job(fresh, sources, tmp_path, command):
    assert handling(fresh, command, tmp_path, sources) == {**SERVED, "misses": 2, "hits": 2}


@pytest.mark.parametrize(
    "command",
    [
        [*RISCV, "-O2", "-fuse-ld=lld", "-static", "blur.c", "-o", "blur"],
        [*HIP, "-c", "transpose.hip", "-MD", "-save-temps"],
    ],
)
def test_a_command_whose_linker_has_files_of_its_own_is_served_but_not_recorded(
    fresh, sources, tmp_path, command
):
    assert handling(fresh, command, tmp_path, sources) == {"served": 3, "misses": 1, "hits": 2}


def test_standard_input_is_served_but_not_recorded(fresh, sources, tmp_path):
    command = [*RISCV, "-O2", "-x", "c", "-", "-S", "-o", "-"]
    handled = handling(fresh, command, tmp_path, sources, input="int f(void) { return 7; }")
    assert handled == {"served": 3, "misses": 1, "hits": 2}


def test_response_files(fresh, sources, tmp_path):
    command = [*RISCV, "@outer.rsp", "-c", "main.c"]
    assert handling(fresh, command, tmp_path, sources / "response-files") == SERVED


@pytest.mark.parametrize(
    "flags, reason, forbidden, more",
    [
        # The front end finishes these, and they are recorded.
        ("-fsanitize=address -c", "flag -fsanitize=address", True, {"direct": 1}),
        ("-fprofile-generate -c", "flag -fprofile-generate", True, {"direct": 1}),
        ("-fprofile-generate=a/b -c", "flag -fprofile-generate=a/b", True, {"direct": 1}),
        ("--coverage -c", "flag --coverage", True, {"direct": 1}),
        ("-flto -ffat-lto-objects -c", "flag -ffat-lto-objects", True, {"direct": 1}),
        ("-mllvm -enable-newgvn -c", "flag -mllvm -enable-newgvn", True, {}),
        # The real compiler runs these.
        ("-mllvm -polly -c", "flag -mllvm -polly", True, {}),
        ("-fpass-plugin=absent.so -c", "flag -fpass-plugin=absent.so", True, {}),
        ("-E", "no compile", False, {}),
        ("-fsyntax-only", "no compile", False, {}),
        ("-### -c", "no compile", False, {}),
        ("-fnonesuch -c", "command failed", False, {}),
    ],
)
@pytest.mark.slow
def test_a_local_compile_says_why(fresh, sources, tmp_path, flags, reason, forbidden, more):
    command = [*RISCV, "-O2", *flags.split(), "side-outputs.c"]
    assert handling(fresh, command, tmp_path, sources) == {reason: 3, **more}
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
    assert handling(fresh, [compiler, "-O2", "-c", "side-outputs.c"], tmp_path, sources) == {
        reason: 3
    }


def test_a_module_that_is_mostly_data_stays_unless_the_service_is_needed(fresh, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/blob").write_bytes(bytes(range(256)) * 4096)
    (tmp_path / "src/a.c").write_text('const unsigned char blob[] = {\n#embed "blob"\n};\n')
    command = [*RISCV, "-std=c23", "-c", "a.c"]
    assert handling(fresh, command, tmp_path, tmp_path / "src") == {"mostly data": 3, "direct": 1}
    fresh.env["KILN_STRICT"] = "1"
    assert handling(fresh, command, tmp_path, tmp_path / "src") == SERVED


@pytest.mark.parametrize(
    "text, reason",
    [
        (
            r'asm(".macro take how, file\n.inc\\how \"\\file\"\n.endm\ntake bin, a.c");',
            "assembly that reads a file",
        ),
        (r'asm(".print \"hello\"");', "LLVM printed text"),
        (
            'void copy(void*, void*, long, _Bool) asm("llvm.memcpy.p0i8.p0i8.i64");'
            "void f(void* a, void* b) { copy(a, b, 4, 0); }",
            "an intrinsic by an old name",
        ),
    ],
)
def test_a_module_that_the_service_would_treat_otherwise_stays(fresh, tmp_path, text, reason):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.c").write_text(text)
    handled = handling(fresh, [*RISCV, "-fstack-usage", "-c", "a.c"], tmp_path, tmp_path / "src")
    assert (handled[reason], handled["direct"]) == (3, 1)


def test_jobs_print_in_the_drivers_order(fresh, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/slow.cc").write_text("#include <utility>\nstruct A { virtual ~A() {} } a;")
    many = (f"struct S{i} {{ virtual ~S{i}() {{}} }} s{i};" for i in range(50))
    (tmp_path / "src/many.cc").write_text("".join(many))
    command = [*RISCV, "-Xclang", "-fdump-vtable-layouts", "-c", "slow.cc", "many.cc"]
    assert_same_as_clang(fresh, command, tmp_path / "work", tmp_path / "src")


def test_a_fragment_of_a_database_is_written_once(fresh, sources, tmp_path):
    command = ["clang-22", "-gen-cdb-fragment-path", "parts", "-c", sources / "side-outputs.c"]
    run(BIN / "kiln-cc", *command, cwd=tmp_path, env=fresh.env)
    assert len(list((tmp_path / "parts").iterdir())) == 1


def test_the_counts_can_be_set_to_zero_without_the_cache(fresh, sources, tmp_path):
    handling(fresh, [*RISCV, "-c", "side-outputs.c"], tmp_path, sources)
    assert "3  through the service" in fresh("cache", "stats", "--zero").stdout
    assert counts(fresh)["served"] == 0 < counts(fresh)["entries"]


def with_another_build_id(original, copy):
    data = bytearray(open(original, "rb").read())
    build_id = run("llvm-readelf-22", "--notes", original).stdout.split("Build ID: ")[1].split()[0]
    data[data.index(bytes.fromhex(build_id))] ^= 1
    copy.write_bytes(data)
    copy.chmod(0o755)
    return copy


def test_another_build_of_the_same_version_runs_itself(fresh, sources, tmp_path):
    vendors = with_another_build_id(shutil.which("clang-22"), tmp_path / "clang")
    command = [vendors, *RV64GCV, "-c", "side-outputs.c"]
    assert handling(fresh, command, tmp_path, sources) == {"other clang version": 3}


@pytest.mark.slow
def test_so_does_a_clang_that_loads_another_library(fresh, sources, tmp_path):
    name = "libclang-cpp.so.22.1"
    with_another_build_id(f"/usr/lib/llvm-22/lib/{name}", tmp_path / name)
    fresh.env["LD_LIBRARY_PATH"] = str(tmp_path)
    command = [*RISCV, "-c", "side-outputs.c"]
    assert handling(fresh, command, tmp_path, sources) == {"other clang version": 3}


@pytest.mark.parametrize("name", ["clang++-22", "riscv64-linux-gnu-clang"])
def test_the_compilers_name_counts_as_it_does_for_clang(fresh, sources, tmp_path, name):
    (tmp_path / name).symlink_to(shutil.which("clang-22"))
    target = [] if "riscv" in name else RV64GCV
    command = [tmp_path / name, *target, "-O2", "-lm", "-c", "side-outputs.c"]
    assert handling(fresh, command, tmp_path, sources) == SERVED


def test_assembly_is_recorded_unless_it_reads_a_file(fresh, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.S").write_text('#include "a.h"\nf: li a0, N\n')
    (tmp_path / "src/a.h").write_text("#define N 1\n")
    (tmp_path / "src/b.s").write_text('.INCBIN "a.h"\n')
    (tmp_path / "src/c.s").write_text('.macro take how\n.inc\\how "a.h"\n.endm\ntake bin\n')
    for source, handled in (("a.S", {"direct": 1}), ("b.s", {}), ("c.s", {})):
        command = [*RISCV, "-g", "-c", source]
        assert handling(fresh, command, tmp_path, tmp_path / "src") == {"no compile": 3, **handled}


def test_every_corpus_source(fresh, modules, tmp_path):
    fresh.env["KILN_STRICT"] = "1"
    (tmp_path / "empty").mkdir()
    in_parallel(
        lambda module: assert_same_as_clang(
            fresh,
            ["clang-22", module.source_arguments, "-MD", "-c", "-o", "out.o"],
            tmp_path / module.name,
            tmp_path / "empty",
            rounds=2,
        ),
        modules.values(),
    )
    figures = counts(fresh)
    assert [figures[name] for name in ("served", "misses", "direct")] == [106, 53, 53]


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
    assert handling(fresh, command, tmp_path, sources) == {"other compiler": 3}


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
