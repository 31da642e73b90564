"""Amendments as Turtle that stands alone."""

from collections.abc import Iterable, Iterator, Mapping

from pyoxigraph import Literal, NamedNode, Triple

from capgate_kg.conditions import Constant, Constraint, Rule
from capgate_kg.policy.turtle import Properties, described, to_turtle, typed
from capgate_kg.policy.vocabulary import CG, XSD
from capgate_kg.questions.remedy.amendments import Amendment
from capgate_kg.rules import Capability
from capgate_kg.syntax.times import SECOND, format_instant

_OURS = {"cg": CG, "xsd": XSD}


def as_turtle(amendments: Iterable[Amendment], prefixes: Mapping[str, str]) -> str:
    triples = (triple for amendment in amendments for triple in _triples(amendment))
    # Ours come first, to be chosen over a second name for them, and last, to keep their meaning.
    return to_turtle(triples, {**_OURS, **prefixes, **_OURS})


def _triples(amendment: Amendment) -> Iterator[Triple]:
    # In a role of its own, a grant cannot clash with the principal's level or capabilities.
    rule = amendment.capability
    role: Properties = {
        "a": NamedNode(f"{CG}Role"),
        "grantedLevel": NamedNode(amendment.level.iri) if amendment.level else None,
        "grantedResource": [NamedNode(resource.iri) for resource in amendment.resources],
        "hasCapability": None if amendment.is_held else NamedNode(rule.iri),
    }
    yield from described(NamedNode(amendment.principal.iri), {"hasRole": role})
    if amendment.is_new:
        yield from described(NamedNode(rule.iri), _capability(rule))


def _capability(rule: Capability) -> Properties:
    start, end = rule.dates or (None, None)
    return {
        "a": NamedNode(f"{CG}Capability"),
        "covers": sorted(rule.covers),
        "authorizationLevel": NamedNode(rule.level.iri),
        "requires": [NamedNode(resource.iri) for resource in rule.requires],
        "limit": rule.limit,
        "unit": rule.unit,
        "amountFrom": rule.amount_from.text if rule.amount_from else None,
        "validFrom": _instant(start),
        "validUntil": _instant(end),
        "when": [_condition(each.tree) for each in rule.when],
        "check": [_condition(each.tree) for each in rule.checks],
        "onlyArgs": sorted(rule.only_args or ()),
        "budget": [NamedNode(budget.iri) for budget in rule.budgets],
    }


def _condition(rule: Rule) -> Properties:
    if rule.path is None:
        return {rule.kind: [_condition(part) for part in rule.parts]}
    where = _tests(rule.where) if rule.where else None
    selector = {rule.kind: rule.path.text, "where": where, "ifAbsent": rule.if_absent}
    return {**selector, **_tests(rule.tests)}


def _tests(tests: Iterable[Constraint]) -> Properties:
    return {test.name: list(_operands(test)) for test in tests}


def _operands(test: Constraint) -> Iterator[object]:
    yield from map(_constant, test.constants)
    for iri, members in test.sets:
        if iri:
            yield NamedNode(iri)
        else:
            yield {"a": NamedNode(f"{CG}Set"), "member": list(map(_constant, sorted(members)))}
    yield from ({"from": path.text} for path in test.paths)
    yield from ({"own": NamedNode(iri)} for iri in test.own)


def _instant(at: int | None) -> Literal | None:
    return None if at is None else typed(format_instant(at), "dateTime")


def _constant(constant: Constant) -> object:
    if constant.type != "duration":
        return constant.value
    seconds, fraction = divmod(int(constant.value), SECOND)
    days, seconds = divmod(seconds, 86400)
    return typed(f"P{days}DT{seconds}.{fraction:09}S", "dayTimeDuration")
