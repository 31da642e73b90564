from contextlib import ExitStack
from itertools import count

import pytest

from capgate_kg import Gate
from tests.proxy.support import POLICY, Wire
from tests.support import write_policy
from tests.support.service import running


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


@pytest.fixture(params=["local", "remote"])
def gate_of(request, tmp_path):
    """From a policy's text to its gate: in this process, or behind a service as bot."""
    folders = (tmp_path / str(number) for number in count())
    with ExitStack() as stack:

        def gate_of(text):
            (folder := next(folders)).mkdir()
            policy, ledger = write_policy(folder, text), folder / "ledger.db"
            if request.param == "local":
                return stack.enter_context(Gate.load(policy, ledger=ledger))
            service = stack.enter_context(running(policy, ledger))
            return stack.enter_context(Gate.connect(service.url, service.token("bot")))

        yield gate_of
