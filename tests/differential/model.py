"""A policy as plain Python values, and its Turtle. Nodes are known by their local names."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal

NAMESPACE = "https://example.org/test#"
HEADER = f"""\
@prefix cg: <https://w3id.org/capgate#> .
@prefix ex: <{NAMESPACE}> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
"""
BUILT_IN_LEVELS = {"Public": 0, "User": 10, "Supervisor": 20, "Admin": 30}


@dataclass(frozen=True)
class InSet:
    id: str


@dataclass(frozen=True)
class From:
    path: str


@dataclass(frozen=True)
class Own:
    property: str


@dataclass
class Selection:
    """`tests` and `where` map the name of a test to its operands."""

    selector: str
    path: str
    tests: dict
    where: dict | None = None
    if_absent: bool | None = None
    message: str | None = None


@dataclass
class Combination:
    combinator: str
    parts: list


@dataclass
class Holder:
    """An Agent, a Human or a Role."""

    id: str
    kind: str
    name: str | None = None
    level: str | None = None
    resources: list = field(default_factory=list)
    capabilities: list = field(default_factory=list)
    roles: list = field(default_factory=list)
    acts_for: str | None = None
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    own: dict = field(default_factory=dict)

    @property
    def called(self):
        return self.name or self.id


@dataclass
class Capability:
    id: str
    level: str
    covers: list = field(default_factory=list)
    requires: list = field(default_factory=list)
    limit: int | Decimal | None = None
    unit: str | None = None
    amount_from: str | None = None
    only_args: list = field(default_factory=list)
    when: list = field(default_factory=list)
    checks: list = field(default_factory=list)
    budgets: list = field(default_factory=list)
    valid_from: datetime | None = None
    valid_until: datetime | None = None

    @property
    def patterns(self):
        return self.covers or [self.id]


@dataclass
class Restriction:
    """A Prohibition or a Guardrail."""

    id: str
    kind: str
    patterns: list
    applies_to: list = field(default_factory=list)
    excepted: list = field(default_factory=list)
    when: list = field(default_factory=list)
    message: str | None = None


@dataclass
class Budget:
    id: str
    limit: int | Decimal | None = None
    unit: str | None = None
    max_calls: int | None = None
    window_seconds: int | None = None
    shared: bool | None = None
    per: str | None = None


@dataclass
class Policy:
    """Each field maps local names to nodes; `levels` to ranks, and `sets` to members."""

    levels: dict = field(default_factory=dict)
    resources: dict = field(default_factory=dict)
    sets: dict = field(default_factory=dict)
    budgets: dict = field(default_factory=dict)
    capabilities: dict = field(default_factory=dict)
    holders: dict = field(default_factory=dict)
    restrictions: dict = field(default_factory=dict)

    @property
    def principals(self):
        return [holder for holder in self.holders.values() if holder.kind != "Role"]

    def rank(self, level):
        return (BUILT_IN_LEVELS | self.levels)[level]


class Raw(str):
    """Turtle that needs no quoting."""


def to_turtle(policy, shuffle=None):
    """The policy as one document. `shuffle`, a `random.Random`, reorders every triple."""
    return HEADER + "".join(statements(policy, shuffle))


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
        return _literal(term)

    lines = [
        f"ex:{node} {key} {spell(term)} .\n"
        for node, pairs in _nodes(policy)
        for key, term in ordered(pairs)
    ]
    return shuffle.sample(lines, len(lines)) if shuffle else lines


def _several(terms):
    return [term for term in (terms if isinstance(terms, list) else [terms]) if term is not None]


def _literal(term):
    match term:
        case Raw():
            return term
        case InSet():
            return f"ex:{term.id}"
        case datetime():
            return f'"{term.isoformat()}"^^xsd:dateTime'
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
            return {"cg:from": node.path}
        case Own():
            return {"cg:own": _refs(node.property)}
        case Combination():
            return {f"cg:{node.combinator}": node.parts}
    return {
        f"cg:{node.selector}": node.path,
        "cg:where": node.where and _tests(node.where),
        "cg:ifAbsent": node.if_absent,
        "cg:message": node.message,
    } | _tests(node.tests)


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
    ):
        yield from ((node.id, describe(node)) for node in group.values())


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
    }


def _holder(holder):
    return {
        "a": Raw(f"cg:{holder.kind}"),
        "cg:name": holder.name,
        "cg:grantedLevel": _refs(holder.level),
        "cg:grantedResource": _refs(holder.resources),
        "cg:hasCapability": _refs(holder.capabilities),
        "cg:hasRole": _refs(holder.roles),
        "cg:actsFor": _refs(holder.acts_for),
        "cg:validFrom": holder.valid_from,
        "cg:validUntil": holder.valid_until,
    } | {f"ex:{name}": literals for name, literals in holder.own.items()}


def _restriction(rule):
    return {
        "a": Raw(f"cg:{rule.kind}"),
        "cg:forbids" if rule.kind == "Prohibition" else "cg:guards": rule.patterns,
        "cg:appliesTo": _refs(rule.applies_to),
        "cg:except": _refs(rule.excepted),
        "cg:when": rule.when,
        "cg:message": rule.message,
    }
