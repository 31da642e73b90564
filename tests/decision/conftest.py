import pytest

from capgate_kg import Gate
from tests.support import write_policy


@pytest.fixture(scope="session")
def gate_for(tmp_path_factory):
    """Loads Turtle that is written without its prefixes."""
    return lambda turtle: Gate.load(write_policy(tmp_path_factory.mktemp("policy"), turtle))


@pytest.fixture(scope="module")
def gate(request, gate_for):
    """The gate for the test module's `POLICY`."""
    return gate_for(request.module.POLICY)
