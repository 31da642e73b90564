"""What is the same call as a held one, how long it waits, and what the log says of it."""

import pytest

from capgate_kg.admission import admit
from capgate_kg.admission.calls import SESSION
from capgate_kg.errors import AlreadyEnded, NotAnApprover, RequestError
from capgate_kg.ledger.held import by_id
from capgate_kg.syntax import json_text
from tests.ledger.support import DAY, DESK, approved, refund, run_sql


def test_an_approval_can_be_looked_for_without_using_it_up(gate):
    held, reworded = (
        refund(gate, 600),
        gate.authorize("bot", "refund", args={"amount": 600, "n": 1}),
    )
    assert not gate.is_approved(held)
    gate.approve(held.id, "lead")
    assert [gate.is_approved(each) for each in (held, held, reworded)] == [True, True, False]
    assert gate.is_approved(reworded, incidentals=["n"])


def test_an_approval_covers_other_incidentals_but_nothing_that_a_rule_reads(gate):
    def ask(**args):
        return gate.admit("bot", "refund", args=args, incidentals=["note", "amount"])

    gate.approve(ask(amount=600, to="kim", note="first").id, "lead")
    assert ask(amount=601, to="kim", note="first").status == "held"
    assert ask(amount=600, to="lee", note="first").status == "held"
    assert ask(amount=600, to="kim", note="second").status == "approved"


@pytest.mark.parametrize("writer", ["admit", "approve", "release"])
def test_the_next_writer_erases_a_call_whose_time_is_up(make_gate, clocks, location, writer):
    gate = make_gate(hold_seconds=DAY)
    first = refund(gate, 600, note="private")
    clocks.wait(DAY - 1)
    second, ran = refund(gate, 601), refund(gate, 1)
    clocks.wait(1)
    match writer:
        case "admit":
            refund(gate, 1)
        case "approve":
            gate.approve(second.id, "lead")
        case "release":
            gate.release(ran.id)
    assert "private" not in str(run_sql(location, "SELECT body FROM capgate_arguments"))
    assert [entry["id"] for entry in gate.audit(event="expiry")] == [first.id]


def test_a_call_whose_approval_is_withdrawn_waits_as_long_as_a_new_one(make_gate, clocks):
    gate = make_gate(hold_seconds=DAY)
    held = approved(gate)
    gate.withdraw(held.id, "lead")
    assert gate.audit(event="withdrawal")[0]["status"] == "held"
    clocks.wait(DAY - 1)
    assert [each["id"] for each in gate.requests()] == [held.id]
    clocks.wait(1)
    assert gate.request(held.id)["status"] == "expired"


@pytest.mark.parametrize("answer", ["reject", "withdraw"])
def test_an_approval_that_was_used_cannot_be_taken_back(gate, answer):
    held = approved(gate)
    assert refund(gate, 600)
    with pytest.raises(AlreadyEnded, match="has run"):
        getattr(gate, answer)(held.id, "lead")


def test_an_approval_cannot_be_given_again_to_make_it_last(gate):
    with pytest.raises(AlreadyEnded, match="already approved"):
        gate.approve(approved(gate).id, "chief")


def test_an_answer_is_checked_again_once_the_ledger_is_locked(gate, make_gate, monkeypatch):
    held, writing = refund(gate, 600), type(gate.ledger).writing

    def after_a_suspension(ledger):
        monkeypatch.setattr(type(ledger), "writing", writing)
        make_gate().suspend("lead")
        return writing(ledger)

    monkeypatch.setattr(type(gate.ledger), "writing", after_a_suspension)
    with pytest.raises(NotAnApprover, match="suspended"):
        gate.reject(held.id, "lead")


def test_a_blank_names_no_pot(make_gate):
    gate = make_gate(DESK + 'ex:Daily cg:per "$.args.to" .')
    with pytest.raises(RequestError, match="per is blank"):
        gate.approve(refund(gate, 5).id, "chief", per=" ")


def test_the_log_names_the_session(gate):
    gate.admit("bot", "pay", 1, session="s")
    gate.admit("bot", "pay", 1)
    assert [entry.get("session") for entry in gate.audit(newest_first=False)] == ["s", None]


