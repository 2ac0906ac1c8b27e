"""Seeded near misses for each pass must run as they did before optimisation.

The long mode is KILN_PROGRAMS=2000, and KILN_SEED picks other programs.
"""

import os

import pytest

from support.tools import BUILD, ROOT, run
from transforms.differential import SUBJECTS, differences
from transforms.targets import RISCV_FEATURES, kiln_flags

pytestmark = pytest.mark.slow

PROGRAMS = int(os.environ.get("KILN_PROGRAMS", 120))
SEED = os.environ.get("KILN_SEED", "0")


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """From a pass's name to its module, and what that prints without optimisation."""
    made = {}

    def generate(name):
        if name not in made:
            module = SUBJECTS[name].write(tmp_path_factory.mktemp(name) / "in.ll", SEED, PROGRAMS)
            expected = SUBJECTS[name].execute(module)
            assert not [line for line in expected if "faulted" in line or "hung" in line]
            made[name] = module, expected
        return made[name]

    return generate


@pytest.mark.parametrize("pipeline", ["alone", "-O2"])
@pytest.mark.parametrize("name", SUBJECTS)
def test_behaviour_is_kept(kiln, generated, tmp_path, name, pipeline):
    subject = SUBJECTS[name]
    module, expected = generated(name)
    output = tmp_path / ("out.ll" if subject.is_gpu else "out.o")
    flags = [*kiln_flags("gfx90a"), "--emit=llvm-ir"] if subject.is_gpu else kiln_flags("rv64gcv")
    flags.append(f"--passes={subject.pipeline}" if pipeline == "alone" else pipeline)
    reply = kiln.reply(module, *flags, f"--remarks={name}", output=output)

    assert differences(expected, subject.execute(output)) == []
    changed = {remark["function"] for remark in reply["remarks"] if remark["kind"] == "PASSED"}
    print(f"{name} {pipeline}: changed {len(changed)} of {PROGRAMS} programs")
    assert len(changed) >= PROGRAMS / 5, "the generator hardly reaches the pass"


def test_lowered_strided_accesses_compile_for_the_gpu(kiln, generated):
    module, _ = generated("kiln-lower-strided-buffers")
    assembly = kiln.compile(module, "--cpu=gfx1030", "--emit=asm").decode()
    accesses = [line for line in assembly.splitlines() if line.startswith("\tbuffer_")]
    assert sum("idxen" in line for line in accesses) >= PROGRAMS


# For each pass: a file, and an edit that drops one of its legality conditions.
BREAKAGES = {
    "kiln-vector-idiom": (
        "vector_idiom.cc",
        "!llvm::isDereferenceableAndAlignedPointer(address,",
        "false && !llvm::isDereferenceableAndAlignedPointer(address,",
    ),
    "kiln-flatten-allocas": (
        "alloca_plan.cc",
        "start <= size - access.size",
        "start < size - access.size + !start",
    ),
    "kiln-narrow-buffer-iv": (
        "narrow_buffer_iv.cc",
        "return compare.getUnsignedPredicate()",
        "return compare.getPredicate()",
    ),
    "kiln-lower-strided-buffers": (
        "lower_strided_buffers.cc",
        "parts[kIndex] = pointer.getOperand(1);",
        "parts = {parts[kResource], pointer.getOperand(1), builder_.getInt32(0)};",
    ),
    "kiln-narrow-masked-mem": (
        "narrow_masked_mem.cc",
        "lane != run.first + run.count++",
        "++run.count == 0",
    ),
    "kiln-evl-iv": ("evl_loop.cc", "if (!IsRoundedUp(", "if (false && !IsRoundedUp("),
}


def build_broken_plugin(folder, file, old, new):
    source = (ROOT / "server" / "passes" / file).read_text()
    assert source.count(old) == 1, f"{file} has changed; update BREAKAGES"
    (folder / file).write_text(source.replace(old, new))
    others = [path for path in (BUILD / "server" / "passes").rglob("*.cc.o") if path.stem != file]
    includes = run("llvm-config-22", "--includedir").stdout.strip()
    run(
        "clang++-22",
        "-std=c++20",
        "-DNDEBUG",
        "-w",
        "-fPIC",
        "-shared",
        "-fuse-ld=lld",
        f"-I{ROOT}",
        f"-I{includes}",
        folder / file,
        *others,
        "-o",
        folder / "broken.so",
    )
    return folder / "broken.so"


@pytest.mark.parametrize("name", SUBJECTS)
def test_a_broken_pass_is_caught(generated, tmp_path, name):
    subject = SUBJECTS[name]
    module, expected = generated(name)
    plugin = build_broken_plugin(tmp_path, *BREAKAGES[name])
    features = [] if subject.is_gpu else [f"-mattr={RISCV_FEATURES}"]
    run(
        "opt-22",
        f"-load-pass-plugin={plugin}",
        f"-passes={subject.pipeline}",
        *features,
        "-S",
        module,
        "-o",
        tmp_path / "out.ll",
    )
    caught = {
        line.split()[0] for line in differences(expected, subject.execute(tmp_path / "out.ll"))
    }
    print(f"{name} broken: {len(caught)} of {PROGRAMS} programs differ")
    assert caught
