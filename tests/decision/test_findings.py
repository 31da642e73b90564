"""What a decision says: the words, the rule and the values compared."""

import json

import pytest

from capgate_kg.decision.request import Request
from tests.differential.books import ListBooks

EX = "https://example.org/test#"
POLICY = """
ex:bot a cg:Agent ; cg:grantedLevel cg:User ; cg:hasCapability ex:refund, ex:restart, ex:export,
    ex:cart, ex:pay, ex:strict, ex:old, ex:scoped, ex:Send, ex:spend, ex:credit .
ex:child a cg:Agent ; cg:actsFor ex:bot ; cg:grantedLevel cg:Admin ;
    cg:hasCapability ex:refund, ex:restart .
ex:gone a cg:Agent ; cg:validUntil "2020-01-01T00:00:00Z"^^xsd:dateTime .

ex:refund a cg:Capability ; cg:authorizationLevel cg:User ; cg:limit 500 ; cg:unit "USD" .
ex:restart a cg:Capability ; cg:authorizationLevel cg:Supervisor .
ex:export a cg:Capability ; cg:authorizationLevel cg:User ; cg:requires ex:Bucket, ex:Crm .
ex:Bucket a cg:Resource ; cg:name "s3:write" .
ex:cart a cg:Capability ; cg:authorizationLevel cg:User ; cg:amountFrom "$.args.total" .
ex:pay a cg:Capability ; cg:authorizationLevel cg:User ;
    cg:check [ cg:value "$.args.payee" ; cg:oneOf "acme" ; cg:message "The payee is new." ] .
ex:strict a cg:Capability ; cg:authorizationLevel cg:User ; cg:onlyArgs "a" .
ex:old a cg:Capability ; cg:authorizationLevel cg:User ;
    cg:validUntil "2020-01-01T00:00:00Z"^^xsd:dateTime .
ex:scoped a cg:Capability ; cg:authorizationLevel cg:User ;
    cg:when [ cg:value "$.args.payee" ; cg:like "a*" ] .
ex:Send a cg:Capability ; cg:authorizationLevel cg:User ; cg:covers "send*" .
ex:spend a cg:Capability ; cg:authorizationLevel cg:User ; cg:unit "USD" ; cg:budget ex:Daily .
ex:Daily a cg:Budget ; cg:limit 100 ; cg:unit "USD" ; cg:window "P1D"^^xsd:dayTimeDuration .
ex:credit a cg:Capability ; cg:authorizationLevel cg:User ; cg:budget ex:Once .
ex:Once a cg:Budget ; cg:maxCalls 1 ; cg:per "$.args.payee" .

ex:NoDrops a cg:Prohibition ; cg:forbids "drop*" ; cg:message "Data is for ever." .
ex:AskFirst a cg:Guardrail ; cg:guards "send*" .
"""


def decide(gate, agent, name, **fields):
    return gate.decide(Request(agent, name, **fields), ListBooks())


@pytest.mark.parametrize(
    ("agent", "name", "fields", "code", "rule", "message", "details"),
    [
        ("x", "pay", {}, "unknown-agent", None, 'the policy has no principal named "x"', {}),
        (
            *("gone", "pay", {}, "agent-inactive", "gone"),
            *("gone is valid only until 2020-01-01T00:00:00Z", {}),
        ),
        ("bot", "x", {}, "undeclared", None, 'bot holds no capability that covers "x"', {}),
        (
            *("bot", "drop_all", {}, "prohibited", "NoDrops"),
            *("drop_all is forbidden by NoDrops: Data is for ever.", {}),
        ),
        (
            *("bot", "old", {}, "out-of-scope", "old"),
            *("old does not apply: it holds only until 2020-01-01T00:00:00Z", {}),
        ),
        ("bot", "send", {}, "guardrail", "AskFirst", "send needs a human, under AskFirst", {}),
        (
            *("bot", "restart", {}, "level-too-low", "restart"),
            "level User is below the required Supervisor",
            {"required": "Supervisor", "granted": "User"},
        ),
        (
            *("child", "restart", {}, "level-too-low", "restart"),
            "acting for bot: level User is below the required Supervisor",
            {"required": "Supervisor", "granted": "User", "principal": "bot"},
        ),
        (
            *("bot", "export", {}, "resource-missing", "export"),
            *("missing resources Crm, s3:write", {"missing": ["Crm", "s3:write"]}),
        ),
        (
            *("bot", "refund", {"amount": 600.0}, "over-limit", "refund"),
            *("amount 600 exceeds limit 500 USD", {"amount": "600", "limit": "500", "unit": "USD"}),
        ),
        (
            *("bot", "refund", {}, "amount-missing", "refund"),
            *("refund is limited, and the request gives no amount", {}),
        ),
        (
            *("bot", "cart", {"args": {}}, "amount-missing", "cart"),
            *("the amount belongs at $.args.total, and there is none", {"path": "$.args.total"}),
        ),
        (
            *("bot", "cart", {"args": {"total": -4}}, "amount-invalid", "cart"),
            *("$.args.total must hold numbers that are not negative, but has -4", {"seen": "-4"}),
        ),
        (
            *("bot", "refund", {"amount": 1, "unit": "EUR"}, "unit-mismatch", "refund"),
            *('unit "EUR" is not USD', {"seen": "EUR", "wanted": "USD"}),
        ),
        (
            *("bot", "strict", {"args": {"a": 1, "b": 2}}, "check-failed", "strict"),
            'unexpected argument "b": strict expects only "a"',
            {"clause": "cg:onlyArgs", "outcome": "false", "seen": '"b"', "wanted": '"a"'},
        ),
        (
            *("bot", "spend", {"amount": 101}, "over-budget", "Daily"),
            "over budget Daily (100 USD in 1 day): 101 asked, 0 spent, 100 left; "
            "waiting will not make room",
            {"spent": "0", "calls": 0, "amount": "101", "left": "100", "room_at": None},
        ),
        (
            *("bot", "credit", {}, "over-budget", "Once"),
            *("budget Once is kept per $.args.payee, which is not one plain value", {}),
        ),
    ],
)
def test_the_finding(gate, agent, name, fields, code, rule, message, details):
    report = decide(gate, agent, name, **fields).to_dict()
    expected = {"code": code, "rule": rule and EX + rule, "message": message, **details}
    assert report["findings"] == [expected]
    assert report["reasons"] == [message]


