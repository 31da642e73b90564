"""Remedies are the least change, and their Turtle can be pasted."""

from datetime import UTC, datetime, timedelta

import pytest

from capgate_kg import Gate
from capgate_kg.decision.checks import checks_of
from tests.questions import clinic
from tests.questions.gates import gate_of
from tests.support import write_policy

POLICY = """
ex:boss a cg:Human ; cg:hasCapability ex:Pay, ex:Wipe .
ex:bot a cg:Agent ; cg:actsFor ex:boss ; cg:grantedLevel cg:Public ;
    cg:hasCapability ex:Pay, ex:Wipe, ex:Mail .
ex:solo a cg:Agent ; cg:hasCapability ex:Wipe, ex:Burn, ex:Mail .
ex:Pay a cg:Capability ; cg:covers "pay" ; cg:authorizationLevel cg:Public ; cg:limit 500 ;
    cg:unit "USD" ; cg:amountFrom "$.args.lines[*]" .
ex:Wipe a cg:Capability ; cg:covers "wipe" ; cg:authorizationLevel cg:User ; cg:requires ex:Disk .
ex:Burn a cg:Capability ; cg:covers "burn" ; cg:authorizationLevel cg:User .
ex:Mail a cg:Capability ; cg:covers "mail" ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.args.to" ; cg:mailDomain "example.org" ] ,
        [ cg:value "$.facts.seen" ; cg:maxAge "P1DT1S"^^xsd:dayTimeDuration ; cg:ifAbsent true ] .
ex:NoDrop a cg:Prohibition ; cg:forbids "drop" .
ex:AskFirst a cg:Guardrail ; cg:guards "burn" .
"""


@pytest.fixture(scope="module")
def gate():
    return gate_of(POLICY)


def remedy_for(gate, *call, **parts):
    return gate.remedy(gate.authorize(*call, **parts))


def kinds(remedy):
    return [change["kind"] for change in remedy["changes"]]


def test_an_amount_is_lowered_where_it_is_read(gate):
    remedy = remedy_for(gate, "bot", "pay", args={"lines": [300, 300]})
    assert remedy["text"] == "lower the amount at $.args.lines[*] to 500 USD"
    assert remedy["changes"][0]["values"] == {"$.args.lines[*]": ["300", "200"]}


def test_every_link_gets_its_level_and_resource(gate):
    remedy = remedy_for(gate, "bot", "wipe")
    assert kinds(remedy) == ["level", "resource"] * 2
    assert gate_of(POLICY, remedy["turtle"]).authorize("bot", "wipe")


def test_a_level_that_would_open_another_name_is_not_given(gate):
    remedy = remedy_for(gate, "solo", "wipe")
    assert kinds(remedy) == ["new-capability"]
    assert "level-too-low" in gate_of(POLICY, remedy["turtle"]).authorize("solo", "burn").codes


def test_a_failed_check_is_opened_for_this_value_alone(gate):
    amended = gate_of(POLICY, remedy_for(gate, "solo", "mail", args={"to": "a@b.test"})["turtle"])
    assert amended.authorize("solo", "mail", args={"to": "a@b.test"})
    assert not amended.authorize("solo", "mail", args={"to": "c@b.test"})
    stale = {"seen": "2020-01-01T00:00:00Z"}
    assert not amended.authorize("solo", "mail", args={"to": "a@b.test"}, facts=stale)


@pytest.mark.parametrize(("name", "rule"), [("drop", "NoDrop"), ("burn", "AskFirst")])
def test_a_restriction_is_named_and_not_promised_away(gate, name, rule):
    remedy = remedy_for(gate, "solo", name)
    assert not remedy["allows"] and rule in remedy["text"]


@pytest.mark.parametrize(
    "text",
    ['x" . ex:solo cg:grantedLevel cg:Admin . ex:y ex:z "', "x> a <y", "a\\", "löschen", "#:/%"],
)
def test_a_requests_text_stays_text(gate, text):
    call = {"amount": 5, "unit": text, "args": {text: 1}}
    amended = gate_of(POLICY, remedy_for(gate, "solo", text, **call)["turtle"])
    decision = amended.authorize("solo", text, **call)
    assert decision and decision.granted_level == "Public"
    assert not amended.authorize("solo", text, **{**call, "amount": 6})


@pytest.mark.parametrize("name", ["*", "ec2:*", "x\ny", "a\u202eb", " x", "\ud800"])
def test_a_wildcard_or_hidden_character_is_never_granted(gate, name):
    remedy = remedy_for(gate, "solo", name)
    assert remedy["turtle"] is None and not remedy["allows"]


