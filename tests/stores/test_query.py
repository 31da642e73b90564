import csv
import io
import json
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest
import rdflib
from rdflib.query import Result

from capgate_kg import Gate, QueryError
from tests.support import DATA, run_cli, write_policy

EX = "https://example.org/support#"
EVERYTHING = "SELECT * { ?s ?p ?o }"
RDFLIB_NAMES = {"turtle": "turtle", "ntriples": "nt", "rdfxml": "xml", "jsonld": "json-ld"}


def query_command(*arguments, **options):
    return run_cli("query", "-p", DATA / "support", *arguments, **options)


def test_rows_are_python_values_and_see_defaults_and_the_ontology(support):
    result = support.query(
        "SELECT ?c ?covers ?limit ?rank ?none (?limit / 8 AS ?part) (?rank > 0 AS ?high) {"
        "VALUES ?c { ex:Process-Refund } "
        "?c cg:covers ?covers ; cg:limit ?limit ; cg:authorizationLevel/cg:rank ?rank }"
    )
    values = [EX + "Process-Refund", "Process-Refund", 500, 20, None, Decimal("62.5"), True]
    assert list(result) == [dict(zip(result.columns, values, strict=True))]
    assert result.cut_off is None


@pytest.mark.parametrize(("limit", "answer"), [(500, True), (501, False)])
def test_ask(support, limit, answer):
    result = support.query(f"ASK {{ ex:Process-Refund cg:limit {limit} }}")
    assert bool(result) is answer
    for format in ("json", "xml"):
        data = result.serialize(format).data
        assert Result.parse(io.BytesIO(data), format=format).askAnswer is answer
    assert result.serialize("tsv").data == f"{answer}\n".lower().encode()


@pytest.mark.parametrize(("pattern", "rows"), [("", [{}]), ("FILTER(false)", [])])
def test_a_select_without_variables(support, pattern, rows):
    assert support.query(f"SELECT * {{ {pattern} }}").rows == rows


def test_a_select_is_read_by_another_library_and_marked_when_cut_off(support):
    result = support.query(EVERYTHING, max_rows=3)
    assert result.cut_off == "cut off at the row limit of 3"
    for format in result.formats:
        data, _, unmarked = result.serialize(format)
        assert len(Result.parse(io.BytesIO(data), format=format)) == 3
        assert unmarked == (format in ("csv", "tsv")) == (b"cut off" not in data)


def test_triples_are_read_by_another_library_and_marked_when_cut_off(support):
    result = support.query("DESCRIBE ex:Process-Refund", max_rows=3)
    for format in result.formats:
        data, _, unmarked = result.serialize(format)
        assert len(rdflib.Graph().parse(data=data, format=RDFLIB_NAMES[format])) == 3
        assert b"cut off" in data and not unmarked
    with pytest.raises(QueryError, match="written as one of turtle"):
        result.serialize("csv")


def test_a_result_that_just_fits_is_not_cut_off(support):
    assert support.query(f"{EVERYTHING} LIMIT 3", max_rows=3).cut_off is None


def test_no_cell_becomes_a_formula(support):
    texts = ["=1+1", "+A1", "-A1", "@SUM(1)", "\t=1", " =1", "\n=1", "-5", "a;=1", 'a,"b"\tc']
    result = support.query(f"SELECT ?x {{ VALUES ?x {{ {' '.join(map(json.dumps, texts))} }} }}")
    written = result.serialize("csv").data.decode()
    cells = [cell for (cell,) in csv.reader(io.StringIO(written, newline=""))]
    assert cells == ["x", *(f"'{text}" for text in texts[:7]), *texts[7:]]
    assert '"a;=1"' in written

    lines = result.serialize("tsv").data.decode().splitlines()[1:]
    assert [json.loads(line) for line in lines] == texts
    assert not any(line.strip('" ').startswith(tuple("=+-@")) for line in lines)


def test_text_output_is_safe_for_a_terminal():
    text = r'"\u001B[2J\u009B\u202Ea\nb"'
    for query in (f"SELECT ({text} AS ?x) {{}}", f"CONSTRUCT {{ ex:a ex:b {text} }} {{}}"):
        shown = query_command(query, "--format", "text").stdout
        assert "[2J" in shown and shown.isascii() and "\x1b" not in shown


