"""The code is right: RISC-V programs run under qemu, and AMDGPU objects link."""

import pytest

from support.tools import CASES, RV64GCV, front_end, link_riscv, qemu, run

VECTOR_LENGTHS = [128, 256, 1024]
VECTORS = CASES / "programs" / "vectors.c"


@pytest.fixture(scope="module")
def host_output(tmp_path_factory):
    program = tmp_path_factory.mktemp("host") / "vectors"
    run("clang-22", VECTORS, "-o", program)
    return run(program).stdout


@pytest.mark.parametrize("level", ["-O0", "-O2", "-O3", "-Os"])
@pytest.mark.parametrize("bits", [32, 64])
def test_vector_loops_agree_with_the_host(kiln, tmp_path, host_output, bits, level):
    bitcode = front_end(
        VECTORS,
        tmp_path / "m.bc",
        f"--target=riscv{bits}-unknown-elf",
        f"-march=rv{bits}gcv",
        "-ffreestanding",
    )
    reply = kiln.reply(bitcode, level, "--remarks-passed=loop-vectorize", output=tmp_path / "m.o")
    assert bool(reply["remarks"]) == (level != "-O0")
    run("ld.lld-22", tmp_path / "m.o", "-o", tmp_path / "m")
    for vlen in VECTOR_LENGTHS:
        cpu = f"rv{bits},v=true,vext_spec=v1.0,vlen={vlen}"
        assert run(f"qemu-riscv{bits}", "-cpu", cpu, tmp_path / "m").stdout == host_output


def test_a_real_program_agrees_with_its_unoptimised_build(kiln, modules, tmp_path):
    module = modules["zlib-enough"]
    kiln("compile", module.path, "-o", tmp_path / "ours.o")
    run("clang-22", *RV64GCV, "-O0", "-c", module.path, "-o", tmp_path / "plain.o")
    arguments = [60, 6, 12]
    expected = qemu(link_riscv(tmp_path / "plain", tmp_path / "plain.o"), *arguments).stdout
    assert "maximum of" in expected
    ours = link_riscv(tmp_path / "ours", tmp_path / "ours.o")
    for vlen in VECTOR_LENGTHS:
        assert qemu(ours, *arguments, vlen=vlen).stdout == expected


def test_googletest_runs_its_sample(kiln, corpus, modules, tmp_path):
    gtest = corpus / "pkg/usr/src/googletest/googletest"
    inputs = [modules["gtest-all"].path, modules["gtest-sample1"].path]
    for source in ("src/gtest_main.cc", "samples/sample1_unittest.cc"):
        inputs.append(
            front_end(
                gtest / source, tmp_path / f"part{len(inputs)}.bc", *RV64GCV, f"-I{gtest}/include"
            )
        )
    kiln("compile", *inputs, "-o", tmp_path)
    program = link_riscv(tmp_path / "sample", *tmp_path.glob("*.o"))
    for vlen in VECTOR_LENGTHS:
        assert "[  PASSED  ] 6 tests." in qemu(program, vlen=vlen).stdout


def test_every_amdgpu_module_links_with_its_kernels(kiln, modules, tmp_path):
    inputs = [module.path for module in modules.values() if module.is_gpu]
    assert len(inputs) == 23
    kiln("compile", *inputs, "--emit=hsaco", "-o", tmp_path)
    for path in inputs:
        kernels = run("llvm-dis-22", path, "-o", "-").stdout.count(" amdgpu_kernel void @")
        linked = tmp_path / f"{path.stem}.hsaco"
        described = run("llvm-readelf-22", "-h", "--dyn-syms", linked).stdout
        assert "Shared object" in described
        assert described.count(".kd\n") == kernels > 0, path.name
