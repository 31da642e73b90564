"""What reaches an agent quotes no value that it did not supply."""

import json
import pickle

import pytest

from capgate_kg import Admission, Decision, Denied, Escalated, Gate
from capgate_kg.decision.findings import report_for_agent
from tests.support import write_policy

SECRET = 481516
FACTS = {"otp": str(SECRET), "n": SECRET, "list": [SECRET, 1], "bad": f"${SECRET}"}
ARGS = {"code": "111", "n": 999999}


def gate_with(tmp_path, terms="", rest=""):
    turtle = f"""
        ex:bot a cg:Agent ; cg:hasCapability ex:act .
        ex:other a cg:Agent ; cg:hasCapability ex:act .
        ex:act a cg:Capability ; cg:authorizationLevel cg:Public ; {terms} . {rest}"""
    return Gate.load(write_policy(tmp_path, turtle))


CONDITIONS = [
    'cg:value "$.facts.otp" ; cg:oneOf [ cg:from "$.args.code" ]',
    'cg:value "$.facts.otp" ; cg:mailDomain "example.org"',
    'cg:value "$.args.n" ; cg:atMost [ cg:from "$.facts.n" ]',
    'cg:every "$.facts.list[*]" ; cg:atMost 5',
    'cg:some "$.facts.list[*]" ; cg:oneOf 7',
    'cg:not [ cg:value "$.facts.n" ; cg:atLeast 5 ]',
    'cg:anyOf [ cg:value "$.facts.n" ; cg:atMost 5 ], [ cg:value "$.args.n" ; cg:atMost 5 ]',
]
RULES = [
    *((f"cg:{place} [ {each} ]", "") for each in CONDITIONS for place in ("check", "when")),
    *(
        ("", f'ex:no a cg:{kind} ; cg:{verb} "act" ; cg:when [ cg:not [ {each} ] ] .')
        for each in CONDITIONS
        for kind, verb in (("Prohibition", "forbids"), ("Guardrail", "guards"))
    ),
    ('cg:amountFrom "$.facts.n" ; cg:limit 5', ""),
    ('cg:amountFrom "$.facts.bad" ; cg:limit 5', ""),
    ('cg:amountFrom "$.facts.n" ; cg:budget ex:pot', "ex:pot a cg:Budget ; cg:limit 5 ."),
]


@pytest.mark.parametrize(("terms", "rest"), RULES)
def test_a_fact_is_shown_to_people_and_not_to_the_agent(tmp_path, terms, rest):
    gate = gate_with(tmp_path, terms, rest)
    admission = gate.admit("bot", "act", args=ARGS, facts=FACTS)
    assert str(SECRET) in json.dumps(admission.to_dict())

    told = admission.for_agent()
    assert (told.verdict, told.codes, told.id) == (admission.verdict, admission.codes, admission.id)
    plan = gate.plan([{"agent": "bot", "capability": "act", "args": ARGS, "facts": FACTS}])
    reports = [told.to_dict(), report_for_agent(gate.report(admission)), report_for_agent(plan)]
    assert str(SECRET) not in json.dumps(reports)

    with pytest.raises((Denied, Escalated)) as refusal:
        gate.guard("bot", "act", facts=FACTS)(lambda code, n: None)(**ARGS)
    assert str(SECRET) not in str(refusal.value)


def test_an_allow_does_not_quote_an_amount_that_is_a_fact(tmp_path):
    gate = gate_with(tmp_path, 'cg:amountFrom "$.facts.n" ; cg:limit 999999')
    decision = gate.authorize("bot", "act", facts=FACTS)
    assert decision.reasons == ("bot holds act, and the amount is within limit 999999",)


def test_the_agent_still_learns_its_own_values_and_the_bounds(tmp_path):
    gate = gate_with(tmp_path, 'cg:check [ cg:value "$.args.n" ; cg:atMost 5 ]')
    (reason,) = gate.authorize("bot", "act", args=ARGS).for_agent().reasons
    assert reason == "Condition false: $.args.n is 999999, which is not at most 5"


@pytest.mark.parametrize(("shared", "shown"), [("true", False), ("false", True)])
def test_only_its_own_spending_is_shown(tmp_path, shared, shown):
    budget = f"ex:pot a cg:Budget ; cg:limit 100 ; cg:shared {shared} ."
    gate = gate_with(tmp_path, "cg:budget ex:pot", budget)
    assert gate.admit("bot" if shown else "other", "act", 77)
    assert (
        "77" in str(gate.authorize("bot", "act", 50).for_agent().to_dict()["findings"])
    ) is shown


def test_an_answer_survives_json_and_pickling_and_cannot_be_changed(tmp_path):
    gate = gate_with(tmp_path, f"cg:check [ {CONDITIONS[0]} ]")
    for kind, ask in ((Decision, gate.authorize), (Admission, gate.admit)):
        answer = ask("bot", "act", args=ARGS, facts=FACTS)
        for copy in (kind.from_dict(answer.to_dict()), pickle.loads(pickle.dumps(answer))):
            assert type(copy) is kind
            assert (copy.to_dict(), copy.codes) == (answer.to_dict(), {"check-failed"})
        for name in ("verdict", "reasons", "status"):
            with pytest.raises(AttributeError):
                setattr(answer, name, "allow")
