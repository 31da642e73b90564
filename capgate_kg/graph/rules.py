"""Capabilities, budgets and restrictions: rows turned into rules, each once per policy."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from pyoxigraph import Literal, NamedNode, Store

from capgate_kg.conditions import Constraint
from capgate_kg.errors import PolicyError
from capgate_kg.graph.sparql import scalar, select
from capgate_kg.policy.store import UNNAMED
from capgate_kg.policy.vocabulary import CG
from capgate_kg.rules import (
    SIGN_IN_SECONDS,
    Budget,
    Capability,
    Dates,
    Lendable,
    Level,
    Quorum,
    Resource,
    Restriction,
)
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.numbers import Number, as_number
from capgate_kg.syntax.paths import Path
from capgate_kg.syntax.patterns import PatternIndex, PatternSet, caseless
from capgate_kg.syntax.times import SECOND, parse_duration, parse_instant

if TYPE_CHECKING:
    from capgate_kg.conditions.condition import Condition
    from capgate_kg.conditions.recalls import Recall
    from capgate_kg.graph.conditions import ConditionReader

T = TypeVar("T")
Terms = Mapping[str, Sequence[Any]]
"""A node's values, by property. A `cg:` property goes by its local name."""

_FEW_CAPABILITIES = 32  # Up to here, asking each is quicker than making one index of them all.


