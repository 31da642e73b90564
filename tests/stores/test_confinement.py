"""What an outside query cannot do. Every address here is the test's own server."""

import select
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyoxigraph as ox
import pytest

from capgate_kg import QueryError
from capgate_kg.stores.runner import Limits, Runner
from capgate_kg.stores.vetting import vet
from tests.support import ROOT

RUNAWAY = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l . ?m ?o ?p }"

CALLS_OUT = [
    "ASK { SERVICE <URL> { ?s ?p ?o } }",
    "ASK { sErViCe silent <URL> { ?s ?p ?o } }",
    "ASK{SERVICESILENT<URL>{?s ?p ?o}}",
    "PREFIX : <URL> ASK { service:x { ?s ?p ?o } }",
    "ASK { # a comment\rSERVICE <URL> { ?s ?p ?o } }",
    "ASK { FILTER(1<2)SERVICE#>\n<URL> { ?s ?p ?o } }",
    "ASK { FILTER EXISTS { SELECT * { SERVICE <URL> { ?s ?p ?o } } } }",
    "ASK { BIND('seqvice fqom' AS ?service) SERVICE <URL> { ?s ?p ?o } }",
]


@pytest.mark.parametrize("text", CALLS_OUT)
def test_service_is_refused_in_every_spelling_that_the_engine_follows(support, scripted, text):
    text = text.replace("URL", scripted.url)
    with pytest.raises(QueryError, match="SERVICE and FROM are refused"):
        support.query(text)
    assert not scripted.calls

    unguarded = "import sys, pyoxigraph; pyoxigraph.Store().query(sys.argv[1])"
    subprocess.run([sys.executable, "-c", unguarded, text], capture_output=True, env={})
    assert scripted.calls


@pytest.mark.parametrize(
    "text",
    [
        "SELECT * FROM <URL> { ?s ?p ?o }",
        "SELECT*FROMNAMED<URL>{}",
        "DESCRIBE <urn:a> from <URL>",
        r"ASK { \u0053E\u0052VICE <URL> {} }",
        "LOAD <URL>",
        "INSERT DATA { ex:a cg:grantedLevel cg:Admin }",
        "DELETE WHERE { ?s cg:from ?o }",
        "ASK {} ; DROP ALL",
    ],
)
def test_other_graphs_and_updates_are_refused(support, scripted, text):
    with pytest.raises(QueryError, match=r"are refused|not valid SPARQL"):
        support.query(text.replace("URL", scripted.url))
    assert not scripted.calls


@pytest.mark.parametrize(
    "pattern",
    [
        "?service cg:from ?from, ?FROM, ?fqom",
        r"?s ?p 'SERVICE <urn:x> {}', '''FROM''', '\from', 'f\u0072om', 'x'@en-service",
        "?s <urn:service:from> service:from, cg:%2from # SERVICE\n",
        "_:from ?p _:service",
    ],
)
def test_the_two_words_are_fine_anywhere_else(pattern):
    prefixes = {"cg": "urn:cg:", "service": "urn:service:"}
    text = f"ASK {{ {pattern} }}"
    vet(text, prefixes)
    assert not ox.Store().query(text, prefixes=prefixes)


def test_without_vetting_the_confined_engine_still_cannot_connect(scripted):
    program = (
        "import sys, pyoxigraph; from capgate_kg.stores.child import confine;"
        "confine(60, 2**28); pyoxigraph.Store().query(sys.argv[1])"
    )
    text = CALLS_OUT[0].replace("URL", scripted.url)
    done = subprocess.run([sys.executable, "-c", program, text], capture_output=True, cwd=ROOT)
    assert b"Too many open files" in done.stderr
    assert not scripted.calls


def test_a_runaway_query_is_stopped_and_decisions_go_on(support):
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(support.query, RUNAWAY, timeout=1)
        decided = 0
        while not running.done():
            decided += bool(support.authorize("Senior-Support-Agent", "Process-Refund", 5))
    assert decided > 100
    with pytest.raises(QueryError, match="time limit of 1 s"):
        running.result()


def test_a_greedy_query_is_stopped(support):
    doublings = " ".join(f"BIND(CONCAT(?v{n}, ?v{n}) AS ?v{n + 1})" for n in range(28))
    with pytest.raises(QueryError, match="memory limit of 32 MiB"):
        support.query(f"SELECT ?v28 {{ BIND('x' AS ?v0) {doublings} }}", max_memory=32)


def test_a_large_result_is_cut_off(support):
    text = f"SELECT ('{'x' * 100_000}' AS ?x) {{ ?s ?p ?o }}"
    result = Runner(support.policy).run(text, Limits(result_mib=1))
    assert (len(result.rows), result.cut_off) == (10, "cut off at the size limit of 1 MiB")


@pytest.mark.parametrize("comment", ["", "# from"])
def test_nesting_that_crashes_the_engine_is_an_error(support, comment):
    with pytest.raises(QueryError, match="too deeply nested"):
        support.query(f"ASK {{ FILTER({'(' * 50_000}1{')' * 50_000}) }} {comment}")


def test_the_query_ends_with_its_parent():
    # The query's process inherits this parent's stdout, which so stays open while either lives.
    parent = f"""
import os, subprocess
from capgate_kg import Gate
from capgate_kg.stores import runner

start, write, kept = subprocess.Popen, runner._write, os.dup(1)
subprocess.Popen = lambda *command, **options: start(*command, **options, pass_fds=[kept])
runner._write = lambda pipe, data: (write(pipe, data), print("sent", flush=True))
Gate.load("data/support").query({RUNAWAY!r}, timeout=120)
"""
    command = [sys.executable, "-c", parent]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as process:
        assert [process.stdout.readline() for _ in range(2)] == [b"sent\n"] * 2
        process.kill()
        assert select.select([process.stdout], [], [], 60)[0]
        assert process.stdout.read() == b""
