import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from time import time_ns

import pytest

from capgate_kg import LedgerError, RequestError
from capgate_kg.admission.budgets import release
from capgate_kg.errors import AlreadyEnded, UnknownId
from capgate_kg.ledger.spending import Spending
from capgate_kg.syntax.times import SECOND, format_instant
from tests.ledger.support import DAY, DESK, HOUR, approved, edited, refund, run_sql, spent


def test_repeating_a_call_does_not_beat_the_budget(gate, clocks):
    assert refund(gate, 500)
    clocks.wait(HOUR)
    assert refund(gate, 450)
    (finding,) = refund(gate, 50.01).findings
    assert finding.code == "over-budget"
    assert (finding.details["spent"], finding.details["left"]) == ("950", "50")
    assert finding.details["room_at"] == "2030-01-02T00:00:00Z"
    meter = gate.budgets("bot")[0]
    assert (meter["spent"], meter["left"], meter["calls"]) == ("950", "50", 2)
    assert meter["room_at"] == "2030-01-02T00:00:00.000000Z"
    assert refund(gate, 50)


def test_an_overspent_pot_has_room_when_its_meter_says(gate, clocks):
    for amount in (100, 400):
        assert refund(gate, amount)
        clocks.wait(HOUR)
    approved(gate, 1000)
    assert refund(gate, 1000)
    assert gate.budgets("bot")[0]["room_at"] == "2030-01-02T02:00:00.000000Z"
    clocks.wait(DAY - 1)
    assert gate.budgets("bot")[0]["left"] == "0"
    clocks.wait(1)
    assert refund(gate, 1)


def test_a_call_of_no_amount_brings_no_room_back(gate, clocks):
    assert refund(gate, 0)
    clocks.wait(HOUR)
    assert refund(gate, 400)
    assert gate.budgets("bot")[0]["room_at"] == "2030-01-02T01:00:00.000000Z"


def test_sums_are_exact(make_gate):
    gate = make_gate(edited("cg:limit 1000", "cg:limit 0.3"))
    assert [bool(refund(gate, 0.1)) for _ in range(3)] == [True] * 3
    assert not refund(gate, Decimal("1e-60"))


def test_refused_calls_and_questions_cost_nothing(gate):
    assert [refund(gate, 600).status for _ in range(3)] == ["held"] * 3
    assert gate.admit("bot", "other", 900).status == "denied"
    assert gate.authorize("bot", "pay", 900)
    assert spent(gate) == {}
    assert gate.admit("bot", "pay", 1000)
    assert gate.authorize("bot", "pay", 1).codes == {"over-budget"}


def test_one_budget_is_not_charged_when_another_refuses(make_gate):
    gate = make_gate(DESK + "ex:refund cg:budget ex:Once . ex:Once a cg:Budget ; cg:maxCalls 1 .")
    assert refund(gate, 10)
    assert refund(gate, 20).codes == {"over-budget"}
    assert spent(gate) == {("Daily", "bot"): "10", ("Once", "bot"): "10"}


def test_a_negative_or_missing_amount_makes_no_room(gate):
    assert gate.admit("bot", "pay", 1000)
    assert refund(gate, -500).codes == {"amount-invalid"}
    assert refund(gate, float("nan")).codes == {"amount-invalid"}
    assert gate.admit("bot", "pay").codes == {"amount-missing"}
    with pytest.raises(RequestError, match="negative"):
        gate.admit("bot", "pay", -1)
    gate.approve(refund(gate, -500).id, "chief", amount=0)
    assert refund(gate, -500).status == "approved"
    assert spent(gate) == {("Daily", "bot"): "1000"}


def test_an_amount_cannot_stand_in_for_the_arguments(gate):
    assert gate.admit("bot", "refund", 1).codes == {"amount-missing"}


def test_sub_agents_multiply_nothing(gate):
    assert refund(gate, 500, "sub")
    assert refund(gate, 500)
    assert not refund(gate, 1, "sub")
    assert refund(gate, 1, "peer")
    assert spent(gate) == {
        ("Daily", "bot"): "1000",
        ("Daily", "sub"): "500",
        ("Daily", "peer"): "1",
    }
    assert [meter["holder"] for meter in gate.budgets("sub")] == ["bot", "sub"]


def test_a_shared_pot_is_charged_once(make_gate):
    gate = make_gate(DESK + "ex:Daily cg:shared true .")
    assert refund(gate, 500, "sub")
    assert refund(gate, 500, "peer")
    assert not refund(gate, 1)
    assert spent(gate) == {("Daily", None): "1000"}


