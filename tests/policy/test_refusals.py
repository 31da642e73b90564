"""What loading refuses, what it must not, and how it says so."""

from decimal import Decimal

import pytest
import rdflib
from rdflib import SH

from capgate_kg import Gate
from capgate_kg.errors import PolicyError
from capgate_kg.policy import Document, load_policy, shacl_report
from capgate_kg.policy.validation import nodes, shacl
from capgate_kg.policy.validation.ontology import PROPERTIES, PROPERTIES_OF
from capgate_kg.policy.validation.parsed import Parsed
from tests.policy import refusals as r
from tests.support import PREFIXES, write_policy

ACCEPTED = [
    'ex:bot <http://xmlns.com/foaf/0.1/name> "Bot"@en ; ex:limit 5 ; a ex:Service',
    'ex:doc ex:forbids "smoking" ; ex:validUntil "soon"^^xsd:date ; ex:parts ( 1 2 )',
    f'{r.CAP} ; rdfs:comment "why"@en ; <http://www.w3.org/ns/prov#wasAttributedTo> [ ex:a 1 ]',
    f'{r.CAP} ; cg:requires ex:R . ex:R cg:name "bot"',
    f'{r.CAP} ; cg:limit "5"^^xsd:nonNegativeInteger, 5 ; cg:unit "x"^^xsd:string, "x"',
    "ex:Bot rdfs:subClassOf cg:Agent . ex:bot a ex:Bot",
    "cg:Admin a cg:Level ; cg:rank 30",
    'cg:Admin rdfs:label "Chef"@fr . cg:Human rdfs:subClassOf ex:Person . cg:limit a ex:Property',
    f"ex:of {r.OWL}inverseOf> cg:hasRole . ex:Staff ex:of ex:bot . ex:bot cg:hasRole ex:Staff",
    "ex:ends rdfs:subPropertyOf cg:validUntil",
    'ex:bot <https://schema.org/name> "Bot" . ex:Staff ex:name "Staff"',
    'ex:bot ex:name "Bot" ; cg:name "bot"',
    f'{r.BAN} ; cg:message "No."@en, "Non."@fr',
    f'{r.CAP} ; cg:covers "git_*" . {r.BAN}, "C", "git_push"',
    f'{r.FREE} . {r.BAN}, "F"',
    'ex:Spare cg:value "$.args.a" ; cg:oneOf ex:Empty . ex:Empty a cg:Set',
    r.value('cg:atMost 5, [ cg:from "$.facts.b" ] ; cg:atLeast "-1.5" ; cg:noneOf 1e0, true'),
    f"{r.CAP} ; cg:check {'[ cg:not ' * 31}{r.TRUE}{' ]' * 31}",
    f"{r.BAN} ; cg:when [ cg:not {r.RUNS_LS} ]",
    r.count(f"cg:where [ {r.LS} ] ; cg:atLeast 1"),
    f'{r.CAP} ; cg:unit "USD" ; cg:budget ex:Calls, ex:B . {r.BUDGET} ; cg:limit 1 ; cg:unit "usd"',
    f"{r.CAP} ; cg:limit 5 . {r.FREE} ; cg:requires ex:Bank . {r.HOLDS_BOTH}",
    f"{r.CAP} ; cg:limit 5 . {r.FREE.replace('Public', 'Admin')} . {r.HOLDS_BOTH}",
    f"{r.CAP} ; cg:limit 5 . {r.FREE} ; cg:when {r.TRUE} . {r.HOLDS_BOTH}",
    f'{r.CAP} ; cg:limit 5 ; cg:covers "a*" . {r.FREE.replace("*", "ab")} . {r.HOLDS_BOTH}',
    f'{r.CAP} ; cg:covers "pay" . {r.BAN}, "C", "PAY*"',
    "ex:bot rdfs:comment '<<', \"\\\"<<\", '''\n'<<''', <urn:a#b>, ex:it\\'s # <<\n",
]


def document(addition):
    return Document("policy.ttl", f"{PREFIXES}{r.GOOD}{addition} .".encode())


