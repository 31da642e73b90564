"""Each way to widen is caught, and each harmless edit passes."""

import pytest

from capgate_kg import RequestError
from tests.questions.gates import gate_of

BASE = """
ex:boss a cg:Human ; cg:hasCapability ex:Lead .
ex:peer a cg:Human ; cg:hasCapability ex:Lead .
ex:bot a cg:Agent ; cg:hasRole ex:Clerk ; cg:actsFor ex:boss ; ex:team "sales" ;
    cg:validUntil "2040-01-01T00:00:00Z"^^xsd:dateTime .
ex:Clerk a cg:Role ; cg:grantedLevel ex:Junior ; cg:grantedResource ex:Bank ;
    cg:hasCapability ex:Pay, ex:Read, ex:Wipe, ex:Ship, ex:Extra .
ex:Junior a cg:Level ; cg:rank 5 .
ex:Lead a cg:Capability ; cg:covers "pay", "read_*", "wipe", "ship" ;
    cg:authorizationLevel cg:Public ; cg:budget ex:Calls .
ex:Calls a cg:Budget ; cg:maxCalls 1000 .
ex:Pay a cg:Capability ; cg:covers "pay" ; cg:authorizationLevel cg:Public ;
    cg:limit 500 ; cg:unit "USD" ; cg:amountFrom "$.args.sum" ; cg:onlyArgs "sum", "to" ;
    cg:budget ex:Daily ; cg:check [ cg:value "$.args.to" ; cg:oneOf ex:Payees ] .
ex:Daily a cg:Budget ; cg:limit 1000 ; cg:unit "USD" ; cg:window "P1D"^^xsd:dayTimeDuration ;
    cg:shared true .
ex:Payees a cg:Set ; cg:member "acme", "globex" .
ex:Read a cg:Capability ; cg:covers "read_f*" ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:value "$.facts.team" ; cg:oneOf [ cg:own ex:team ] ] .
ex:Wipe a cg:Capability ; cg:covers "wipe" ; cg:authorizationLevel cg:User .
ex:Ship a cg:Capability ; cg:covers "ship" ; cg:authorizationLevel cg:Public ; cg:requires ex:Dock .
ex:Extra a cg:Capability ; cg:covers "extra" ; cg:authorizationLevel cg:Public .
ex:NoSecrets a cg:Prohibition ; cg:forbids "READ_FILE_secret*" ; cg:appliesTo ex:Clerk .
ex:Big a cg:Guardrail ; cg:guards "pay" ; cg:when [ cg:value "$.args.sum" ; cg:atLeast 400 ] .
"""
BOSS_PAYS_ANYTHING = 'cg:covers "pay", "read_*", "wipe", "ship"'

