"""Data in Oxigraph and in Virtuoso."""

import random

import pyoxigraph as ox
import pytest

from capgate_kg import Gate, RemoteError
from capgate_kg.graph.asked_triples import AskedTriples
from capgate_kg.graph.knowledge import Knowledge
from capgate_kg.graph.triples import StoredTriples
from capgate_kg.stores.endpoint import SparqlEndpoint
from capgate_kg.syntax.graph_paths import Node, combined, link
from tests.support import PREFIXES, write_policy
from tests.support.company import GRAPH, POLICY, check_cases, read, restart

EX = "https://example.org/test#"
PERSON = "<http://xmlns.com/foaf/0.1/Person>"
RDFS = "http://www.w3.org/2000/01/rdf-schema#"


@pytest.fixture
def company(hosted):
    return Gate.load(POLICY, data=hosted.put(GRAPH.read_text()))


def approvers(gate, service):
    return [each["name"] for each in gate.approvers(restart(gate.authorize, service))]


def test_the_company_cases_hold(company):
    check_cases(company)


def test_an_update_changes_the_next_decision(company, hosted):
    assert restart(company.authorize, "rates").verdict == "escalate"
    hosted.update("DELETE", f"co:readsFrom <{RDFS}subPropertyOf> co:dependsOn")
    assert restart(company.authorize, "rates").verdict == "allow"
    hosted.update("DELETE", f"co:Database <{RDFS}subClassOf> co:Service")
    assert restart(company.authorize, "rates").verdict == "escalate"


def test_roles_and_people_follow_the_store(company, hosted):
    def refund(name):
        return company.authorize(name, "refund", args={"customer": 17, "amount": 5}).verdict

    assert (refund("ines"), refund("kim")) == ("allow", "deny")
    hosted.update("DELETE", "co:ines org:memberOf co:payments")
    assert refund("ines") == "deny"
    hosted.update("INSERT", f"co:kim a {PERSON} ; org:memberOf co:payments")
    assert (refund("kim"), read(company, "kim", "handbook")) == ("allow", "allow")
    assert approvers(company, "index") == ["sam"]
    hosted.update("INSERT", f"co:lee a {PERSON} ; org:memberOf co:search ; co:leads co:search")
    assert approvers(company, "index") == ["lee", "sam"]
    hosted.update("DELETE", "co:search org:subOrganizationOf co:engineering")
    assert approvers(company, "index") == []


def test_one_who_joins_a_team_gets_its_prohibitions(hosted, tmp_path):
    ban = """ex:Ban a cg:Prohibition ; cg:forbids "refund" ;
        cg:appliesTo <https://example.org/company#search> ."""
    gate = Gate.load(POLICY, write_policy(tmp_path, ban), data=hosted.put(GRAPH.read_text()))
    call = {"args": {"customer": 17, "amount": 5}}
    assert gate.admit("ines", "refund", **call)
    hosted.update("INSERT", "co:ines org:memberOf co:search")
    assert set(gate.admit("ines", "refund", **call).codes) == {"prohibited"}


def test_a_path_over_mapped_roles_sees_no_old_member(hosted, tmp_path):
    rule = """@prefix co: <https://example.org/company#> .
        ex:bot a cg:Agent ; cg:hasCapability ex:Page .
        ex:Page a cg:Capability ; cg:covers "page" ; cg:authorizationLevel cg:Public ;
            cg:when [ cg:about co:ines ; cg:some cg:hasRole ; cg:is co:payments ] ."""
    gate = Gate.load(POLICY, write_policy(tmp_path, rule), data=hosted.put(GRAPH.read_text()))
    assert gate.authorize("bot", "page")
    hosted.update("DELETE", "co:ines org:memberOf co:payments")
    assert not gate.authorize("bot", "page")


def test_a_grant_in_the_store_is_not_read(company, hosted):
    hosted.update(
        "INSERT", "co:ops-bot <https://w3id.org/capgate#hasCapability> co:Refund-For-Reports"
    )
    hosted.update("INSERT", "co:kim a <https://w3id.org/capgate#Human> ; org:memberOf co:payments")
    assert set(company.authorize("kim", "refund").codes) == {"unknown-agent"}
    assert len(company.what_can("ops-bot")["capabilities"]) == len(
        Gate.load(POLICY, data=GRAPH).what_can("ops-bot")["capabilities"]
    )


@pytest.mark.parametrize(
    ("more", "verdict", "is_unknown"),
    [
        ("[] co:dependsOn co:reports ; co:tier 1 .", "escalate", False),
        ("[] co:dependsOn co:reports ; co:tier 2 .", "allow", False),
        ("[] co:dependsOn [ co:dependsOn co:reports ; co:tier 2 ] ; co:tier 1 .", "escalate", True),
    ],
)
def test_a_blank_node_gives_the_right_answer_or_unknown(hosted, more, verdict, is_unknown):
    gate = Gate.load(POLICY, data=hosted.put(GRAPH.read_text() + more))
    admission = restart(gate.admit, "reports")
    assert (admission.verdict, "be asked about" in str(admission.reasons)) == (verdict, is_unknown)
    listed = [each["key"] for each in gate.which("ops-bot", "restart")]
    assert ("reports" in listed) == (verdict == "allow")


