"""A search of AMDGPU kernels."""

import pytest

from search.kernels import HELPER, RELUCTANT, array_sweep, gated, hip_module, kernels_of
from search.kernels import local_array, many_values
from search.running import settings_of

PLAIN = "KERNEL void plain(int* out) { out[THREAD] = 1; }"
LOOP = "KERNEL void loop(int* out) { for (int i = 0; i < 4096; i++) out[THREAD] *= out[i]; }"


def winners(reply):
    return {each["name"]: each["gains"] for each in reply["search"]["functions"]}


@pytest.mark.parametrize(
    "text, flags, kernel, setting",
    [
        (HELPER, RELUCTANT, "stirred", "inline"),
        (local_array(24, 2, "uniform"), [], "array_24_2_uniform", "transforms"),
        (local_array(40, 2, "divergent"), [], "array_40_2_divergent", "flatten-64"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_a_kernel_loses_its_scratch_and_the_reply_says_how(
    kiln, tmp_path, text, flags, kernel, setting
):
    module = hip_module(tmp_path / "m.bc", text + PLAIN, "gfx942")
    stock, ours = gated(kiln, module, "-O3", *flags, then=["--search"])
    was, now = kernels_of(stock)[kernel], kernels_of(ours)[kernel]
    [gain] = winners(ours)[kernel]
    assert (gain["setting"], gain["scratchBytes"]) == (setting, was["scratchBytes"])
    assert now["scratchBytes"] == 0 < was["scratchBytes"]
    assert kernels_of(ours)["plain"] == kernels_of(stock)["plain"]


def test_fewer_spills_win_though_some_remain(kiln, tmp_path):
    module = hip_module(tmp_path / "m.bc", many_values(50), "gfx942")
    replies = gated(kiln, module, "-O3", then=["--search"])
    was, now = (kernels_of(reply)["values_50"] for reply in replies)
    gains = winners(replies[1])["values_50"]
    assert sum(gain["spills"] for gain in gains) == was["vgprSpills"] - now["vgprSpills"] > 0
    assert now["vgprSpills"] > 0


def test_a_setting_that_costs_occupancy_does_not_win(kiln, tmp_path):
    module = hip_module(tmp_path / "m.bc", local_array(32, 2, "divergent"), "gfx900")
    stock, ours = gated(kiln, module, "-O3", then=["--search"])
    assert "no setting lessens" in ours["search"]["idleReason"]
    [forced] = kernels_of(
        kiln.reply(module, "-O3", "--search", "--force-setting=transforms")
    ).values()
    [kept] = kernels_of(ours).values()
    assert forced["scratchBytes"] < kept["scratchBytes"] and forced["occupancy"] < kept["occupancy"]


def test_without_scratch_the_object_is_the_ordinary_one(kiln, tmp_path):
    module = hip_module(tmp_path / "m.bc", PLAIN, "gfx1100")
    done = kiln("compile", module, "--search", "-o", tmp_path / "m.o")
    assert "the search changed nothing, since no kernel has scratch or spills" in done.stderr
    assert (tmp_path / "m.o").read_bytes() == kiln.compile(module)


def test_a_disabled_transform_is_no_setting(kiln, tmp_path):
    module = hip_module(tmp_path / "m.bc", local_array(24, 2, "uniform"), "gfx942")
    reply = kiln.reply(module, "-O3", "--search", "--disable-pass", "kiln-flatten-allocas")
    assert winners(reply) == {} and "no setting lessens" in reply["search"]["idleReason"]


@pytest.mark.slow
def test_no_searched_array_is_worse(kiln, tmp_path):
    module = hip_module(tmp_path / "m.bc", array_sweep([13, 30, 33, 48, 64]), "gfx90a")
    _, ours = gated(kiln, module, "-O3", then=["--search"])
    assert ours["search"]["idleReason"] == "" and len(winners(ours)) > 10


def test_each_setting_changes_some_kernel(kiln, modules, tmp_path):
    own = hip_module(tmp_path / "m.bc", HELPER + LOOP + array_sweep([24, 40]), "gfx942")
    real = [
        modules[f"darktable-{name}"].path
        for name in ("liquify-gfx90a", "diffuse-gfx1030", "blurs-gfx90a")
    ]
    candidates = [
        [own, *RELUCTANT],
        *([path] for path in real),
        [modules["rocprim-reduce-gfx1030"].path],
    ]

    def changes(setting, *module):
        forced = kiln.compile(*module, "--stock", "--search", "--force-setting", setting)
        return forced != kiln.compile(*module, "--stock")

    settings = settings_of(kiln, "amdgcn")
    assert settings
    assert [s for s in settings if not any(changes(s, *module) for module in candidates)] == []
