"""What a transaction says of the pots."""

import pytest

from capgate_kg import LedgerError
from capgate_kg.decision.budgets import Pot
from capgate_kg.ledger import spending
from capgate_kg.ledger.spending import Spending, id_of
from capgate_kg.syntax.times import SECOND
from tests.conditions.support import EX
from tests.ledger.support import DAY, DESK, HOUR, refund, run_sql


def pot(holder):
    return Pot(f"{EX}Daily", holder, "")


@pytest.fixture
def daily(gate, clocks):
    assert refund(gate, 100)
    clocks.wait(HOUR)
    assert refund(gate, 20, "peer")
    return gate.authority.rules.budget(f"{EX}Daily")


def test_who_has_spent_inside_the_window(gate, daily, clocks, monkeypatch):
    def spenders():
        with gate.ledger.reading() as transaction:
            return Spending(transaction).spenders(daily, 0)

    assert spenders() == {"bot", "peer"}
    clocks.wait(DAY - 1)
    assert spenders() == {"peer"}
    monkeypatch.setattr(spending, "_MOST_POTS_LISTED", 2)
    assert spenders() is None


def test_when_a_pot_will_next_change(gate, daily, clocks):
    with gate.ledger.reading() as transaction:
        first_to_leave = Spending(transaction).first_to_leave
        assert round((first_to_leave(daily, pot("bot")) - clocks.wall) / SECOND) == DAY - HOUR
        assert first_to_leave(daily, pot("sub")) is None
        assert first_to_leave(daily._replace(window=None), pot("bot")) is None


def test_the_parts_of_a_pot_add_up(gate, daily):
    with gate.ledger.reading() as transaction:
        parts = id_of(pot("bot")), id_of(pot("peer"))
        assert Spending(transaction).usage_of(daily, parts) == (120, 2)


@pytest.mark.parametrize("damage", ["total = '-5'", "calls = -1"])
def test_a_pot_that_holds_less_than_nothing_gives_no_room(gate, daily, location, damage):
    run_sql(location, f"UPDATE capgate_charged SET {damage}")
    with pytest.raises(LedgerError):
        refund(gate, 1)


def test_a_credential_that_names_a_pot_is_not_stored(make_gate, location):
    gate = make_gate(DESK + 'ex:Daily cg:per "$.args.password" .')
    assert refund(gate, 1, password="hunter2")
    assert "hunter2" not in str(run_sql(location, "SELECT names FROM capgate_pots"))
