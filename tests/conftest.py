"""Fixtures for every test. Tests use the programs in build/bin; tests/run builds them."""

import signal

import pytest

from support.api import generate
from support.corpus import ensure_corpus, read_modules
from support.daemon import Daemon
from support.users import public_folder


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out slow tests, and the corpus's")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        items[:] = [
            item
            for item in items
            if not item.get_closest_marker("slow") and "corpus" not in item.fixturenames
        ]


def pytest_configure():
    # A shell's background job starts with these ignored, and so would the programs under test.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.fixture(scope="session")
def daemon():
    """A daemon with default limits. A test that harms one starts its own."""
    with Daemon() as running:
        yield running


@pytest.fixture(scope="session")
def kiln(daemon):
    """The kiln command, talking to `daemon`. See support.tools.Kiln."""
    return daemon.kiln


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    """The API's messages and stubs, for Python."""
    return generate(tmp_path_factory.mktemp("generated"))


@pytest.fixture(scope="session")
def corpus():
    """The corpus's folder."""
    return ensure_corpus()


@pytest.fixture(scope="session")
def modules(corpus):
    """The corpus's modules, by name. See support.corpus.Module."""
    return read_modules(corpus)


@pytest.fixture(scope="session")
def public():
    """See support.users.public_folder."""
    with public_folder() as folder:
        yield folder
