"""Every test that takes `location` runs on SQLite and on PostgreSQL."""

from contextlib import ExitStack

import pytest

from capgate_kg import Gate
from capgate_kg.ledger import Ledger
from tests.ledger.support import DESK, Clocks
from tests.support import write_policy
from tests.support.postgres import Postgres, programs


@pytest.fixture(scope="session")
def server():
    if programs() is None:
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    if request.param == "sqlite":
        return str(tmp_path / "ledger.db")
    return request.getfixturevalue("server").new_schema()


@pytest.fixture
def clocks(monkeypatch):
    clocks = Clocks()
    monkeypatch.setattr("capgate_kg.ledger.clock.monotonic_ns", lambda: clocks.steady)
    return clocks


@pytest.fixture
def gate_at(tmp_path):
    """Makes a gate, with connections of its own, from a ledger's location and some Turtle."""
    with ExitStack() as stack:

        def make(location, turtle=DESK, **settings):
            ledger = stack.enter_context(Ledger(location, **settings))
            return Gate.load(write_policy(tmp_path, turtle), ledger=ledger)

        yield make


@pytest.fixture
def make_gate(gate_at, location, clocks):
    return lambda turtle=DESK, **more: gate_at(location, turtle, clock=lambda: clocks.wall, **more)


@pytest.fixture
def gate(make_gate):
    return make_gate()
