import asyncio
import json
from decimal import Decimal
from threading import Timer

import pytest

from capgate_kg import RequestError
from capgate_kg.errors import AlreadyEnded, NotAnApprover, UnknownId
from capgate_kg.ledger import Ledger
from tests.ledger.support import DAY, DESK, HOUR, approved, edited, refund, spent


def test_an_approved_call_runs_once_and_charges_both(gate):
    held = refund(gate, 1200, order="A-1")
    assert (held.verdict, held.status, bool(held)) == ("escalate", "held", False)
    assert refund(gate, 1200, order="A-1").id == held.id
    (request,) = gate.requests()
    assert request["args"] == {"amount": 1200, "order": "A-1"}
    assert {finding["code"] for finding in request["findings"]} == {"over-limit", "over-budget"}
    assert [human["name"] for human in request["approvers"]] == ["lead", "chief"]

    gate.approve(held.id, "lead", "a loyal customer")
    assert gate.requests() == []
    run = refund(gate, 1200, order="A-1").to_dict()
    assert (run["decision"], run["status"], run["id"]) == ("allow", "approved", held.id)
    assert (run["reasons"], run["findings"]) == (["approved by lead: a loyal customer"], [])
    assert spent(gate) == {("Daily", "bot"): "1200", ("Leads", "lead"): "1200"}

    again = refund(gate, 1200, order="A-1")
    assert again.status == "held"
    assert again.id != held.id
    with pytest.raises(AlreadyEnded, match="has run"):
        gate.approve(held.id, "lead")


def test_spelling_and_unread_facts_do_not_make_another_call(gate):
    held = gate.admit("bot", "refund", args={"amount": 600, "a": {"x": 0, "y": 1}}, facts={"t": 1})
    for amount in (600.0, Decimal("6e2"), Decimal("600.000")):
        args = {"a": {"y": 1.0, "x": -0.0}, "amount": amount}
        assert gate.admit("bot", "refund", args=args, facts={"t": 2}).id == held.id


def test_any_change_is_another_call(gate):
    args = {"amount": 600, "file": "a.txt", "flag": 1, "n": 10**40, "x": float("nan")}
    call = {
        "agent": "bot",
        "capability": "refund",
        "args": args,
        "facts": {"risk": 1, "region": "north"},
    }
    held = gate.admit(**call)
    gate.approve(held.id, "lead")
    changed_args = [
        {"amount": "600"},
        {"amount": Decimal("600." + "0" * 60 + "1")},
        {"file": "b.txt"},
        {"file": "a.txt\0"},
        {"flag": True},
        {"flag": "1"},
        {"flag": [1]},
        {"n": 10**40 + 1},
        {"x": "nan"},
        {"x": None},
        {"approved": True},
        {"more": None},
    ]
    changes = [
        *({"args": {**args, **change}} for change in changed_args),
        {"agent": "peer"},
        {"agent": "sub"},
        {"acting_for": "peer"},
        {"amount": 601},
        {"unit": "EUR"},
        {"facts": {"risk": 2, "region": "north"}},
        {"facts": {"region": "north"}},
        {"facts": {"risk": 1, "region": "south"}},  # Only the approver's rule reads this one.
    ]
    others = [gate.admit(**{**call, **change}) for change in changes]
    assert {other.status for other in others} == {"held"}
    assert len({held.id, *(other.id for other in others)}) == len(changes) + 1
    assert gate.admit(**call).status == "approved"


def test_a_fact_that_the_policy_comes_to_read_must_be_the_same(make_gate):
    approved(make_gate(), facts={"tier": 1})
    gate = make_gate(DESK + 'ex:refund cg:check [ cg:value "$.facts.tier" ; cg:atMost 9 ] .')
    assert refund(gate, 600, facts={"tier": 2}).status == "held"
    assert refund(gate, 600, facts={"tier": 1}).status == "approved"