def test_threads_share_a_gate_and_a_result(support):
    with ThreadPoolExecutor(6) as pool:
        texts = [f"SELECT ({number} AS ?n) {{}}" for number in range(6)]
        results = list(pool.map(lambda text: support.query(text, timeout=60), texts))
    assert [result.rows for result in results] == [[{"n": number}] for number in range(6)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "is empty"),
        ("ASK { ?s ?p }", "not valid SPARQL: near line 1"),
        ("ASK { ?from ?service }", "not valid SPARQL"),
        ("ASK { ?s foaf:name ?o }", "prefix foaf: is not declared"),
        ("ASK { ?s ?p '\ud800' }", "not valid Unicode"),
        ("ASK { FILTER(ex:unknown(1)) }", "the query failed"),
        ("SELECT (TRIPLE(ex:a, ex:b, ex:c) AS ?t) {}", "triple terms"),
        pytest.param("ASK {} #" + "x" * 2**18, "at most 256 KiB", id="long"),
    ],
)
def test_a_bad_query_names_its_cause(support, text, cause):
    with pytest.raises(QueryError, match=cause):
        support.query(text)


@pytest.mark.parametrize(
    "limit", [{"timeout": 0}, {"timeout": float("nan")}, {"max_rows": -1}, {"max_memory": 0}]
)
def test_no_limit_can_be_turned_off(support, limit):
    with pytest.raises(QueryError, match="limits must be"):
        support.query("ASK {}", **limit)


def test_the_review_queries(tmp_path):
    policy = """
        ex:bot a cg:Agent ; cg:actsFor ex:ann ; cg:hasRole ex:junior ;
            cg:validUntil "2030-01-01T00:00:00Z"^^xsd:dateTime .
        ex:ann a cg:Human ; cg:grantedResource ex:bank ; cg:hasCapability ex:pay .
        ex:junior a cg:Role ; cg:name "junior" ; cg:hasRole ex:base .
        ex:base a cg:Role ; cg:grantedResource ex:wiki ; cg:hasCapability ex:read .
        ex:read a cg:Capability ; cg:covers "read_*" ; cg:authorizationLevel cg:Public .
        ex:pay a cg:Capability ; cg:limit 2.5 ; cg:authorizationLevel cg:User .
        ex:never a cg:Prohibition ; cg:forbids "drop" ; cg:except ex:ann .
    """
    gate = Gate.load(write_policy(tmp_path, policy))
    expected = {
        "capability-holders": [["ex:pay", "ann", "ex:ann"], ["ex:read", "bot", "ex:base"]],
        "delegations": [["bot", "ann"]],
        "expiries": [["ex:bot", "2030-01-01T00:00:00Z"]],
        "limits": [["ex:pay", "2.5", "", "cg:User"]],
        "resource-holders": [["ex:bank", "ann"], ["ex:wiki", "bot"]],
        "restrictions": [["ex:never", "cg:Prohibition", "drop", "", "ex:ann"]],
        "unlimited": [["ex:read", "read_*", "cg:Public"]],
        "wildcards": [["ex:read", "read_*"]],
    }
    listed = [entry["name"] for entry in json.loads(run_cli("query", "--list").stdout)]
    assert {name: gate.query(named=name).cells() for name in listed} == expected
    with pytest.raises(QueryError, match="did you mean limits"):
        gate.query(named="limit")


def test_the_command_reads_a_file_as_windows_saves_it(tmp_path):
    path = tmp_path / "limit.rq"
    path.write_bytes("\ufeff# é\r\nSELECT ?n {\r\n ex:Large-Refund cg:limit ?n }\r\n".encode())
    (row,) = json.loads(query_command("--file", path).stdout)["results"]["bindings"]
    assert row["n"]["value"] == "5000"


@pytest.mark.parametrize(("format", "code"), [("json", 0), ("text", 0), ("csv", 1)])
def test_the_command_warns_of_a_cut_off_result(format, code):
    done = query_command("--file", "-", "--max-rows", 2, "--format", format, input=EVERYTHING)
    assert done.stderr == "warning: the result is cut off at the row limit of 2\n"
    assert done.returncode == code
    assert ("cut off" in done.stdout) == (code == 0)


def test_the_command_wants_one_query():
    assert query_command().returncode == 2
    assert query_command("ASK {}", "--named", "limits").returncode == 2


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("SELECT ?s { ?s ?p }", r"near line 1, column \d+$"),
        (
            "SELECT ?s { ?s ?p ?o } GROUP BY ?o",
            r"\d: The SELECT contains a variable that is unbound$",
        ),
        ("SELECT ?x { BIND(<urn:from>(1) AS ?x) }", "<urn:from> is not supported"),
    ],
)
def test_an_error_leaves_out_what_would_mislead(support, text, said):
    with pytest.raises(QueryError, match=said):
        support.query(text)


def test_a_misspelt_term_gets_a_warning():
    done = run_cli("query", "-p", DATA / "support", "ASK { ?s a cg:Capability ; cg:limt ?o }")
    assert done.returncode == 0
    assert done.stderr == "warning: the vocabulary has no cg:limt (did you mean cg:limit?)\n"
