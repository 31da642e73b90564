import pytest

from capgate_kg import Gate
from tests.support import DATA, stores


@pytest.fixture(scope="session")
def support():
    return Gate.load(DATA / "support")


@pytest.fixture(scope="session")
def office():
    return Gate.load(DATA / "office")


@pytest.fixture
def scripted():
    with stores.scripted_store() as store:
        yield store


@pytest.fixture(scope="module", params=["oxigraph", "virtuoso"])
def _running(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with stores.oxigraph() if request.param == "oxigraph" else stores.virtuoso(folder) as server:
        yield server


@pytest.fixture
def server(_running, monkeypatch):
    """Each real store in turn, with its credentials in the environment."""
    for name, value in _running.environment.items():
        monkeypatch.setenv(name, value)
    return _running
