"""Deleting any one filter, MINUS, OPTIONAL or triple pattern of a decision query is noticed."""

import re
from itertools import zip_longest

import pyoxigraph as ox
import pytest

from capgate_kg import GateError
from capgate_kg.graph import sparql
from tests.graph.exercise import DECISION_QUERIES, answers

NODE = r"(?:[?$]\w+|cg:\w+)"
STEP = rf"(?:a|\?\w+|cg:[\w:*+/|]+) {NODE}"
BRACKETS = {"(": ")", "{": "}"}
# These keep a query's cost apart from the size of the policy. Without one, it finds more rows.
ONLY_NARROWING = {("covers", "VALUES ?capability { UNDEF }")}


def clause_spans(text):
    """(start, end, what to leave there) for each clause that can be deleted."""
    body = text.index("{")
    for match in re.finditer(r"(FILTER|MINUS|OPTIONAL|VALUES \?\w+) ?([({])", text):
        yield match.start(), closing(text, match.start(2)) + 1, ""
    for match in re.compile(rf"([?$]\w+) ({STEP}(?:\s;\s{STEP})*)(?: \.|(?= \}}))").finditer(
        text, body
    ):
        steps = re.split(r"\s;\s", match[2])
        for index in range(len(steps)):
            rest = " ; ".join(steps[:index] + steps[index + 1 :])
            yield match.start(), match.end(), rest and f"{match[1]} {rest} ."


def closing(text, opening):
    depth = 0
    for index in range(opening, len(text)):
        depth += (text[index] == text[opening]) - (text[index] == BRACKETS[text[opening]])
        if depth == 0:
            return index
    raise ValueError("unbalanced brackets")


def mutants(*, narrowing):
    for name in sorted(DECISION_QUERIES):
        text = sparql._text(name)
        for start, end, rest in clause_spans(text):
            label = f"{name}: {text[start:end]:.70} -> {rest or 'nothing'}".replace("\n", " ")
            if ((name, text[start:end]) in ONLY_NARROWING) is narrowing:
                yield pytest.param(name, text[:start] + rest + text[end:], id=label)


@pytest.fixture(scope="module")
def right_answers(exercised_policy):
    return list(answers(exercised_policy))


@pytest.fixture
def replace_query(monkeypatch):
    def replace(name, text):
        shipped = sparql._text
        monkeypatch.setattr(sparql, "_text", lambda each: text if each == name else shipped(each))
        sparql._template.cache_clear()

    yield replace
    sparql._template.cache_clear()


def is_noticed(policy, right_answers):
    try:
        return any(ours != right for ours, right in zip_longest(answers(policy), right_answers))
    except (GateError, LookupError, AttributeError, RuntimeError, ValueError):
        return True  # The rows were of no use, and no verdict came of them.


@pytest.mark.parametrize(("name", "text"), list(mutants(narrowing=False)))
def test_a_deleted_clause_is_noticed(exercised_policy, right_answers, replace_query, name, text):
    ox.Store().query(text)  # A syntax error would prove nothing.
    replace_query(name, text)
    assert is_noticed(exercised_policy, right_answers)


@pytest.mark.parametrize(("name", "text"), list(mutants(narrowing=True)))
def test_a_narrowing_clause_saves_rows(exercised_policy, replace_query, name, text):
    def rows():
        restart = ox.NamedNode("https://example.org/test#restart")
        return sparql.select(exercised_policy.store, name, capability=[restart])

    narrowed = rows()
    replace_query(name, text)
    assert set(rows()) > set(narrowed)


def test_a_harmless_change_is_not(exercised_policy, right_answers, replace_query):
    replace_query("levels-met", sparql._text("levels-met").replace("?granted", "?had"))
    assert not is_noticed(exercised_policy, right_answers)


def test_every_query_has_mutants():
    assert {mutant.values[0] for mutant in mutants(narrowing=False)} == DECISION_QUERIES