@pytest.mark.parametrize(
    ("key", "same", "other"),
    [
        ("Ann", " ANN ", "Anne"),
        (7, "7.0", 70),
        ("a\0b", "A\0B", "a\0c"),
        ("\ud800", "\ud800 ", "\ud801"),
        ("x" * 9000 + "a", "X" * 9000 + "A", "x" * 9000 + "b"),
    ],
    ids=["case", "number", "nul", "surrogate", "long"],
)
def test_a_pot_for_each_value(make_gate, key, same, other):
    gate = make_gate(DESK + 'ex:Daily cg:per "$.args.to" ; cg:maxCalls 1 .')
    assert [bool(refund(gate, 1, to=to)) for to in (key, same, other, None)] == [1, 0, 1, 0]
    assert [meter["calls"] for meter in gate.budgets("bot")] == [1, 1]


def test_spending_outlives_a_restart_and_edits_to_the_window(make_gate, clocks):
    assert make_gate().admit("bot", "pay", 1000)
    clocks.wait(2 * HOUR)
    assert not make_gate().admit("bot", "pay", 1)
    assert make_gate(edited("P1D", "PT1H")).admit("bot", "pay", 300)
    assert spent(make_gate()) == {("Daily", "bot"): "1300"}
    clocks.wait(3 * DAY)
    assert spent(make_gate()) == {}
    assert spent(make_gate(edited("P1D", "P999999D"))) == {("Daily", "bot"): "1300"}


def test_the_window_slides(gate, clocks):
    assert gate.admit("bot", "pay", 1000)
    clocks.wait(DAY - 1)
    assert not gate.admit("bot", "pay", 1)
    clocks.wait(1)
    assert gate.admit("bot", "pay", 1000)


@pytest.mark.parametrize("back_to", [0, -5, -3 * DAY])
def test_a_clock_that_steps_back_and_is_corrected_frees_nothing(gate, clocks, back_to):
    assert gate.admit("bot", "pay", 600)
    clocks.jump(-9 * DAY)
    assert gate.admit("bot", "pay", 400)
    assert not gate.admit("bot", "pay", 1)
    clocks.jump(9 * DAY + back_to)
    assert not gate.admit("bot", "pay", 1)
    assert spent(gate) == {("Daily", "bot"): "1000"}


def test_one_reading_from_the_future_does_not_stop_time(gate, clocks):
    clocks.jump(3650 * DAY)
    gate.admit("bot", "other")
    clocks.jump(-3650 * DAY)
    assert gate.admit("bot", "pay", 1000)
    assert gate.admit("bot", "pay", 1).findings[0].details["room_at"] == "2030-01-02T00:00:00Z"
    clocks.wait(DAY)
    assert gate.admit("bot", "pay", 1000)


def test_machines_that_take_turns_keep_time_after_a_step_back(gate, clocks, monkeypatch):
    clocks.jump(3650 * DAY)
    gate.admit("bot", "other")
    clocks.jump(-3650 * DAY)
    verdicts = []
    for turn in range(9):
        monkeypatch.setattr("capgate_kg.ledger.clock._MACHINE", turn % 3)
        uptime = clocks.steady + (turn % 3) * 99 * DAY * SECOND
        monkeypatch.setattr("capgate_kg.ledger.clock.monotonic_ns", lambda at=uptime: at)
        verdicts.append(bool(gate.admit("bot", "pay", 1000)))
        clocks.wait(4 * HOUR)
    assert verdicts == [True, False, False, False, False, False, True, False, False]


def test_postgres_keeps_the_time_for_machines_that_disagree(gate_at, server, monkeypatch):
    gate, times = gate_at(server.new_schema()), []
    for skew in (0, 2 * DAY, -2 * DAY, 5, -5, 0):
        for module in ("ledger.transaction", "admission.admit"):
            monkeypatch.setattr(
                f"capgate_kg.{module}.time_ns", lambda s=skew: time_ns() + s * SECOND
            )
        monkeypatch.setattr("capgate_kg.ledger.clock._MACHINE", skew)
        times.append(time_ns())
        assert gate.admit("bot", "pay", 1)
        times.append(int(gate.audit(limit=1)[0]["clock"]) + 1000)  # It counts in microseconds.
    assert times == sorted(times)
    assert times[-1] < time_ns()


def test_no_time_in_a_question_hides_spending(gate, clocks):
    assert gate.admit("bot", "pay", 1000)
    for days in (-400, 400):
        assert not gate.authorize("bot", "pay", 1, at=datetime.now(UTC) + timedelta(days))
    clocks.wait(DAY + HOUR)
    assert gate.authorize("bot", "pay", 1)
    assert not gate.authorize("bot", "pay", 1, at=datetime.now(UTC) - timedelta(hours=2))


def test_a_release_gives_back_once(gate):
    call = gate.admit("bot", "pay", 1000)
    assert gate.release(call.id)["charges"][0]["amount"] == "1000"
    assert gate.admit("bot", "pay", 1000)
    with pytest.raises(AlreadyEnded, match="already released"):
        gate.release(call.id)
    assert spent(gate) == {("Daily", "bot"): "1000"}


