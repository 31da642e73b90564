"""Prompts and their answers, on the wire, in both generations of the protocol."""

import json

import pytest

from capgate_kg.adapters.proxy import tickets
from capgate_kg.adapters.proxy.judging import ANSWER_KEY, MAX_QUESTION_LENGTH
from tests.proxy.support import MODERN, NO_REFUNDS, POLICY, Wire, eventually, refusal
from tests.support import write_policy

ACCEPT = {"action": "accept", "content": {"note": "as agreed"}}
BIG = {"amount": 600}


def pause(wire, arguments=BIG, **params):
    result = wire.call("refund", arguments, _meta=MODERN, **params)["result"]
    assert result["resultType"] == "input_required"
    return result


def retry(wire, state, arguments=BIG, answers=None):
    answers = answers or {ANSWER_KEY: ACCEPT}
    return wire.call("refund", arguments, _meta=MODERN, requestState=state, inputResponses=answers)


def is_asked_again(reply):
    return ANSWER_KEY in reply["result"].get("inputRequests", {})


def test_a_waiting_call_blocks_no_other(wire):
    wire.initialize(elicitation={})
    question = wire.call("refund", BIG, id=7)
    assert wire.call("refund", {"amount": 5}, id=8)["id"] == 8
    assert "still open" in wire.call("echo", {}, id=7)["error"]["message"]
    wire.send(id=question["id"], result=ACCEPT)
    assert wire.receive()["id"] == 7
    wire.send(id=question["id"], result=ACCEPT)
    received = [json.loads(line) for line in wire.received()]
    assert [each["id"] for each in received] == [1, 8, 7]
    assert wire.spent() == 605
    (approval,) = wire.gate().audit(event="approval")
    assert (approval["approver"], approval["reason"]) == ("lead", "as agreed")


def test_a_cancelled_call_never_runs(wire):
    wire.initialize(elicitation={})
    question = wire.call("refund", BIG, id=7)
    wire.send(method="notifications/cancelled", params={"requestId": 7})
    assert wire.receive()["params"] == {"requestId": question["id"]}
    wire.send(id=question["id"], result=ACCEPT)
    assert wire.calls() == []
    assert [each["status"] for each in wire.gate().requests()] == ["held"]


def test_only_accept_approves(wire):
    wire.initialize(elicitation={})
    for answer in ({"result": {"action": "cancel"}}, {"error": {}}, {"result": "accept"}):
        wire.send(id=wire.call("refund", BIG)["id"], **answer)
        assert "gave no answer" in refusal(wire.receive())
    assert wire.calls() == []
    assert len(wire.gate().requests()) == 1


def test_the_servers_own_requests_are_answered_whatever_their_ids(wire):
    wire.initialize(elicitation={})
    wire.call("refund", BIG, id=7)
    assert wire.call("echo", {"do": "ask"}, id="capgate-7")["method"] == "roots/list"
    assert "result" in wire.receive()
    wire.send(id="capgate-7", result=ACCEPT)
    assert json.loads(wire.received()[-1])["result"] == ACCEPT
    assert wire.spent() == 0


def test_who_is_not_asked(wire):
    assert "Who can approve: chief, lead" in refusal(wire.call("refund", BIG))
    wire.initialize(elicitation={"url": {}})
    assert "held as request" in refusal(wire.call("refund", BIG))
    wire.initialize(elicitation={})
    assert "Who can approve: chief." in refusal(wire.call("refund", {"amount": 2001}))
    long = {**BIG, "memo": "x" * MAX_QUESTION_LENGTH}
    assert "too long to show" in refusal(wire.call("refund", long))
    assert wire.calls() == []
    assert len(wire.gate().requests()) == 3


@pytest.mark.parametrize("term", ["cg:approvals 2", "cg:independent true"])
def test_a_prompt_stands_for_neither_two_people_nor_a_colleague(tmp_path, term):
    policy = write_policy(tmp_path, f"{POLICY} ex:Lead-Refund {term} .")
    with Wire(tmp_path, "-p", policy, "--agent", "bot", "--approver", "lead") as wire:
        wire.initialize(elicitation={})
        assert "held as request" in refusal(wire.call("refund", BIG))
        assert "held as request" in refusal(retry(wire, None))
        assert wire.calls() == []
        assert [each["votes"] for each in wire.gate().requests()] == [[]]


def test_a_suspension_outranks_an_open_prompt(wire):
    wire.initialize(elicitation={})
    question = wire.call("refund", BIG)
    wire.gate().suspend("bot")
    wire.send(id=question["id"], result=ACCEPT)
    assert "suspended" in refusal(wire.receive())
    assert wire.calls() == []


def test_the_question_shows_the_whole_call(wire):
    asks = pause(wire, {**BIG, "to": "Zoë\u202e\n\u200b" + "x" * 3000})["inputRequests"]
    lines = asks[ANSWER_KEY]["params"]["message"].split("\n")
    assert lines[1:3] == ['  "amount": 600', '  "to": "Zoë\\u202e\\n\\u200b' + "x" * 3000 + '"']


def test_a_state_works_once_and_only_for_its_call(wire):
    state = pause(wire)["requestState"]
    assert is_asked_again(retry(wire, state[:-1]))
    assert is_asked_again(retry(wire, "forged"))
    assert is_asked_again(retry(wire, None))
    assert is_asked_again(retry(wire, pause(wire)["requestState"], {"amount": 1999}))
    assert wire.calls() == []
    assert "pids" in retry(wire, state)["result"]
    assert is_asked_again(retry(wire, state))
    assert wire.calls() == [{"name": "refund", "arguments": BIG, "_meta": MODERN}]


def test_states_expire_and_are_bounded(monkeypatch):
    book, ticket = tickets.Tickets(), tickets.Ticket("call", None, {})
    first, second, *_ = (book.issue(ticket) for _ in range(tickets.MOST + 1))
    assert (book.redeem(first, "call"), book.redeem(second, "call")) == (None, ticket)
    monkeypatch.setattr(tickets, "SECONDS", -1)
    assert book.redeem(book.issue(ticket), "call") is None


def test_the_servers_own_round_keeps_its_state_and_costs_nothing_more(wire):
    arguments, answers = {**BIG, "do": "need input"}, {"colour": ACCEPT}
    theirs = retry(wire, pause(wire, arguments)["requestState"], arguments)["result"]
    assert list(theirs["inputRequests"]) == ["colour"]
    assert "pids" in retry(wire, theirs["requestState"], arguments, answers)["result"]
    assert is_asked_again(retry(wire, theirs["requestState"], arguments, answers))
    _, second = wire.calls()
    assert (second["requestState"], second["inputResponses"]) == ("mine", answers)
    assert wire.spent() == 600


def test_a_state_that_the_client_brought_outlasts_the_question(wire):
    brought = {"requestState": "older", "inputResponses": {"colour": ACCEPT}}
    retry(wire, pause(wire, **brought)["requestState"])
    assert wire.calls() == [{"name": "refund", "arguments": BIG, "_meta": MODERN, **brought}]


@pytest.mark.parametrize("arguments", [BIG, {"amount": 5, "do": "need input"}])
def test_a_new_prohibition_stops_a_paused_call(wire, tmp_path, arguments):
    state = pause(wire, arguments)["requestState"]
    wire.received()
    write_policy(tmp_path, POLICY + NO_REFUNDS)
    eventually(lambda: "policy reloaded" in wire.stderr())
    assert "denied" in refusal(retry(wire, state, arguments))
    assert wire.calls() == []