@pytest.mark.parametrize("answer", ["approve", "reject"])
def test_only_an_approver_answers(gate, answer):
    held, own = refund(gate, 2500), refund(gate, 2500, "lead")
    for request, name, why in (
        (held, "lead", "exceeds limit 2000"),
        (held, "peer", "no human"),
        (held, "nobody\0\ud800", "no human"),
        (held, "bot", "their own"),
        (own, "lead", "their own"),
    ):
        with pytest.raises(NotAnApprover, match=why):
            getattr(gate, answer)(request.id, name)
    with pytest.raises(UnknownId):
        getattr(gate, answer)("1-00000000", "chief")
    assert gate.requests(for_approver="lead") == []
    assert [each["id"] for each in gate.requests("chief")] == [held.id, own.id]
    assert [each["id"] for each in gate.requests(agent="lead")] == [own.id]


def test_an_approver_who_has_lost_the_authority(make_gate):
    held = approved(make_gate())
    demoted = make_gate(edited("cg:grantedLevel cg:User", "cg:grantedLevel cg:Public"))
    again = refund(demoted, 600)
    assert (again.status, again.id) == ("held", held.id)
    assert "no longer" in again.reason
    assert refund(make_gate(), 600).status == "held"
    demoted.approve(held.id, "chief")
    assert refund(demoted, 600).approver == "chief"


def test_the_approvers_budget_is_checked_when_the_call_runs(gate):
    approved(gate, 2000)
    approved(gate, 1999)
    assert refund(gate, 2000)
    assert refund(gate, 1999).status == "held"
    assert [human["name"] for human in gate.requests()[0]["approvers"]] == ["chief"]


def test_a_pot_shared_with_the_approver_is_charged_once(make_gate):
    gate = make_gate(DESK + "ex:Daily cg:shared true . ex:Lead cg:budget ex:Daily .")
    approved(gate)
    assert refund(gate, 600)
    assert spent(gate) == {("Daily", None): "600", ("Leads", "lead"): "600"}


def test_no_approval_overrides_a_deny(make_gate):
    held, waiting = approved(make_gate()), refund(make_gate(), 700)
    ban = 'ex:Ban a cg:Prohibition ; cg:forbids "refund" ; cg:appliesTo ex:bot .'
    banned = make_gate(DESK + ban)
    assert refund(banned, 600).codes == {"prohibited"}
    assert banned.request(held.id)["status"] == "denied"
    with pytest.raises(NotAnApprover, match="now denied"):
        banned.approve(waiting.id, "lead")


def test_approvals_and_held_calls_expire(gate, clocks):
    first, second, unanswered = approved(gate, 600), approved(gate, 601), refund(gate, 602)
    clocks.wait(HOUR - 1)
    assert refund(gate, 600).id == first.id
    clocks.wait(1)
    assert gate.request(second.id)["status"] == "expired"
    clocks.jump(-HOUR)
    assert refund(gate, 601).status == "held"
    clocks.wait(DAY)
    with pytest.raises(AlreadyEnded, match="expired"):
        gate.approve(unanswered.id, "lead")
    assert gate.request(unanswered.id)["args"] is None


def test_a_clock_set_back_does_not_lengthen_an_approval(gate, clocks):
    approved(gate)
    clocks.wait(5 * HOUR)
    clocks.jump(-DAY)
    assert refund(gate, 600).status == "held"


def test_an_approvals_term_and_reason_are_checked(gate, clocks):
    held = refund(gate, 600)
    for seconds in (0, -1, float("nan"), float("inf")):
        with pytest.raises(RequestError):
            gate.approve(held.id, "lead", valid_for=seconds)
    with pytest.raises(RequestError, match="2,000"):
        gate.approve(held.id, "lead", "x" * 2001)
    gate.approve(held.id, "lead", valid_for=3 * HOUR)
    clocks.wait(2 * HOUR)
    assert refund(gate, 600)


