"""`which` and `filter`, through each door, and against `authorize` on random graphs."""

import json
import random
from collections import Counter

import pytest

from capgate_kg import Gate, RequestError
from capgate_kg.adapters.mcp_server import Questions
from capgate_kg.errors import RemoteError
from capgate_kg.graph.engine import Engine
from tests.differential import graphs
from tests.differential.compare import load, policy_of
from tests.differential.generate import random_request, without_dead_rules
from tests.differential.model import NAMESPACE, TYPE, ex
from tests.support import DATA, PREFIXES, data_of, run_cli, write_policy
from tests.support.service import running

COMPANY = DATA / "company"
CO = "https://example.org/company#"
READ = ("rag-bot", "read_document")
SHELF = """
@prefix sh: <http://www.w3.org/ns/shacl#> .
ex:Doc a cg:Entity ; cg:from "$.args.doc.id" ; cg:class ex:Document ; cg:key ex:id .
ex:Other a cg:Entity ; cg:from "$.args.to" ; cg:class ex:Document ; cg:key ex:id .
ex:Each a cg:Entity ; cg:from "@" ; cg:class ex:Document ; cg:key ex:id .
ex:ann a cg:Human ; cg:hasCapability ex:read .
ex:root a cg:Human ; cg:hasCapability ex:Anything .
ex:Anything a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "*" .
ex:read a cg:Capability ; cg:authorizationLevel cg:Public .
"""
OWNS = "[ cg:some ex:owner ; cg:is cg:Caller ]"
OWNS_DOC = "[ cg:about ex:Doc ; cg:some ex:owner ; cg:is cg:Caller ]"


@pytest.fixture(scope="module")
def company():
    return Gate.load(COMPANY, data=data_of(COMPANY))


def keys(found):
    return [each["key"] for each in found]


def shelf(folder, rules):
    """Of 200 documents, ann owns 1, 2 and 3, and is barred from 2. 4 is in 3, and 3 is in 4."""
    data = "".join(f"ex:d{n} a ex:Document ; ex:id {n} .\n" for n in range(200))
    data += "".join(f"ex:d{n} ex:owner ex:ann .\n" for n in (1, 2, 3))
    data += "ex:d2 ex:bars ex:ann . ex:d4 ex:in ex:d3 . ex:d3 ex:in ex:d4 ."
    (folder / "data.ttl").write_text(PREFIXES + data)
    return Gate.load(write_policy(folder, SHELF + rules), data=folder / "data.ttl")


def test_the_company(company):
    assert company.which("ops-bot", "restart") == [
        {"key": "export", "iri": CO + "export"},
        {"key": "reports", "iri": CO + "reports"},
    ]
    assert keys(company.which(*READ, acting_for="ines")) == ["forecast", "handbook"]
    assert keys(company.which(*READ, acting_for="sam")) == ["handbook"]
    assert keys(company.which("refund-bot", "refund", args={"amount": 500})) == [17]
    assert company.which(*READ) == company.which("nobody", "restart") == []
    assert company.which("ops-bot", "unheard-of") == []


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (f"ex:read cg:when {OWNS_DOC} .", [1, 2, 3]),
        (
            "ex:read cg:check [ cg:about cg:Caller ; cg:some [ sh:inversePath ex:owner ] ;"
            " cg:is ex:Doc ] .",
            [1, 2, 3],
        ),
        (
            "ex:read cg:when [ cg:about ex:Doc ; cg:some [ sh:zeroOrMorePath ex:in ] ;"
            f" cg:satisfies {OWNS}, [ cg:not [ cg:some ex:bars ; cg:satisfies"
            ' [ cg:value "@" ; cg:is cg:Caller ] ] ] ] .',
            [1, 3, 4],
        ),
        (
            f"ex:read cg:when [ cg:about ex:Doc ; cg:anyOf {OWNS},"
            " [ cg:value ex:in ; cg:is ex:d3 ],"
            ' [ cg:value "$.facts.all" ; cg:oneOf true ],'
            " [ cg:about cg:Caller ; cg:some ex:in ; cg:is ex:d9 ] ] .",
            [1, 2, 3, 4],
        ),
        (
            "ex:read cg:when [ cg:about ex:Doc ; cg:count ex:owner ;"
            " cg:where [ cg:is cg:Caller ] ; cg:atLeast 1 ] .",
            [1, 2, 3],
        ),
        (
            'ex:Ban a cg:Prohibition ; cg:forbids "read" ; cg:appliesTo ex:ann ;'
            f" cg:when [ cg:not {OWNS_DOC} ] .",
            [1, 2, 3],
        ),
    ],
)
def test_a_rule_that_leads_back_spares_the_other_nodes(tmp_path, monkeypatch, rules, expected):
    gate, decided, decide = shelf(tmp_path, rules), [], Engine.decide
    monkeypatch.setattr(Engine, "decide", lambda *given: decided.append(1) or decide(*given))
    assert keys(gate.which("ann", "read")) == expected
    assert len(expected) < len(decided) <= 6
    assert keys(gate.which("root", "read")) == list(range(200))


