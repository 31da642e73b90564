"""Who could approve, how a grant reached its holder, and what a misspelt name may have meant."""

import pytest

from capgate_kg.decision.request import Request
from tests.differential.books import ListBooks

POLICY = """
ex:Clerk a cg:Role ; cg:hasCapability ex:refund, ex:publish, ex:pay, ex:wire .
ex:Team a cg:Role ; cg:hasRole ex:Clerk .
ex:Detour a cg:Role ; cg:hasRole ex:Team .
ex:Finance a cg:Role ; cg:grantedLevel cg:Supervisor ; cg:hasCapability ex:Large .

ex:support-bot a cg:Agent ; cg:hasRole ex:Detour, ex:Team .
ex:child a cg:Agent ; cg:actsFor ex:support-bot ; cg:hasCapability ex:refund .
ex:strong-bot a cg:Agent ; cg:hasRole ex:Finance .
ex:clerk a cg:Human ; cg:hasRole ex:Clerk .
ex:a-boss a cg:Human ; cg:hasRole ex:Finance ; cg:grantedLevel cg:Admin .
ex:h1 a cg:Human ; cg:name "zoë" ; cg:hasRole ex:Finance .
ex:h2 a cg:Human ; cg:name "yan" ; cg:hasRole ex:Finance .
ex:junior a cg:Human ; cg:hasCapability ex:Large .
ex:barred a cg:Human ; cg:hasRole ex:Finance .
ex:deputy a cg:Human ; cg:hasRole ex:Finance ; cg:actsFor ex:clerk .
ex:retired a cg:Human ; cg:hasRole ex:Finance ; cg:validUntil "2020-01-01T00:00:00Z"^^xsd:dateTime .

ex:refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 500 ; cg:unit "USD" .
ex:Large a cg:Capability ; cg:covers "refund" ; cg:authorizationLevel cg:Supervisor ;
    cg:limit 5000 ; cg:unit "USD" .
ex:publish a cg:Capability ; cg:authorizationLevel cg:Public .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.args.payee" ; cg:oneOf "acme" ] .
ex:wire a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Once .
ex:Once a cg:Budget ; cg:maxCalls 1 .
ex:Bar a cg:Prohibition ; cg:forbids "refund" ; cg:appliesTo ex:barred .
ex:Ask a cg:Guardrail ; cg:guards "publish" .
"""
FINANCE = ["yan Supervisor", "zoë Supervisor", "a-boss Admin"]


@pytest.mark.parametrize(
    ("agent", "name", "fields", "expected"),
    [
        ("support-bot", "refund", {"amount": 5000}, FINANCE),
        ("support-bot", "refund", {"amount": 5001}, []),
        ("support-bot", "refund", {"amount": 600, "acting_for": "clerk"}, FINANCE),
        (
            *("support-bot", "refund", {"amount": 600, "at": "2019-01-01T00:00:00Z"}),
            ["retired Supervisor", *FINANCE],
        ),
        ("yan", "refund", {"amount": 600, "acting_for": "clerk"}, FINANCE[1:]),
        ("support-bot", "publish", {}, ["clerk Public"]),
        ("support-bot", "refund", {"amount": 500}, []),
        ("barred", "refund", {"amount": 600}, []),
    ],
)
def test_approvers_are_the_other_humans_who_would_be_allowed(gate, agent, name, fields, expected):
    approvers = gate.approvers(gate.authorize(agent, name, **fields))
    assert [f"{each['name']} {each['level']}" for each in approvers] == expected


def test_a_human_whose_budget_is_spent_cannot_approve(gate):
    books = ListBooks()
    books.record(gate.decide(Request("support-bot", "wire"), books))
    held = gate.decide(Request("support-bot", "wire"), books)
    assert gate.approvers(held, books) == [{"name": "clerk", "level": "Public"}]
    books.record(gate.decide(Request("clerk", "wire"), books))
    assert gate.approvers(held, books) == []


@pytest.mark.parametrize(
    ("name", "amount", "needs"),
    [
        ("refund", 6000, 'covers "refund" and has no limit or budget below 6000 USD'),
        ("refund", None, 'covers "refund" and needs no amount'),
        ("pay", None, 'covers "pay" and has no check that this call fails'),
    ],
)
def test_with_no_approver_the_note_says_what_it_would_take(gate, name, amount, needs):
    report = gate.report(gate.authorize("support-bot", name, amount))
    assert (report["decision"], report["approvers"]) == ("escalate", [])
    assert report["note"].startswith("nobody in this policy can approve this")
    assert f"{needs} (the nearest, " in report["note"]


@pytest.mark.parametrize(("agent", "who"), [("support-bot", "a"), ("yan", "another")])
def test_the_note_tells_a_human_that_it_takes_another(gate, agent, who):
    assert f"take {who} cg:Human" in gate.report(gate.authorize(agent, "refund", 6000))["note"]


@pytest.mark.parametrize(
    ("agent", "acting_for", "judged"),
    [
        ("child", "support-bot", ["child", "support-bot"]),
        ("child", "child", ["child", "support-bot"]),
        ("support-bot", "child", ["support-bot", "child"]),
        ("child", "deputy", ["child", "support-bot", "deputy", "clerk"]),
    ],
)
def test_a_principal_in_both_chains_is_judged_once(gate, agent, acting_for, judged):
    decision = gate.authorize(agent, "refund", 6000, acting_for=acting_for)
    assert [finding.details.get("principal", agent) for finding in decision.findings] == judged


@pytest.mark.parametrize(("agent", "amount"), [("clerk", 5), ("clerk", 600), ("barred", 5)])
def test_otherwise_there_is_no_note(gate, agent, amount):
    assert "note" not in gate.report(gate.authorize(agent, "refund", amount))


@pytest.mark.parametrize(
    ("agent", "routes"),
    [
        ("yan", [["yan", "Finance", "Large"]]),
        ("child", [["child", "refund"], ["support-bot", "Team", "Clerk", "refund"]]),
        ("barred", []),
        ("nobody", []),
    ],
)
def test_granted_through_takes_the_shortest_route_for_each_link(gate, agent, routes):
    assert gate.granted_through(gate.authorize(agent, "refund", 5)) == routes


@pytest.mark.parametrize(
    ("agent", "name", "acting_for", "meant"),
    [
        ("Suport-Bot", "refund", None, "support-bot"),
        ("support-bot", "refund", "clerck", "clerk"),
        ("support-bot", "refnud", None, "refund"),
        ("strong-bot", "Large", None, "refund"),
        ("https://example.org/a/long/way#clerk", "refund", None, "clerk"),
        ("support-bot", "Large", None, None),
        ("support-bot", "launch", None, None),
        ("strong-bot", "publsh", None, None),
        ("Financ", "refund", None, None),
        ("support-bot", "refund", None, None),
    ],
)
def test_a_spelling_hint_names_a_principal_or_something_held(gate, agent, name, acting_for, meant):
    decision = gate.authorize(agent, name, 5, acting_for=acting_for)
    assert gate.spelling_hint(decision) == (meant and f"did you mean {meant}?")
    assert "did you mean" not in str(gate.report(decision))