def test_a_rejected_call_stays_rejected_though_the_policy_would_allow_it(gate, make_gate, clocks):
    earlier = gate.admit("bot", "pay", 1000)
    held = refund(gate, 100, facts={"risk": 1})
    gate.reject(held.id, "lead", "a duplicate")
    gate.release(earlier.id)
    reads_other_facts = make_gate(edited("$.facts.risk", "$.facts.tier"))
    clocks.wait(DAY - 1)
    for each in (gate, reads_other_facts):
        again = refund(each, 100, facts={"risk": 1, "tier": 1})
        assert (again.verdict, again.status, again.id) == ("deny", "rejected", held.id)
        assert (again.codes, again.reasons) == ({"rejected"}, ("rejected by lead: a duplicate",))
    with pytest.raises(AlreadyEnded, match="rejected"):
        gate.approve(held.id, "chief")
    assert spent(gate) == {}
    clocks.wait(1)
    assert refund(gate, 100, facts={"risk": 1}).status == "allowed"


def test_an_unused_approval_can_be_taken_back(gate):
    gate.reject(approved(gate).id, "chief")
    assert refund(gate, 600).status == "rejected"


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_held_call_that_becomes_allowed_ends_its_request(gate, is_approved):
    earlier = gate.admit("bot", "pay", 1000)
    held = approved(gate, 100) if is_approved else refund(gate, 100)
    gate.release(earlier.id)
    assert refund(gate, 100).status == "allowed"
    assert gate.request(held.id)["status"] == "allowed"
    assert spent(gate) == {("Daily", "bot"): "100"}
    assert gate.admit("bot", "pay", 900)
    assert refund(gate, 100).status == "held"


def test_past_the_cap_a_call_is_told_that_it_is_not_held(make_gate):
    gate = make_gate(max_held=2)
    first, _, third = (refund(gate, amount) for amount in (601, 602, 603))
    assert (third.verdict, third.status) == ("escalate", "not-held")
    assert "already has 2 waiting" in third.reasons[-1]
    assert gate.audit(limit=1)[0]["status"] == "not-held"
    assert refund(gate, 601).id == first.id
    assert refund(gate, 603, "peer").status == "held"
    gate.reject(first.id, "lead")
    assert refund(gate, 603).status == "held"


def test_a_presumed_approval_is_charged_and_logged_as_asked(gate, clocks):
    gate.approve(refund(gate, 600).id, "lead", presumed=True)
    run = refund(gate, 600)
    assert (bool(run), run.presumed) == (True, True)
    assert spent(gate) == {("Daily", "bot"): "600", ("Leads", "lead"): "600"}
    log = gate.audit(newest_first=False)
    assert [each.get("status", each["event"]) for each in log] == ["held", "asked", "asked"]
    gate.approve(refund(gate, 601).id, "lead", presumed=True)
    clocks.wait(60)
    assert not refund(gate, 601)


def test_odd_text_and_numbers_are_held_and_shown_unrounded(gate):
    long = Decimal("0." + "1" * 40)
    args = {"k\0": "\ud800\0é", "long": long, "far": Decimal("1e999999"), "nan": float("nan")}
    held = refund(gate, 600.5, **args)
    (shown,) = json.loads(json.dumps(gate.requests(), allow_nan=False))
    assert shown["args"] == {
        "amount": 600.5,
        "k\0": "\ud800\0é",
        "long": str(long),
        "far": "1E+999999",
        "nan": "nan",
    }
    assert f'"long": {long},' in shown["request_json"]
    gate.approve(held.id, "lead", "\0\udfff")
    assert refund(gate, 600.5, **args).reason == "\0\udfff"
    assert gate.admit("\0\ud800", "\udc00\0").status == "denied"
    assert len(gate.audit(agent="\0\ud800")) == 1
    assert gate.requests(agent="\0\ud800") == []
    assert gate.audit_verify()["ok"]


@pytest.mark.parametrize(
    "wait",
    [lambda gate, *a: gate.wait(*a), lambda gate, *a: asyncio.run(gate.wait_async(*a))],
    ids=["blocking", "async"],
)
def test_waiting_for_the_answer(gate, make_gate, wait):
    held = refund(gate, 600)
    assert wait(gate, held.id, 0.05)["status"] == "held"
    answer = Timer(0.1, make_gate().reject, (held.id, "lead", "no"))
    answer.start()
    assert wait(gate, held.id, 60)["reason"] == "no"
    answer.join()
    with pytest.raises(UnknownId):
        wait(gate, "7-00000000", 60)


