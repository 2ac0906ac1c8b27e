"""The transforms pay on real code, and harm none of it."""

import pytest

from support.tools import qemu
from transforms import workloads
from transforms.comparison import compare
from transforms.targets import counters


@pytest.fixture(scope="module")
def comparisons(kiln, modules):
    return compare(kiln, modules)


@pytest.mark.parametrize(
    "module, kernel",
    [
        ("darktable-basic-gfx90a", "highlights_1f_lch_xtrans"),
        ("darktable-demosaic_markesteijn-gfx1100", "markesteijn_solitary_green"),
        ("darktable-liquify-gfx90a", "warp_kernel"),
    ],
)
def test_kernel_loses_its_scratch(comparisons, module, kernel):
    stock, ours = comparisons[module].kernels()[kernel]
    assert stock["scratchBytes"] > 0 and ours["scratchBytes"] == 0


def test_no_kernel_gains_scratch_or_loses_occupancy(comparisons):
    kernels = [pair for module in comparisons.values() for pair in module.kernels().values()]
    assert len(kernels) > 200
    assert [
        ours["name"]
        for stock, ours in kernels
        if ours["scratchBytes"] > stock["scratchBytes"] or ours["occupancy"] < stock["occupancy"]
    ] == []


def test_no_module_grows_by_more_than_a_twentieth(comparisons):
    sizes = {name: module.code_bytes() for name, module in comparisons.items()}
    assert [name for name, (stock, ours) in sizes.items() if ours > stock * 1.05] == []


# No transform applies to these two.
@pytest.mark.parametrize("name", sorted(workloads.WORKLOADS.keys() - {"hash", "json"}))
def test_real_program_prints_what_stock_prints(kiln, corpus, tmp_path, name):
    stock, _ = workloads.build(kiln, corpus, name, tmp_path / "stock", "--stock")
    ours, replies = workloads.build(kiln, corpus, name, tmp_path / "kiln")
    assert any("kiln-evl-iv.PointersAdvanced" in counters(reply) for reply in replies)
    for bits in (128, 512):
        assert qemu(ours, vlen=bits).stdout == qemu(stock, vlen=bits).stdout != ""
