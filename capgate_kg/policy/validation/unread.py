"""Statements in other vocabularies that are meant to bear on decisions, and would not."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rdflib import ODRL2, OWL, PROV, Literal, URIRef

from capgate_kg.policy.validation.holders import Holders, reachable
from capgate_kg.policy.validation.nodes import covered_names
from capgate_kg.policy.validation.ontology import PROPERTIES
from capgate_kg.policy.validation.parsed import SUBCLASS, TYPE, Fault, Parsed, Term, key_of
from capgate_kg.policy.validation.stances import Stance, own_in_blocklists
from capgate_kg.policy.vocabulary import RDF, RDFS
from capgate_kg.syntax.iris import local_name

_HOLDERS = ("Agent", "Human", "Role")
_GRANTING = (*_HOLDERS, "Capability")
_INSTEAD = {
    "Role": "use cg:hasRole",
    "Capability": "use cg:hasCapability to grant it, and cg:covers to say what it includes",
    "Level": "use cg:grantedLevel, or cg:rank",
    "Set": "list the values with cg:member",
    "Entity": "give the node the class that the entity's cg:class names",
    "Prohibition": "use cg:appliesTo",
    "Guardrail": "use cg:appliesTo",
}
_IN_ROLE = ("role", "roles", "inrole", "memberof", "ismemberof")
_HAS_MEMBER = ("member", "members", "hasmember")
_DENIES = re.compile(r"prohibit(?:ion|s|ed)?|forbid(?:s|den)|den(?:y|ies|ied)|(?:can|must|may)not")
_ODRL_DEMANDS = ("duty", "obligation", "constraint")
_RULE_TO_PARTY = ("assignee", "target", "action", "agent", "appliesto", "allof", "anyof", "source")
_ENDS = (
    str(PROV.invalidatedAtTime),
    str(PROV.wasInvalidatedBy),
    *(
        f"{s}://schema.org/{name}"
        for s in ("http", "https")
        for name in ("expires", "validThrough")
    ),
)
_REIFIED = (
    (RDF + "subject", RDF + "predicate", RDF + "object"),
    (str(OWL.annotatedSource), str(OWL.annotatedProperty), str(OWL.annotatedTarget)),
)


def faults(graph: Parsed, stances: Sequence[Stance]) -> Iterator[Fault]:
    """Any other triple on a principal, role or resource is the user's own affair."""
    holders = Holders(graph)
    yield from _classes(graph, holders)
    yield from _memberships(graph, holders)
    yield from _identities(graph)
    yield from _foreign_rules(graph)
    yield from _statements_about_statements(graph)
    yield from _withdrawals(graph)
    yield from _own_values(graph, holders, stances)


def _pairs(graph: Parsed, *keys: str) -> Iterator[tuple[URIRef, str, Term]]:
    for key in map(str, keys):
        yield from ((node, key, value) for node, value in graph.others.get(key, ()))


def _named(graph: Parsed, names: Sequence[str]) -> list[str]:
    return [key for key in graph.others if _plain_name(key) in names]


def _plain_name(iri: str) -> str:
    return re.sub("[_-]", "", local_name(str(iri)).lower())


def _classes(graph: Parsed, holders: Holders) -> Iterator[Fault]:
    """One of our nodes, used as a class."""
    narrower: dict[Term, list[Term]] = defaultdict(list)
    for node, key, value in _pairs(graph, SUBCLASS, OWL.equivalentClass):
        narrower[value].append(node)
        if key != SUBCLASS:
            narrower[node].append(value)
    stands_for: dict[Term, list[URIRef]] = defaultdict(list)
    for ours in graph.instances(*_INSTEAD):
        for each in {ours} | reachable(lambda node: narrower.get(node, ()), ours):
            stands_for[each].append(ours)
    for node, key, value in _pairs(graph, TYPE, SUBCLASS, OWL.equivalentClass):
        for ours in stands_for.get(value, ()):
            kind = graph.kinds(ours)[0]
            matters = graph.kinds(node) or (kind in ("Set", "Entity") and key == TYPE)
            if matters and kind in _INSTEAD and node not in holders.of(ours):
                message = f"a cg:{kind} is no class, so this has no effect"
                yield Fault(message, node, key, value, _INSTEAD[kind])


def _memberships(graph: Parsed, holders: Holders) -> Iterator[Fault]:
    from_role = _named(graph, _HAS_MEMBER)
    for triple in _pairs(graph, *_named(graph, _IN_ROLE), *from_role):
        subject, key, value = triple
        member, role = (value, subject) if key in from_role else (subject, value)
        if graph.is_a(role, "Role") and graph.is_a(member, *_HOLDERS):
            roles = {role} | reachable(lambda node: graph.values(node, "hasRole"), role)
            is_bound = any(each in graph.uses("appliesTo") for each in roles)
            if is_bound and member not in holders.of(role):
                message = "this gives nobody the role, so the rules on that role would not apply"
                yield Fault(message, *triple, "use cg:hasRole")
    for one, key, other in _pairs(graph, OWL.disjointWith):
        if graph.is_a(one, "Role") and holders.of(one) & holders.of(other) & holders.principals:
            hint = "take one of the roles away"
            yield Fault("this is not enforced, and a principal holds both", one, key, other, hint)


def _identities(graph: Parsed) -> Iterator[Fault]:
    same: dict[Term, list[Term]] = defaultdict(list)
    for one, _, other in _pairs(graph, OWL.sameAs):
        same[one].append(other)
        same[other].append(one)
    seen: set[Term] = set()
    for node, key, value in _pairs(graph, OWL.sameAs):
        if node not in seen:
            seen |= (group := reachable(same.__getitem__, node))
            if sum(bool(set(graph.kinds(each)) - {"Resource"}) for each in group) > 1:
                message = "these stay two nodes, and a rule on one would not reach the other"
                yield Fault(message, node, key, value, "use one IRI for both")


