"""Conditions written in Turtle, without the rest of a policy."""

from pyoxigraph import NamedNode, RdfFormat, Store

from capgate_kg.conditions import Context
from capgate_kg.decision.request import Request
from capgate_kg.graph.conditions import ConditionReader
from tests.support import PREFIXES

EX = "https://example.org/test#"
NOW = "2030-01-02T00:00:00Z"


def store_of(turtle):
    store = Store()
    store.load(PREFIXES + turtle, RdfFormat.TURTLE)
    return store


def condition(body, rest=""):
    """The condition whose properties are `body`, in a graph that also holds `rest`."""
    return ConditionReader(store_of(f"ex:it {body} . {rest}")).read(NamedNode(f"{EX}it"))


def call(args=None, facts=None):
    return Request("agent", "tool", args=args, facts=facts, at=NOW)


def outcome(body, args=None, facts=None, own=None, rest=""):
    """The outcome of a condition, after checking that its explanation agrees."""
    compiled, request = condition(body, rest), call(args, facts)
    result = compiled.test(Context(request, own or {}))
    failure = compiled.explain(Context(request, own or {}))
    assert failure.outcome == {True: "true", False: "false", None: "unknown"}[result]
    assert ("cannot tell" in failure.message) == (result is None)
    assert "was raised" not in failure.message
    assert failure.message.isprintable()
    return result