class Rulebook:
    """The rules of one policy, apart from who holds them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._patterns: dict[str, tuple[str, ...]] = {}
        # These memos are keyed by the policy's own IRIs, so its size bounds them.
        self.capability = cache(self._read_capability)
        self.budget = cache(self._read_budget)
        self.restriction = cache(self._read_restriction)
        self.held_by_role = cache(self._read_holdings)
        self.names_of_role = cache(lambda role: self._index(self.held_by_role(role)))
        self._matcher = cache(lambda iri: PatternSet(self._patterns[iri]).matches)
        self._names_of_many = lru_cache(maxsize=1024)(self._index)

    @cached_property
    def _conditions(self) -> "ConditionReader":
        from capgate_kg.graph.conditions import ConditionReader  # Many rules have none.

        # Threads that arrive together must still share one.
        reader: ConditionReader = vars(self).setdefault("_conditions", ConditionReader(self._store))
        return reader

    @cached_property
    def levels(self) -> dict[str, Level]:
        return {
            level.value: Level(int(rank.value), _called(level, name), level.value)
            for level, rank, name in select(self._store, "levels")
        }

    @cached_property
    def all_names(self) -> PatternIndex[str]:
        """Finds, for a name, every capability in the policy that covers it."""
        rows = select(self._store, "covers")
        return PatternIndex((pattern.value, capability.value) for capability, pattern in rows)

    @cached_property
    def recalls(self) -> "list[Recall]":
        names = sorted(name.value for _, name in select(self._store, "recalls"))
        return [self._conditions.recall(name) for name in names]

    @cached_property
    def lendable(self) -> dict[str, Lendable]:
        """The roles that can be lent, by IRI."""
        roles = sorted(role.value for (role,) in select(self._store, "lendable"))
        return {iri: self._read_lendable(iri) for iri in roles}

    @cached_property
    def singled_out(self) -> frozenset[str]:
        """The IRIs of the principals and roles that some restriction names."""
        return frozenset(node.value for (node,) in select(self._store, "singled-out"))

    def covering(self, capabilities: tuple[str, ...], name: str) -> list[str]:
        """Those of some capabilities that cover a name."""
        if len(capabilities) > _FEW_CAPABILITIES:
            return self._names_of_many(capabilities).find(name)
        self._read_patterns(capabilities)
        return [iri for iri in capabilities if self._matcher(iri)(name)]

    def restrictions_on(self, name: str) -> list[str]:
        """The prohibitions and guardrails that name a call, ignoring case and outer space."""
        return self._restricted_names.find(caseless(name))

    @cached_property
    def _restricted_names(self) -> PatternIndex[str]:
        rows = select(self._store, "restrictions")
        return PatternIndex((caseless(text.value), rule.value) for rule, text in rows)

    def _read_patterns(self, capabilities: tuple[str, ...]) -> None:
        unread = [NamedNode(iri) for iri in capabilities if iri not in self._patterns]
        if unread:
            found = defaultdict(list)
            for capability, pattern in select(self._store, "covers", capability=unread):
                found[capability.value].append(pattern.value)
            self._patterns.update((iri, tuple(texts)) for iri, texts in found.items())

    def _index(self, capabilities: tuple[str, ...]) -> PatternIndex[str]:
        self._read_patterns(capabilities)
        return PatternIndex((text, iri) for iri in capabilities for text in self._patterns[iri])

    def _read_holdings(self, role: str) -> tuple[str, ...]:
        rows = select(self._store, "holdings", holder=NamedNode(role))
        return tuple(capability.value for (capability,) in rows)

    def _terms(self, iri: str) -> tuple[Terms, dict[Any, Any]]:
        terms = defaultdict(list)
        names = {}
        for key, value, name in select(self._store, "rule", rule=NamedNode(iri)):
            terms[key.value.removeprefix(CG)].append(value)
            names[value] = name
        return terms, names

    def _read_capability(self, iri: str) -> Capability:
        terms, names = self._terms(iri)
        limit, limit_from = self._limit(terms)
        budgets = tuple(map(self.budget, sorted(_texts(terms["budget"]))))
        required = {Resource(_called(each, names[each]), each.value) for each in terms["requires"]}
        return Capability(
            iri=iri,
            name=_rule_name(iri, "grant of", terms["covers"]),
            covers=_texts(terms["covers"]),
            level=self.levels[terms["authorizationLevel"][0].value],
            requires=tuple(sorted(required)),
            limit=limit,
            unit=_one(terms, "unit", _text),
            limited=bool(terms["limit"]) or any(budget.limited for budget in budgets),
            amount_from=_one(terms, "amountFrom", self._path),
            dates=dates_of(_texts(terms["validFrom"]), _texts(terms["validUntil"])),
            when=self._read_conditions(terms["when"]),
            checks=self._read_conditions(terms["check"]),
            only_args=_texts(terms["onlyArgs"]) or None,
            budgets=budgets,
            limit_from=limit_from,
            amount_scale=_one(terms, "amountScale", _number),
            unit_from=_one(terms, "unitFrom", self._path),
            quorum=_quorum(iri, terms),
            kept_in_log=tuple(map(self._path, terms["keepInLog"])),
        )

    def _read_budget(self, iri: str) -> Budget:
        terms, _ = self._terms(iri)
        limit, limit_from = self._limit(terms)
        return Budget(
            iri=iri,
            name=local_name(iri),
            limit=limit,
            limit_from=limit_from,
            unit=_one(terms, "unit", _text),
            max_calls=_one(terms, "maxCalls", lambda term: int(term.value)),
            window=_one(terms, "window", lambda term: parse_duration(term.value)),
            shared=_one(terms, "shared", scalar) is True,
            per=_one(terms, "per", self._path),
        )

    def _read_lendable(self, iri: str) -> Lendable:
        terms, _ = self._terms(iri)
        name = _one(terms, "name", _text) or local_name(iri)
        longest = _one(terms, "maxDuration", lambda term: parse_duration(term.value))
        lenders, groups = _texts(terms["grantableBy"]), _texts(terms["group"])
        return Lendable(iri, name, lenders, longest or SIGN_IN_SECONDS * SECOND, groups)

    def _limit(self, terms: Terms) -> tuple[Number | None, Constraint | None]:
        if all(isinstance(term, Literal) for term in terms["limit"]):
            return _one(terms, "limit", _number), None
        return None, self._conditions.limit(terms["limit"][0])

    def _read_restriction(self, iri: str) -> Restriction:
        terms, _ = self._terms(iri)
        return Restriction(
            iri=iri,
            name=_rule_name(iri, "rule on", terms["forbids"] or terms["guards"]),
            is_guardrail=not terms["forbids"],
            patterns=_texts(terms["forbids"] or terms["guards"]),
            when=self._read_conditions(terms["when"]),
            message=" ".join(sorted(_texts(terms["message"]))) or None,
        )

    def _read_conditions(self, nodes: Iterable[Any]) -> tuple["Condition", ...]:
        conditions = (self._conditions.read(node) for node in nodes)
        return tuple(sorted(conditions, key=lambda each: each.sort_key))

    def _path(self, text: Literal) -> Path:
        return self._conditions.path(text)


def dates_of(starts: Collection[str], ends: Collection[str]) -> Dates | None:
    """From the text of a node's `cg:validFrom` and `cg:validUntil`."""
    if not starts and not ends:
        return None
    terms = {"validFrom": list(starts), "validUntil": list(ends)}
    return Dates(_one(terms, "validFrom", parse_instant), _one(terms, "validUntil", parse_instant))


def _one(terms: Terms, key: str, read: Callable[[Any], T | None]) -> T | None:
    if not terms.get(key):
        return None
    value = read(terms[key][0])
    if value is None:  # Validation rules this out. Were it missed, None would mean "no bound".
        raise PolicyError(f"cg:{key} {terms[key][0]} cannot be read")
    return value


def _quorum(iri: str, terms: Terms) -> Quorum | None:
    approvals = _one(terms, "approvals", lambda term: int(term.value))
    independent = _one(terms, "independent", scalar) is True
    return Quorum(iri, approvals or 1, independent) if approvals or independent else None


def _rule_name(iri: str, kind: str, patterns: Sequence[Any]) -> str:
    """The IRI that loading gives a blank node means nothing to its author."""
    return f"the {kind} {min(_texts(patterns))}" if iri.startswith(UNNAMED) else local_name(iri)


def _called(node: Any, name: Any) -> str:
    return local_name(node.value) if name is None else _text(name)


def _text(term: Any) -> str:
    return str(term.value)


def _texts(terms: Iterable[Any]) -> frozenset[str]:
    return frozenset(term.value for term in terms)


def _number(term: Any) -> Number | None:
    return as_number(scalar(term))
