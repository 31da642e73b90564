"""What a large graph costs at an endpoint: its keys, and its routes."""

import pytest

from capgate_kg import Gate
from capgate_kg.graph import asked_triples
from capgate_kg.stores import keys
from capgate_kg.stores.client import QueryService
from tests.data.test_endpoint import KEYS, VALUES
from tests.support import PREFIXES, write_policy

RULES = """ex:bot a cg:Agent ; cg:hasCapability ex:use .
ex:It a cg:Entity ; cg:from "$.args.id" ; cg:class ex:Thing ; cg:key ex:key .
ex:use a cg:Capability ; cg:authorizationLevel cg:Public ; cg:check [ cg:about ex:It ; %s ] ."""
IS_FOUND = RULES % "cg:count ex:key ; cg:atLeast 1"
UP = "[ sh:alternativePath ( ex:parent ex:link ) ]"


@pytest.fixture
def queries(monkeypatch):
    asked, select = [], QueryService.select
    monkeypatch.setattr(keys, "FEW_KEYS", 0)
    monkeypatch.setattr(
        QueryService, "select", lambda *call: asked.append(call[1]) or select(*call)
    )
    return asked


def things(spellings):
    return "".join(f"ex:n{n} a ex:Thing ; ex:key {key} .\n" for n, key in enumerate(spellings))


def uses(gate, *values):
    return [gate.authorize("bot", "use", args={"id": value}).verdict for value in values]


PLAIN = ['"a"', '"b"^^xsd:string', '"c"@de', '"c"', '"d"^^ex:own', '"é漢😀"', "17", '"18"', "-0.25"]
PLAIN += ['"20"^^xsd:short', '"0"', "0", "19.0", '"e"^^xsd:token', '"urn:f"^^xsd:anyURI']


@pytest.mark.parametrize(
    "spellings",
    [PLAIN, KEYS, [*PLAIN, '"017"'], [*PLAIN, "true", '"2030-01-01"^^xsd:date']],
    ids=["plain", "mixed", "padded", "rare"],
)
def test_the_index_finds_what_memory_does(hosted, tmp_path, queries, spellings, monkeypatch):
    monkeypatch.setattr(asked_triples, "_FEW_SCANS", 0)
    policy, turtle = write_policy(tmp_path, IS_FOUND), things(spellings)
    sources = write_policy(tmp_path, turtle, "data.ttl"), hosted.put(PREFIXES + turtle)
    values = [*VALUES, "2030-01-01", 70_000, -3_000_000_000, "a b", "a%"]
    stored, asked = (uses(Gate.load(policy, data=source), *values) for source in sources)
    assert list(zip(values, asked, strict=True)) == list(zip(values, stored, strict=True))


@pytest.mark.parametrize("spelt", ['"a"@fr', '"a"^^ex:new', '"017"', "1.7e1"])
def test_a_key_in_a_new_spelling_counts_at_once(hosted, tmp_path, queries, spelt):
    gate = Gate.load(write_policy(tmp_path, IS_FOUND), data=hosted.put(PREFIXES + things(PLAIN)))
    key = "a" if spelt.startswith('"a') else 17
    items = [*"vwxyz", key]
    assert (uses(gate, key), gate.filter("bot", "use", items)) == (["allow"], [key])
    hosted.update("INSERT", f"ex:twin a ex:Thing ; ex:key {spelt}")
    assert (uses(gate, key), gate.filter("bot", "use", items)) == (["escalate"], [])


def test_keys_are_not_read_through_for_each_of_many_items(hosted, tmp_path, queries):
    names = [f"doc{number}" for number in range(20)]
    data = hosted.put(PREFIXES + things(f'"{name}"' for name in names))
    gate = Gate.load(write_policy(tmp_path, IS_FOUND), data=data)
    queries.clear()
    assert gate.filter("bot", "use", names) == names
    assert len([query for query in queries if "FILTER" in query]) < 5


@pytest.mark.parametrize("path", [f"[ sh:zeroOrMorePath {UP} ]", f"{UP} " * 25], ids=["*", "25"])
def test_routes_that_part_and_meet_are_not_followed_apart(hosted, tmp_path, queries, path):
    folders = "".join(
        f"ex:{side}{n} ex:parent ex:a{n + 1} ; ex:link ex:b{n + 1} .\n"
        for n in range(25)
        for side in "ab"
    )
    ends = 'ex:a0 a ex:Thing ; ex:key "low" . ex:a25 ex:reader ex:bot .'
    rule = RULES % f"cg:some ( {path} ex:reader ) ; cg:is cg:Caller"
    shacl = "@prefix sh: <http://www.w3.org/ns/shacl#> ."
    data = hosted.put(PREFIXES + folders + ends)
    gate = Gate.load(write_policy(tmp_path, shacl + rule), data=data)
    queries.clear()
    assert uses(gate, "low") == ["allow"]
    assert len(queries) < 3 * 25  # There are 2**25 routes.
