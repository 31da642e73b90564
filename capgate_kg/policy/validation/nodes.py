"""What each node is: its one kind, its name, its place in chains, and what else it may carry."""

from collections.abc import Iterator

from rdflib import URIRef

from capgate_kg.policy.mappings import PROPERTIES as MAPPED_PROPERTIES
from capgate_kg.policy.store import UNNAMED
from capgate_kg.policy.validation.chains import walk
from capgate_kg.policy.validation.mapped import mapped_to
from capgate_kg.policy.validation.ontology import COMBINATORS, NESTING, PROPERTIES_OF, SELECTORS
from capgate_kg.policy.validation.parsed import TYPE, Fault, Parsed, Term, is_blank, is_ours
from capgate_kg.policy.vocabulary import ANNOTATIONS, MAX_NAME_LENGTH
from capgate_kg.syntax.iris import local_name
from capgate_kg.text import did_you_mean, quoted

MAX_CHAIN = 1000

_OPEN_KINDS = {"Agent", "Human", "Role", "Resource", "Level", "Set"}
_IN_CONDITIONS = PROPERTIES_OF["Condition"] | PROPERTIES_OF["Operand"]
_DISPLAY_NAMES = {
    "http://xmlns.com/foaf/0.1/name",
    "http://schema.org/name",
    "https://schema.org/name",
}


def faults(graph: Parsed) -> Iterator[Fault]:
    """Faults in kinds, names, chains and foreign properties."""
    yield from _kinds(graph)
    yield from _foreign_properties(graph)
    if not graph.instances("Agent", "Human"):
        yield Fault("the policy has no principal", hint="declare a cg:Agent or a cg:Human")
    yield from _names(graph, "principal", "requests", graph.instances("Agent", "Human"))
    yield from _names(graph, "recall", "paths", graph.instances("Recall"))
    for node in graph.instances("Capability"):
        if not graph.has(node, "covers") and (problem := _bad_default(node, "*")):
            yield Fault(problem, node, hint='say which names it covers: cg:covers "…"')
    yield from walk(graph, ["hasRole"], "roles", MAX_CHAIN)[1]
    yield from walk(graph, ["actsFor"], "delegation", MAX_CHAIN)[1]


def covered_names(graph: Parsed, capability: Term) -> list[str]:
    """The patterns that a capability covers, stated or by default."""
    return graph.texts(capability, "covers") or [local_name(str(capability))]


def names_of(graph: Parsed, node: Term) -> list[str]:
    """A principal's or recall's name, stated or by default."""
    return graph.texts(node, "name") if graph.has(node, "name") else [local_name(str(node))]


def _kind(graph: Parsed, node: URIRef) -> str | None:
    """The stated kind, or the one that needs no stating."""
    if kinds := graph.kinds(node):
        return kinds[0]
    if graph.has(node, "from", "own"):
        return "Operand"
    leading_here = ("when", "check", *NESTING)
    if graph.has(node, *COMBINATORS, *SELECTORS) or _is_value(graph, node, *leading_here):
        return "Condition"
    return None


def _is_value(graph: Parsed, node: URIRef, *keys: str) -> bool:
    return any(node in graph.uses(key) for key in keys)


def _kinds(graph: Parsed) -> Iterator[Fault]:
    misspelt = {node for node, kind in graph.others.get(TYPE, ()) if is_ours(kind)}
    for node, properties in graph.nodes.items():
        if str.startswith(node, UNNAMED):
            yield Fault(f"IRIs that start with {UNNAMED} are kept for blank nodes", node)
        if len(properties.get(TYPE, ())) > 1:
            hint = "drop cg:Resource, which is optional" * ("Resource" in graph.kinds(node))
            yield Fault("a node can have only one cg: type", node, TYPE, None, hint or None)
        kind = _kind(graph, node)
        if kind is None:
            if not (is_ours(node) or node in misspelt or _is_named_resource(graph, node)):
                message = "this node uses cg: properties, but has no cg: type"
                yield Fault(message, node, hint=_missing_type(set(properties)), lacks_type=True)
        elif TYPE in properties:
            # Conditions need no type, so no shape can ask for one.
            for key in _IN_CONDITIONS.intersection(properties) - PROPERTIES_OF[kind]:
                hint = "put it in a condition: cg:check [ … ] or cg:when [ … ]"
                if key == "message":
                    hint = "it goes on a prohibition, a guardrail or a condition"
                for value in properties[key]:
                    yield Fault(f"no cg:{kind} can have this property", node, key, value, hint)


def _is_named_resource(graph: Parsed, node: URIRef) -> bool:
    only_named = list(graph.nodes[node]) == ["name"]
    return only_named and _is_value(graph, node, "requires", "grantedResource")


def _missing_type(keys: set[str]) -> str | None:
    if keys <= _IN_CONDITIONS:
        return "a condition needs a selector, such as cg:value"
    fitting = [f"a cg:{kind}" for kind, allowed in PROPERTIES_OF.items() if keys <= allowed]
    return f"add {' or '.join(fitting)}" if fitting else None


def _foreign_properties(graph: Parsed) -> Iterator[Fault]:
    lookalikes = {kind: {key.lower(): key for key in keys} for kind, keys in PROPERTIES_OF.items()}
    # A whole rule under another prefix has nothing of ours to be recognised by, but its names.
    meant_as = {
        node: name
        for node, kind in graph.others.get(TYPE, ())
        if (name := local_name(str(kind))) in ("Prohibition", "Guardrail")
    }
    mapped = {name: set(map(str, mapped_to(graph, name))) for name in MAPPED_PROPERTIES}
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
            ours = lookalikes[kind].get(folded)
            if ours == "name" and kind in _OPEN_KINDS:
                # Only a principal's name decides anything, and a stated one leaves no doubt.
                is_principal = kind in ("Agent", "Human")
                if is_principal and key not in _DISPLAY_NAMES and not graph.has(node, "name"):
                    hint = "did you mean cg:name? To keep this one, state cg:name as well"
                    yield Fault("requests would not know it by this name", node, key, None, hint)
            elif ours and key not in mapped.get(ours, ()):
                hint = f"did you mean cg:{ours}?"
                yield Fault("under this prefix it would be ignored", node, key, None, hint)
            elif kind not in _OPEN_KINDS and not key.startswith(ANNOTATIONS):
                near = did_you_mean(f"cg:{name}", [f"cg:{each}" for each in PROPERTIES_OF[kind]])
                message = f"a cg:{kind} takes only cg: properties and annotations"
                yield Fault(message, node, key, None, near or "for a remark, use rdfs:comment")


def _names(graph: Parsed, what: str, callers: str, nodes: list[URIRef]) -> Iterator[Fault]:
    owners: dict[str, URIRef] = {}
    for node in dict.fromkeys(nodes):
        if not graph.has(node, "name") and (problem := _bad_default(node)):
            yield Fault(problem, node, hint=f'say what {callers} call it: cg:name "…"')
            continue
        for name in names_of(graph, node):
            if (owner := owners.setdefault(name, node)) is not node:
                other = f"another {what}" if is_blank(owner) else f"<{owner}>"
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
