"""The cases, and the settings with which their figures were taken."""

from support.tools import CASES

TRANSFORM_CASES = CASES / "transforms"
RISCV_FEATURES = "+m,+a,+f,+d,+c,+v"


def kiln_flags(cpu):
    if cpu == "rv64gcv":
        return [f"--features={RISCV_FEATURES}", "--abi=lp64d"]
    return [f"--cpu={cpu}"]


def case_name(path):
    return str(path.relative_to(TRANSFORM_CASES))


def counters(reply):
    return reply["statistics"].get("counters", {})
