"""Terms that look like ours, or are meant as ours, but that no query would ever match."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from rdflib import URIRef

from capgate_kg.policy.validation.ontology import (
    ABSTRACT_CLASSES,
    KINDS,
    PROPERTIES,
    SELECTORS,
    TERMS,
)
from capgate_kg.policy.validation.parsed import TYPE, Fault, Parsed, Term, is_ours
from capgate_kg.policy.vocabulary import CG, RDF
from capgate_kg.syntax.iris import local_name
from capgate_kg.text import nearest_name

_UNKNOWN = "the vocabulary has no such term"
_OURS_MISSPELT = re.compile(r"https?://(?:www\.)?w3id\.org/capgate[/#]*\w*", re.IGNORECASE)
_NIL = URIRef(RDF + "nil")


def faults(graph: Parsed) -> Iterator[Fault]:
    """Also reads RDF lists as their items from here on, so that one slip gives one problem."""
    yield from _lists(graph)
    for node, key, value in graph.redefinitions:
        known = node[len(CG) :] in TERMS
        message = "a policy cannot change cg: terms" if known else _UNKNOWN
        yield Fault(message, node, key, value, "name your own things under your own prefix")
    yield from _near_misses(graph)
    yield from _predicates(graph)
    yield from _objects(graph)


def _lists(graph: Parsed) -> Iterator[Fault]:
    first: dict[Term, Term] = dict(graph.others.get(RDF + "first", ()))
    rest: dict[Term, Term] = dict(graph.others.get(RDF + "rest", ()))
    if not first and _NIL not in graph.table.known.values():
        return
    for node, properties in graph.nodes.items():
        for key, values in properties.items():
            if key in (*SELECTORS, "from") or not any(
                value in first or value == _NIL for value in values
            ):
                continue
            items: list[Term] = []
            for value in values:
                if value not in first and value != _NIL:
                    items.append(value)
                    continue
                hint = "drop the brackets and put commas between the values"
                yield Fault("a list ( ) is not read here", node, key, value, hint)
                while value in rest and value in first:
                    items.append(first[value])
                    value = rest.pop(value)  # Popping ends a list that loops.
            graph.replace(node, key, items)


def _predicates(graph: Parsed) -> Iterator[Fault]:
    for key, pairs in graph.others.items():
        if key.startswith(CG):
            name = key[len(CG) :]
            message = "this is not a property" if name in TERMS else _UNKNOWN
            hint = _nearest(name, PROPERTIES)
            yield from (Fault(message, node, key, None, hint) for node, _ in pairs)


def _objects(graph: Parsed) -> Iterator[Fault]:
    for node, kind in graph.others.get(TYPE, ()):
        if is_ours(kind):
            name = kind[len(CG) :]
            if name in ABSTRACT_CLASSES:
                hint = "use " + " or ".join(f"cg:{sub}" for sub in ABSTRACT_CLASSES[name])
                yield Fault("this class is too general to be a type", node, TYPE, kind, hint)
            else:
                message = "this is not a class" if name in TERMS else _UNKNOWN
                yield Fault(message, node, TYPE, kind, _nearest(name, KINDS))

    unknown = {
        term
        for term in graph.table.known.values()
        if is_ours(term) and term[len(CG) :] not in TERMS and len(term) > len(CG)
    }
    if unknown:
        others = ((s, key, o) for key, pairs in graph.others.items() for s, o in pairs)
        for triples in (graph.statements(*graph.subjects), others):
            for node, key, value in triples:
                if value in unknown:
                    yield Fault(_UNKNOWN, node, key, value, _nearest(value[len(CG) :], TERMS))


@lru_cache(maxsize=256)
def _nearest(name: str, known: frozenset[str]) -> str | None:
    nearest = nearest_name(name, known)
    return nearest and f"did you mean cg:{nearest}?"


def _near_misses(graph: Parsed) -> Iterable[Fault]:
    """One for each namespace, at its first use."""
    uses: dict[str, tuple[URIRef, str, Term | None]] = {}
    for node, kind in graph.others.get(TYPE, ()):
        if isinstance(kind, URIRef):
            uses.setdefault(str(kind), (node, TYPE, kind))
    for key, pairs in graph.others.items():
        uses.setdefault(key, (pairs[0][0], key, None))
    message = "this namespace is nearly that of cg:, but not quite"
    found: dict[str, Fault] = {}
    for iri, use in uses.items():
        if not iri.startswith(CG) and _is_near_miss(iri):
            fault = Fault(message, *use, hint=f"write @prefix cg: <{CG}> .")
            found.setdefault(iri.removesuffix(local_name(iri)), fault)
    return found.values()


def _is_near_miss(iri: str) -> bool:
    if _OURS_MISSPELT.fullmatch(iri):
        return True
    name = local_name(iri)
    if name not in TERMS:
        return False
    namespace = iri.removesuffix(name).rstrip("#/:").lower().split("//", 1)[-1][:200]
    ours = "w3id.org/capgate"
    if namespace == "cg" or namespace.startswith(ours):  # <cg:limit> is an IRI, with no prefix.
        return True
    return SequenceMatcher(None, namespace, ours).ratio() >= 0.9