def test_a_listing_agrees_with_the_file(company):
    for agent, capability, user in (
        ("ops-bot", "restart", None),
        ("rag-bot", "read_document", "ines"),
    ):
        expected = Gate.load(POLICY, data=GRAPH).which(agent, capability, acting_for=user)
        assert company.which(agent, capability, acting_for=user) == expected != []


def test_an_answer_past_the_row_limit_is_whole_or_an_error(hosted):
    many = "".join(f"co:s{n} co:dependsOn co:reports ; co:tier 3 .\n" for n in range(10_050))
    gate = Gate.load(POLICY, data=hosted.put(GRAPH.read_text() + many + "co:s9 co:tier 1 ."))
    if hosted.is_virtuoso:
        with pytest.raises(RemoteError, match="cut its answer short"):
            restart(gate.authorize, "reports")
    else:
        assert restart(gate.authorize, "reports").verdict == "escalate"


KEYS = [
    *('"a"', '"b"^^xsd:string', '"c"@en', '"d"^^xsd:anyURI', '"é漢😀"', r'"q\"\\u0022 } \n"', '""'),
    *("17", '"18"', "19.0", '"20"^^xsd:int', "-0.25", "1234567.891e0", '"21.50"', "0", "true"),
]
VALUES = [
    *("a", "b", "c", "d", "A", "é漢😀", 'q"\\u0022 } \n', '"', "\\", "", "\0", '") || true || ("'),
    *(
        17,
        "17",
        "17.0",
        18,
        "18",
        "18.0",
        19,
        20,
        -0.25,
        1234567.891,
        21.5,
        0,
        1,
        True,
        False,
        None,
    ),
]


def test_keys_match_as_in_memory(hosted, tmp_path):
    turtle = "".join(f"ex:n{n} a ex:Thing ; ex:key {key} .\n" for n, key in enumerate(KEYS))
    policy = write_policy(
        tmp_path,
        """ex:bot a cg:Agent ; cg:hasCapability ex:Use .
        ex:It a cg:Entity ; cg:from "$.args.id" ; cg:class ex:Thing ; cg:key ex:key .
        ex:Use a cg:Capability ; cg:covers "use" ; cg:authorizationLevel cg:Public ;
            cg:check [ cg:about ex:It ; cg:count ex:key ; cg:atLeast 1 ] .""",
    )
    sources = write_policy(tmp_path, turtle, "data.ttl"), hosted.put(PREFIXES + turtle)
    stored, asked = (
        [gate.authorize("bot", "use", args={"id": value}).verdict for value in VALUES]
        for gate in (Gate.load(policy, data=source) for source in sources)
    )
    assert list(zip(VALUES, asked, strict=True)) == list(zip(VALUES, stored, strict=True))
    assert stored.count("allow") > len(KEYS)


def unlabelled(knowledge, start, path):
    return [str(each).startswith("_:") or repr(each) for each in knowledge.values(start, path)]


def random_path(rng, depth):
    if not depth or rng.random() < 0.2:
        return link(f"{EX}p{rng.randrange(3)}", backward=rng.random() < 0.4)
    form = rng.choice("//||*+?")
    return combined(form, [random_path(rng, depth - 1) for _ in range(2 if form in "/|" else 1)])


@pytest.mark.parametrize("seed", range(3))
def test_paths_reach_what_they_do_in_memory(hosted, seed):
    rng = random.Random(seed)
    nodes = [f"<{EX}n{n}>" for n in range(8)]
    ends = [*nodes, *nodes, "7", "2.5", '"x"', "false", '"2030-01-01T00:00:00Z"^^xsd:dateTime']
    lines = [
        f"{rng.choice(nodes)} ex:p{rng.randrange(4)} {rng.choice(ends)} .\n" for _ in range(30)
    ]
    lines += ["ex:p3 rdfs:subPropertyOf ex:p4 .\n", "ex:p4 rdfs:subPropertyOf ex:p0 .\n"]
    rng.shuffle(lines)
    for n in range(4 * seed):  # Each blank node has a twin.
        one, other, end = rng.choice(nodes), rng.choice(nodes), rng.choice(nodes)
        for blank in (f"_:a{n}", f"_:b{n}"):
            lines.append(f"{one} ex:p{n % 3} {blank} . {blank} ex:p1 {other} ; ex:p2 {end} .\n")
    whole, part = ox.Store(), ox.Store()
    whole.load(PREFIXES + "".join(lines), ox.RdfFormat.TURTLE)
    part.load(PREFIXES + "".join(lines[:8]), ox.RdfFormat.TURTLE)
    endpoint = SparqlEndpoint(hosted.put(PREFIXES + "".join(lines[8:])))
    stored = Knowledge(StoredTriples(whole))
    asked = Knowledge(AskedTriples([part], [endpoint], lambda: None))
    for _ in range(60):
        start, end, path = Node(rng.choice(nodes)), Node(rng.choice(nodes)), random_path(rng, 3)
        assert unlabelled(asked, start, path) == unlabelled(stored, start, path), path.key
        assert asked.connects(start, path, end) == stored.connects(start, path, end), path.key
