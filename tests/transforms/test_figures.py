"""Each gain case reaches its twin, and each source gains from clang's raw output."""

import pytest

from transforms.figures import SOURCES, measure, raw_bitcode, read_targets
from transforms.targets import TRANSFORM_CASES, case_name, kiln_flags

pytestmark = pytest.mark.slow

TARGETS = read_targets()


def test_every_gain_case_has_figures():
    cases = {
        case_name(path) for path in TRANSFORM_CASES.glob("*/gain-*.ll") if ".ideal" not in path.name
    }
    assert cases == {file for file, _ in TARGETS}


@pytest.mark.parametrize("file, cpu", TARGETS)
def test_case_reaches_its_twin(kiln, file, cpu):
    stock = measure(kiln, TRANSFORM_CASES / file, *kiln_flags(cpu), "--stock")
    ours = measure(kiln, TRANSFORM_CASES / file, *kiln_flags(cpu))
    for metric, (stock_figure, ideal) in TARGETS[file, cpu].items():
        assert stock[metric] == stock_figure, f"{metric} is not counted as in figures.tsv"
        if metric != "vgprs":
            assert ours[metric] <= ideal * (1.1 if metric == "instructions" else 1), metric


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("level", ["-O2", "-O3"])
def test_source_gains(kiln, tmp_path, source, level):
    module, metric = raw_bitcode(source, tmp_path), SOURCES[source][2]
    stock, ours = measure(kiln, module, level, "--stock"), measure(kiln, module, level)
    assert ours[metric] < stock[metric]
    assert ours["scratch_bytes"] == ours["lds_bytes"] == ours["masked_ops"] == 0
    assert ours["instructions"] < stock["instructions"]
