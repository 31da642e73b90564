import pytest

from capgate_kg.policy import load_policy
from tests.graph.exercise import POLICY
from tests.support import write_policy


@pytest.fixture(scope="session")
def exercised_policy(tmp_path_factory):
    return load_policy(write_policy(tmp_path_factory.mktemp("graph"), POLICY))