@pytest.mark.parametrize(
    ("shown", "other"),
    [("ann", "eve"), ([{"mail": "ann"}], [{"mail": "eve"}]), (["ann"], ["eve"])],
)
def test_a_fact_of_the_wrong_shape_still_tells_calls_apart(make_gate, shown, other):
    check = '[ cg:every "$.facts.order.to[*].name" ; cg:oneOf "ann" ]'
    gate = make_gate(f"{DESK} ex:refund cg:check {check} .")
    approved(gate, 10, facts={"order": {"to": shown, "fetched": 1}})
    assert refund(gate, 10, facts={"order": {"to": other, "fetched": 1}}).status == "held"
    assert refund(gate, 10, facts={"order": {"to": shown, "fetched": 2}}).status == "approved"


def test_an_amount_that_one_link_cannot_read_is_still_charged_to_it(make_gate):
    gate = make_gate(
        DESK
        + """ex:boss a cg:Agent ; cg:hasCapability ex:Any . ex:peer cg:actsFor ex:boss .
        ex:Any a cg:Capability ; cg:covers "refund" ; cg:authorizationLevel cg:Public ;
            cg:budget ex:Daily ."""
    )
    assert approved(gate, 400, by="chief", agent="peer").codes == {"amount-missing"}
    assert refund(gate, 400, "peer").status == "approved"
    assert spent(gate) == {("Daily", "peer"): "400", ("Daily", "boss"): "400"}


def test_the_shortest_and_longest_approvals(gate):
    with pytest.raises(RequestError):
        gate.approve(refund(gate, 600).id, "lead", valid_for=366 * DAY + 1)
    with pytest.raises(RequestError, match="approver must be text"):
        gate.approve(refund(gate, 600).id, None)
    for amount, seconds in ((600, 366 * DAY), (601, 1)):
        gate.approve(refund(gate, amount).id, "lead", "x" * 2000, valid_for=seconds)
        assert refund(gate, amount)


def test_a_call_that_is_now_denied_can_still_be_rejected(make_gate):
    held = refund(make_gate(), 600)
    ban = 'ex:Ban a cg:Prohibition ; cg:forbids "refund" ; cg:appliesTo ex:bot .'
    assert make_gate(DESK + ban).reject(held.id, "lead")["status"] == "rejected"
    assert refund(make_gate(), 600).status == "rejected"


def test_a_request_that_expires_while_it_is_answered_is_not_approved(gate, clocks, monkeypatch):
    held, writing = refund(gate, 600), Ledger.writing

    def after_a_wait(ledger):
        clocks.wait(DAY)
        return writing(ledger)

    monkeypatch.setattr(Ledger, "writing", after_a_wait)
    with pytest.raises(AlreadyEnded, match="expired"):
        gate.approve(held.id, "lead")


def test_a_held_call_that_comes_to_be_denied_costs_nothing(make_gate):
    refund(make_gate(), 600, "sub")
    gate = make_gate(DESK + 'ex:Ban a cg:Prohibition ; cg:forbids "refund" ; cg:appliesTo ex:bot .')
    assert refund(gate, 600, "sub").status == "denied"
    assert spent(gate) == {}


def test_an_answer_names_the_approvers_and_a_near_name(gate):
    held = refund(gate, 600)
    with pytest.raises(NotAnApprover, match=r"name \(did you mean .?lead.?\?\)$"):
        gate.approve(held.id, "laed")
    with pytest.raises(NotAnApprover, match=r"no human of that name$"):
        gate.approve(held.id, "bott")
    assert [each["name"] for each in gate.approve(held.id, "lead")["approvers"]] == [
        "lead",
        "chief",
    ]


def test_asking_and_answering_make_no_ledger(gate_at, tmp_path):
    gate = gate_at(str(tmp_path / "absent.db"))
    assert gate.authorize("bot", "pay", 1000)
    with pytest.raises(UnknownId):
        gate.approve("1-00000000", "lead")
    assert not (tmp_path / "absent.db").exists()
