"""Mappings: the user's own classes and properties, which the policy says are kinds of ours.

They are applied once, at load. What they give is one more document, validated with the rest.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import pyoxigraph as ox

from capgate_kg.errors import PolicyError, Problem
from capgate_kg.policy.documents import Document, unparsable
from capgate_kg.policy.vocabulary import CG, RDF, RDFS

CLASSES = ("Human", "Agent", "Role")
PROPERTIES = ("hasRole", "name")
NAME = "<mappings>"

Pairs: TypeAlias = Callable[[ox.NamedNode, ox.NamedNode | None], list[tuple[Any, Any]]]
"""The subjects and objects of a property, with any object or with the given one."""

_TYPE = ox.NamedNode(RDF + "type")


def pairs_in(store: ox.Store) -> Pairs:
    def pairs(predicate: ox.NamedNode, value: ox.NamedNode | None) -> list[tuple[Any, Any]]:
        return [(q.subject, q.object) for q in store.quads_for_pattern(None, predicate, value)]

    return pairs


def mapped(documents: Sequence[Document], data: Pairs | None) -> Document | None:
    """The triples that the mappings give, from the policy and the data. None if there are none."""
    if any(map(unparsable, documents)):
        return None
    policy = ox.Store()
    try:
        for document in documents:
            policy.load(document.turtle, ox.RdfFormat.TURTLE, base_iri=document.base)
    except (SyntaxError, ValueError, MemoryError):
        return None  # Validation says what is wrong.
    sources = [pairs_in(policy), *filter(None, [data])]
    lines = sorted(set(_statements(policy, sources)))
    return Document(NAME, "\n".join(lines).encode()) if lines else None


def _statements(policy: ox.Store, sources: list[Pairs]) -> Iterator[str]:
    def found(predicate: ox.NamedNode, value: ox.NamedNode | None = None) -> list[tuple[Any, Any]]:
        return [pair for pairs in sources for pair in pairs(predicate, value)]

    kinds: dict[Any, set[str]] = defaultdict(set)
    unnamed = set()  # No request can name a blank principal, unless a mapping gives it a name.
    for name in CLASSES:
        ours = ox.NamedNode(CG + name)
        for quad in policy.quads_for_pattern(None, _TYPE, ours):
            kinds[quad.subject].add(name)
        ending = f"{_TYPE} {ours} ."
        for theirs in _below(policy, "subClassOf", ours):
            for node, _ in found(_TYPE, theirs):
                if name not in kinds[node]:
                    kinds[node].add(name)
                    if name == "Role" or isinstance(node, ox.NamedNode):
                        yield f"{_spelt(node, theirs)} {ending}"
                    else:
                        unnamed.add(node)
    for name in PROPERTIES:
        ours = ox.NamedNode(CG + name)
        for theirs in _below(policy, "subPropertyOf", ours):
            for node, value in found(theirs):
                is_role = "Role" in kinds.get(value, ()) and node not in unnamed
                if kinds.get(node) and (name == "name" or is_role):
                    yield f"{_spelt(node, theirs)} {ours} {_spelt(value, theirs)} ."


def _spelt(term: Any, mapping: ox.NamedNode) -> str:
    if type(term) is ox.NamedNode:
        return str(term)
    if type(term) is ox.Literal:  # A request spells a name without its language.
        return str(ox.Literal(term.value) if term.language else term)
    hint = "give each principal and role an IRI"
    raise PolicyError([Problem("this mapping reaches a blank node", node=str(mapping), hint=hint)])


def _below(policy: ox.Store, relation: str, ours: ox.NamedNode) -> list[ox.NamedNode]:
    """The user's terms that the policy puts below one of ours. The data has no say in this."""
    rows: Any = policy.query(f"SELECT DISTINCT ?term {{ ?term <{RDFS}{relation}>+ {ours} }}")
    terms = (row[0] for row in rows)
    return [t for t in terms if isinstance(t, ox.NamedNode) and not t.value.startswith(CG)]