WIDENINGS = {
    "level": ("cg:grantedLevel ex:Junior", "cg:grantedLevel cg:User"),
    "rank": ("cg:rank 5", "cg:rank 15"),
    "resource": ("cg:grantedResource ex:Bank", "cg:grantedResource ex:Bank, ex:Dock"),
    "set": ('"acme", "globex"', '"acme", "globex", "evil"'),
    "own value": ('ex:team "sales"', 'ex:team "sales", "hr"'),
    "delegation dropped": ("cg:actsFor ex:boss ;", ""),
    "delegator gains": (BOSS_PAYS_ANYTHING, BOSS_PAYS_ANYTHING + ', "extra"'),
    "renamed": ("ex:bot a cg:Agent", 'ex:bot a cg:Agent ; cg:name "robot"'),
    "human": ("ex:bot a cg:Agent", "ex:bot a cg:Human"),
    "unit": ('"USD"', '"EUR"'),
    "amountFrom": ('cg:amountFrom "$.args.sum" ;', ""),
    "onlyArgs": ('"sum", "to"', '"sum", "to", "bcc"'),
    "date": ("2040-01-01", "2041-01-01"),
    "pattern": ('"read_f*"', '"read_*"'),
    "scope becomes check": ('cg:when [ cg:value "$.facts', 'cg:check [ cg:value "$.facts'),
    "absent passes": ("cg:oneOf ex:Payees", "cg:oneOf ex:Payees ; cg:ifAbsent true"),
    "prohibition narrowed": ("_secret*", "_secret_*"),
    "prohibition moved": ("cg:appliesTo ex:Clerk", "cg:appliesTo ex:peer"),
    "exception": ("cg:appliesTo ex:Clerk", "cg:appliesTo ex:Clerk, ex:peer ; cg:except ex:bot"),
    "prohibition softened": ("cg:Prohibition ; cg:forbids", "cg:Guardrail ; cg:guards"),
    "guardrail narrowed": ("cg:atLeast 400", "cg:atLeast 450"),
    "budget raised": ("cg:limit 1000", "cg:limit 2000"),
    "window shortened": ('"P1D"', '"PT1H"'),
    "budget renamed": ("ex:Daily", "ex:Daily2"),
    "budget unshared": ("cg:shared true", "cg:shared false"),
    "budget split": ("cg:shared true", 'cg:shared true ; cg:per "$.args.to"'),
    "budget dropped": ("cg:budget ex:Daily ;", ""),
}
HARMLESS = {
    "limit lowered": ("cg:limit 500", "cg:limit 50"),
    "budget lowered": ("cg:limit 1000", "cg:limit 900"),
    "window lengthened": ('"P1D"', '"P7D"'),
    "check added": ("cg:check [", 'cg:check [ cg:value "$.facts.ok" ; cg:oneOf true ], ['),
    "set shrunk": ('"acme", "globex"', '"acme"'),
    "guardrail widened": ("cg:atLeast 400", "cg:atLeast 100"),
    "guardrail hardened": ("cg:Guardrail ; cg:guards", "cg:Prohibition ; cg:forbids"),
    "prohibition widened": ("READ_FILE_secret*", "read_file*"),
    "pattern narrowed": ('"read_f*"', '"read_file", "read_fo*"'),
    "ends sooner": ("2040-01-01", "2039-01-01"),
}
NO_CHANGE = {
    "comment": ("ex:Pay a cg:Capability", '# New.\nex:Pay a cg:Capability ; rdfs:comment "Pays."'),
    "spelling": ("cg:limit 500", "cg:limit 500.0"),
    "capability renamed": ("ex:Wipe", "ex:Erase"),
    "prohibition renamed": ("ex:NoSecrets", "ex:Secrecy"),
    "set inlined": ("cg:oneOf ex:Payees", 'cg:oneOf "globex", "acme"'),
    "into a role": (
        "ex:boss a cg:Human ; cg:hasCapability",
        "ex:boss a cg:Human ; cg:hasRole ex:Chief . ex:Chief a cg:Role ; cg:hasCapability",
    ),
    "held back by the delegator": ('cg:covers "extra"', 'cg:covers "extra", "more"'),
}


@pytest.fixture(scope="module")
def base():
    return gate_of(BASE)


def after(edit):
    assert edit[0] in BASE
    return gate_of(BASE.replace(*edit))


def changes(report, effect):
    return [change for change in report["changes"] if change["effect"] == effect]


@pytest.mark.parametrize("edit", WIDENINGS.values(), ids=WIDENINGS)
def test_a_widening_comes_with_a_witness(base, edit):
    new = after(edit)
    report = base.diff(new)
    found = [c for c in changes(report, "widens") if {"bot", "robot"} & set(c["principals"])]
    assert report["may_widen"] and found
    witness = found[0]["witness"]
    if witness["used_up"] is None:
        verdicts = [gate.authorize(**witness["request"]).verdict for gate in (base, new)]
        assert verdicts == [witness["old"], witness["new"]]


@pytest.mark.parametrize("edit", HARMLESS.values(), ids=HARMLESS)
def test_a_narrowing_passes_and_is_shown(base, edit):
    report = base.diff(after(edit))
    assert not report["may_widen"] and changes(report, "narrows")


@pytest.mark.parametrize("edit", NO_CHANGE.values(), ids=NO_CHANGE)
def test_an_edit_that_changes_no_verdict_shows_nothing(base, edit):
    assert base.diff(after(edit))["changes"] == []


def test_acting_for_a_twin_moves_spending_to_another_pot(base):
    assert base.diff(after(("cg:actsFor ex:boss", "cg:actsFor ex:peer")))["may_widen"]


def test_a_new_nearest_candidate_that_spares_a_pot_may_widen():
    old = """
    ex:bot a cg:Agent ; cg:hasCapability ex:B, ex:C .
    ex:B a cg:Capability ; cg:covers "pay" ; cg:authorizationLevel cg:Public ; cg:budget ex:Pot .
    ex:C a cg:Capability ; cg:covers "pay" ; cg:authorizationLevel cg:Public ; cg:limit 5 .
    ex:Pot a cg:Budget ; cg:maxCalls 3 .
    """
    (change,) = gate_of(old).diff(gate_of(old.replace("ex:C", "ex:A")))["changes"]
    assert change["effect"] == "may-widen" and "budget Pot" in change["text"]


