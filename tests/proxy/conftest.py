import pytest

from tests.proxy.support import POLICY, Wire
from tests.support import write_policy


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def policy(tmp_path):
    return write_policy(tmp_path, POLICY)


@pytest.fixture
def wire(tmp_path, policy):
    with Wire(tmp_path, "-p", policy, "--agent", "bot", "--approver", "lead") as wire:
        yield wire
