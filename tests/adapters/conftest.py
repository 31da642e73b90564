import pytest

from capgate_kg import Gate
from tests.support import DATA


@pytest.fixture
def gate(tmp_path):
    with Gate.load(DATA / "refunds", ledger=tmp_path / "ledger.db") as gate:
        yield gate


@pytest.fixture
def spent(gate):
    """What the refund agent has been charged."""

    def total():
        meters = gate.budgets("refund-agent")
        return sum(float(each["spent"]) for each in meters if "Daily" in each["budget"])

    return total


@pytest.fixture
def shop(tmp_path):
    with Gate.load(DATA / "shop", ledger=tmp_path / "shop.db") as gate:
        yield gate