@pytest.mark.parametrize(
    ("args", "outcome", "seen"),
    [({"payee": "x"}, "false", '"x"'), ({"payee": 5}, "unknown", "5"), ({}, "unknown", "absent")],
)
def test_a_failed_check_gives_the_clause_both_values_and_the_outcome(gate, args, outcome, seen):
    (finding,) = gate.authorize("bot", "pay", args=args).findings
    assert finding.message.startswith("The payee is new.")
    assert (finding.details["outcome"], finding.details["seen"]) == (outcome, seen)
    assert "$.args.payee" in finding.details["clause"]
    assert '"acme"' in finding.details["wanted"]


def test_an_allow_says_what_granted_it(gate):
    assert gate.authorize("child", "refund", 400).to_dict() == {
        "decision": "allow",
        "agent": "child",
        "capability": "refund",
        "required_level": "User",
        "granted_level": "Admin",
        "reasons": [
            "child holds refund, and amount 400 is within limit 500 USD",
            "bot holds refund, and amount 400 is within limit 500 USD",
        ],
        "findings": [],
        "policy": gate.policy.digest,
    }


@pytest.mark.parametrize(
    ("agent", "name", "acting_for", "levels"),
    [
        ("bot", "restart", None, ("Supervisor", "User")),
        ("bot", "drop", None, (None, "User")),
        ("bot", "restart", "nobody", (None, "User")),
        ("nobody", "restart", None, (None, None)),
    ],
)
def test_the_levels_required_and_granted(gate, agent, name, acting_for, levels):
    decision = gate.authorize(agent, name, acting_for=acting_for)
    assert (decision.required_level, decision.granted_level) == levels


def test_every_link_that_gave_the_verdict_has_its_finding(gate):
    findings = gate.authorize("child", "refund", 600).findings
    assert [finding.details.get("principal") for finding in findings] == [None, "bot"]


def test_changing_a_report_changes_no_later_one(gate):
    decision = gate.authorize("bot", "export")
    decision.to_dict()["findings"][0]["missing"].clear()
    assert decision.to_dict()["findings"][0]["missing"] == ["Crm", "s3:write"]
    with pytest.raises(AttributeError):
        decision.verdict = "allow"


@pytest.mark.parametrize(
    "text",
    ["\x1b[2J\x9b", "x\r\nallow", "\u202ex\u200b\u2028", "\ud800", "x" * 1000],
    ids=["escape", "newline", "invisible", "surrogate", "long"],
)
def test_a_requests_text_is_short_and_safe_to_print(gate, text):
    for decision in (
        decide(gate, text, "pay"),
        decide(gate, "bot", text),
        decide(gate, "bot", "pay", acting_for=text),
        decide(gate, "bot", "drop" + text),
        decide(gate, "bot", "send" + text),
        decide(gate, "bot", "refund", amount=1, unit=text),
        decide(gate, "bot", "cart", args={"total": text}),
        decide(gate, "bot", "pay", args={"payee": text}),
        decide(gate, "bot", "pay", args={"payee": {text: [text]}}),
        decide(gate, "bot", "scoped", args={"payee": text}),
        decide(gate, "bot", "strict", args={f"{n}{text}": 1 for n in range(100)}),
    ):
        report = gate.report(decision)
        json.dumps(report, allow_nan=False)
        (finding,) = report["findings"]
        for said in (finding["message"], finding.get("seen", ""), report.get("note", "")):
            assert said.isprintable()
            assert "x" * 100 not in said, said[:60]
            assert len(said) < 600
        assert repr(decision).isprintable()
