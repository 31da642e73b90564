"""Whether the triples that a push left for others to query still say what its files say."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import lru_cache
from typing import Any, NamedTuple

import pyoxigraph as ox

from capgate_kg.errors import PolicyError, Problem
from capgate_kg.policy import Document
from capgate_kg.policy.blank_nodes import Statement, outline
from capgate_kg.policy.documents import unparsable
from capgate_kg.policy.endpoint import UNKNOWN_NODE, Triple
from capgate_kg.policy.mappings import mapped
from capgate_kg.policy.sources import MAX_BYTES
from capgate_kg.policy.store import build_store
from capgate_kg.policy.vocabulary import CG, RDF, XSD
from capgate_kg.stores.client import GraphStore
from capgate_kg.stores.layout import Layout, Manifest
from capgate_kg.stores.named_graph import as_document, query_service, read_graph
from capgate_kg.stores.rows import as_stored
from capgate_kg.text import shorten

_OWL = "http://www.w3.org/2002/07/owl#"
_ONTOLOGY = re.compile(re.escape(CG[:-1]) + "([#/].*)?")
_NUMBER = re.compile(r"-?[0-9.]+(e[+-]?[0-9]+)?", re.IGNORECASE)
_WIDE = Context(prec=400, rounding=ROUND_HALF_UP)
_DIGITS = Context(prec=14, rounding=ROUND_HALF_UP)


class Drift(NamedTuple):
    """`edited` is the graph as it now stands, if a policy can be made of it."""

    problem: Problem
    edited: Document | None


def drift_of(
    store: GraphStore, url: str, manifest: Manifest, files: list[Document]
) -> Drift | None:
    if (pushed := _pushed(tuple(files), manifest.mapped)) is None:
        return None
    graph = Layout(store.policy_name).triples(manifest.version)
    triples: list[Triple] | None
    is_virtuoso = "/sparql-graph-crud" in store.shown
    if is_virtuoso:  # Its graph endpoint rounds numbers, and cuts the graph short.
        with query_service(url) as service:
            triples = read_graph(service, graph)
    else:
        triples = [(t.subject, t.predicate, t.object) for t in store.get(graph, 4 * MAX_BYTES)]
    change, edited = "it changes while it is read", None
    if triples is not None:
        triples = without_ontology(triples)
        before, now = (_outline(each, is_virtuoso) for each in (pushed, triples))
        if before == now:
            return None
        change = _in_words(before - now, now - before)
        with suppress(PolicyError):
            own = (each for each in triples if not _is_ours(each[0]))
            edited = as_document(f"{store.shown} <{graph}>", own)
    message = f"the graph <{graph}> has drifted from the files that were pushed: {change}"
    hint = "make the change in the files, and push them again"
    return Drift(Problem(message, store.shown, hint=hint), edited)


@lru_cache(maxsize=2)
def _pushed(files: tuple[Document, ...], with_mappings: bool) -> list[Triple] | None:
    """None for files that do not parse. Validation refuses those, and says why."""
    if any(map(unparsable, files)):
        return None
    derived = mapped(files, None) if with_mappings else None
    try:
        store = build_store([*files, *filter(None, [derived])])
    except (SyntaxError, ValueError, MemoryError):
        return None
    return without_ontology((quad.subject, quad.predicate, quad.object) for quad in store)


def without_ontology(triples: Iterable[Triple]) -> list[Triple]:
    """Each release pushes its own edition of the ontology. Only the levels' ranks are kept."""
    about: dict[Any, list[Triple]] = defaultdict(list)
    pending = []
    for triple in triples:
        subject, link, value = triple
        declares = link.value == RDF + "type" and str(value).startswith(f"<{_OWL}")
        if declares or (_is_ours(subject) and not _is_ours(link)):
            pending += [subject, value]
        else:
            about[subject].append(triple)
    while pending:
        node = pending.pop()
        if isinstance(node, ox.BlankNode) and not any(_is_ours(p) for _, p, _ in about[node]):
            pending += [value for _, _, value in about.pop(node)]
    return [triple for own in about.values() for triple in own]


def _is_ours(term: object) -> bool:
    return isinstance(term, ox.NamedNode) and bool(_ONTOLOGY.fullmatch(term.value))


def _outline(triples: list[Triple], roughly: bool) -> Counter[Statement]:
    spelt = {value: _spelt(value, roughly) for value in {each[2] for each in triples}}
    return outline({(str(s), str(p), spelt[o]) for s, p, o in triples})


def _spelt(term: Any, roughly: bool) -> str:
    """`roughly` leaves out what Virtuoso does not keep."""
    if term == UNKNOWN_NODE:
        return "a duration"
    if not isinstance(term, ox.Literal) or term.language or term.datatype.value == XSD + "string":
        return str(term)
    term = as_stored(term)
    kind, text = term.datatype.value.removeprefix(XSD), term.value
    if not roughly:
        return str(term)
    if kind == "boolean":  # It keeps only one of 1, 1.0 and true.
        return str(int(text == "true"))
    if kind.lower().endswith("duration"):
        if kind != "dayTimeDuration" or text[0] != "P":
            return "a duration"
        return str(as_stored(ox.Literal(re.sub(r"\.[0-9]+", "", text), datatype=term.datatype)))
    if _NUMBER.fullmatch(text):
        with suppress(ArithmeticError):
            number = Decimal(text)
            if kind == "decimal":
                number = number.quantize(Decimal("1e-15"), context=_WIDE)
            return f"{_DIGITS.normalize(number):f}" if abs(number) < 2**63 - 1 else "a vast number"
    return str(re.sub(r"(\.[0-9]{6})[0-9]+", r"\1", text)).removesuffix("Z")


def _in_words(gone: Counter[Statement], new: Counter[Statement]) -> str:
    def example(statements: Counter[Statement]) -> str:
        plainest = min(statements, key=lambda each: (str(each).count("'_:"), each))
        return shorten(" ".join("[]" if term[:2] == "_:" else term for term in plainest), 240)

    sides = (("lost", gone), ("gained", new))
    return " and ".join(f"it has {verb} {example(each)}" for verb, each in sides if each)
