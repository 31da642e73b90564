"""What each node is: its one kind, its name, its place in chains, and what else it may carry."""

from collections.abc import Iterator

from rdflib import URIRef

from capgate_kg.policy.store import UNNAMED
from capgate_kg.policy.validation.chains import walk
from capgate_kg.policy.validation.ontology import COMBINATORS, KINDS, PROPERTIES, SELECTORS
from capgate_kg.policy.validation.parsed import TYPE, Fault, Parsed, Term, is_blank, is_ours
from capgate_kg.policy.validation.shacl import properties_of
from capgate_kg.policy.vocabulary import MAX_NAME_LENGTH, RDFS, local_name
from capgate_kg.text import did_you_mean, quoted

MAX_CHAIN = 1000

_ANNOTATIONS = (
    RDFS,
    "http://www.w3.org/2004/02/skos/core#",
    "http://purl.org/dc/terms/",
    "http://www.w3.org/ns/prov#",
)
_CLOSED_KINDS = {"Capability", "Prohibition", "Guardrail", "Budget", "Condition", "Operand"}


def faults(graph: Parsed) -> Iterator[Fault]:
    """Faults in kinds, names, chains and foreign properties."""
    allowed = {kind: properties_of(kind) for kind in sorted(KINDS)}
    allowed["Agent"] = allowed["Human"] = properties_of("Principal")
    on_kinds = set().union(*allowed.values())
    allowed["Condition"] = allowed["Operand"] = (set(PROPERTIES) - on_kinds) | {"message"}
    yield from _kinds(graph, allowed)
    yield from _foreign_properties(graph, allowed)
    yield from _principal_names(graph)
    for node in graph.instances("Capability"):
        if not graph.has(node, "covers") and (problem := _bad_default(node, "*")):
            yield Fault(problem, node, hint='say which names it covers: cg:covers "…"')
    yield from walk(graph, ["hasRole"], "roles", MAX_CHAIN)[1]
    yield from walk(graph, ["actsFor"], "delegation", MAX_CHAIN)[1]


def covered_names(graph: Parsed, capability: Term) -> list[str]:
    """The patterns that a capability covers, stated or by default."""
    return graph.texts(capability, "covers") or [local_name(str(capability))]


def _kind(graph: Parsed, node: URIRef) -> str | None:
    """The stated kind, or the one that needs no stating."""
    if kinds := graph.kinds(node):
        return kinds[0]
    if graph.has(node, "from", "own"):
        return "Operand"
    leading_here = ("when", "check", "where", *COMBINATORS)
    if graph.has(node, *COMBINATORS, *SELECTORS) or _is_value(graph, node, *leading_here):
        return "Condition"
    return None


def _is_value(graph: Parsed, node: URIRef, *keys: str) -> bool:
    return any(node in graph.uses(key) for key in keys)


def _kinds(graph: Parsed, allowed: dict[str, set[str]]) -> Iterator[Fault]:
    misspelt = {node for node, kind in graph.others.get(TYPE, ()) if is_ours(kind)}
    for node, properties in graph.nodes.items():
        if str.startswith(node, UNNAMED):
            yield Fault(f"IRIs that start with {UNNAMED} are kept for blank nodes", node)
        if len(properties.get(TYPE, ())) > 1:
            yield Fault("a node can have only one cg: type", node, TYPE)
        if TYPE in properties or is_ours(node) or node in misspelt or _kind(graph, node):
            continue
        if list(properties) == ["name"] and _is_value(graph, node, "requires", "grantedResource"):
            continue
        fitting = [f"a cg:{kind}" for kind, keys in allowed.items() if keys >= set(properties)]
        hint = f"add {' or '.join(fitting)}" if fitting else None
        if allowed["Condition"] >= set(properties):
            hint = "a condition needs a selector, such as cg:value"
        yield Fault("this node uses cg: properties, but has no cg: type", node, hint=hint)


def _foreign_properties(graph: Parsed, allowed: dict[str, set[str]]) -> Iterator[Fault]:
    lookalikes = {
        kind: {key.lower(): key for key in keys if key != "name"} for kind, keys in allowed.items()
    }
    # A whole rule under another prefix has nothing of ours to be recognised by, but its names.
    meant_as = {
        node: name
        for node, kind in graph.others.get(TYPE, ())
        if (name := local_name(str(kind))) in ("Prohibition", "Guardrail")
    }
    for key, pairs in graph.others.items():
        if key == TYPE or is_ours(URIRef(key)):
            continue
        name = local_name(key)
        folded = name.lower().replace("_", "").replace("-", "")
        for node in dict.fromkeys(node for node, _ in pairs):
            kind = _kind(graph, node) if node in graph.nodes else None
            if kind is None and folded in ("forbids", "guards"):
                kind = meant_as.get(node)
            if kind is None:
                continue
            if ours := lookalikes[kind].get(folded):
                hint: str | None = f"did you mean cg:{ours}?"
                yield Fault("under this prefix it would be ignored", node, key, None, hint)
            elif kind in _CLOSED_KINDS and not key.startswith(_ANNOTATIONS):
                hint = did_you_mean(f"cg:{name}", [f"cg:{each}" for each in allowed[kind]])
                message = f"a cg:{kind} takes only cg: properties and annotations"
                yield Fault(message, node, key, None, hint or "for a remark, use rdfs:comment")


def _principal_names(graph: Parsed) -> Iterator[Fault]:
    principals = dict.fromkeys(graph.instances("Agent", "Human"))
    if not principals:
        yield Fault("the policy has no principal", hint="declare a cg:Agent or a cg:Human")
    owners: dict[str, URIRef] = {}
    for node in principals:
        names = graph.texts(node, "name")
        if not graph.has(node, "name"):
            if problem := _bad_default(node):
                yield Fault(problem, node, hint='say what requests call it: cg:name "…"')
                continue
            names = [local_name(str(node))]
        for name in names:
            if (owner := owners.setdefault(name, node)) is not node:
                other = "another principal" if is_blank(owner) else f"<{owner}>"
                message = f"the name {quoted(name)} already belongs to {other}"
                yield Fault(message, node, hint="give one of them another cg:name")


def _bad_default(node: URIRef, wildcard: str | None = None) -> str | None:
    if is_blank(node):
        return "a blank node has no default name"
    name = local_name(str(node))
    if not name.strip() or len(name) > MAX_NAME_LENGTH:
        return f"the IRI does not end in a name of 1 to {MAX_NAME_LENGTH} characters"
    if wildcard and wildcard in name:
        return f"the default name {quoted(name)} would act as a pattern"
    return None
