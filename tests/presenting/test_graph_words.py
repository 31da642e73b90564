"""`lookup` and `what_can` on rules that read the graph or the session, and for a user."""

import json

import pytest

from capgate_kg import Gate, RequestError
from capgate_kg.errors import RemoteError
from tests.support import DATA, PREFIXES, data_of, write_policy
from tests.support.service import running

COMPANY = DATA / "company"
MORE = """
@prefix dct: <http://purl.org/dc/terms/> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""
BOT = """
ex:bot a cg:Agent ; cg:hasCapability ex:pay .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public .
"""
THING = 'ex:The a cg:Entity ; cg:from "$.args.id" ; cg:class ex:Thing ; cg:key ex:id .'
THINGS = """
ex:Thing rdfs:label "Konto"@de, "account"@en . ex:P17 rdfs:label "account holder" .
ex:a a ex:Thing ; ex:id "main account" ; ex:P17 ex:bot ; ex:cap 5 .
ex:b a ex:Thing ; ex:id "secret" ; ex:P17 ex:other .
"""


@pytest.fixture(scope="module")
def company():
    return Gate.load(COMPANY, data=data_of(COMPANY))


def gate_of(folder, policy, data=THINGS):
    (folder / "data.ttl").write_text(PREFIXES + MORE + data)
    return Gate.load(write_policy(folder, MORE + BOT + policy), data=folder / "data.ttl")


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        (
            "ex:pay cg:when [ cg:about ex:The ; cg:some ex:P17 ; cg:is cg:Caller ] .",
            "you are among the account holder values of the account named by $.args.id",
        ),
        (
            "ex:pay cg:check [ cg:about cg:Requester ; cg:satisfies [ cg:value ex:cap ; "
            "cg:atLeast 1 ] ; cg:every [ sh:oneOrMorePath [ sh:inversePath ex:P17 ] ] ] .",
            "each of the things reached from the human whom the call is for (go to whatever has "
            "that as its account holder one or more times) is such that (its cap is at least 1)",
        ),
        (
            'ex:pay cg:limit [ cg:about ex:The ; cg:from ex:cap ] ; cg:unit "EUR" ;'
            ' cg:amountFrom "$.args.cents" ; cg:amountScale 0.01 ; cg:unitFrom "$.args.in" .',
            "up to the cap of the account named by $.args.id (in EUR) a call; the amount is read "
            "from $.args.cents, and multiplied by 0.01; the unit is read from $.args.in, and must "
            "be EUR",
        ),
        (
            'ex:Seen a cg:Recall ; cg:calls "quote" ; cg:when [ cg:value "@.status" ; cg:oneOf '
            '"succeeded" ] . ex:pay cg:check [ cg:count "$.earlier.Seen[*]" ; cg:atLeast 1 ] .',
            "the number of the earlier calls to quote in this session (only calls where its "
            'status is equal to "succeeded") is at least 1',
        ),
        ("ex:bot cg:mustActFor true .", "denied unless the call is made for a human"),
    ],
)
def test_rules_in_words(tmp_path, rules, words):
    gate = gate_of(tmp_path, rules + THING * ("ex:The" in rules))
    assert gate.what_can("bot")["capabilities"][0]["status"] == "conditional"
    assert words in gate.what_can_markdown("bot")
    assert words in gate.lookup("pay", "bot")[0]["text"]


def test_a_subject_is_followed_into_the_data(tmp_path):
    data = 'ex:Money skos:prefLabel "treasury" ; skos:altLabel "disbursements" .'
    gate = gate_of(tmp_path, "ex:pay dct:subject ex:Money .", data)
    assert [hit["capability"] for hit in gate.lookup("a disbursement", "bot")] == ["pay"]
    assert gate.lookup("treasury") and not gate.lookup("zebra")


@pytest.mark.parametrize(
    ("query", "verdict", "approvers"),
    [
        ("restart the fx service", "escalate", ["maria"]),
        ("Could you restart 'Index'?", "escalate", ["sam"]),
        ("restart reports.", "allow", []),
    ],
)
def test_a_named_entity_gets_its_real_verdict(company, query, verdict, approvers):
    hit = company.lookup(query, "ops-bot")[0]
    (call,) = hit["calls"]
    decision = company.authorize("ops-bot", "restart", args={"service": call["key"]})
    assert (call["decision"], call["approvers"]) == (verdict, approvers)
    assert call["reasons"] == list(decision.for_agent().reasons)
    assert hit["text"].endswith(f"Approvers: {approvers[0]}." if approvers else "allow.")
    assert "checkout" not in json.dumps(hit)


def test_lookup_gives_away_no_node_that_authorize_would_not(tmp_path):
    rules = "ex:pay cg:when [ cg:about ex:The ; cg:some ex:P17 ; cg:is cg:Caller ] ."
    gate = gate_of(tmp_path, THING + rules)
    assert gate.lookup("pay from the main account", "bot")[0]["calls"][0]["decision"] == "allow"
    gate = gate_of(
        tmp_path,
        THING + rules + 'ex:Ban a cg:Prohibition ; cg:forbids "pay" ;'
        ' cg:when [ cg:value "$.args.to" ; cg:oneOf "x" ] .',
    )
    assert gate.lookup("pay secret", "bot") == gate.lookup("pay nothing", "bot")


def test_for_a_user(company):
    (entry,) = company.what_can("rag-bot", acting_for="sam")["capabilities"]
    assert entry["terms"] == [] and "only if sam is among" in entry["delegation"][0]
    for user, verdict in (("sam", "deny"), ("ines", "allow")):
        (hit,) = company.lookup("read the forecast", "rag-bot", acting_for=user)
        assert hit["calls"][0]["decision"] == verdict
    assert company.always_denied("rag-bot", "read_document")
    assert not company.always_denied("rag-bot", "read_document", "sam")
    with pytest.raises(RequestError, match="acting_for needs an agent"):
        company.lookup("read", acting_for="sam")


def test_a_token_for_a_user_shows_what_binds_that_user(tmp_path):
    rules = """
        ex:ann a cg:Human ; cg:hasCapability ex:pay . ex:bob a cg:Human .
        ex:Ban a cg:Prohibition ; cg:forbids "pay" ; cg:appliesTo ex:ann ;
            cg:when [ cg:value "$.args.to" ; cg:oneOf "ann" ] .
    """
    with running(write_policy(tmp_path, BOT + rules), tmp_path / "ledger.db") as service:
        with Gate.connect(service.url, service.token("bot", acting_for="ann")) as remote:
            assert [rule["name"] for rule in remote.what_can("bot")["prohibitions"]] == ["Ban"]
            assert "prohibition Ban" in remote.lookup("pay")[0]["text"]
            with pytest.raises(RemoteError, match="may not act for that user"):
                remote.what_can("bot", acting_for="bob")
        with Gate.connect(service.url, service.token("bot")) as remote:
            assert remote.what_can("bot")["prohibitions"] == []
            with pytest.raises(RemoteError, match="may not act for that user"):
                remote.lookup("pay", acting_for="ann")
