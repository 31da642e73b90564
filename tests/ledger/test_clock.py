"""The ledger's time, and what a wrong clock does to spending and answers."""

import pytest

from capgate_kg.errors import AlreadyEnded
from capgate_kg.ledger import clock
from capgate_kg.ledger.clock import Clock, Reading, Setback
from capgate_kg.syntax.times import SECOND
from tests.ledger.support import DAY, DESK, HOUR, approved, edited, refund, spent


@pytest.fixture
def times(monkeypatch):
    """The ledger's time after each (machine, wall, steady) reading, stored in between."""

    def run(*readings):
        stored, seen = "0 0 0 0", []
        for machine, wall, steady in readings:
            monkeypatch.setattr(clock, "_MACHINE", machine)
            monkeypatch.setattr(clock, "monotonic_ns", lambda steady=steady: steady)
            stored = str(Clock.parse(stored).advanced(wall))
            seen.append(Clock.parse(stored).now)
        return seen

    return run


def test_it_keeps_pace_and_never_repeats(times):
    assert times((1, 100, 5), (1, 100, 5), (1, 130, 6)) == [100, 101, 131]


def test_behind_the_peak_only_what_both_clocks_confirm_counts(times):
    readings = (1, 900, 5), (1, 100, 15), (1, 150, 25), (1, 170, 95), (1, 899, 96), (1, 1000, 97)
    assert times(*readings) == [900, 901, 911, 931, 932, 1000]


def test_back_at_the_peak_nothing_is_counted_twice(times):
    assert times((1, 900, 0), (1, 100, 0), (1, 900, 50), (1, 910, 60)) == [900, 901, 902, 912]


def test_a_monotonic_clock_is_compared_only_with_itself(times):
    readings = (
        (1, 900, 0),
        (1, 100, 10),
        (2, 200, 7000),
        (3, 210, 9000),
        (1, 300, 60),
        (2, 400, 7090),
    )
    assert times(*readings) == [900, 901, 902, 903, 951, 992]


def test_a_clock_is_stored_as_its_numbers():
    assert str(Clock.parse("1 2 3 4")) == "1 2 3 4 0 0"
    assert str(Clock.parse(text := "1 2 3 4 5 6,7 8 9 10,11 12 13 14")) == text


def test_the_wall_clock_at_a_later_time():
    assert Clock(now=100, wall=40, peak=90, now_at_peak=90).on_the_wall(107) == 47


@pytest.mark.parametrize("writes", [0, 1, 2])
def test_a_corrected_clock_restores_the_budget_and_a_rejection(gate, clocks, writes):
    assert gate.admit("bot", "pay", 1000)
    rejected = gate.reject(refund(gate, 100).id, "lead")
    for _ in range(max(writes, 1)):
        clocks.jump(2 * DAY)
        assert (gate.requests(), spent(gate)) == ([], {})
        assert gate.request(rejected["id"])["expires_at"] is None
        if writes:
            gate.admit("bot", "other")
        clocks.wait(HOUR)
        clocks.jump(-2 * DAY)
        assert refund(gate, 100).status == "rejected"
    assert gate.admit("bot", "pay", 1).findings[0].details["room_at"][:16] == "2030-01-02T00:00"
    ends = gate.request(rejected["id"])["expires_at"]
    assert "2030-01-01T23:59:59" < ends < "2030-01-02T00:00:01"
    clocks.wait(DAY - max(writes, 1) * HOUR - 1)
    assert (refund(gate, 100).status, spent(gate)) == ("rejected", {("Daily", "bot"): "1000"})
    clocks.wait(2)
    assert refund(gate, 100).status == "allowed"
    assert gate.audit_verify()["ok"]


def test_reading_or_a_refused_answer_with_the_clock_ahead_ends_no_call(gate, clocks):
    waiting, _ = refund(gate, 601), approved(gate)
    head = gate.audit_head()
    clocks.jump(2 * DAY)
    assert gate.request(waiting.id)["status"] == "expired"
    with pytest.raises(AlreadyEnded):
        gate.approve(waiting.id, "lead")
    clocks.jump(-2 * DAY)
    assert gate.audit_head() == head
    assert [refund(gate, amount).status for amount in (601, 600)] == ["held", "approved"]


def test_what_was_spent_while_the_clock_was_ahead_counts_too(gate, clocks):
    assert gate.admit("bot", "pay", 600)
    clocks.wait(HOUR)
    clocks.jump(2 * DAY)
    assert gate.admit("bot", "pay", 700)
    clocks.jump(-2 * DAY)
    gate.admit("bot", "other")
    for wait, left in ((0, "1300"), (DAY - HOUR + 1, "700"), (HOUR, None)):
        clocks.wait(wait)
        assert spent(gate).get(("Daily", "bot")) == left


