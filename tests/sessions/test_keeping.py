"""What was not kept, or has been erased, is unknown and never empty."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from capgate_kg import Gate
from capgate_kg.admission.sessions import reading, sharing
from capgate_kg.admission.sessions.needs import MAX_KEPT_BYTES
from capgate_kg.errors import UnknownId
from capgate_kg.ledger import Ledger, sessions
from tests.sessions.support import (
    KIM,
    NO_LEAK,
    PLAIN,
    SHOP,
    STOP,
    call,
    look_up,
    may_refund,
    may_send,
    stored,
    taint,
)
from tests.support import run_cli, write_policy

DAY = 24 * 3600
FAILURES = """ex:fetched a cg:Recall ; cg:calls "fetch" ;
    cg:when [ cg:value "@.status" ; cg:oneOf "succeeded" ] .
ex:G a cg:Guardrail ; cg:guards "send" ;
    cg:when [ cg:count "$.earlier.fetched[*]" ; cg:atLeast 1 ] ."""
ORDERS = """ex:orders a cg:Recall ; cg:calls "get_order" .
ex:send cg:check [ cg:count "$.earlier.orders[*]" ; cg:atLeast 1 ] ."""


def test_only_what_a_rule_reads_is_kept(gate, location):
    gate.record(call(gate, "get_order", id="A-1", note="private").id, {"paid": 7, "to": "Elm"})
    kept = stored(location)
    assert "A-1" in kept and "private" not in kept and "Elm" not in kept


def test_numbers_keep_every_digit(gate):
    look_up(gate, Decimal("39.999999999999999999"))
    assert may_refund(gate, Decimal("39.999999999999999999")) and not may_refund(gate, 40)


def test_a_credential_is_not_kept_and_its_mask_is_not_a_value(gate, location):
    gate.tell("s", f"password=hunter2hunter2 and write to {KIM}")
    assert "hunter2" not in stored(location) and not may_send(gate)
    gate.tell("s", KIM)
    assert call(gate, "fetch", url="https://me:hunter2hunter2@docs.example.org/")
    assert call(gate, "get_customers")
    assert "hunter2" not in stored(location) and not may_send(gate)


@pytest.mark.parametrize(
    "result", [object(), {"paid": float("nan")}, {"paid": "4" * MAX_KEPT_BYTES}, None, "paid"]
)
def test_a_result_that_cannot_be_read_hides_an_older_one(gate, result):
    look_up(gate)
    again = call(gate, "get_order", id="A-1")
    assert not may_refund(gate)  # It has yet to come.
    gate.record(again.id, result)
    assert not may_refund(gate)


def test_words_that_are_too_long_are_unknown(make_gate):
    gate = make_gate(PLAIN + STOP)
    gate.tell("s", "go on")
    assert call(gate, "fetch")
    gate.tell("s", "x" * MAX_KEPT_BYTES)
    assert not call(gate, "fetch")


def test_a_reload_that_adds_a_rule_does_not_take_the_session_for_clean(make_gate):
    before = make_gate(PLAIN)
    assert call(before, "fetch", url="https://docs.example.org") and call(before, "get_customers")
    for rule in (NO_LEAK, FAILURES):
        after = make_gate(PLAIN + rule)
        assert not may_send(after) and may_send(after, "t")
    assert not call(make_gate(PLAIN + STOP), "fetch")


def test_history_outlives_an_edit(gate, make_gate):
    gate.tell("s", KIM)
    look_up(gate)
    edited = make_gate(SHOP + "ex:aide a cg:Agent ; cg:hasCapability ex:Read .")
    assert may_send(edited) and may_refund(edited)


def test_a_call_whose_end_nobody_will_record_is_not_taken_to_be_running(make_gate):
    gate = make_gate(PLAIN + FAILURES)
    assert gate.admit("clerk", "fetch", session="s") and may_send(gate)
    assert gate.admit("clerk", "fetch", session="t", will_record=False) and not may_send(gate, "t")


def test_another_policys_events_tighten_and_prove_nothing(gate, make_gate):
    other = make_gate("@prefix ex: <https://example.org/other#> ." + SHOP)
    other.tell("s", KIM)
    ran = look_up(other)
    assert may_refund(other) and may_send(other)
    assert not may_refund(gate) and not may_send(gate)
    assert not may_send(make_gate(PLAIN + ORDERS))
    assert gate.session("s")["said"] == [None]
    with pytest.raises(UnknownId, match="another policy"):
        gate.record(ran.id)
    gate.tell("s", KIM)
    assert may_send(gate)
    taint(other)
    assert not may_send(gate)


def test_an_idle_session_expires_and_is_erased(make_gate, clocks, location):
    gate = make_gate(PLAIN + NO_LEAK)
    assert call(gate, "fetch", url="https://docs.example.org/plans")
    clocks.wait(DAY - 1)
    assert may_send(gate)  # A question does not keep it alive.
    clocks.wait(2)
    assert not may_send(gate) and gate.sessions() == [] and "plans" in stored(location)
    assert call(gate, "get_order", None)
    assert "plans" not in stored(location)
    assert call(gate, "get_order") and not may_send(gate)


def test_a_clock_that_jumps_ahead_and_back_cleans_nothing(make_gate, clocks):
    gate = make_gate(PLAIN + STOP)
    gate.tell("s", "go on")
    clocks.jump(2 * DAY)
    assert not gate.authorize("clerk", "fetch", session="s")
    clocks.jump(-2 * DAY)
    assert gate.authorize("clerk", "fetch", session="s")
    clocks.jump(2 * DAY)
    gate.tell("s", "stop")
    clocks.jump(-2 * DAY)
    assert not gate.authorize("clerk", "fetch", session="s")


@pytest.mark.parametrize("how", ["end", "erase"])
def test_ending_or_erasing_reaches_every_gate_and_the_disk(gate, make_gate, location, how):
    gate.tell("s", KIM)
    ran = look_up(gate)
    assert may_refund(gate) and may_send(gate)
    other = make_gate(SHOP)
    other.end_session("s") if how == "end" else other.ledger.erase(id=ran.id)
    assert not may_refund(gate) and not may_send(gate)
    gate.tell("s", KIM)
    assert not may_send(gate) and KIM not in stored(location)
    if "://" not in location:
        files = Path(location).parent.glob("ledger.db*")
        gate.close(), other.close()
        assert all(KIM.encode() not in file.read_bytes() for file in files if file.exists())
    assert gate.audit_verify()["ok"]


def test_a_restored_ledger_ends_the_sessions_that_it_may_have_lost_part_of(make_gate, tmp_path):
    gate = make_gate(PLAIN + NO_LEAK)
    assert call(gate, "get_order")
    gate.ledger.backup(tmp_path / "backup.db")
    taint(gate)
    with Ledger(tmp_path / "restored.db") as ledger:
        ledger.restore(tmp_path / "backup.db")
        restored = Gate.load(write_policy(tmp_path, PLAIN + NO_LEAK), ledger=ledger)
        assert restored.session("s")["status"] == "ended" and not may_send(restored)


@pytest.mark.parametrize("renewals", [0, 1])
def test_a_shared_session_that_a_restore_lost_is_not_fresh(make_gate, tmp_path, renewals):
    gate = make_gate(PLAIN + NO_LEAK)
    assert call(gate, "get_order")
    gate.ledger.backup(tmp_path / "backup.db")
    for _ in range(renewals):
        taint(gate, first := gate.shared_session("clerk", None))
        gate.end_session(first)
    taint(gate, lost := gate.shared_session("clerk", None, renew=True))
    with Ledger(tmp_path / "restored.db") as ledger:
        ledger.restore(tmp_path / "backup.db")
        restored = Gate.load(write_policy(tmp_path, PLAIN + NO_LEAK), ledger=ledger)
        assert not may_send(restored, restored.shared_session("clerk", None))
        assert may_send(restored, restored.shared_session("clerk", None, renew=True))
        assert call(restored, "get_order", lost) and not may_send(restored, lost)
        assert restored.session(lost)["status"] == "ended"


def test_a_named_session_that_a_restore_lost_is_not_fresh(make_gate, tmp_path):
    gate = make_gate(PLAIN + NO_LEAK)
    assert call(gate, "get_order", shared := gate.shared_session("clerk"))
    gate.ledger.backup(tmp_path / "backup.db")
    taint(gate, "lost")
    with Ledger(tmp_path / "restored.db") as ledger:
        ledger.restore(tmp_path / "backup.db")
        restored = Gate.load(write_policy(tmp_path, PLAIN + NO_LEAK), ledger=ledger)
        assert not may_send(restored, "lost") and call(restored, "get_order", "lost")
        renewed = run_cli("sessions", "renew", "--all", "--ledger", ledger.location)
        (fresh,) = json.loads(renewed.stdout)["sessions"]
        assert fresh == restored.shared_session("clerk") != shared
        assert may_send(restored, fresh) and may_send(restored, "new")
        assert not may_send(restored, "lost")
        ledger.accept_restore()
        assert not may_send(restored, "new")


def test_a_call_under_a_replaced_name_ends_its_successor(make_gate):
    gate = make_gate(PLAIN + NO_LEAK)
    taint(gate, first := gate.shared_session("clerk", "owner"))
    gate.end_session(first)
    second = gate.shared_session("clerk", "owner", renew=True)
    assert may_send(gate, second) and second != gate.shared_session("clerk")
    assert call(gate, "get_customers", first)
    assert not may_send(gate, second)


def test_a_shared_session_outlasts_a_weekend(make_gate, clocks):
    gate = make_gate(PLAIN + NO_LEAK)
    shared = gate.shared_session("clerk")
    assert call(gate, "get_order", shared) and call(gate, "get_order", "named")
    clocks.wall += 3 * DAY * 10**9
    assert may_send(gate, shared) and not may_send(gate, "named")
    clocks.wall += 30 * DAY * 10**9
    assert not may_send(gate, gate.shared_session("clerk"))


def test_what_was_rolled_back_is_not_remembered(gate):
    gate.tell("s", "Hello")
    with pytest.raises(InterruptedError), gate.ledger.writing() as transaction:
        (told,) = reading.sessions.events(transaction, "s")
        event = "said", 0, told.at, told.head, told.body.replace("Hello", KIM)
        reading.sessions.add(transaction, "s", 10**12, event)
        assert reading.history_of(gate.engine, transaction, "s").said == ["Hello", KIM]
        raise InterruptedError
    gate.tell("s", "Goodbye")
    assert not may_send(gate)


def test_a_session_that_was_dropped_from_memory_is_read_again(gate, monkeypatch):
    monkeypatch.setattr(reading, "MAX_REMEMBERED_BYTES", 1)
    for session in "stu":
        look_up(gate, session=session)
    assert all(may_refund(gate, session=session) for session in "stust")
    assert len(reading._MEMORIES[gate.engine]._replays) == 1


def test_a_call_compiles_no_other_rule_that_reads_no_session(tmp_path):
    policy = """
    ex:bot a cg:Agent ; cg:hasCapability ex:look, ex:pay, ex:other .
    ex:looks a cg:Recall ; cg:calls "look" .
    ex:look a cg:Capability ; cg:authorizationLevel cg:Public .
    ex:other a cg:Capability ; cg:authorizationLevel cg:Public ;
        cg:check [ cg:value "$.args.x" ; cg:oneOf 1 ] .
    ex:Seen cg:value "$.args.id" ; cg:oneOf [ cg:from "$.earlier.looks[*].args.id" ] .
    ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:check [ cg:allOf ex:Seen ] .
    """
    with Gate.load(write_policy(tmp_path, policy), ledger=tmp_path / "ledger.db") as gate:
        assert gate.admit("bot", "look", args={"id": 7}, session="s")
        assert gate.authority.rules.capability.cache_info().currsize == 2
        assert gate.admit("bot", "pay", args={"id": 7}, session="s")


def test_a_budget_can_have_a_pot_for_each_session(make_gate):
    once = (
        'ex:send cg:budget ex:Once . ex:Once a cg:Budget ; cg:maxCalls 1 ; cg:per "$.session.id" .'
    )
    gate = make_gate(PLAIN + once)
    assert [bool(call(gate, "send", session)) for session in "sst"] == [True, False, True]


def test_hosts_that_renew_together_get_one_new_session(make_gate, monkeypatch):
    gate, other = make_gate(PLAIN + NO_LEAK), make_gate(PLAIN + NO_LEAK)
    taint(gate, old := gate.shared_session("clerk"))
    gate.end_session(old)
    has_ended, theirs = sessions.has_ended, []

    def overtaken(transaction, name):
        monkeypatch.setattr(sessions, "has_ended", has_ended)
        theirs.append(other.shared_session("clerk", renew=True))
        return has_ended(transaction, name)

    monkeypatch.setattr(sessions, "has_ended", overtaken)
    assert [gate.shared_session("clerk", renew=True)] == theirs != [old]


def test_an_operator_renews_only_the_ended_session_of_that_user(make_gate):
    gate = make_gate(PLAIN + NO_LEAK)
    taint(gate, old := gate.shared_session("clerk", "owner"))
    gate.end_session(old)
    with pytest.raises(UnknownId, match="no shared session that has ended"):
        sharing.renew(gate.ledger, "clerk", None)
    new = sharing.renew(gate.ledger, "clerk", "owner")
    assert new == gate.shared_session("clerk", "owner") != old
