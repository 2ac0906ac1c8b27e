import pytest

from stores.jobs import Jobs
from support.stores import STORES


@pytest.fixture(params=STORES)
def store(request):
    with STORES[request.param]() as running:
        yield running


@pytest.fixture(scope="session")
def jobs(tmp_path_factory):
    return Jobs(tmp_path_factory.mktemp("jobs"))
