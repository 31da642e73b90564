"""`diff` on rules that read the graph or a session, and on two versions of the data."""

import pytest

from tests.questions.clinic import DATA, POLICY
from tests.questions.gates import gate_of

PEOPLE = ["ana", "ben", "cai"]
# The edit, then who gains on which name, and words of the change. Undone, each only narrows.
WIDENINGS = {
    "a link": ("ex:within ex:north", "ex:within ex:north, ex:south", PEOPLE[1:], "chart", "bed1"),
    "a sub-property": (
        "ex:bed1 ex:within ex:north",
        "ex:near rdfs:subPropertyOf ex:within . ex:bed1 ex:near ex:south ; ex:within ex:north",
        PEOPLE[1:],
        "chart",
        "added: bed1 near south",
    ),
    "a flag": ("ex:flag ex:Secret", "ex:flag ex:Other", ["scribe"], "chart", "removed: p2 flag"),
    "a limit": ("ex:cap 50", "ex:cap 70", ["clerk"], "order", "added: basic cap 70"),
    "a nested value": ("ex:risk 3", "ex:risk 2", ["clerk"], "move", "drip risk 2"),
    "a grade": ("ex:grade 2", "ex:grade 3", [*PEOPLE, "porter"], "sign", "ana grade 3"),
    "a nested bound": ("cg:atMost 2", "cg:atMost 3", ["clerk"], "move", "at most 3"),
    "a nested list": ('"desk", "lab"', '"desk", "lab", "bank"', ["clerk"], "mail", "bank"),
    "hours": ("Mon-Fri 08:00", "Mon-Sat 08:00", ["clerk"], "move", "Mon-Sat"),
    "a guardrail's window": ("PT2H", "PT1H", ["clerk"], "mail", "recall web"),
    "no requester": ("cg:mustActFor true ;", "", ["scribe"], "chart", "act for a human"),
}
EITHER_WAY = {
    "a path": ("[ sh:zeroOrMorePath ex:within ]", "[ sh:zeroOrMorePath ex:bed ]"),
    "a key": ('ex:number "P1"', 'ex:number "P9"'),
    "an entity": ('"$.args.patient"', '"$.args.person"'),
    "the last look-up's window": ("PT20M", "PT50M"),
    "a zone": ("Europe/Oslo", "Asia/Tokyo"),
    "a join": ('"@.args.id"', '"@.args.ref"'),
    "a recalled name": ('cg:calls "browse"', 'cg:calls "get_bill"'),
    "a scale": ("cg:amountScale 0.01", "cg:amountScale 0.001"),
    "a unit's place": ('"$.args.in"', '"$.args.currency"'),
    "the requester": ("cg:actsFor ex:ana", "cg:actsFor ex:ben"),
}
HARMLESS = {
    "nothing": ("", ""),
    "a triple that no rule reads": ("ex:cap 50", 'ex:cap 50 ; rdfs:label "Basic"'),
    "a node that no call can name": ("ex:cap 50", "ex:cap 50 ; ex:flag ex:Secret"),
    "a value on the same side of its bound": ("ex:grade 4", "ex:grade 5"),
    "an entity's IRI": ("ex:ThePatient", "ex:TheCase"),
    "a recall's name": ("web", "net"),
}


@pytest.fixture(scope="module")
def base():
    return gate_of(POLICY, data=DATA)


def edited(old, new):
    assert old in POLICY + DATA
    return gate_of(POLICY.replace(old, new), data=DATA.replace(old, new))


def widening(old, new):
    report = old.diff(new)
    changes = [each for each in report["changes"] if "widen" in each["effect"]]
    assert report["may_widen"] == bool(changes)
    for witness in filter(None, (each["witness"] for each in report["changes"])):
        verdicts = [gate.authorize(**witness["request"]).verdict for gate in (old, new)]
        assert verdicts == [witness["old"], witness["new"]]
    return changes


@pytest.mark.parametrize("edit", WIDENINGS)
def test_a_widening_is_told_with_a_witness_and_its_undoing_only_narrows(base, edit):
    old, new, principals, name, words = WIDENINGS[edit]
    other = edited(old, new)
    changes = widening(base, other)
    assert sorted({each for change in changes for each in change["principals"]}) == principals
    assert all(change["names"] == [name] and words in change["text"] for change in changes)
    assert changes[0]["effect"] == "widens"
    assert widening(other, base) == []