def test_a_long_window_outlasts_the_time_that_the_clock_once_showed(make_gate, clocks):
    gate = make_gate(edited("P1D", "P7D"))
    assert gate.admit("bot", "pay", 1000)
    clocks.jump(2 * DAY)
    gate.admit("bot", "other")
    clocks.jump(-2 * DAY)
    for _ in range(7):
        assert not gate.admit("bot", "pay", 1)
        clocks.wait(DAY)
    clocks.wait(1)
    assert gate.admit("bot", "pay", 1000)


def test_old_spending_counts_only_while_the_clock_is_behind(gate, clocks):
    assert gate.admit("bot", "pay", 1000)
    clocks.wait(3 * DAY)
    gate.admit("bot", "other")
    clocks.jump(-9 * DAY)
    assert not gate.admit("bot", "pay", 1)
    clocks.jump(9 * DAY)
    assert gate.admit("bot", "pay", 1000)


@pytest.mark.parametrize(("back", "status"), [(60, "approved"), (61, "held")])
def test_an_approval_survives_only_a_small_step_back(gate, clocks, back, status):
    approved(gate)
    clocks.jump(-back)
    assert refund(gate, 600).status == status


def test_an_approval_ends_by_the_wall_clock_too(gate, clocks):
    gate.admit("bot", "other")
    clocks.jump(-3 * DAY)
    held = approved(gate)
    clocks.jump(HOUR)
    again = refund(gate, 600)
    assert (again.status, again.id) == ("held", held.id)
    assert again.reason == "lead approved this call, but the clock has jumped since"
    clocks.wait(DAY)
    assert gate.request(held.id)["status"] == "expired"


def test_a_call_is_admitted_by_the_dates_of_now(make_gate):
    gate = make_gate(
        DESK
        + """ex:bot cg:validFrom "2020-01-01T00:00:00Z"^^xsd:dateTime .
        ex:peer cg:validUntil "2020-01-01T00:00:00Z"^^xsd:dateTime ."""
    )
    assert [refund(gate, 1, agent).status for agent in ("bot", "peer")] == ["allowed", "denied"]


@pytest.mark.parametrize(
    ("wall", "machine", "since"), [(99, 1, 40), (100, 1, 5), (99, 2, 5)], ids=str
)
def test_a_monotonic_clock_is_a_witness_only_on_its_machine_after_a_step_back(wall, machine, since):
    later = Clock(now=15, wall=wall, peak=100, now_at_peak=10, steady=70, machine=machine)
    assert later.surely_since(Reading(steady=30, machine=1, now=10, wall=100)) == since


def with_setbacks(*sizes):
    """A clock that is behind its peak, and whose peak the ledger has counted past."""
    setbacks = tuple(Setback(at, size * SECOND) for at, size in enumerate(sizes, 1))
    return Clock(900 * SECOND, 100 * SECOND, 101 * SECOND, 910 * SECOND, setbacks=setbacks)


def test_idle_time_that_is_confirmed_late_joins_the_last_setback():
    later = with_setbacks(3, 4, 5).advanced(101 * SECOND)
    assert later.setbacks == with_setbacks(3, 4, 5 + 9).setbacks


def test_of_too_many_setbacks_the_smallest_is_forgotten():
    full = with_setbacks(*range(30, 20, -1), 2, *range(5, 10))
    later = full.advanced(full.wall - 50 * SECOND)
    sizes = [each.size // SECOND for each in later.setbacks]
    assert sizes == [*range(30, 20, -1), *range(5, 10), 50]


@pytest.mark.parametrize(
    ("lost", "sizes"),
    [
        (1 - SECOND, [5 * SECOND]),
        (SECOND, [5 * SECOND, SECOND]),
        (1 - 5 * SECOND, [1]),
    ],
)
def test_a_setback_is_kept_to_the_nanosecond_from_a_step_of_one_second(lost, sizes):
    behind = with_setbacks(5)._replace(peak=500 * SECOND, machine=-1)
    later = behind.advanced(behind.wall + 1 - lost)
    assert [each.size for each in later.setbacks] == sizes


def test_time_that_is_counted_while_the_wall_clock_stands_is_a_setback_of_its_own():
    standing = with_setbacks(5)._replace(wall=101 * SECOND)
    assert standing.advanced(standing.wall).setbacks[1:] == (Setback(910 * SECOND, 10 * SECOND),)
