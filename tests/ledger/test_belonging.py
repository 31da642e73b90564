"""A held call belongs to its policy and its target."""

import json
from pathlib import Path

import pytest

from capgate_kg import Gate
from capgate_kg.errors import UnknownId
from capgate_kg.policy.spec import spec_document
from tests.ledger.support import (
    DESK,
    approved,
    connect,
    edited,
    is_postgres,
    refund,
    spent,
)

ELSEWHERE = "@prefix ex: <https://example.org/elsewhere#> .\n" + DESK


def on(gate, target, amount=600):
    return gate.admit("bot", "refund", args={"amount": amount}, target=target)


def test_an_answer_serves_only_its_own_policy(make_gate):
    staging, prod = make_gate(), make_gate(ELSEWHERE)
    yes, no = approved(staging), refund(staging, 700)
    staging.reject(no.id, "lead")
    theirs = [refund(prod, 600), refund(prod, 700)]
    assert [each.status for each in theirs] == ["held", "held"]
    assert [each["id"] for each in prod.requests()] == [each.id for each in theirs]
    assert staging.requests() == []
    step = {"agent": "bot", "capability": "refund", "args": {"amount": 600}}
    assert [gate.plan([step])["decision"] for gate in (staging, prod)] == ["allow", "escalate"]
    assert refund(staging, 600).id == yes.id
    assert spent(prod) == {}


def test_another_policy_knows_none_of_the_ids(make_gate):
    staging, prod = make_gate(), make_gate(ELSEWHERE)
    held, ran = refund(staging, 600), refund(staging, 1)
    for refused in (
        lambda: prod.request(held.id),
        lambda: prod.wait(held.id, 0),
        lambda: prod.approve(held.id, "lead"),
        lambda: prod.reject(held.id, "lead"),
        lambda: prod.release(ran.id),
    ):
        with pytest.raises(UnknownId):
            refused()


def test_each_policy_has_its_own_cap_which_no_target_renews(make_gate):
    staging, prod = make_gate(max_held=1), make_gate(ELSEWHERE, max_held=1)
    calls = on(staging, "a"), on(prod, "a"), on(prod, "b")
    assert [each.status for each in calls] == ["held", "held", "not-held"]


def test_replicas_and_edits_share_their_calls(make_gate):
    held = refund(make_gate(), 600)
    make_gate(edited("cg:limit 500", "cg:limit 400")).approve(held.id, "lead")
    assert refund(make_gate(edited("cg:limit 2000", "cg:limit 2500")), 600).status == "approved"


def test_a_namesake_of_the_approver_is_somebody_else(make_gate):
    approved(make_gate())
    other = make_gate(edited("ex:lead a", "<https://example.org/elsewhere#lead> a"))
    assert refund(other, 600).status == "held"


def test_an_answer_serves_only_its_own_target(gate):
    gate.approve(on(gate, "staging").id, "lead")
    gate.reject(on(gate, "test").id, "lead")
    statuses = [on(gate, target).status for target in ("prod", None, "test", "staging")]
    assert statuses == ["held", "held", "rejected", "approved"]


def test_an_approver_is_shown_the_target(make_gate, monkeypatch):
    monkeypatch.setattr("capgate_kg.ledger.notifier.notify", lambda *_: None)
    gate = make_gate(webhook="http://127.0.0.1/never-called")
    shown = gate.approve(on(gate, "prod").id, "lead")
    assert shown["target"] == json.loads(shown["request_json"])["target"] == "prod"
    assert [entry["target"] for entry in gate.audit()] == ["prod", "prod"]
    with gate.ledger.reading() as transaction:
        assert "for 600 on prod." in transaction.query("SELECT record FROM capgate_notices")[0][0]


def test_a_budget_that_two_policies_import_lists_only_ones_own_holders(make_gate):
    make_gate(DESK + "ex:guest a cg:Agent ; cg:hasCapability ex:pay .").admit("guest", "pay", 5)
    assert spent(make_gate()) == {}


@pytest.fixture
def carried_over(make_gate, location, clocks, monkeypatch, tmp_path):
    # Each test has a copy of one ledger, which another's mark would show to have gone backwards.
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    dump = (Path(__file__).parent / "format-1.sql").read_text(encoding="utf-8")
    with connect(location) as connection:
        if is_postgres(location):
            connection.execute(dump.replace("WITHOUT ROWID", "").replace("INTEGER", "BIGINT"))
        else:
            connection.executescript(dump)
    clocks.wait(60)
    return make_gate()


def test_an_approval_from_format_1_runs_once_and_in_its_own_policy(carried_over, make_gate):
    def run(gate: Gate, target):
        args = {"amount": 600, "items": [True, None, {"a": 0.5}]}
        return gate.admit("bot", "refund", args=args, facts={"risk": 1}, target=target).status

    prod = make_gate(ELSEWHERE)
    assert (prod.requests(), run(prod, "a")) == ([], "held")
    assert [run(carried_over, target) for target in "aab"] == ["approved", "held", "held"]


