import shutil

import pytest

from support.daemon import Daemon
from support.tools import CASES, ROOT


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sources")
    shutil.copytree(CASES / "builds", folder, dirs_exist_ok=True)
    for path in [*(CASES / "programs").iterdir(), *(ROOT / "deploy/examples").iterdir()]:
        shutil.copy(path, folder)
    return folder


@pytest.fixture
def fresh():
    """A kiln command whose cache and counts start empty."""
    with Daemon() as daemon:
        yield daemon.kiln