def test_only_an_allowed_call_can_be_released(gate):
    with pytest.raises(AlreadyEnded, match="not allowed"):
        gate.release(refund(gate, 600).id)
    refund(gate, 1)
    for wrong in ("2-00000000", "2", "", "\0", "9" * 40 + "-00000000", None):
        with pytest.raises(UnknownId):
            gate.release(wrong)


def test_a_release_restores_no_approval(gate):
    held = approved(gate)
    assert refund(gate, 600).id == held.id
    gate.release(held.id)
    assert spent(gate) == {}
    assert refund(gate, 600).status == "held"


def test_running_totals_agree_with_adding_up(make_gate, clocks):
    hours = (3, 24, 100)
    gates = {window: make_gate(edited("P1D", f"PT{window}H")) for window in hours}
    chance, charges = random.Random(4), {}
    for _ in range(150):
        clocks.wait(chance.choice((1, 1, 900, 2 * HOUR)))
        window = chance.choice(hours)
        gate, length = gates[window], window * HOUR * SECOND
        if charges and chance.random() < 0.25:
            gate.release(released := chance.choice(sorted(charges)))
            del charges[released]

        def inside(now, length=length):
            return sum(amount for at, amount in charges.values() if at > now - length)

        amount = Decimal(chance.randrange(chance.choice((4000, 4000, 90000)))) / 100
        call = gate.admit("bot", "pay", amount)
        assert bool(call) == (inside(clocks.wall) + amount <= 1000)
        if call:
            charges[call.id] = (clocks.wall, amount)
        else:
            times = sorted(at + length for at, _ in charges.values())
            room = next(time for time in times if inside(time) + amount <= 1000)
            assert call.findings[0].details["room_at"] == format_instant(room)
        assert Decimal(gate.budgets("bot")[0]["spent"]) == inside(clocks.wall)
    assert gate.audit_verify()["ok"]


def test_releases_in_any_order_leave_the_window_with_their_charges(gate, clocks):
    calls = []
    for amount in (1, 20.5, 300, 400):
        calls.append(gate.admit("bot", "pay", amount))
        clocks.wait(HOUR)
    for index in (1, 2, 0):
        gate.release(calls[index].id)
    clocks.wait(DAY - 5 * HOUR)
    for _ in range(4):
        assert [(each["spent"], each["calls"]) for each in gate.budgets("bot")] == [("400", 1)]
        assert not gate.authorize("bot", "pay", 600.01)
        clocks.wait(HOUR)
    assert spent(gate) == {}


def test_a_call_with_no_budget_can_be_released(gate):
    assert gate.release(gate.admit("chief", "pay", 5).id)["charges"] == []


def test_a_held_call_that_came_to_be_allowed_can_be_released(gate):
    earlier, held = gate.admit("bot", "pay", 1000), refund(gate, 100)
    with pytest.raises(AlreadyEnded):
        gate.release(held.id)
    gate.release(earlier.id)
    assert refund(gate, 100).id == held.id
    gate.release(held.id)
    assert spent(gate) == {}


def test_a_pot_can_be_charged_without_a_look_at_it(gate):
    (charge,) = gate.admit("bot", "pay", 400).charges()
    with gate.ledger.writing() as transaction:
        Spending(transaction).charge(charge)
    assert not gate.admit("bot", "pay", 201)


def test_a_pot_with_lost_charges_gives_no_verdict(gate, location):
    gate.release(gate.admit("bot", "pay", 0).id)
    run_sql(location, "DELETE FROM capgate_charged")
    with pytest.raises(LedgerError):
        gate.authorize("bot", "pay", 1)


def test_a_release_is_logged_under_the_policy_at_hand(make_gate):
    first, second = make_gate(), make_gate(edited("cg:limit 500", "cg:limit 400"))
    second.release(refund(first, 1).id)
    release(first.ledger, refund(first, 1).id, None)
    policies = [each["policy"] for each in first.audit(event="release")]
    assert policies == [first.policy.digest, second.policy.digest]


def test_releases_in_any_order_leave_a_window_with_their_charges(make_gate, clocks):
    gate, rng = make_gate(edited("cg:limit 1000 ;", "cg:limit 100000 ;")), random.Random(1)
    standing = {}
    for hour in range(70):
        amount = Decimal(rng.randrange(1, 5000)) / 100
        standing[refund(gate, amount).id] = hour, amount
        if rng.random() < 0.5:
            gate.release(given_back := rng.choice(list(standing)))
            del standing[given_back]
        inside = [amount for at, amount in standing.values() if at > hour - 24]
        meter = gate.budgets("bot")[0]
        assert (Decimal(meter["spent"]), meter["calls"]) == (sum(inside), len(inside))
        clocks.wait(HOUR + 1)
    assert gate.audit_verify()["ok"]