def _foreign_rules(graph: Parsed) -> Iterator[Fault]:
    def restricts(iri: str) -> bool:
        name = _plain_name(iri)
        return bool(_DENIES.fullmatch(name)) or (
            name in _ODRL_DEMANDS and "w3.org/ns/odrl/" in str(iri)
        )

    kinds = {kind for _, kind in graph.others.get(TYPE, ()) if isinstance(kind, URIRef)}
    kinds = set(filter(restricts, kinds))
    rules = [triple for triple in _pairs(graph, TYPE) if triple[2] in kinds] if kinds else []
    rules += _pairs(graph, *filter(restricts, graph.others))
    if not rules:
        return
    leads: dict[Term, list[Term]] = defaultdict(list)
    for node, _, value in _pairs(graph, *_named(graph, _RULE_TO_PARTY)):
        leads[node].append(value)
    for node, _, value in _pairs(graph, ODRL2.partOf, ODRL2.assigneeOf, OWL.sameAs):
        leads[value].append(node)
    capabilities = graph.instances("Capability")
    names = {Literal(name) for node in capabilities for name in covered_names(graph, node)}
    for node, key, value in rules:
        about = reachable(lambda each: leads.get(each, ()), node)
        if key != TYPE:
            about |= reachable(lambda each: leads.get(each, ()), value)
            # Of a principal, "denied" may be about anything: a claim, a request for leave.
            is_call = value in names or graph.is_a(value, "Capability")
            if is_call or str(key).startswith(str(ODRL2)):
                about |= {node, value}
        if any(graph.is_a(each, *_GRANTING) for each in about):
            hint = "write it as a cg:Prohibition or a cg:Guardrail, and take this one out"
            yield Fault("a rule in another vocabulary is not enforced", node, key, value, hint)


def _statements_about_statements(graph: Parsed) -> Iterator[Fault]:
    for subject_key, key, value_key in _REIFIED:
        subjects, values = (dict(graph.others.get(each, ())) for each in (subject_key, value_key))
        for node, _, predicate in _pairs(graph, key):
            name = key_of(str(predicate))
            stated = graph.values(subjects.get(node, node), name)
            if name in PROPERTIES and values.get(node) not in stated:
                hint = "state the triple itself too"
                yield Fault("to describe a triple does not state it", node, key, predicate, hint)
    for node, key, predicate in _pairs(graph, OWL.assertionProperty):
        if key_of(str(predicate)) in PROPERTIES:
            hint = "remove the grant, or use a cg:Prohibition"
            yield Fault("a negative statement takes nothing away", node, key, predicate, hint)
    with_value = {node for node, _, _ in _pairs(graph, OWL.hasValue)}
    axioms = [(t, t[2]) for t in _pairs(graph, OWL.onProperty) if t[0] in with_value]
    axioms += [(t, t[0]) for t in _pairs(graph, OWL.propertyChainAxiom)]
    for triple, predicate in axioms:
        if (name := key_of(str(predicate))) in PROPERTIES:
            yield Fault(
                "nothing is inferred, so it has no effect", *triple, f"write cg:{name} itself"
            )


def _withdrawals(graph: Parsed) -> Iterator[Fault]:
    marks = [t for t in _pairs(graph, OWL.deprecated) if str(t[2]).lower() in ("true", "1")]
    for node, key, value in (*marks, *_pairs(graph, *_ENDS)):
        if graph.is_a(node, *_GRANTING) and not graph.has(node, "validUntil"):
            hint = "delete it, or give a principal or capability cg:validUntil"
            yield Fault("this withdraws nothing: it would still grant", node, key, value, hint)


def _own_values(graph: Parsed, holders: Holders, stances: Sequence[Stance]) -> Iterator[Fault]:
    """cg:own reads the principal's own literals for that very property, and no more."""
    if not graph.uses("own"):
        return
    in_blocklists = own_in_blocklists(graph, stances)
    narrower: dict[Term, list[Term]] = defaultdict(list)
    for node, key, value in _pairs(graph, RDFS + "subPropertyOf", OWL.equivalentProperty):
        narrower[value].append(node)
        if key == str(OWL.equivalentProperty):
            narrower[node].append(value)
    for predicate in graph.uses("own"):
        key = key_of(str(predicate))
        triples = [*_pairs(graph, key), *graph.statements(key)]
        own = {(node, value) for node, _, value in triples if node in holders.principals}
        owners = {node for node, _ in own}
        for node, _, value in triples:
            if node in holders.principals and not isinstance(value, Literal):
                hint = "write each value as text in quotes, with commas between"
                yield Fault(
                    "cg:own reads only literals, and would drop this", node, key, value, hint
                )
            elif graph.is_a(node, "Role") and key not in (TYPE, "name"):
                members = holders.of(node) & holders.principals
                if predicate in in_blocklists:
                    is_lost = any((member, value) not in own for member in members)
                else:
                    is_lost = not members <= owners
                if is_lost:
                    hint = "put the value on each principal, or in a cg:Set"
                    yield Fault("cg:own does not read a role's values", node, key, value, hint)
        implying = reachable(lambda each: narrower.get(each, ()), predicate) - {predicate}
        for node, other, value in _pairs(graph, *sorted(implying)):
            if node in holders.principals and (node, value) not in own:
                hint = "use the property that cg:own names"
                yield Fault(
                    "nothing is inferred, so cg:own would miss it", node, other, value, hint
                )
