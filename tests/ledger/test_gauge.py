"""A question reuses a reading of a pot only while nothing can have changed it."""

import pytest

from tests.ledger.support import DAY, HOUR, refund


@pytest.fixture
def gates(gate_at, tmp_path, clocks, monkeypatch):
    """One that asks, and one that writes, both on the machine's clock."""
    for module in ("decision.request", "admission.admit", "ledger.gauge", "ledger.transaction"):
        monkeypatch.setattr(f"capgate_kg.{module}.time_ns", lambda: clocks.wall)
    monkeypatch.setattr("capgate_kg.ledger.sqlite._CHECKPOINT_DELAY", 1000)  # No late checkpoint.
    return gate_at(tmp_path / "ledger.db"), gate_at(tmp_path / "ledger.db")


def room(gate, **more):
    return max(n for n in range(0, 1001, 100) if gate.authorize("bot", "pay", n, **more))


def test_an_unchanged_pot_is_not_summed_again(gates):
    asker, writer = gates
    refund(writer, 400)
    assert room(asker) == 600
    statements = []
    asker.ledger._reader._connection.set_trace_callback(statements.append)
    assert asker.authorize("bot", "pay", 600)
    assert not [each for each in statements if "capgate_charged" in each]


@pytest.mark.parametrize("by", [0, 1], ids=["the same gate", "another"])
def test_a_charge_or_a_release_counts_at_once(gates, by):
    assert room(gates[0]) == 1000
    refund(gates[by], 100)
    assert room(gates[0]) == 900
    second = refund(gates[by], 300)
    assert room(gates[0]) == 600
    gates[by].release(second.id)
    assert room(gates[0]) == 900


def test_a_new_connection_trusts_no_old_reading(gates):
    asker, writer = gates
    refund(writer, 100)
    assert room(asker) == 900
    asker.close()
    refund(writer, 100)
    assert room(asker) == 800


def test_charges_leave_the_window_on_time_and_return_for_an_earlier_time(gates, clocks):
    asker, writer = gates
    refund(writer, 100)
    clocks.wait(HOUR)
    refund(writer, 300)
    clocks.wait(DAY - HOUR - 1)
    assert room(asker) == 600
    clocks.wait(2)
    assert room(asker) == 700
    assert room(asker, at="2030-01-01T12:00:00Z") == 600
    assert room(asker, at="2031-01-01T00:00:00Z") == 700
    clocks.wait(HOUR)
    assert room(asker) == 1000
    clocks.jump(-2 * HOUR)
    assert room(asker) == 600
