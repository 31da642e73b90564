"""SHACL property paths, and the paths that start at a focus, a recall or the session."""

import pytest
from pyoxigraph import BlankNode, NamedNode

from capgate_kg.policy.shacl_paths import graph_path
from capgate_kg.syntax.paths import UNKNOWN, parse_path
from tests.conditions.support import EX, store_of


def read(written, rest=""):
    store = store_of(
        f"@prefix sh: <http://www.w3.org/ns/shacl#> . ex:it ex:path {written} . {rest}"
    )

    def values(node, iri):
        is_node = isinstance(node, NamedNode | BlankNode)
        return (
            [q.object for q in store.quads_for_pattern(node, NamedNode(iri), None)]
            if is_node
            else []
        )

    return graph_path(values(NamedNode(f"{EX}it"), f"{EX}path")[0], values)


@pytest.mark.parametrize(
    ("written", "text", "may_stay"),
    [
        ("ex:p", "p", False),
        ("( ex:p ( ex:q ex:p ) )", "p/q/p", False),
        ("[ sh:inversePath ( ex:p [ sh:inversePath ex:q ] ) ]", "q/^p", False),
        ("( [ sh:alternativePath ( ex:q ex:p ex:q ) ] ex:r )", "(p|q)/r", False),
        ("[ sh:oneOrMorePath ( ex:p ex:q ) ]", "(p/q)+", False),
        ("[ sh:oneOrMorePath [ sh:zeroOrOnePath ex:p ] ]", "(p?)+", True),
        ("( [ sh:zeroOrMorePath ex:p ] [ sh:zeroOrOnePath ex:q ] )", "p*/q?", True),
    ],
)
def test_each_form_is_read(written, text, may_stay):
    assert (read(written).text, read(written).may_stay) == (text, may_stay)


@pytest.mark.parametrize(
    ("written", "rest", "cause"),
    [
        ("()", "", "cannot be empty"),
        ("[]", "", "a graph path is"),
        ('( ex:p "q" )', "", "a graph path is"),
        ("[ sh:inversePath ex:p ; sh:zeroOrOnePath ex:p ]", "", "a graph path is"),
        ("[ sh:alternativePath ex:p ]", "", "needs a list"),
        ("ex:Loop", "ex:Loop sh:inversePath ex:Loop .", "deep"),
    ],
)
def test_a_malformed_path_is_refused(written, rest, cause):
    with pytest.raises(ValueError, match=cause):
        read(written, rest)


@pytest.mark.parametrize(
    ("path", "focus", "values"),
    [
        ("@", 5, [5]),
        ("@.a", {}, None),
        ("@.a", 5, [UNKNOWN]),
        ("@.*", {"a": 1, "b": None}, [1, UNKNOWN]),
        ("@.*", {}, []),
        ("@.*", [1], [UNKNOWN]),
        ("@[*]", {"a": 1}, [UNKNOWN]),
        ("@['*']", {"*": 1, "a": 2}, [1]),
    ],
)
def test_a_path_from_the_focus(path, focus, values):
    assert parse_path(path).select(focus) == values


@pytest.mark.parametrize(
    "path",
    ["@a", "@..a", "$.*", "$.now.day", "$.session.user", "$.earlier.x", "$.earlier.x[0].reslt"],
)
def test_a_path_to_nothing_is_refused(path):
    with pytest.raises(ValueError, match="the path"):
        parse_path(path)