def test_a_spent_budget_gives_a_time_or_a_smaller_amount(tmp_path):
    path = write_policy(
        tmp_path,
        """
        ex:bot a cg:Agent ; cg:hasCapability ex:pay .
        ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Daily .
        ex:Daily a cg:Budget ; cg:limit 100 ; cg:window "P1D"^^xsd:dayTimeDuration .
        """,
    )
    gate = Gate.load(path, ledger=tmp_path / "ledger.db")
    assert gate.admit("bot", "pay", 70)
    remedy = remedy_for(gate, "bot", "pay", 50)
    until = datetime.fromisoformat(remedy["changes"][0]["until"])
    assert timedelta(hours=23) < until - datetime.now(UTC) <= timedelta(days=1, seconds=1)
    assert remedy["text"].endswith("when budget Daily has room\nor lower the amount to 30")


UNHELD = """
ex:new a cg:Agent .
ex:boss a cg:Human ; cg:hasCapability ex:Read, ex:refund .
ex:Read a cg:Capability ; cg:covers "read_*" ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:value "$.args.path" ; cg:under "/srv/work" ] .
ex:refund a cg:Capability ; cg:authorizationLevel cg:Admin .
"""


def test_a_new_capability_keeps_the_bounds_of_its_family_of_names():
    remedy = remedy_for(gate_of(UNHELD), "new", "read_file", args={"path": "/srv/work/a"})
    amended = gate_of(UNHELD, remedy["turtle"])
    assert amended.authorize("new", "read_file", args={"path": "/srv/work/a"})
    assert not amended.authorize("new", "read_file", args={"path": "/etc/shadow"})
    assert not amended.authorize("new", "read_mail", args={"path": "/srv/work/a"})


@pytest.mark.parametrize("unit", [None, "EUR"])
def test_a_call_for_an_amount_is_not_granted_any_amount(unit):
    amended = gate_of(UNHELD, remedy_for(gate_of(UNHELD), "new", "refund", 5, unit=unit)["turtle"])
    decision = amended.authorize("new", "refund", 5, unit=unit)
    assert decision and decision.granted_level == "Public"
    assert not amended.authorize("new", "refund", 6, unit=unit)


def test_with_too_little_to_go_on_the_nearest_capability_is_named():
    remedy = remedy_for(gate_of(UNHELD), "new", "read_file")
    assert not remedy["allows"] and "such as Read" in remedy["text"]


@pytest.fixture(scope="module")
def surgery():
    return gate_of(clinic.POLICY, data=clinic.DATA)


MONDAY = {"at": "2030-01-07T10:00:00Z"}
ORDER = {"cents": 9000, "in": "EUR"}
STEPS = [
    ("scribe", "chart", {"args": {"patient": "P1"}}, "in acting_for"),
    ("clerk", "order", {"args": {"patient": "P1", **ORDER}}, "to 50 EUR (written there as 5000)"),
    (
        "clerk",
        "order",
        {"args": {"patient": "P2", **ORDER}},
        "add a number to the data as cover/cap",
    ),
    ("clerk", "order", {"args": {"patient": "P7", **ORDER}}, "names no node of class Patient"),
    ("clerk", "repay", {"args": {"bill": 1, "sum": 5}}, "make the call in a session"),
    (
        "clerk",
        "repay",
        {"args": {"bill": 1, "sum": 5}, "history": {}},
        "first call get_bill in the",
    ),
    ("clerk", "move", {"args": {"patient": "P1"}, **MONDAY}, "change the call or the data so"),
    ("ben", "chart", {"args": {"patient": "P1"}}, "change the call or the data so"),
    ("clerk", "mial", {}, 'call "mail"'),
    ("clerk", "get-bill", {}, 'call "get_bill"'),
]


@pytest.mark.parametrize(("agent", "name", "parts", "words"), STEPS)
def test_no_grant_is_offered_in_place_of_a_step_that_is_missing(surgery, agent, name, parts, words):
    remedy = remedy_for(surgery, agent, name, **parts)
    assert words in remedy["text"] and remedy["turtle"] is None
    assert max(map(len, remedy["text"].splitlines())) < 250


def test_a_new_capability_keeps_the_rules_on_the_graph():
    policy = clinic.POLICY + 'ex:Move cg:check [ cg:value "$.args.by" ; cg:oneOf "bed" ] .'
    call = {"args": {"patient": "P2", "by": "chair"}, **MONDAY}
    remedy = remedy_for(gate_of(policy, data=clinic.DATA), "clerk", "move", **call)
    amended = gate_of(policy, remedy["turtle"], data=clinic.DATA)
    assert amended.authorize("clerk", "move", **call)
    assert not amended.authorize("clerk", "move", args={"patient": "P1", "by": "chair"}, **MONDAY)
    assert not amended.authorize("clerk", "move", args=call["args"], at="2030-01-06T10:00:00Z")


def test_the_checklist_shows_a_limit_from_the_graph_and_the_requester(surgery):
    order = surgery.authorize("clerk", "order", args={"patient": "P1", "cents": 900, "in": "EUR"})
    texts = [check.text for check in checks_of(order)]
    assert "amount 9 is within limit 50 EUR, from cover/cap of ThePatient" in texts
    chart = surgery.authorize("scribe", "chart", args={"patient": "P1"}, acting_for="ana")
    assert "acts for a human, ana" in [check.text for check in checks_of(chart)]
