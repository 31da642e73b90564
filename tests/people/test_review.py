"""What the policy alone says of people."""

import random

import pytest

from capgate_kg.decision.request import Request
from tests.differential.books import ListBooks
from tests.differential.compare import policy_of
from tests.differential.generate import random_edit, random_request
from tests.differential.people import random_entries
from tests.people.support import CHIEF, TEAM, edited
from tests.questions.gates import gate_for, gate_of

NOT_LENT = edited('cg:grantableBy ex:Manager ; cg:maxDuration "PT8H"^^xsd:dayTimeDuration', "")
FORBIDS = 'ex:No a cg:Prohibition ; cg:forbids "restart" .'
EDITS = {
    "cg:approvals was 3, is now 2": (edited("approvals 2", "approvals 3"), TEAM, "widens"),
    "cg:approvals was 2, is now none": (TEAM, edited("; cg:approvals 2", ""), "widens"),
    "cg:independent was true, is now false": (TEAM, edited("cg:independent true", ""), "widens"),
    "Large: cg:independent was true": (TEAM + "ex:Large cg:independent true .", TEAM, "widens"),
    "OnCall can now be lent by holders of Manager": (NOT_LENT, TEAM, "widens"),
    "was 8 hours, is now 9 hours": (TEAM, edited("PT8H", "PT9H"), "widens"),
    "can now lend role OnCall": (TEAM, TEAM + "ex:OnCall cg:grantableBy ex:Staff .", "widens"),
    "on loan: gains Any": (
        TEAM + CHIEF,
        TEAM + CHIEF + "ex:Operator cg:hasCapability ex:Any .",
        "may-widen",
    ),
    "with OnCall on loan": (TEAM + FORBIDS, TEAM, "may-widen"),
    "no longer acts for": (TEAM, edited("cg:actsFor ex:ann ;", ""), "may-widen"),
}


@pytest.mark.parametrize("words", EDITS)
def test_diff_sees_it_widen_and_its_undoing_narrow(words):
    *texts, effect = EDITS[words]
    old, new = map(gate_of, texts)
    changes = old.diff(new)["changes"]
    assert any(words in it["text"] and it["effect"] == effect for it in changes), changes
    # Where a capability stops being the nearest, a small refund no longer draws on its budget.
    undone = [it for it in new.diff(old)["changes"] if "drew on budget" not in it["text"]]
    assert {it["effect"] for it in undone} <= {"narrows", "may-narrow"}, undone
    assert new.diff(old)["may_widen"] is ("is now none" in words)
    assert new.diff(new)["changes"] == []


def test_where_diff_finds_no_widening_no_loan_or_vote_shows_one():
    proofs = 0
    for seed in range(60):
        rng, before = random.Random(f"edit {seed}"), policy_of(seed, people=True)
        after = random_edit(rng, policy_of(seed, people=True))
        rule = rng.choice(list(after.capabilities.values()))
        rule.approvals, rule.independent = rng.choice([2, 3]), rng.choice([rule.independent, True])
        old, new = gate_for(before), gate_for(after)
        if old.diff(new)["may_widen"]:
            continue
        proofs += 1
        for _ in range(60):
            fields, books = random_request(rng, after), ListBooks()
            roster = random_entries(rng, after).roster(fields)
            books.roster = lambda _chain=None, roster=roster: roster
            was, now = (gate.decide(Request(**fields), books) for gate in (old, new))
            order = ["deny", "escalate", "allow"].index
            assert order(now.verdict) <= order(was.verdict), (seed, fields)
            if now.verdict == was.verdict:
                gained = {h["name"] for h in new.approvers(now, books)}
                assert gained <= {h["name"] for h in old.approvers(was, books)}, (seed, fields)
    assert proofs >= 10


@pytest.mark.parametrize(
    ("policy", "codes"),
    [
        (TEAM, set()),
        (edited("approvals 2", "approvals 4"), {"too-few-approvers"}),
        (edited("ex:boss a cg:Human", "ex:boss a cg:Agent"), {"no-lender"}),
        (TEAM + CHIEF + "ex:chief cg:hasRole ex:Staff .", {"void-bound"}),
    ],
)
def test_lint(policy, codes):
    assert {each.code for each in gate_of(policy).lint()} == codes


def test_the_terms_are_put_into_words():
    gate = gate_of(TEAM)
    large = next(it for it in gate.what_can("bot")["capabilities"] if it["capability"] == "Large")
    assert (large["status"], "needs the approval of 2 humans" in large["terms"]) == (
        "escalates",
        True,
    )
    passage = gate.lookup("merge", "coder")[0]["text"]
    assert "with no part in the call" in passage
    assert passage.endswith("authority: bob, cy.")
    details = {node["name"]: node["details"] for node in gate.graph_view()["nodes"]}
    assert details["OnCall"][-1] == "can be lent by holders of Manager for at most 8 hours"
    remedy = gate.remedy(gate.authorize("bot", "refund", args={"amount": 5000}))
    assert "get the approval of 2 humans" in remedy["text"]
    assert remedy["turtle"] is None


@pytest.mark.parametrize(
    ("agent", "typed", "advice"),
    [
        ("bot", "refind", 'call "refund"'),
        ("bot", "rfnd", 'call "refund"'),
        ("coder", "marge", 'call "merge"'),
        ("coder", "refnd", 'call "refund"'),
        ("bot", "deploy", "give bot a new capability"),
    ],
)
def test_a_remedy_does_not_grant_a_typo(make_gate, agent, typed, advice):
    gate = make_gate(TEAM)
    assert gate.remedy(gate.authorize(agent, typed))["text"].startswith(advice)