def problems(*sources):
    with pytest.raises(PolicyError) as raised:
        load_policy(*sources)
    return raised.value.problems


@pytest.mark.parametrize(("addition", "phrase"), r.BY_SHAPES + r.BY_CHECKS, ids=lambda x: x[-40:])
def test_refused_at_its_line(addition, phrase, capfd):
    matching = [problem for problem in problems(document(addition)) if phrase in str(problem)]
    last_line = f"{PREFIXES}{r.GOOD}".count("\n") + 1
    assert matching
    assert matching[0].file == "policy.ttl"
    assert matching[0].line == last_line or addition.startswith("ex:bot a")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("addition", ACCEPTED, ids=lambda text: text[-40:])
def test_accepted(addition):
    assert load_policy(document(addition)).digest.startswith("sha256:")


@pytest.mark.parametrize(
    ("literal", "value"),
    [
        ("9007199254740993", 2**53 + 1),
        ("9223372036854775808", 2**63),
        ("0.1234567890123456789", Decimal("0.1234567890123456789")),
        ("1e23", 10**23),
        ("0.1e0", 0.1),
        ('"16777.2"^^xsd:float', 16777.2),
        ('"1"^^xsd:boolean', True),
        ('"Zoë"@fr', "Zoë"),
        ('"urn:a"^^xsd:anyURI', "urn:a"),
    ],
)
@pytest.mark.parametrize("operand", ["{}", "[ a cg:Set ; cg:member {} ]", "[ cg:own ex:has ]"])
def test_an_operand_keeps_its_value(literal, value, operand):
    when = f'cg:value "$.args.a" ; cg:oneOf {operand.format(literal)} ; cg:message "No."@en'
    gate = Gate.load(document(f"ex:bot ex:has {literal} . {r.BAN} ; cg:when [ {when} ]"))
    (finding,) = gate.authorize("bot", "x", args={"a": value}).findings
    assert (finding.code, finding.details["outcome"]) == ("prohibited", "true")
    assert "No." in finding.message


@pytest.mark.parametrize("kind", sorted(PROPERTIES_OF.keys() - {"Condition", "Operand"}))
def test_a_property_outside_its_domain_is_refused(kind):
    misplaced = sorted(PROPERTIES - PROPERTIES_OF[kind])
    text = " . ".join(f'ex:n{key} a cg:{kind} ; cg:{key} "x"' for key in misplaced)
    graph = Parsed([document(text)])
    found = [*nodes.faults(graph), *shacl.faults(graph)]
    assert {f.key for f in found if "have this" in f.message or f.key == "name"} >= set(misplaced)


def test_one_age_under_two_types_is_one_age():
    when = f'cg:value "$.args.a" ; cg:maxAge {r.HOUR}, "PT1H"^^xsd:duration'
    gate = Gate.load(document(f"{r.BAN} ; cg:when [ {when} ]"))
    (finding,) = gate.authorize("bot", "x", args={"a": "2000-01-01T00:00:00Z"}).findings
    assert finding.code == "undeclared"


def test_an_untyped_node_is_one_problem():
    (problem,) = problems(document('ex:C cg:covers "a" ; cg:authorizationLevel cg:User'))
    assert problem.hint == "add a cg:Capability"


def test_a_set_of_100_000_members():
    members = ", ".join(f'"payee{n}"' for n in range(100_000))
    policy = f"{r.value('cg:oneOf ex:Names')} . ex:Names cg:member {members}"
    gate = Gate.load(document(f"{policy} . ex:bot cg:hasCapability ex:C ; cg:grantedLevel cg:User"))
    assert gate.authorize("bot", "C", args={"a": "payee99999"}).verdict == "allow"
    (finding,) = gate.authorize("bot", "C", args={"a": "payee100000"}).findings
    assert finding.code == "check-failed"
    assert len(finding.message) < 200


