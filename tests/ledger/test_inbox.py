"""What is listed, and how much."""

import pytest

from capgate_kg import RequestError
from capgate_kg.admission.search import Search
from capgate_kg.admission.votes import Panel
from capgate_kg.errors import NotAnApprover
from tests.ledger.support import DAY, DESK, approved, refund, run_sql


def ids(requests):
    return [each["id"] for each in requests]


def test_pages_follow_one_another_while_calls_are_answered(gate):
    held = [refund(gate, amount).id for amount in (601, 2502, 603, 604, 605)]
    page = gate.inbox.page(limit=2)
    assert (ids(page["requests"]), page["next"], page["total"]) == (held[:2], held[1], 5)
    assert ids(gate.requests("lead", limit=2)) == [held[0], held[2]]
    gate.reject(held[1], "chief")
    assert ids(gate.requests(after=held[1])) == held[2:]
    assert gate.inbox.page(limit=3, after=held[1])["next"] is None
    for wrong in ({"limit": 0}, {"after": "first"}):
        with pytest.raises(RequestError):
            gate.requests(**wrong)


def test_an_agent_holds_only_so_many_bytes_and_a_page_fewer(gate, monkeypatch):
    monkeypatch.setattr("capgate_kg.admission.admit.MAX_HELD_BYTES", 35_000)
    monkeypatch.setattr("capgate_kg.admission.inbox.PAGE_BYTES", 25_000)
    assert "larger than" in refund(gate, 600, note="x " * 20_000).reason
    calls = [refund(gate, 600 + n, note="x " * 5000) for n in range(4)]
    assert [each.status for each in calls] == ["held", "held", "held", "not-held"]
    assert len(gate.inbox.page()["requests"]) == 2
    assert len(gate.requests()) == 3
    assert refund(gate, 600, "peer", note="x " * 5000).status == "held"


def test_reading_takes_no_lock_even_when_a_call_is_overdue(gate, clocks, monkeypatch):
    overdue = refund(gate, 600)
    clocks.wait(DAY - 1)
    waiting = refund(gate, 601)
    clocks.wait(1)
    monkeypatch.setattr(gate.ledger, "writing", None)
    assert ids(gate.requests()) == [waiting.id]
    ended = gate.wait(overdue.id, 0)
    assert (ended["status"], ended["args"]) == ("expired", None)


def test_approvers_are_worked_out_while_others_can_write(gate, make_gate, monkeypatch):
    who, other, written = Panel.nearest, make_gate(timeout=1), []

    def while_writing(*arguments):
        written.append(refund(other, 1).status)
        return who(*arguments)

    monkeypatch.setattr(Panel, "nearest", while_writing)
    approved(gate)
    assert set(written) == {"allowed"}


def test_a_credential_is_not_stored_yet_tells_calls_apart(make_gate, location):
    gate = make_gate(DESK + 'ex:refund cg:check [ cg:value "$.args.password" ; cg:oneOf "x" ] .')
    target = "postgresql://bot:opensesame@db/shop"

    def call(password):
        args = {"amount": 5, "password": password}
        return gate.admit("bot", "refund", args=args, target=target)

    shown = gate.approve(call("hunter2").id, "lead")
    assert (shown["args"]["password"], shown["masked"]) == ("[masked]", True)
    stored = repr(
        [run_sql(location, f"SELECT * FROM capgate_{t}") for t in ("arguments", "requests")]
    )
    assert ("hunter2" in stored, "opensesame" in stored) == (False, False)
    assert [call(each).status for each in ("hunter3", "[masked]", "hunter2")] == [
        "held",
        "held",
        "approved",
    ]


def test_approvers_are_judged_on_the_real_call_and_not_on_its_mask(make_gate):
    gate = make_gate(
        DESK
        + """ex:Lead cg:check [ cg:value "$.args.password" ; cg:like "test-*" ] .
        ex:Chief cg:check [ cg:not [ cg:value "$.args.password" ; cg:like "test-*" ] ] ."""
    )
    held = refund(gate, 600, password="test-1")
    assert [each["name"] for each in gate.request(held.id)["approvers"]] == ["lead"]
    with pytest.raises(NotAnApprover):
        gate.approve(held.id, "chief")
    gate.approve(held.id, "lead")
    assert refund(gate, 600, password="test-1").status == "approved"


def test_an_overdue_request_leaves_room_for_another(make_gate, clocks):
    gate = make_gate(max_held=1)
    refund(gate, 600)
    turned_away = refund(gate, 601)
    assert (turned_away.status, turned_away.id[:2]) == ("not-held", "2-")
    clocks.wait(DAY)
    assert refund(gate, 601).status == "held"


def test_each_new_hold_is_announced_once(make_gate, monkeypatch):
    sent, webhook = [], "http://127.0.0.1/never-called"
    monkeypatch.setattr("capgate_kg.ledger.notifier.notify", lambda at, _: sent.append(at.webhook))
    gate = make_gate(webhook=webhook)
    for amount, expected in ((1, []), (600, [webhook]), (600, [webhook])):
        refund(gate, amount)
        assert sent == expected


def test_a_search_reads_the_calls_of_one_status(gate):
    first, second = refund(gate, 600, to="c-17").id, refund(gate, 700, to="C-170").id
    gate.approve(second, "lead")
    for status, expected in (("held", first), ("approved", second)):
        page = gate.inbox.page(status=status, search=Search("c-17"))
        assert [each["id"] for each in page["requests"]] == [expected]
