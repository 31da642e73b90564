"""Amendments as Turtle that stands alone. Every text and IRI is written by the RDF library."""

import re
from collections.abc import Iterable, Iterator, Mapping

from pyoxigraph import Literal, NamedNode

from capgate_kg.conditions import Constant, Constraint, Rule
from capgate_kg.policy.vocabulary import CG, XSD
from capgate_kg.questions.remedy.amendments import Amendment
from capgate_kg.rules import Capability
from capgate_kg.syntax.numbers import spell
from capgate_kg.syntax.times import SECOND, format_instant

_LOCAL = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")


def as_turtle(amendments: Iterable[Amendment], prefixes: Mapping[str, str]) -> str:
    writer = _Writer(prefixes)
    blocks = [block for amendment in amendments for block in writer.blocks(amendment)]
    head = [f"@prefix {name}: {NamedNode(iri)} ." for name, iri in sorted(writer.used.items())]
    return "\n\n".join(["\n".join(head), *blocks]) + "\n"


class _Writer:
    def __init__(self, prefixes: Mapping[str, str]) -> None:
        self._prefixes = {**prefixes, "cg": CG, "xsd": XSD}
        self.used = {"cg": CG}

    def blocks(self, amendment: Amendment) -> Iterator[str]:
        # In a role of its own, a grant cannot clash with the principal's level or capabilities.
        rule = amendment.capability
        role = _statements(
            grantedLevel=[self._iri(amendment.level.iri)] if amendment.level else [],
            grantedResource=[self._iri(resource.iri) for resource in amendment.resources],
            hasCapability=[] if amendment.is_held else [self._iri(rule.iri)],
        )
        body = " ;\n    ".join(["a cg:Role", *role])
        yield f"{self._iri(amendment.principal.iri)} cg:hasRole [\n    {body}\n] ."
        if amendment.is_new:
            head = f"{self._iri(rule.iri)} a cg:Capability"
            yield " ;\n    ".join([head, *self._capability(rule)]) + " ."

    def _capability(self, rule: Capability) -> list[str]:
        start, end = rule.dates or (None, None)
        return _statements(
            covers=map(_text, sorted(rule.covers)),
            authorizationLevel=[self._iri(rule.level.iri)],
            requires=[self._iri(resource.iri) for resource in rule.requires],
            limit=[] if rule.limit is None else [spell(rule.limit)],
            unit=[] if rule.unit is None else [_text(rule.unit)],
            amountFrom=[_text(rule.amount_from.text)] if rule.amount_from else [],
            validFrom=self._instant(start),
            validUntil=self._instant(end),
            when=[self._condition(each.tree) for each in rule.when],
            check=[self._condition(each.tree) for each in rule.checks],
            onlyArgs=map(_text, sorted(rule.only_args or ())),
            budget=[self._iri(budget.iri) for budget in rule.budgets],
        )

    def _condition(self, rule: Rule) -> str:
        if rule.path is None:
            return _node(_statements(**{rule.kind: map(self._condition, rule.parts)}))
        selector = _statements(
            **{rule.kind: [_text(rule.path.text)]},
            where=[_node(self._tests(rule.where))] if rule.where else [],
            ifAbsent=[] if rule.if_absent is None else [str(rule.if_absent).lower()],
        )
        return _node(selector + self._tests(rule.tests))

    def _tests(self, tests: Iterable[Constraint]) -> list[str]:
        return _statements(**{test.name: self._operands(test) for test in tests})

    def _operands(self, test: Constraint) -> Iterator[str]:
        yield from map(self._constant, test.constants)
        for iri, members in test.sets:
            listed = () if iri else map(self._constant, sorted(members))
            yield self._iri(iri) if iri else _node(["a cg:Set", *_statements(member=listed)])
        yield from (f"[ cg:from {_text(path.text)} ]" for path in test.paths)
        yield from (f"[ cg:own {self._iri(iri)} ]" for iri in test.own)

    def _constant(self, constant: Constant) -> str:
        value = constant.value
        if isinstance(value, str):
            return _text(value)
        if constant.type == "duration":
            seconds, fraction = divmod(int(value), SECOND)
            days, seconds = divmod(seconds, 86400)
            return f'"P{days}DT{seconds}.{fraction:09}S"^^{self._iri(f"{XSD}dayTimeDuration")}'
        return str(value).lower() if isinstance(value, bool) else spell(value)

    def _instant(self, at: int | None) -> list[str]:
        return [] if at is None else [f'"{format_instant(at)}"^^{self._iri(f"{XSD}dateTime")}']

    def _iri(self, iri: str) -> str:
        for name, namespace in sorted(self._prefixes.items(), key=lambda pair: pair[0] != "cg"):
            if iri.startswith(namespace) and _LOCAL.fullmatch(local := iri[len(namespace) :]):
                self.used[name] = namespace
                return f"{name}:{local}"
        return str(NamedNode(iri))


def _statements(**values: Iterable[str]) -> list[str]:
    joined = ((name, ", ".join(objects)) for name, objects in values.items())
    return [f"cg:{name} {objects}" for name, objects in joined if objects]


def _node(statements: list[str]) -> str:
    return f"[ {' ; '.join(statements)} ]"


def _text(text: str) -> str:
    return str(Literal(text))