def test_a_number_on_a_blocklist_lets_other_numbers_through():
    old = """
    ex:bot a cg:Agent ; cg:hasCapability ex:pay .
    ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ;
        cg:check [ cg:value "$.args.to" ; cg:noneOf "evil" ] .
    """
    assert gate_of(old).diff(gate_of(old.replace('"evil"', '"evil", 13')))["may_widen"]
    assert not gate_of(old).diff(gate_of(old.replace('"evil"', '"evil", "worse"')))["may_widen"]


def test_principals_of_equal_authority_are_compared_and_listed_once():
    agents = "".join(f"ex:a{n} a cg:Agent ; cg:hasRole ex:R .\n" for n in range(300))
    old = f"""{agents} ex:R a cg:Role ; cg:hasCapability ex:pay .
    ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 5 ."""
    steps = []
    new = gate_of(old.replace("limit 5", "limit 6"))
    (change,) = gate_of(old).diff(new, progress=lambda *step: steps.append(step))["changes"]
    assert len(change["principals"]) == 300 and steps == [(1, 1)]
    assert change["text"] == "pay: the limit was 5, is now 6"


def test_replay_lists_the_flips(base):
    new = after(WIDENINGS["level"])
    requests = [
        {"agent": "bot", "capability": "ship"},
        {"agent": "bot", "capability": "wipe", "expect": "escalate"},
    ]
    (flip,) = base.replay(new, requests)
    assert (flip["index"], flip["effect"], flip["new"]) == (1, "widens", "allow")
    with pytest.raises(RequestError, match="unknown key"):
        base.replay(new, [{"agent": "bot", "capability": "wipe", "amout": 1}])


CHECKED = """
ex:bot a cg:Agent ; cg:hasCapability ex:send . ex:Nobody a cg:Set .
ex:send a cg:Capability ; cg:authorizationLevel cg:Public ; cg:check [ cg:value "$.args.to" ; %s ] .
"""
FORBIDDEN = """
ex:bot a cg:Agent ; cg:hasCapability ex:send . ex:Nobody a cg:Set .
ex:send a cg:Capability ; cg:authorizationLevel cg:Public .
ex:No a cg:Prohibition ; cg:forbids "send" ; cg:when [ cg:value "$.args.to" ; %s ] .
"""


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ('cg:host "*.example.org"', 'cg:host "*.api.example.org", "WWW.example.org"'),
        ('cg:host "example.org"', 'cg:oneOf "https://example.org/a"'),
        ('cg:mailDomain "example.org"', 'cg:oneOf "a@example.org", "b@example.org"'),
        ('cg:like "INV-*"', 'cg:oneOf "INV-1"'),
    ],
)
def test_a_test_that_passes_less_is_proved_to(wide, narrow):
    for policy, before, after in ((CHECKED, wide, narrow), (FORBIDDEN, narrow, wide)):
        old, new = gate_of(policy % before), gate_of(policy % after)
        assert not old.diff(new)["may_widen"] and new.diff(old)["may_widen"]


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ('cg:host "*.example.org"', 'cg:host "example.org"'),
        ('cg:host "*.example.org"', 'cg:host "badexample.org"'),
        ('cg:like "6*"', 'cg:oneOf "600"'),
        ('cg:like "a*"', 'cg:oneOf "a", [ cg:from "$.args.other" ]'),
        ('cg:under "/srv"', 'cg:oneOf "/srv/link"'),
    ],
)
def test_a_test_that_only_seems_to_pass_less_is_not(wide, narrow):
    assert gate_of(CHECKED % wide).diff(gate_of(CHECKED % narrow))["may_widen"]


@pytest.mark.parametrize(
    "spellings",
    [
        ('cg:under "/srv/work"', 'cg:under "/srv/work/"'),
        ('cg:mailDomain "example.org"', 'cg:mailDomain "Example.ORG"'),
        ('cg:host "example.org"', 'cg:host "Example.org."'),
    ],
)
def test_another_spelling_of_an_operand_is_no_change(spellings):
    old, new = (gate_of(CHECKED % each) for each in spellings)
    assert old.diff(new)["changes"] == []


def test_the_first_entry_of_a_blocklist_does_not_widen():
    old = CHECKED % "cg:noneOf ex:Nobody"
    assert not gate_of(old).diff(gate_of(old + 'ex:Nobody cg:member "evil" .'))["may_widen"]
