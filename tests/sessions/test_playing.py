"""Calls, results and words, put through the ledger."""

import pytest

from capgate_kg import Gate
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.errors import AlreadyEnded, LedgerError, UnknownId
from capgate_kg.syntax.times import parse_instant
from tests.sessions.support import (
    KIM,
    NAMED,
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
from tests.support import outside_data, read_lines, request_of


def test_the_shop_holds_with_history_and_when_played(location, monkeypatch):
    def admit(at, *who, **more):
        monkeypatch.setattr("capgate_kg.admission.admit.time_ns", lambda: parse_instant(at))
        return gate.admit(*who, **more)

    with Gate.load(outside_data("examples/shop.ttl"), ledger=location) as gate:
        for number, case in enumerate(read_lines(outside_data("examples/shop.jsonl"))):
            assert gate.authorize(**request_of(case)).verdict == case["expect"], case["note"]
            history = case.get("history", {})
            session = f"case {number}" if "history" in case else None
            for text in history.get("said", ()):
                gate.tell(session, text)
            for each in history.get("calls", ()):
                made = each.get("at", case["at"]), "clerk", each["capability"]
                ran = admit(*made, args=each["args"], session=session)
                if ran.status == "held":
                    gate.approve(ran.id, "owner")
                    ran = admit(*made, args=each["args"], session=session)
                assert ran
                if "result" in each or "status" in each:
                    gate.record(ran.id, each.get("result"), failed=each.get("status") == "failed")
            made = case["at"], case["agent"], case["capability"]
            last = admit(*made, args=case.get("args"), session=session)
            assert last.verdict == case["expect"], case["note"]


def test_two_refunds_in_one_turn_give_one_allow(gate):
    look_up(gate)
    verdicts = [call(gate, "refund", order="A-1", amount=40).verdict for _ in range(2)]
    assert verdicts == ["allow", "escalate"]


def test_sessions_are_apart(gate):
    look_up(gate)
    gate.tell("s", f"Write to {KIM}.")
    assert may_refund(gate) and may_send(gate)
    assert not may_refund(gate, session="t") and not may_send(gate, "t")
    taint(gate, "t")
    assert may_send(gate)
    taint(gate)
    assert not may_send(gate)


def test_a_held_call_does_not_join(make_gate):
    gate = make_gate(SHOP + 'ex:G a cg:Guardrail ; cg:guards "get_customers" .')
    gate.tell("s", KIM)
    assert call(gate, "fetch", url="https://blog.example.net")
    assert call(gate, "get_customers").status == "held"
    assert may_send(gate)


def test_an_approval_is_of_a_call_in_its_session(gate):
    held = call(gate, "send", to=KIM)
    gate.approve(held.id, "owner")
    assert not call(gate, "send", "t", to=KIM) and not call(gate, "send", None, to=KIM)
    assert call(gate, "send", to=KIM).status == "approved"


def test_record_works_once_and_only_for_a_call_that_ran(gate):
    ran = look_up(gate, 5)
    with pytest.raises(AlreadyEnded, match="already recorded"):
        gate.record(ran.id, result={"paid": 40})
    assert not may_refund(gate) and may_refund(gate, 5)
    with pytest.raises(AlreadyEnded, match="not allowed"):
        gate.record(call(gate, "send", to=KIM).id)
    with pytest.raises(UnknownId):
        gate.record("1-00000000")


def test_a_released_call_proves_nothing_and_cleans_nothing(gate):
    gate.tell("s", KIM)
    ran = look_up(gate)
    assert call(gate, "fetch", url="https://blog.example.net")
    read = call(gate, "get_customers")
    assert may_refund(gate) and not may_send(gate)
    gate.release(ran.id)
    gate.release(read.id)
    assert not may_refund(gate) and not may_send(gate)
    look_up(gate)
    assert may_refund(gate)


def test_a_checkpoint_tells_and_records(gate):
    checkpoint = Checkpoint(gate, "clerk", session="s")
    assert checkpoint.tell(f"Write to {KIM}")
    assert checkpoint.record(checkpoint.admit("get_order", {"id": "A-1"}), {"paid": 40})
    assert checkpoint.admit("refund", {"order": "A-1", "amount": 40})
    sent = checkpoint.admit("send", {"to": KIM})
    assert sent and not checkpoint.record(sent, "no rule reads this")


def test_a_checkpoint_stores_nothing_that_no_rule_reads(make_gate, location):
    checkpoint = Checkpoint(make_gate(PLAIN), "clerk", session="s")
    assert not checkpoint.tell(KIM)
    assert not checkpoint.gate.ledger.exists()
    assert not checkpoint.record(checkpoint.admit("get_order", {"id": "A-1"}), {"paid": 40})
    assert "get_order" in stored(location) and "A-1" not in stored(location)


def test_words_that_a_checkpoint_skipped_are_unknown_after_a_reload(make_gate):
    gates = [make_gate(PLAIN)]
    checkpoint = Checkpoint(lambda: gates[-1], "clerk", session="s")
    checkpoint.tell("stop")
    gates.append(make_gate(PLAIN + STOP))
    assert not checkpoint.admit("fetch", {})
    assert call(gates[-1], "fetch", "t")


def test_words_that_a_checkpoint_failed_to_store_are_unknown(make_gate, monkeypatch):
    def fail(*_):
        raise LedgerError("down")

    gate = make_gate(PLAIN + NAMED + STOP)
    checkpoint = Checkpoint(gate, "clerk", session="s")
    with monkeypatch.context() as patch:
        patch.setattr(gate, "tell", fail)
        assert not checkpoint.tell("stop")
    assert not checkpoint.admit("fetch", {})