def test_every_problem_at_once_in_the_authors_terms(tmp_path):
    write_policy(tmp_path, "ex:bot a cg:Agent ;\n  cg:hasRole <Clerk> .\n", "a.ttl")
    text = f'{r.CAP} ;\n cg:limit -5 ;\n cg:check [\n cg:value "$.args.a" ;\n cg:atMost "x" ] .'
    write_policy(tmp_path, text, "b.ttl")
    found = [(p.file[-5:], p.line, p.node, p.message.split(": ")[0]) for p in problems(tmp_path)]
    assert found == [
        ("a.ttl", 6, "ex:bot", "cg:hasRole <Clerk>"),
        ("b.ttl", 6, "ex:C", "cg:limit -5"),
        ("b.ttl", 9, "ex:C cg:check [ ]", 'cg:atMost "x"'),
    ]


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf\r\n", "empty"),
        (b"# nothing yet", "no principal"),
        (b"<urn:a> <urn:b>", "not valid Turtle"),
        (b'<urn:a> <urn:b> """' + b'\\"""<' * 50_000, "not valid Turtle"),
        (bytes(range(256)), "not UTF-8"),
        ("<urn:a> <urn:b> 1 .".encode("utf-16"), "not UTF-8"),
        (
            b"<urn:a> <urn:b> " + b"<<( <urn:a> <urn:b> " * 20_000 + b"1" + b" )>>" * 20_000,
            "RDF 1.2",
        ),
        (b"# it's\r<urn:a#> <urn:b> '#', <<( <urn:a> <urn:b> 1 )>> .", "RDF 1.2"),
        (b"<urn:a> <urn:b> 1 {| <urn:c> 2 |} .", "RDF 1.2"),
        (b'<urn:a> <urn:b> "x"@en--ltr .', "RDF 1.2"),
        (b'<urn:a> <urn:b> "' + b"x" * (17 << 20) + b'" .', "too long"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bytes_that_are_no_policy(data, phrase):
    (problem,) = problems(Document("policy.ttl", data))
    assert phrase in problem.message


def test_deep_nesting_overflows_no_stack():
    (problem,) = problems(document(f"{r.CAP} ; cg:check {'[ cg:not ' * 3000}{r.TRUE}{' ]' * 3000}"))
    assert "at most 64 deep" in problem.message


def test_role_chains_up_to_the_limit():
    def chain(length):
        links = (f"ex:R{n} a cg:Role ; cg:hasRole ex:R{n + 1} ." for n in range(1, length))
        return document(f"{' '.join(links)} ex:R{length} a cg:Role")

    assert load_policy(chain(1000))
    assert "at most 1,000 deep" in str(problems(chain(1001)))


def test_a_bypassed_limit_is_found_among_many_capabilities():
    many = "".join(
        f"ex:bot cg:hasCapability ex:T{n} . ex:T{n} a cg:Capability ; "
        f"cg:authorizationLevel cg:User {'; cg:limit 1' * (n % 2)} . "
        for n in range(40)
    )
    (problem,) = problems(document(f'{many} ex:T2 cg:covers "T7"'))
    assert 'allows "T7" freely' in problem.message


def test_too_many_triples(monkeypatch):
    monkeypatch.setattr("capgate_kg.policy.validation.parsed.MAX_TRIPLES", 5)
    assert "at most 5 triples" in str(problems(document("ex:a ex:b 1")))


@pytest.mark.parametrize(
    ("source", "component"),
    [
        (document("ex:a ex:b 1"), None),
        (document(r.value('cg:oneOf 1 ; cg:ifAbsent "x"')), "DatatypeConstraintComponent"),
        (document(f"{r.CAP} ; cg:limt 5"), "LoaderConstraintComponent"),
        (document("ex:a ex:b"), "LoaderConstraintComponent"),
        ("no/such/file.ttl", "LoaderConstraintComponent"),
    ],
)
def test_the_report_conforms_only_for_a_policy_that_loads(source, component):
    conforms, turtle = shacl_report(source)
    report = rdflib.Graph().parse(data=turtle, format="turtle")
    (stated,) = report.objects(None, SH.conforms)
    assert conforms is stated.value is (component is None)
    components = [iri.fragment for iri in report.objects(None, SH.sourceConstraintComponent)]
    assert components == ([component] if component else [])
