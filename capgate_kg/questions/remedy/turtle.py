"""Amendments as Turtle that stands alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from pyoxigraph import Literal, NamedNode, Triple

from capgate_kg.conditions import Constant, Constraint, Rule
from capgate_kg.conditions.tree import CALLER, Anchor, Anchored, Entity, Party
from capgate_kg.policy.turtle import Properties, described, to_turtle, typed
from capgate_kg.policy.vocabulary import CG, RDF, SH, XSD
from capgate_kg.questions.remedy.amendments import Amendment
from capgate_kg.rules import Capability
from capgate_kg.syntax.graph_paths import GraphPath
from capgate_kg.syntax.paths import Path
from capgate_kg.syntax.times import SECOND, format_instant

_OURS = {"cg": CG, "sh": SH, "xsd": XSD}
_REPEATS = {"*": "zeroOrMorePath", "+": "oneOrMorePath", "?": "zeroOrOnePath"}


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
        "limit": rule.limit if rule.limit_from is None else list(_operands(rule.limit_from)),
        "unit": rule.unit,
        "amountFrom": rule.amount_from.text if rule.amount_from else None,
        "amountScale": rule.amount_scale,
        "unitFrom": rule.unit_from.text if rule.unit_from else None,
        "validFrom": _instant(start),
        "validUntil": _instant(end),
        "when": [_condition(each.tree) for each in rule.when],
        "check": [_condition(each.tree) for each in rule.checks],
        "onlyArgs": sorted(rule.only_args or ()),
        "budget": [NamedNode(budget.iri) for budget in rule.budgets],
    }


def _condition(rule: Rule) -> Properties:
    focus = {"about": rule.about and _anchor(rule.about), "ifAbsent": rule.if_absent}
    if rule.path is None:
        return {**focus, rule.kind: [_condition(part) for part in rule.parts]}
    where = _tests(rule.where) if rule.where else None
    return {**focus, rule.kind: _path(rule.path), "where": where, **_tests(rule.tests)}


def _tests(tests: Sequence[Constraint]) -> Properties:
    return {
        **{test.name: list(_operands(test)) for test in tests},
        "ignoreCase": any(test.ignore_case for test in tests) or None,
        "zone": next((test.zone for test in tests if test.zone), None),
    }


def _anchor(anchor: Anchor) -> object:
    if isinstance(anchor, Party):
        return NamedNode(CG + ("Caller" if anchor == CALLER else "Requester"))
    if not isinstance(anchor, Entity) or anchor.iri:
        return NamedNode(str(anchor.iri))
    return {
        "a": NamedNode(f"{CG}Entity"),
        "from": anchor.path.text,
        "class": NamedNode(anchor.of_class),
        "key": anchor.key and NamedNode(anchor.key),
    }


def _path(path: Path | GraphPath) -> object:
    if isinstance(path, Path):
        return path.text
    if path.form == "link":
        return NamedNode(path.link)
    if path.form == "^":
        return {f"{SH}inversePath": NamedNode(path.link)}
    if path.form in _REPEATS:
        return {SH + _REPEATS[path.form]: _path(path.parts[0])}
    cells: object = NamedNode(f"{RDF}nil")
    for part in reversed(path.parts):
        cells = {f"{RDF}first": _path(part), f"{RDF}rest": cells}
    return cells if path.form == "/" else {f"{SH}alternativePath": cells}


def _operands(test: Constraint) -> Iterator[object]:
    yield from map(_constant, test.constants)
    for iri, members in test.sets:
        if iri:
            yield NamedNode(iri)
        else:
            yield {"a": NamedNode(f"{CG}Set"), "member": list(map(_constant, sorted(members)))}
    for source in test.paths:
        if isinstance(source, Anchored):
            yield {"about": _anchor(source.about), "from": _path(source.path)}
        else:
            yield {"from": _path(source)}
    yield from map(_anchor, test.nodes)
    yield from (_condition(each.tree) for each in test.conditions)
    yield from ({"own": NamedNode(iri)} for iri in test.own)


def _instant(at: int | None) -> Literal | None:
    return None if at is None else typed(format_instant(at), "dateTime")


def _constant(constant: Constant) -> object:
    if constant.type != "duration":
        return constant.value
    seconds, fraction = divmod(int(constant.value), SECOND)
    days, seconds = divmod(seconds, 86400)
    return typed(f"P{days}DT{seconds}.{fraction:09}S", "dayTimeDuration")
