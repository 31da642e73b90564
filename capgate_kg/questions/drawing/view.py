"""A policy as nodes and edges, ready for JSON."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, TypedDict
from urllib.parse import quote

from capgate_kg.decision.phrases import describe_budget, describe_dates
from capgate_kg.graph.authority import Authority
from capgate_kg.graph.sparql import select
from capgate_kg.policy.store import UNNAMED
from capgate_kg.questions.definitions import (
    describe_entity,
    describe_recall,
    entities_in,
    recalls_in,
)
from capgate_kg.questions.names import Restrictions
from capgate_kg.questions.reach import chain_of
from capgate_kg.questions.words import loan_terms, some_of, terms_of, trigger_of
from capgate_kg.syntax.iris import local_name
from capgate_kg.text import shorten

KINDS = ("agent", "human", "role", "capability", "resource", "budget", "prohibition", "guardrail")
_RESTRICTIONS = ("prohibition", "guardrail")
_LABELS = {
    "actsFor": "acts for",
    "hasRole": "has role",
    "hasCapability": "holds",
    "grantedResource": "is granted",
    "requires": "requires",
    "budget": "draws on",
    "appliesTo": "applies to",
    "except": "except",
    "forbids": "forbids",
    "guards": "guards",
    "reads": "reads",
}


class DrawnNode(TypedDict):
    id: str  # The IRI.
    kind: str
    name: str
    details: list[str]  # Safe to print.


class DrawnEdge(TypedDict):
    source: str
    target: str
    kind: str  # The local name of the property.
    label: str


class View(TypedDict):
    nodes: list[DrawnNode]
    edges: list[DrawnEdge]


def view_of(authority: Authority, agent: str | None) -> View:
    """The whole policy, or all that bears on one principal. Raises RequestError."""
    store = authority.store
    links = [(a.value, local_name(key.value), b.value) for a, key, b in select(store, "links")]
    # An IRI that serves as a resource and as something else is shown once, as that other thing.
    rows = sorted(select(store, "parts"), key=lambda row: local_name(row[1].value) != "Resource")
    parts = {node.value: rest for node, *rest in rows}
    if agent is not None:
        parts = {iri: parts[iri] for iri in _part_of(authority, agent, links)}
    targeted = {source for source, key, _ in links if key == "appliesTo"}
    sparing = {source for source, key, _ in links if key == "except"}
    nodes = [
        _node(authority, iri, rest, iri in targeted, iri in sparing) for iri, rest in parts.items()
    ]
    nodes.sort(key=lambda node: (KINDS.index(node["kind"]), node["name"], node["id"]))
    links += _restricted(authority, nodes)
    reading = list(_read_by(authority, nodes))
    links += ((source, "reads", read["id"]) for source, read in reading)
    definitions = {read["id"]: read for _, read in reading}.values()
    nodes += sorted(definitions, key=lambda node: (node["kind"], node["name"], node["id"]))
    place = {node["id"]: number for number, node in enumerate(nodes)}
    shown = {(a, key, b) for a, key, b in links if a in place and b in place}
    edges: list[DrawnEdge] = [
        {"source": a, "target": b, "kind": key, "label": _LABELS[key]}
        for a, key, b in sorted(shown, key=lambda link: (place[link[0]], place[link[2]], link[1]))
    ]
    return {"nodes": nodes, "edges": edges}


def _part_of(authority: Authority, agent: str, links: Iterable[tuple[str, str, str]]) -> set[str]:
    chain = chain_of(authority, agent)
    kept = {link.iri for link in chain} | {role for link in chain for role in link.roles}
    kept.update(iri for link in chain for iri in authority.capabilities_of(link))
    needs = ("grantedResource", "requires", "budget")
    kept |= {target for source, key, target in links if key in needs and source in kept}
    return kept.union(*map(authority.restrictions_of, chain))


def _restricted(authority: Authority, nodes: list[DrawnNode]) -> Iterator[tuple[str, str, str]]:
    """A link from each restriction to the capabilities whose calls it may name."""
    iris = defaultdict(list)
    for node in nodes:
        iris[node["kind"]].append(node["id"])
    rules = authority.rules
    restrictions = Restrictions(rules.restriction(i) for kind in _RESTRICTIONS for i in iris[kind])
    for iri in iris["capability"]:
        for pattern in rules.capability(iri).covers:
            for rule in restrictions.on_some(pattern):
                yield rule.iri, "guards" if rule.is_guardrail else "forbids", iri


def _read_by(authority: Authority, nodes: list[DrawnNode]) -> Iterator[tuple[str, DrawnNode]]:
    """The entities and recalls that each rule reads."""
    rules = authority.rules
    for iri, kind in ((node["id"], node["kind"]) for node in nodes):
        if kind not in ("capability", *_RESTRICTIONS):
            continue
        reads = (rules.capability if kind == "capability" else rules.restriction)(iri).reads
        for entity in entities_in(reads):
            words = describe_entity(entity)
            yield (
                iri,
                DrawnNode(
                    id=entity.iri or UNNAMED + quote(words),
                    kind="entity",
                    name=entity.name,
                    details=[words],
                ),
            )
        for name, recall in recalls_in(reads).items():
            words = f"earlier calls to {describe_recall(recall)}"
            yield iri, DrawnNode(id=recall.iri, kind="recall", name=name, details=[words])


def _node(
    authority: Authority, iri: str, row: list[Any], targeted: bool, spares: bool
) -> DrawnNode:
    of, name, level = row
    kind = local_name(of.value).lower()
    unnamed = f"unnamed {kind}" if iri.startswith(UNNAMED) else local_name(iri) or iri
    rules, details = authority.rules, []
    if kind in ("agent", "human"):
        principal = authority.principal_at(iri)
        details = [f"level {shorten(principal.level.name)}"]
        details += [f"valid {describe_dates(principal.dates)}"] if principal.dates else []
        details += ["must act for a human"] if principal.must_act_for else []
    elif kind == "role":
        details = [f"grants level {shorten(rules.levels[level.value].name)}"] if level else []
        details += [loan_terms(rules.lendable[iri])] if iri in rules.lendable else []
    elif kind == "capability":
        rule = rules.capability(iri)
        details = [] if rule.covers == {rule.name} else [f"covers {some_of(rule.covers)}"]
        details += [f"needs level {shorten(rule.level.name)}"]
        details += terms_of(rule._replace(budgets=()))  # A budget is a node of its own.
    elif kind == "budget":
        details = [describe_budget(rules.budget(iri))]
    elif kind in _RESTRICTIONS:
        restriction = rules.restriction(iri)
        verb, bound = ("guards", "agents") if restriction.is_guardrail else ("forbids", "everyone")
        details = [f"{verb} {some_of(restriction.patterns)}"]
        details += [trigger_of(restriction)] if restriction.when else []
        details += [] if targeted else [f"binds {bound}{', with exceptions' * spares}"]
    return {"id": iri, "kind": kind, "name": name.value if name else unnamed, "details": details}
