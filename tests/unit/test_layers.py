"""The check that holds includes to one direction."""

import shutil

import pytest

from support.tools import ROOT, run


@pytest.fixture
def tree(tmp_path):
    for folder in ("proto", "server", "client"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    return tmp_path


def test_the_tree_keeps_its_layers():
    run(ROOT / ".ci/layers")


@pytest.mark.parametrize(
    "folder, header",
    [
        ("server/daemon/cache", '"server/daemon/queue/queue.h"'),
        ("server/daemon/cache/remote", '"server/daemon/daemon.h"'),
        ("server/daemon/cache", '"../queue/queue.h"'),
        ("server/daemon/rpc", '"llvm/IR/Module.h"'),
        ("server/daemon", '"server/worker/compile/parse.h"'),
        ("server/worker/compile", '"server/worker/targets/amdgpu/gpu.h"'),
        ("server/worker/targets/riscv", '"server/worker/targets/amdgpu/gpu.h"'),
        ("server/worker/process", "<grpcpp/grpcpp.h>"),
        ("server/worker/process", '"kiln/v1/service.grpc.pb.h"'),
        ("server/daemon/pool", '"proto/common/thin_lto_back_end.h"'),
        ("server/passes", '"proto/common/text.h"'),
        ("server/unlisted", '"proto/common/text.h"'),
        ("client/kiln", "<server/job/job.h>"),
        ("client/kiln", '"client/kiln-cc/ccache.h"'),
        ("proto/common", '"client/support/files.h"'),
    ],
)
@pytest.mark.slow
def test_an_include_the_wrong_way_is_found(tree, folder, header):
    (tree / folder).mkdir(exist_ok=True)
    (tree / folder / "new.h").write_text(f"#include {header}\n")
    assert f"{folder}/new.h:1: " in run(ROOT / ".ci/layers", tree, status=1).stderr


@pytest.mark.slow
def test_a_crowded_folder_is_found(tree):
    for number in range(20):
        (tree / f"server/job/{number}.cc").touch()
    assert "server/job has " in run(ROOT / ".ci/layers", tree, status=1).stderr