def test_a_rejection_from_format_1_holds_at_every_target(carried_over):
    assert [on(carried_over, target, 700).status for target in "ab"] == ["rejected"] * 2


def test_a_waiting_call_from_format_1_takes_the_first_target_that_asks(carried_over):
    (waiting,) = carried_over.requests()
    first, second = (
        carried_over.admit("bot", "refund", args=waiting["args"], target=target) for target in "ab"
    )
    assert first.id == waiting["id"] != second.id
    assert [each["target"] for each in carried_over.requests()] == ["a", "b"]


def test_a_request_is_known_by_its_whole_id(gate):
    number = refund(gate, 600).id.partition("-")[0]
    with pytest.raises(UnknownId):
        gate.approve(f"{number}-00000000", "lead")


def test_an_approval_is_found_before_a_twin_that_still_waits(make_gate):
    gate, reads_less = make_gate(), make_gate(edited("$.facts.risk", "$.args.risk"))
    refund(reads_less, 600, facts={"risk": 1})
    second = approved(gate, facts={"risk": 2})
    assert refund(reads_less, 600, facts={"risk": 2}).id == second.id


def test_a_fact_read_only_for_the_one_served_makes_another_call(make_gate):
    gate = make_gate(
        DESK
        + """ex:G a cg:Guardrail ; cg:guards "pay" ; cg:appliesTo ex:bot ;
            cg:when [ cg:value "$.facts.tier" ; cg:atLeast 1 ] .
        ex:peer cg:hasCapability ex:pay ."""
    )
    for agent, acting_for in (("peer", "bot"), ("bot", None)):

        def pay(tier, agent=agent, acting_for=acting_for):
            return gate.admit(agent, "pay", 1, facts={"tier": tier}, acting_for=acting_for)

        gate.approve(pay(1).id, "chief")
        assert [pay(tier).status for tier in (2, 1)] == ["held", "approved"]


def test_a_fact_that_only_another_agent_reads_lifts_no_rejection(make_gate):
    gate = make_gate(
        """ex:bot a cg:Agent ; cg:hasCapability ex:pay .
        ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Once .
        ex:Once a cg:Budget ; cg:maxCalls 1 .
        ex:boss a cg:Human ; cg:hasCapability ex:all .
        ex:all a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*" .
        ex:other a cg:Agent ; cg:hasCapability ex:checked .
        ex:checked a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "pay" ;
            cg:check [ cg:value "$.facts.n" ; cg:atMost 5 ] ."""
    )
    first = gate.admit("bot", "pay")
    gate.reject(gate.admit("bot", "pay", facts={"n": 1}).id, "boss")
    gate.release(first.id)
    assert gate.admit("bot", "pay", facts={"n": 2}).status == "rejected"


@pytest.mark.parametrize("node", ["[]", "<#guest>"])
def test_an_agent_with_no_lasting_iri_keeps_its_answers_through_an_edit(make_gate, node):
    guest = f'{node} a cg:Agent ; cg:name "guest" ; cg:hasCapability ex:refund'
    gate, later = make_gate(f"{DESK} {guest} ."), make_gate(f"{DESK} {guest}, ex:pay .")
    approved(gate, agent="guest")
    gate.reject(refund(gate, 700, "guest").id, "lead")
    assert refund(make_gate(f"{ELSEWHERE} {guest} ."), 600, "guest").status == "held"
    assert [refund(later, n, "guest").status for n in (600, 700)] == ["approved", "rejected"]


def test_with_no_lasting_iri_at_all_only_the_very_policy_shares_an_approval(make_gate):
    policy = """<#bot> a cg:Agent ; cg:hasCapability <#pay> .
        <#pay> a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit %d .
        <#boss> a cg:Human ; cg:hasCapability <#all> .
        <#all> a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "pay" ."""
    make_gate(policy % 1).approve(make_gate(policy % 1).admit("bot", "pay", 9).id, "boss")
    statuses = [make_gate(policy % limit).admit("bot", "pay", 9).status for limit in (2, 1)]
    assert statuses == ["held", "approved"]


def test_a_spec_is_known_by_its_agents_id(location):
    def load(id, limit):
        spec = {"id": id, "capabilities": [{"type": "pay", "limit": limit}]}
        return Gate.load(spec_document(spec), ledger=location)

    with load("bot", 5) as first, load("bot", 6) as later, load("other", 5) as other:
        held = first.admit("bot", "pay", 9)
        assert (later.admit("bot", "pay", 9).id, other.requests()) == (held.id, [])
