"""Fixtures for every test. Tests use the programs in build/bin; tests/run builds them."""

import pytest

from support.api import generate
from support.corpus import ensure_corpus, read_modules
from support.daemon import Daemon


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
