"""With --stock, Kiln's output is clang's, byte for byte."""

import pytest

from support.modules import SMALL_KERNEL
from support.tools import CASES, RV64GCV, amdgpu, front_end, in_parallel, run

SAMPLE = [
    "zlib-gun",
    "stb-perlin",
    "xxhash",
    "gtest-filepath",
    "darktable-blurs-gfx90a",
    "darktable-dwt-gfx1100",
    "darktable-negadoctor-gfx1030",
    "hip-saxpy-gfx942",
]
OPTIONS = CASES / "programs" / "options.c"


def clang(module, *flags):
    return run("clang-22", "-O2", "-w", "-c", *flags, module, "-o", "-", text=False).stdout


def test_the_whole_corpus_at_o2(kiln, modules):
    assert len(modules) == 53

    def differs(module):
        return kiln.compile(module.path, "--stock") != clang(module.path, *module.clang_flags)

    assert [n for n, bad in zip(modules, in_parallel(differs, modules.values())) if bad] == []


@pytest.mark.parametrize("flags", ["-O0", "-O1", "-O3", "-Os", "-Oz", "-O0 -g", "-O2 -g"])
def test_a_sample_at_other_levels(kiln, modules, tmp_path, flags):
    flags = flags.split()

    def differs(name):
        module = modules[name]
        bitcode = front_end(module.source_arguments, tmp_path / f"{name}.bc", *flags)
        return kiln.compile(bitcode, "--stock", flags[0]) != clang(
            bitcode, *module.clang_flags, flags[0]
        )

    assert [n for n, bad in zip(SAMPLE, in_parallel(differs, SAMPLE)) if bad] == []


@pytest.mark.parametrize("name", ["stb-perlin", "darktable-blurs-gfx90a"])
@pytest.mark.parametrize(
    "emit, flags", [("asm", ["-S"]), ("llvm-ir", ["-S", "-emit-llvm"]), ("llvm-bc", ["-emit-llvm"])]
)
def test_other_outputs(kiln, modules, name, emit, flags):
    module = modules[name]
    assert kiln.compile(module.path, "--stock", "--emit", emit) == clang(
        module.path, *module.clang_flags, *flags
    )


@pytest.mark.parametrize(
    "target",
    [
        "--target=riscv64-linux-gnu",
        "--target=riscv64-linux-gnu -march=rv64g",
        "--target=riscv64-linux-gnu -march=rv64imac -mabi=lp64",
        "--target=riscv64-linux-gnu -march=rva23u64",
        "--target=riscv64-linux-gnu -mno-relax",
        "--target=riscv64-unknown-elf -mcmodel=medany",
        "--target=riscv64-linux-gnu -fno-pic -mcmodel=large",
        "--target=riscv64-freebsd",
        "--target=riscv64-netbsd",
        "--target=riscv64-linux-android",
        "--target=riscv32-unknown-elf",
        "--target=riscv32-unknown-elf -fPIC",
        "--target=riscv32-unknown-elf -march=rv32ec -mabi=ilp32e",
        "--target=riscv32-linux-gnu -march=rv32imafc_zve32f -mabi=ilp32f",
    ],
)
def test_riscv_settings_come_from_the_module(kiln, tmp_path, target):
    bitcode = front_end(OPTIONS, tmp_path / "m.bc", *target.split())
    assert kiln.compile(bitcode, "--stock") == clang(bitcode, *target.split())


@pytest.mark.parametrize(
    "cpu, version",
    [
        ("gfx90a:xnack+", 6),
        ("gfx90a:sramecc-:xnack-", 5),
        ("gfx803", 4),
        ("gfx1201", 6),
        ("gfx11-generic", 6),
    ],
)
def test_amdgpu_settings_come_from_the_module(kiln, tmp_path, cpu, version):
    flags = [*amdgpu(cpu), f"-mcode-object-version={version}"]
    bitcode = front_end(CASES / "programs" / "kernels.cl", tmp_path / "m.bc", *flags)
    expected = clang(bitcode, *flags)
    assert kiln.compile(bitcode, "--stock") == expected
    assert kiln.compile(bitcode, "--stock", "--cpu", cpu) == expected


