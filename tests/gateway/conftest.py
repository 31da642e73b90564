import pytest

from tests.gateway.support import Office
from tests.ledger.conftest import location, server  # noqa: F401


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture
def office(tmp_path):
    with Office(tmp_path) as office:
        yield office
