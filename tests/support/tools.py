"""Runs Kiln's programs and LLVM's, as a user would."""

import json
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("KILN_BUILD", ROOT / "build"))
BIN = BUILD / "bin"
CASES = ROOT / "tests" / "cases"

RV64GCV = ["--target=riscv64-linux-gnu", "-march=rv64gcv", "-mabi=lp64d"]


def amdgpu(cpu):
    return ["--target=amdgcn-amd-amdhsa", f"-mcpu={cpu}", "-nogpulib"]


def run(*command, status=0, text=True, timeout=600, **options):
    """Runs a command, and fails unless it exits with `status`. None accepts any."""
    words = [str(word) for word in command]
    if text:
        options["errors"] = "backslashreplace"
    result = subprocess.run(words, capture_output=True, text=text, timeout=timeout, **options)
    assert status in (
        None,
        result.returncode,
    ), f"{' '.join(words)} exited with {result.returncode}:\n{result.stderr}"
    return result


def front_end(source, output, *flags, **options):
    """Writes the unoptimised bitcode of a source file."""
    run(
        "clang-22",
        "-O2",
        *flags,
        "-Xclang",
        "-disable-llvm-passes",
        "-emit-llvm",
        "-c",
        source,
        "-o",
        output,
        **options,
    )
    return output


def link_riscv(output, *inputs):
    run("clang++-22", *RV64GCV, "-fuse-ld=lld", "-static", *inputs, "-o", output)
    return output


def qemu(program, *arguments, vlen=128, **options):
    cpu = f"rv64,v=true,vext_spec=v1.0,vlen={vlen}"
    return run("qemu-riscv64", "-cpu", cpu, program, *arguments, **options)


def in_parallel(function, items, threads=os.cpu_count()):
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def wait_for(condition, what, seconds=60):
    """Returns the condition's first true value. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


class Kiln:
    """The kiln command, with an environment that says which daemon it reaches."""

    def __init__(self, **variables):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("KILN")}
        self.env = {k: str(v) for k, v in {**inherited, **variables}.items() if v is not None}

    def __call__(self, *arguments, **options):
        return run(BIN / "kiln", *arguments, env=self.env, **options)

    def start(self, *arguments, **options):
        return subprocess.Popen(
            [BIN / "kiln", *map(str, arguments)],
            env=self.env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            **options,
        )

    def compile(self, module, *flags):
        """The bytes of the output."""
        return self("compile", module, *flags, "-o", "-", text=False).stdout

    def reply(self, module, *flags, output="/dev/null", **options):
        """The JSON reply."""
        return json.loads(self("compile", module, *flags, "-o", output, "--json", **options).stdout)

    def status(self):
        return json.loads(self("status", "--json").stdout)