def test_a_target_id_and_a_version_apply_to_a_module_that_has_none(kiln):
    assert kiln.compile(
        SMALL_KERNEL, "--stock", "--cpu=gfx90a:xnack+", "--code-object-version=4"
    ) == clang(SMALL_KERNEL, *amdgpu("gfx90a:xnack+"), "-mcode-object-version=4")


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ("", "--target=riscv64-linux-gnu"),
        ("--features=+m,+a,+f,+d,+c,+v", "--target=riscv64-linux-gnu -march=rv64imafdcv"),
        ("--features=+m --abi=lp64", "--target=riscv64-linux-gnu -march=rv64im -mabi=lp64"),
        ("--features=-relax", "--target=riscv64-linux-gnu -mno-relax"),
        ("--cpu=sifive-u74", "--target=riscv64-linux-gnu -mcpu=sifive-u74"),
        ("--target=riscv32-unknown-elf", "--target=riscv32-unknown-elf"),
    ],
)
def test_riscv_settings_apply_to_a_module_that_has_none(kiln, tmp_path, ours, theirs):
    module = tmp_path / "m.ll"
    module.write_text(
        "declare i32 @g(i32)\n"
        "define double @f(double %x, i32 %a) {\n %b = call i32 @g(i32 %a)\n"
        " %y = sitofp i32 %b to double\n %z = fadd double %x, %y\n ret double %z\n}"
    )
    assert kiln.compile(module, "--stock", "--target=riscv64-linux-gnu", *ours.split()) == clang(
        module, *theirs.split()
    )


@pytest.fixture(scope="module")
def options_module(tmp_path_factory):
    return front_end(
        OPTIONS,
        tmp_path_factory.mktemp("options") / "m.bc",
        *RV64GCV,
        "-g",
        "-fPIC",
        "-fno-math-errno",
    )


@pytest.mark.parametrize(
    "ours, theirs",
    [
        ("--call-site-info", "-g"),
        ("--relocation-model=static", "-fno-pic"),
        ("--relocation-model=static --code-model=medany", "-fno-pic -mcmodel=medany"),
        ("--relocation-model=static --code-model=large", "-fno-pic -mcmodel=large"),
        ("--tls-descriptors", "-mtls-dialect=desc"),
        ("--emulated-tls", "-femulated-tls"),
        ("--function-sections", "-ffunction-sections"),
        ("--data-sections", "-fdata-sections"),
        (
            "--function-sections --no-unique-section-names",
            "-ffunction-sections -fno-unique-section-names",
        ),
        ("--no-addrsig", "-fno-addrsig"),
        ("--no-init-array", "-fno-use-init-array"),
        ("--no-zeros-in-bss", "-fno-zero-initialized-in-bss"),
        ("--align-loops=64", "-falign-loops=64"),
        ("--stack-size-section", "-fstack-size-section"),
        ("--no-vectorize", "-fno-vectorize"),
        ("--no-slp-vectorize", "-fno-slp-vectorize"),
        ("--no-unroll-loops", "-fno-unroll-loops"),
        ("--vector-library=sleef", "-fveclib=SLEEF"),
        ("--debugger-tuning=sce", "-Xclang -debugger-tuning=sce"),
        ("--compress-debug=zlib", "-gz=zlib"),
        ("--compress-debug=zstd", "-gz=zstd"),
        ("--keep-local-labels", "-Wa,-L"),
        ("--crel", "-Wa,--crel,--allow-experimental-crel"),
        ("--mllvm=-inline-threshold=-1000", "-mllvm -inline-threshold=-1000"),
    ],
)
def test_an_option_that_ir_does_not_hold(kiln, options_module, ours, theirs):
    expected = clang(options_module, *RV64GCV, *theirs.split())
    assert expected != clang(options_module, *RV64GCV), "the module does not exercise the option"
    assert kiln.compile(options_module, "--stock", *ours.split()) == expected