def test_an_entity_in_a_list(tmp_path):
    rule = f'[ cg:every "$.args.ids[*]" ; cg:satisfies [ cg:about ex:Each ; cg:allOf {OWNS} ] ]'
    gate = shelf(tmp_path, f"ex:read cg:when {rule} .")
    assert keys(gate.which("ann", "read")) == gate.filter("ann", "read", range(9)) == [1, 2, 3]


def test_of_several_entities_all_but_one_must_be_given(tmp_path):
    other = "[ cg:about ex:Other ; cg:some ex:in ; cg:is ex:Doc ]"
    gate = shelf(tmp_path, f"ex:read cg:when {OWNS_DOC}, {other} .")
    assert keys(gate.which("ann", "read", args={"to": 4})) == [3]
    assert keys(gate.which("ann", "read", args={"doc": {"id": 3}})) == [4]
    for ask in (lambda: gate.which("ann", "read"), lambda: gate.filter("ann", "read", [3])):
        with pytest.raises(
            RequestError, match=r"several entities, at \$.args.doc.id and \$.args.to"
        ):
            ask()


def test_a_capability_with_no_entity_is_an_error():
    with pytest.raises(RequestError, match=r"no rule on .refund. reads a cg:Entity"):
        Gate.load(DATA / "refunds").which("refund-agent", "refund")


def check_filter(gate):
    names = ["salaries", "handbook", "nothing", None, "forecast", "handbook", float("nan")]
    assert gate.filter(*READ, iter(names), acting_for="sam") == ["handbook", "handbook"]
    calls = [{"id": "forecast"}, {"id": object()}, {}, {"id": ["forecast"]}]
    assert gate.filter(*READ, calls, acting_for="ines") == calls[:1]
    pairs = [("forecast", object()), ("salaries", object())] * 600
    assert gate.filter(*READ, pairs, lambda pair: {"id": pair[0]}, "ines") == pairs[::2]
    for items in (pairs, "handbook"):
        with pytest.raises(RequestError, match=r"not (tuple: pass args|str)"):
            gate.filter(*READ, items, acting_for="ines")


def test_filter(company):
    check_filter(company)


def test_over_http_an_agent_asks_only_as_itself(company, tmp_path):
    with running(COMPANY, tmp_path / "ledger.db") as service:
        with Gate.connect(service.url, service.token(host="app")) as remote:
            check_filter(remote)
            assert remote.which(*READ, "ines") == company.which(*READ, "ines")
        with Gate.connect(service.url, service.token("rag-bot", acting_for="sam")) as remote:
            assert keys(remote.which(*READ)) == ["handbook"]
            assert remote.filter(*READ, ["forecast", "handbook"]) == ["handbook"]
            for ask in (
                lambda: remote.which(*READ, "ines"),
                lambda: remote.which("ops-bot", "restart"),
                lambda: remote.filter(*READ, ["forecast"], acting_for="ines"),
                lambda: remote.filter("ines", "read_document", ["forecast"]),
            ):
                with pytest.raises(RemoteError, match="this token"):
                    ask()


