"""Conditions on the graph, on a focus and on earlier calls, each with a plain example."""

import pytest

from capgate_kg import Gate
from tests.support import write_policy

NOW = "2030-01-01T12:00:00Z"
DECLARED = """@prefix sh: <http://www.w3.org/ns/shacl#> .
ex:kim a cg:Human ; cg:hasRole ex:All . ex:bot a cg:Agent ; cg:hasRole ex:All . ex:All a cg:Role .
ex:kim ex:desk "north" .
ex:It a cg:Entity ; cg:from "$.args.service" ; cg:class ex:Service ; cg:key ex:id .
ex:ByIri a cg:Entity ; cg:from "$.args.service" ; cg:class ex:Service .
ex:Each a cg:Entity ; cg:from "@" ; cg:class ex:Service ; cg:key ex:id .
ex:order a cg:Recall ; cg:calls "get_*" ; cg:window "PT1M"^^xsd:dayTimeDuration ;
    cg:when [ cg:value "@.args.id" ; cg:oneOf "A" ] .
"""
DATA = """
ex:Api rdfs:subClassOf ex:Service . ex:leadBy rdfs:subPropertyOf ex:owner .
ex:web a ex:Api ; ex:id "web" ; ex:leadBy ex:kim ; ex:needs ex:db ; ex:tier 1 .
ex:db a ex:Service ; ex:id "db", 7 ; ex:needs ex:web, [ ex:tier 3 ] ; ex:tier 2, 4 .
ex:odd a ex:Service ; ex:id "odd", "twin" ; ex:owner "kim" .
ex:bare a ex:Service ; ex:id "bare", "twin" .
ex:shelf ex:id "shelf" .
"""
OWNS = "cg:some ex:owner ; cg:is cg:Caller"
ALL_NEEDED = "[ sh:oneOrMorePath ex:needs ]"
YES, NO = (f"[ {OWNS} ; cg:ifAbsent {outcome} ]" for outcome in ("true", "false"))
EACH = 'cg:every "$.args.all[*]" ; cg:satisfies'
LAST_PAID = 'cg:value "$.earlier.order[-1].result.paid" ; cg:atLeast 5'


def service(name):
    return {"args": {"service": name}}


def earlier(*calls):
    usual = {"capability": "get_order", "args": {"id": "A"}}
    return {"history": {"calls": [usual | call for call in calls]}}


