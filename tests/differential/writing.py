"""A policy of model.py, and its data, as Turtle."""

import json
from datetime import date, datetime
from decimal import Decimal

from tests.differential.model import (
    BUILT_IN_LEVELS,
    NAMESPACE,
    Combination,
    From,
    InSet,
    Node,
    Own,
    Selection,
    Walk,
)

HEADER = f"""\
@prefix cg: <https://w3id.org/capgate#> .
@prefix ex: <{NAMESPACE}> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""


class Raw(str):
    """Turtle that needs no quoting."""


def to_turtle(policy, shuffle=None):
    """The policy as one document. `shuffle`, a `random.Random`, reorders every triple."""
    return HEADER + "".join(statements(policy, shuffle))


def data_turtle(policy):
    """What goes to `Gate.load(..., data=)`."""
    return HEADER + "".join(_triples(policy.all_data))


def _triples(triples):
    return [" ".join(map(as_term, triple)) + " .\n" for triple in triples]


def statements(policy, shuffle=None):
    """A statement for each triple about a named node. Any split of them into files is valid."""

    def ordered(pairs):
        flat = [(key, term) for key, terms in pairs.items() for term in _several(terms)]
        return shuffle.sample(flat, len(flat)) if shuffle else flat

    def spell(term):
        if isinstance(term, Selection | Combination | From | Own):
            term = _describe(term)
        if isinstance(term, dict):
            return "[ " + " ; ".join(f"{key} {spell(item)}" for key, item in ordered(term)) + " ]"
        return as_term(term)

    lines = [
        f"ex:{node} {key} {spell(term)} .\n"
        for node, pairs in _nodes(policy)
        for key, term in ordered(pairs)
    ] + _triples(policy.stated)
    return shuffle.sample(lines, len(lines)) if shuffle else lines


def _several(terms):
    return [term for term in (terms if isinstance(terms, list) else [terms]) if term is not None]


def as_term(term):
    match term:
        case Raw():
            return term
        case InSet():
            return f"ex:{term.id}"
        case Node():
            return term.spelt
        case Walk("sequence", parts):
            return f"( {' '.join(map(as_term, parts))} )"
        case Walk("alternativePath", parts):
            return f"[ sh:alternativePath {as_term(Walk('sequence', parts))} ]"
        case Walk(form, (part,)):
            return f"[ sh:{form} {as_term(part)} ]"
        case date():
            return f'"{term.isoformat()}"^^xsd:{"dateTime" if type(term) is datetime else "date"}'
        case Decimal():
            return format(term, "f")
    return json.dumps(term, ensure_ascii=False)


def _refs(names):
    return [Raw(f"cg:{n}" if n in BUILT_IN_LEVELS else f"ex:{n}") for n in _several(names)]


def _durations(seconds):
    return [Raw(f'"PT{count}S"^^xsd:dayTimeDuration') for count in _several(seconds)]


def _tests(tests):
    return {
        f"cg:{test}": _durations(operands) if test == "maxAge" else operands
        for test, operands in tests.items()
    }


def _describe(node):
    match node:
        case From():
            return {"cg:from": node.path, "cg:about": node.about}
        case Own():
            return {"cg:own": _refs(node.property)}
        case Combination():
            return {f"cg:{node.combinator}": node.parts} | _focusing(node)
    return {
        f"cg:{node.selector}": node.path,
        "cg:where": node.where and _tests(node.where),
        **_focusing(node),
        "cg:message": node.message,
    } | _tests(node.tests)


def _focusing(condition):
    return {"cg:ifAbsent": condition.if_absent, "cg:about": condition.about}


def _nodes(policy):
    for level, rank in policy.levels.items():
        yield level, {"a": Raw("cg:Level"), "cg:rank": rank}
    for resource, name in policy.resources.items():
        yield resource, {"a": Raw("cg:Resource"), "cg:name": name}
    for name, members in policy.sets.items():
        yield name, {"a": Raw("cg:Set"), "cg:member": members}
    for group, describe in (
        (policy.budgets, _budget),
        (policy.capabilities, _capability),
        (policy.holders, _holder),
        (policy.restrictions, _restriction),
        (policy.entities, _entity),
        (policy.recalls, _recall),
    ):
        yield from ((node.id, describe(node)) for node in group.values())


def _entity(entity):
    return {
        "a": Raw("cg:Entity"),
        "cg:from": entity.path,
        "cg:class": entity.of_class,
        "cg:key": entity.key,
    }


def _recall(recall):
    return {
        "a": Raw("cg:Recall"),
        "cg:name": recall.name,
        "cg:calls": recall.patterns,
        "cg:when": recall.when,
        "cg:window": _durations(recall.window_seconds),
    }


def _budget(budget):
    return {
        "a": Raw("cg:Budget"),
        "cg:limit": budget.limit,
        "cg:unit": budget.unit,
        "cg:maxCalls": budget.max_calls,
        "cg:window": _durations(budget.window_seconds),
        "cg:shared": budget.shared,
        "cg:per": budget.per,
    }


def _capability(capability):
    return {
        "a": Raw("cg:Capability"),
        "cg:authorizationLevel": _refs(capability.level),
        "cg:covers": capability.covers,
        "cg:requires": _refs(capability.requires),
        "cg:limit": capability.limit,
        "cg:unit": capability.unit,
        "cg:amountFrom": capability.amount_from,
        "cg:onlyArgs": capability.only_args,
        "cg:when": capability.when,
        "cg:check": capability.checks,
        "cg:budget": _refs(capability.budgets),
        "cg:validFrom": capability.valid_from,
        "cg:validUntil": capability.valid_until,
        "cg:amountScale": capability.amount_scale,
        "cg:unitFrom": capability.unit_from,
        "cg:approvals": capability.approvals,
        "cg:independent": capability.independent,
    }


def _holder(holder):
    pairs = {
        "a": Raw(f"cg:{holder.kind}"),
        "cg:name": holder.name,
        "cg:grantedLevel": _refs(holder.level),
        "cg:grantedResource": _refs(holder.resources),
        "cg:hasCapability": _refs(holder.capabilities),
        "cg:hasRole": _refs(holder.roles),
        "cg:actsFor": _refs(holder.acts_for),
        "cg:validFrom": holder.valid_from,
        "cg:validUntil": holder.valid_until,
        "cg:mustActFor": holder.must_act_for,
        "cg:group": holder.groups,
        "cg:grantableBy": _refs(holder.grantable_by),
        "cg:maxDuration": holder.max_hours and Raw(f'"PT{holder.max_hours}H"^^xsd:dayTimeDuration'),
    } | {f"ex:{name}": literals for name, literals in holder.own.items()}
    in_data = ("a", "cg:name", "cg:hasRole") if holder.mapped else ()
    return {key: terms for key, terms in pairs.items() if key not in in_data}


def _restriction(rule):
    return {
        "a": Raw(f"cg:{rule.kind}"),
        "cg:forbids" if rule.kind == "Prohibition" else "cg:guards": rule.patterns,
        "cg:appliesTo": _refs(rule.applies_to),
        "cg:except": _refs(rule.excepted),
        "cg:when": rule.when,
        "cg:message": rule.message,
    }