def test_the_command_and_the_mcp_server(company):
    options = ("--agent", "rag-bot", "--capability", "read_document", "--acting-for", "ines")
    done = run_cli("which", "-p", COMPANY, "--data", data_of(COMPANY), *options)
    assert json.loads(done.stdout) == company.which(*READ, "ines")
    questions = Questions(lambda: company, "rag-bot", "ines")
    first = json.loads(questions.answer("which", {"capability": "read_document", "limit": 1}))
    assert first == {"keys": ["forecast"], "more": 1}


def nodes_by_key(policy, argument):
    """From the model's own triples."""
    triples = policy.stated + policy.data
    items = {s for s, p, o in triples if p == TYPE and o in map(ex, ("Item", "Part", "Bolt"))}

    def iri(node):
        return None if node in graphs.BLANKS else NAMESPACE + node.spelt.removeprefix("ex:")

    if argument == "iri":
        return [(iri(node), iri(node)) for node in items if iri(node)]
    return [(o, iri(s)) for s, p, o in triples if s in items and p in map(ex, ("code", "oldCode"))]


def test_both_agree_with_authorize_on_random_graphs(tmp_path):
    seen = Counter()
    for seed in range(20):
        policy = policy_of(seed, graph=True, budgets=False, dates=False)
        for rule in policy.capabilities.values():
            rule.limit = rule.amount_from = None
        gate, rng = load(without_dead_rules(policy), tmp_path), random.Random(seed)
        for _ in range(100):
            request = random_request(rng, policy)
            who, for_whom = (request["agent"], request["capability"]), request.get("acting_for")
            argument, facts = rng.choice(["thing", "thing", "iri"]), request.get("facts")
            rest = {"thing": "k0", "iri": graphs.IRIS[0], "basket": ["k1"]}
            rest |= {k: v for k, v in request.get("args", {}).items() if k not in rest}
            del rest[argument]
            nodes = nodes_by_key(policy, argument)
            calls = [{**rest, argument: key} for key, _ in nodes]
            verdicts = [
                bool(gate.authorize(*who, args=call, facts=facts, acting_for=for_whom))
                for call in calls
            ]
            allowed = [node for node, verdict in zip(nodes, verdicts, strict=True) if verdict]
            kept = gate.filter(*who, calls, acting_for=for_whom, facts=facts)
            assert [call[argument] for call in kept] == [key for key, _ in allowed]
            try:
                found = gate.which(*who, for_whom, args=rest, facts=facts)
            except RequestError:
                assert len(set(verdicts)) == 1, (seed, request)  # The key plays no part.
                continue
            if any(path.text == f"$.args.{argument}" for path in gate.entities.of_name(who[1]).all):
                pairs = [(each["key"], each["iri"]) for each in found]
                assert set(pairs) <= set(allowed), (seed, request)
                assert {iri for _, iri in pairs} == {iri for _, iri in allowed}, (seed, request)
                seen[len(set(verdicts))] += 1
    assert seen[2] > 20


@pytest.mark.parametrize(
    "spelt", ['"7"', "7", "7.0", "7e0", '"007"', '"7"@en', '"7"^^xsd:token', '"07"^^xsd:int', '"x"']
)
@pytest.mark.parametrize("other", ["", ", 8", ', "y"', ', "y"@en--ltr'])
def test_a_key_is_found_exactly_where_one_of_would_hold(tmp_path, spelt, other):
    (tmp_path / "data.ttl").write_text(
        f"{PREFIXES} ex:d a ex:Document ; ex:owner ex:ann ; ex:id {spelt}{other} ."
    )
    policy = write_policy(tmp_path, f"{SHELF} ex:read cg:when {OWNS_DOC} .")
    gate = Gate.load(policy, data=tmp_path / "data.ttl")
    as_text = spelt.startswith('"7"')
    usual = ["7", 7, 7.0] if as_text else ["7", "7.0", 7, 7.0]
    expected = {'"x"': ["x"], '"007"': [7, 7.0, "007"]}.get(spelt, usual)
    asked = ["7", "7.0", 7, 7.0, 7.5, "x", "\ud800", True] + ["007"] * (spelt == '"007"')
    assert gate.filter("ann", "read", asked) == expected