def test_fp_fusion_is_that_of_a_compile_from_source(kiln, tmp_path):
    # clang ignores -ffp-contract for IR input, so llc is the oracle.
    module = tmp_path / "m.ll"
    module.write_text(
        'target triple = "riscv64-unknown-linux-gnu"\n'
        "define float @f(float %a, float %b) {\n %p = fmul float %a, %a\n"
        " %s = fadd float %p, %b\n ret float %s\n}"
    )
    assert "fmadd" in run("llc-22", "-mattr=+d", "-fp-contract=fast", module, "-o", "-").stdout
    assert b"fmadd" in kiln.compile(module, "--emit=asm", "--fp-fusion=fast")
    assert b"fmadd" not in kiln.compile(module, "--emit=asm")


def test_split_dwarf(kiln, options_module, tmp_path):
    run(
        "clang-22",
        *RV64GCV,
        "-O2",
        "-g",
        "-gsplit-dwarf",
        "-c",
        options_module,
        "-o",
        "m.o",
        cwd=tmp_path,
    )
    expected = [(tmp_path / name).read_bytes() for name in ("m.o", "m.dwo")]
    (tmp_path / "ours").mkdir()
    kiln(
        "compile",
        options_module,
        "--stock",
        "--call-site-info",
        "--split-dwarf=m.dwo",
        cwd=tmp_path / "ours",
    )
    assert [(tmp_path / "ours" / name).read_bytes() for name in ("m.o", "m.dwo")] == expected


@pytest.mark.parametrize("level", ["-O0", "-O2", "-Oz"])
def test_device_libraries_link_as_in_clang(kiln, corpus, tmp_path, level):
    source = tmp_path / "m.cl"
    source.write_text("kernel void k(global double *p) { p[get_global_id(0)] = sin(p[0]); }")
    flags = [*amdgpu("gfx90a"), "-mcode-object-version=5", level]
    bitcode = front_end(source, tmp_path / "m.bc", *flags)
    folder = next(corpus.glob("pkg/usr/lib/*/amdgcn/bitcode"))
    libraries = [
        folder / f"{name}.bc"
        for name in (
            "opencl ocml ockl oclc_daz_opt_off oclc_unsafe_math_off oclc_finite_only_off "
            "oclc_wavefrontsize64_on oclc_isa_version_90a oclc_abi_version_500"
        ).split()
    ]
    theirs = [
        word
        for library in libraries
        for word in ("-Xclang", "-mlink-builtin-bitcode", "-Xclang", library)
    ]
    ours = [f"--link={library}" for library in libraries]
    assert kiln.compile(bitcode, "--stock", level, *ours) == clang(bitcode, *flags, *theirs)

    assert kiln.compile(bitcode, "--emit=hsaco", level, *ours).startswith(b"\x7fELF")
    unlinked = kiln("compile", bitcode, "--emit=hsaco", "-o", "/dev/null", status=1).stderr
    assert "undefined" in unlinked and "sin" in unlinked and "--link" in unlinked


def test_an_hsaco_is_what_lld_links(kiln, modules, tmp_path):
    module = modules["darktable-blurs-gfx90a"].path
    kiln("compile", module, "--stock", "-o", tmp_path / "m.o")
    run("ld.lld-22", "--no-undefined", "-shared", "m.o", "-o", "m.hsaco", cwd=tmp_path)
    assert kiln.compile(module, "--stock", "--emit=hsaco") == (tmp_path / "m.hsaco").read_bytes()


def test_a_pipeline_as_text_is_opts(kiln, modules):
    module = modules["stb-perlin"].path
    passes = "function(sroa,instcombine<no-verify-fixpoint>),globaldce"
    ours = kiln.compile(module, "--passes", passes, "--emit=llvm-bc")

    def unnamed(bitcode):
        return run("opt-22", "-passes=strip", "-S", input=bitcode, text=False).stdout

    assert unnamed(ours) == unnamed(run("opt-22", f"-passes={passes}", module, text=False).stdout)