PAID, UNPAID, IN_DOUBT = {"result": {"paid": 5}}, {"result": {"paid": 0}}, {"args": {}}
EXAMPLES = {
    f"cg:about ex:It ; {OWNS}": [
        (service("web"), "true"),
        (service("web") | {"agent": "bot"}, "false"),
        (service("7.0"), "false"),
        *((service(name), "unknown") for name in ("odd", "Web", "twin", "shelf", ["web"], None)),
    ],
    f"cg:about ex:It ; {OWNS} ; cg:ifAbsent false": [
        ({}, "false"),
        (service(None), "false"),
        (service("wbe"), "unknown"),
    ],
    'cg:value "$.args.service" ; cg:like "w*" ; cg:ifAbsent false': [(service(None), "false")],
    'cg:about ex:It ; cg:value "$.args.service" ; cg:like "w*"': [
        (service("web"), "true"),
        (service("wbe"), "unknown"),
    ],
    f"cg:about ex:It ; cg:not [ {OWNS} ; cg:ifAbsent true ]": [({}, "false")],
    f"cg:about ex:It ; cg:ifAbsent true ; cg:not [ {OWNS} ; cg:ifAbsent true ]": [({}, "true")],
    f"cg:about ex:It ; cg:not [ {OWNS} ]": [
        (service("web"), "false"),
        (service("db"), "true"),
        (service("wbe"), "unknown"),
        ({}, "unknown"),
    ],
    f"cg:about ex:It ; cg:allOf {YES}, [ cg:not {NO} ]": [({}, "true")],
    f"cg:about ex:It ; cg:allOf {YES}, [ {OWNS} ]": [({}, "unknown")],
    f"cg:about ex:It ; cg:allOf {NO}, [ {OWNS} ]": [({}, "false")],
    f"cg:about ex:It ; cg:anyOf {YES}, [ {OWNS} ]": [({}, "true")],
    f"cg:about ex:It ; cg:anyOf {NO}, [ cg:not {YES} ]": [({}, "false")],
    f"cg:about ex:odd ; {OWNS}": [({}, "unknown")],
    "cg:about ex:It ; cg:some ex:owner ; cg:is ex:db": [(service("web"), "false")],
    "cg:about ex:It ; cg:every ex:owner ; cg:is cg:Caller": [
        (service("web"), "true"),
        (service("web") | {"agent": "bot"}, "false"),
        (service("bare"), "true"),
        (service("odd"), "unknown"),
    ],
    "cg:about ex:It ; cg:every ex:needs ; cg:is cg:Requester, ex:db": [
        (service("web") | {"agent": "bot"}, "true"),
        (service("db") | {"agent": "bot"}, "unknown"),
        (service("db"), "false"),
    ],
    "cg:about cg:Requester ; cg:count ex:tier ; cg:atMost 0 ; cg:ifAbsent true": [
        ({}, "true"),
        ({"agent": "bot"}, "unknown"),
    ],
    f"cg:about ex:ByIri ; {OWNS}": [
        (service("https://example.org/test#web"), "true"),
        (service("https://example.org/test#shelf"), "unknown"),
        (service("web> ?p ?o }"), "unknown"),
    ],
    "cg:about ex:web ; cg:some ex:owner ; cg:is cg:Requester": [
        ({"agent": "bot", "acting_for": "kim"}, "true"),
        ({"agent": "bot"}, "unknown"),
    ],
    "cg:about ex:It ; cg:value ex:tier ; cg:atLeast 1 ; cg:ifAbsent false": [
        (service("web"), "true"),
        (service("db"), "unknown"),
        (service("bare"), "false"),
    ],
    f"cg:about ex:It ; cg:count {ALL_NEEDED} ; cg:oneOf 3": [(service("web"), "true")],
    f"cg:about ex:It ; cg:every {ALL_NEEDED} ; cg:satisfies [ cg:some ex:tier ; cg:atLeast 2 ]": [
        (service("web"), "false"),
        (service("bare"), "true"),
    ],
    'cg:about ex:It ; cg:some ex:owner ; cg:like "*kim*"': [(service("web"), "unknown")],
    'cg:value "$.args.size" ; cg:oneOf [ cg:about ex:db ; cg:from ex:tier ]': [
        ({"args": {"size": 4}}, "true")
    ],
    'cg:value "$.args.size" ; cg:noneOf [ cg:about ex:bare ; cg:from ex:tier ]': [
        ({"args": {"size": 4}}, "unknown")
    ],
    'cg:value "$.args.service" ; cg:mentionedIn '
    "[ cg:about ex:web ; cg:from [ sh:alternativePath ( ex:id ex:owner ) ] ]": [
        (service("web"), "unknown")
    ],
    f"cg:about ex:It ; cg:every {ALL_NEEDED} ; cg:satisfies "
    f"[ cg:every {ALL_NEEDED} ; cg:satisfies [ cg:count ex:tier ; cg:atMost 2 ] ]": [
        (service("web"), "true")
    ],
    "cg:about ex:odd ; cg:every ex:owner ; cg:satisfies [ cg:count ex:tier ; cg:atMost 0 ]": [
        ({}, "unknown")
    ],
    # Inside cg:about, `@` is that node, and no longer the item.
    f"{EACH} [ cg:about ex:web ; cg:some ex:needs ; cg:is ex:Each ]": [
        ({"args": {"all": ["db"]}}, "unknown")
    ],
    f'{EACH} [ cg:value "@" ; cg:oneOf [ cg:own ex:desk ] ]': [
        ({"args": {"all": ["north"]}}, "true"),
        ({"args": {"all": ["south"]}}, "false"),
    ],
    'cg:every "$.args.all[*].id" ; cg:satisfies [ cg:value "$.args.ok" ; cg:oneOf true ]': [
        ({"args": {"all": [{"id": 1}], "ok": True}}, "true"),
        ({"args": {"all": [{}], "ok": True}}, "unknown"),
    ],
    f"{EACH} [ cg:about ex:Each ; {OWNS} ]": [
        ({"args": {"all": ["web"]}}, "true"),
        ({"args": {"all": ["nothing", "db"]}}, "false"),
        ({"args": {"all": ["web", "nothing"]}}, "unknown"),
    ],
    'cg:every "$.args.cart.*" ; cg:satisfies [ cg:value "@.price" ; cg:atMost 5 ]': [
        ({"args": {"cart": {"a": {"price": 5}}}}, "true"),
        ({"args": {"cart": {"a": {"price": 5}, "b": {"price": 6}}}}, "false"),
        ({"args": {"cart": [{"price": 5}]}}, "unknown"),
    ],
    f"{LAST_PAID} ; cg:ifAbsent false": [
        (earlier(UNPAID, PAID), "true"),
        (earlier(PAID, UNPAID), "false"),
        (earlier(PAID, UNPAID | {"args": {"id": "B"}}), "true"),
        (earlier(PAID | {"capability": " GET_Order"}), "true"),
        (earlier(PAID | {"at": "2030-01-01T11:59:00Z"}), "true"),
        (earlier(PAID | {"at": "2030-01-01T11:58:59.9Z"}), "false"),
        (earlier(PAID, {}), "unknown"),
        (earlier(PAID, {"status": "failed"}), "false"),
        (earlier(PAID, IN_DOUBT), "unknown"),
        (earlier(IN_DOUBT, PAID), "true"),
    ],
    'cg:count "$.earlier.order[*]" ; cg:atMost 0': [
        (earlier(), "true"),
        (earlier({}), "false"),
        (earlier(IN_DOUBT), "unknown"),
        ({}, "unknown"),
    ],
    'cg:count "$.earlier.order[*]" ; cg:atMost 0 ; cg:ifAbsent false': [({}, "false")],
    'cg:value "$.session.id" ; cg:oneOf "s" ; cg:ifAbsent false': [
        ({"session": "s"}, "true"),
        ({}, "false"),
    ],
}


@pytest.fixture(scope="module")
def gate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("surroundings")
    capabilities = (
        f"ex:All cg:hasCapability ex:c{number} . ex:c{number} a cg:Capability ;"
        f" cg:authorizationLevel cg:Public ; cg:check [ {check} ] ."
        for number, check in enumerate(EXAMPLES)
    )
    policy = write_policy(folder, DECLARED + "\n".join(capabilities))
    return Gate.load(policy, data=write_policy(folder, DATA, "data.ttl"))


@pytest.mark.parametrize(
    ("check", "fields", "expected"),
    [(check, *example) for check, examples in EXAMPLES.items() for example in examples],
)
def test_an_example(gate, check, fields, expected):
    request = {"agent": "kim", "capability": f"c{list(EXAMPLES).index(check)}", "at": NOW}
    findings = gate.authorize(**request | fields).to_dict()["findings"]
    assert [each["outcome"] for each in findings] == ([] if expected == "true" else [expected])
