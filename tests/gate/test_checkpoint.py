import pytest

from capgate_kg import Gate
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.ledger import Ledger
from tests.support import DATA

BIG = {"amount": 600}


@pytest.fixture
def gate():
    with Gate.load(DATA / "refunds") as gate:
        yield gate


@pytest.fixture
def desk(gate):
    return Checkpoint(gate, "refund-agent", approver="team-lead")


def spent(gate):
    return sum(int(m["spent"]) for m in gate.budgets("refund-agent") if m["unit"] == "USD")


def test_an_allowed_call_is_charged_and_can_be_released_once(gate, desk):
    outcome = desk.admit("refund", {"amount": 50})
    assert (bool(outcome), spent(gate)) == (True, 50)
    assert (desk.release(outcome), desk.release(outcome), spent(gate)) == (True, False, 0)


def test_a_preview_writes_nothing_and_lets_nothing_run(gate, desk):
    small, big = desk.preview("refund", {"amount": 50}), desk.preview("refund", BIG)
    assert (small.verdict, bool(small), small.may_ask) == ("allow", False, False)
    assert big.may_ask
    assert not desk.approve(big)
    assert gate.audit() == []


def test_a_resumed_call_is_charged_once(gate, desk):
    shown = desk.admit("refund", BIG)
    assert (bool(shown), shown.may_ask) == (False, True)
    assert desk.resume(shown.id, "refund", BIG).status == "approved"
    assert not desk.resume(shown.id, "refund", BIG)
    assert not desk.approve(shown)
    assert spent(gate) == 600


@pytest.mark.parametrize(("amount", "runs"), [(50, True), (700, False), (9999, False)])
def test_edited_arguments_are_judged_afresh_and_approve_nothing(gate, desk, amount, runs):
    shown = desk.admit("refund", BIG)
    assert bool(desk.resume(shown.id, "refund", {"amount": amount})) is runs
    assert gate.audit(event="approval") == []


def test_approval_covers_the_arguments_as_they_were_shown(gate, desk):
    args = dict(BIG)
    shown = desk.admit("refund", args)
    args["amount"] = 1999
    assert desk.approve(shown, presumed=True)
    assert (spent(gate), len(gate.audit(event="asked"))) == (600, 1)


def test_facts_are_read_again_on_resuming(gate):
    facts = {"disputed": False}
    desk = Checkpoint(gate, "refund-agent", approver="team-lead", facts=lambda tool, args: facts)
    shown = desk.admit("refund", BIG)
    facts["disputed"] = True
    assert desk.resume(shown.id, "refund", BIG).status == "denied"


def test_a_rejection_lasts_and_gives_its_reason(desk):
    shown = desk.admit("refund", BIG)
    for outcome in (desk.reject(shown.id, "refund", "too\nmuch"), desk.approve(shown)):
        assert not outcome
        assert f"Request {shown.id} was rejected by team-lead: too\\nmuch." in outcome.refusal


@pytest.mark.parametrize("approver", [None, "team-lead", "chat-agent", "nobody"])
def test_only_an_approver_of_this_call_is_asked(gate, approver):
    desk = Checkpoint(gate, "refund-agent", approver=approver)
    held = desk.admit("refund", {"amount": 2001})
    assert not held.may_ask
    assert not desk.resume(held.id, "refund", {"amount": 2001})
    assert f"Who can approve: finance-lead. It is held as request {held.id}." in held.refusal


def test_a_call_that_was_not_held_is_not_asked_about():
    gate = Gate.load(DATA / "refunds", ledger=Ledger(max_held=0))
    outcome = Checkpoint(gate, "refund-agent", approver="team-lead").admit("refund", BIG)
    assert not outcome.may_ask
    assert "held as" not in outcome.refusal


def test_a_refusal_hints_at_no_other_principal(gate):
    refusal = Checkpoint(gate, "refund-agnt").admit("refund", BIG).refusal
    assert "denied" in refusal
    assert "refund-agent" not in refusal


def test_any_failure_blocks_and_keeps_its_words_from_the_model(gate, desk):
    def broken(tool, args):
        raise KeyError("hunter2")

    outcome = Checkpoint(gate, "refund-agent", facts=broken).admit("refund", {"amount": 5})
    assert (bool(outcome), type(outcome.error)) == (False, KeyError)
    assert "hunter2" not in outcome.refusal
    assert "malformed" in desk.admit("refund", None).refusal
    assert "malformed" in desk.admit("refund", {"amount": object()}).refusal