@pytest.mark.parametrize("edit", EITHER_WAY)
def test_an_edit_that_moves_authority_is_never_passed(base, edit):
    other = edited(*EITHER_WAY[edit])
    forth, back = widening(base, other), widening(other, base)
    assert forth and back
    assert "widens" in {change["effect"] for change in forth + back}


@pytest.mark.parametrize("edit", HARMLESS)
def test_a_harmless_edit_changes_nothing(base, edit):
    assert base.diff(edited(*HARMLESS[edit]))["changes"] == []


def test_an_edit_elsewhere_leaves_the_graph_rules_alone(base):
    changes = base.diff(edited('"get_bill", "browse"', '"get_bill", "browse", "ping"'))["changes"]
    assert [(each["effect"], each["names"]) for each in changes] == [("widens", ["ping"])]


def test_a_name_that_passes_to_another_node_is_another_caller():
    policy = """
    ex:{} a cg:Agent ; cg:name "bot" ; cg:hasCapability ex:open .
    ex:open a cg:Capability ; cg:authorizationLevel cg:Public ;
        cg:when [ cg:about ex:door ; cg:some ex:keyHolder ; cg:is cg:Caller ] ."""
    old, new = (gate_of(policy.format(i), data="ex:door ex:keyHolder ex:b .") for i in "ab")
    assert [change["effect"] for change in widening(old, new)] == ["widens"]


def test_one_caller_does_not_stand_in_for_another():
    policy = """
    ex:boss a cg:Human ; cg:hasCapability ex:open .
    ex:bot a cg:Agent ; {} cg:hasCapability ex:open .
    ex:open a cg:Capability ; cg:authorizationLevel cg:Public ;
        cg:when [ cg:about ex:door ; cg:some ex:keyHolder ; cg:is cg:Caller ] ."""
    data = "ex:door ex:keyHolder ex:bot ."
    old, new = (gate_of(policy.format(link), data=data) for link in ("cg:actsFor ex:boss ;", ""))
    assert [change["effect"] for change in widening(old, new)] == ["widens"]


def test_a_key_that_is_no_longer_shared_widens(base):
    twins = gate_of(POLICY, data=DATA + 'ex:p3 a ex:Patient ; ex:number "P1" .')
    assert any("removed: p3" in each["text"] and each["witness"] for each in widening(twins, base))


def test_a_shorter_window_can_bring_back_an_earlier_look_up(base):
    def looked(paid, minute):
        at = f"2030-01-01T10:{minute}:00Z"
        return {"capability": "get_bill", "args": {"id": 1}, "result": {"paid": paid}, "at": at}

    history = {"calls": [looked(9, 29), looked(0, 15)]}  # The clock stepped back.
    call = {"args": {"bill": 1, "sum": 9}, "at": "2030-01-01T10:30:00Z", "history": history}
    shorter = edited("PT20M", "PT5M")
    assert not base.authorize("clerk", "repay", **call)
    assert shorter.authorize("clerk", "repay", **call)
    assert "recall bill, the window was 20 minutes" in widening(base, shorter)[0]["text"]


def test_an_own_text_is_compared():
    policy = """
    ex:bot a cg:Agent ; ex:until "{}" ; cg:hasCapability ex:book .
    ex:book a cg:Capability ; cg:authorizationLevel cg:Public ;
        cg:check [ cg:value "$.args.day" ; cg:before [ cg:own ex:until ] ] ."""
    old, new = (gate_of(policy.format(f"{year}-01-01T00:00:00Z")) for year in (2030, 2031))
    assert widening(old, new) and not widening(new, old)


def test_a_shorter_window_narrows_a_check_that_some_call_was_made():
    policy = """
    ex:bot a cg:Agent ; cg:hasCapability ex:test, ex:ship .
    ex:test a cg:Capability ; cg:authorizationLevel cg:Public .
    ex:runs a cg:Recall ; cg:calls "test" ; cg:window "{}"^^xsd:dayTimeDuration .
    ex:ship a cg:Capability ; cg:authorizationLevel cg:Public ;
        cg:check [ cg:some "$.earlier.runs[*].status" ; cg:oneOf "succeeded" ] ."""
    old, new = (gate_of(policy.format(window)) for window in ("PT2H", "PT1H"))
    assert [change["effect"] for change in old.diff(new)["changes"]] == ["narrows"]