def test_a_call_that_is_denied_further_up_its_chain_costs_nothing(make_gate):
    gate = make_gate(DESK + 'ex:No a cg:Prohibition ; cg:forbids "refund" ; cg:appliesTo ex:bot .')
    assert refund(gate, 5, "sub").verdict == "deny"
    assert "charges" not in gate.audit()[0]


def test_the_log_has_an_amount_and_its_unit_only_if_the_call_has_one(make_gate):
    units = (f'ex:{each} cg:unit "USD" .' for each in ("pay", "refund", "Daily"))
    gate = make_gate(DESK + "".join(units))
    gate.admit("bot", "pay")
    gate.admit("bot", "unheard-of", 7, unit="EUR")
    logged = [(each.get("amount"), each.get("unit")) for each in gate.audit(newest_first=False)]
    assert logged == [(None, None), ("7", "EUR")]


def test_a_rejection_after_an_approval_names_only_the_one_who_rejected(gate):
    gate.reject(approved(gate).id, "chief")
    again = refund(gate, 600)
    assert (again.status, again.approver, again.approved_by) == ("rejected", "chief", ())


@pytest.mark.parametrize(
    ("reader", "incidentals", "status"),
    [
        (None, [], "approved"),
        ("pay", [], "held"),
        ("pay", [SESSION], "approved"),
        ("refund", [SESSION], "held"),
    ],
)
def test_an_approval_serves_in_another_session_only_if_no_rule_could_tell(
    make_gate, reader, incidentals, status
):
    check = f'ex:{reader} cg:check [ cg:every "$.session.said[*]" ; cg:noneOf "stop" ] .'
    gate = make_gate(DESK + check if reader else DESK)
    call = {"args": {"amount": 600}, "incidentals": incidentals}
    gate.approve(gate.admit("bot", "refund", session="s", **call).id, "lead")
    assert gate.admit("bot", "refund", session="t", **call).status == status


def test_the_log_keeps_a_value_that_no_rule_reads_if_asked_to(make_gate):
    gate = make_gate(DESK + 'ex:pay cg:keepInLog "$.args.to" .')
    gate.admit("bot", "pay", 1, args={"to": "kim", "note": "private"})
    assert list(gate.audit()[0]["values"]) == ["$.args.to"]


def test_a_restore_ends_an_approval(gate):
    approved(gate)
    gate.ledger.accept_restore()
    assert refund(gate, 600).status == "held"


def test_a_rejection_is_logged_as_over_once(make_gate, clocks):
    gate = make_gate(hold_seconds=DAY)
    gate.reject(refund(gate, 600).id, "lead")
    clocks.wait(DAY + 1)
    assert all(refund(gate, 1) for _ in range(2))
    assert [entry["was"] for entry in gate.audit(event="expiry")] == ["rejected"]


def test_a_call_cannot_be_used_without_having_been_approved(gate):
    call_id = refund(gate, 600).id
    with gate.ledger.writing() as writing, pytest.raises(ValueError, match="cannot become used"):
        by_id(writing, call_id).moved(writing, "used")


def test_a_call_with_no_credential_is_not_masked(gate):
    assert gate.request(refund(gate, 600).id)["masked"] is False


def test_a_call_that_fills_the_room_by_itself_is_not_held_unmasked(gate, monkeypatch):
    request = gate.authorize("bot", "refund", args={"amount": 600, "password": "hunter2"}).request
    monkeypatch.setattr(admit, "MAX_HELD_BYTES", len(json_text.dumps(request.to_dict())))
    assert refund(gate, 600, password="hunter2").status == "not-held"


def test_the_arguments_of_a_call_that_has_ended_are_in_no_file(gate_at, tmp_path):
    gate = gate_at(tmp_path / "ledger.db")
    gate.reject(refund(gate, 600, note="a private matter").id, "lead")
    assert all(b"private matter" not in each.read_bytes() for each in tmp_path.glob("ledger.db*"))


def test_ending_a_call_has_even_a_busy_ledger_wipe_its_files_at_once(gate):
    call_id = refund(gate, 600).id
    with gate.ledger.writing() as writing:
        assert not writing.erased
        by_id(writing, call_id).moved(writing, "denied")
        assert writing.erased
