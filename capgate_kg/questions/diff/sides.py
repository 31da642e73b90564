"""One policy, in the form in which it is compared with another."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from capgate_kg.conditions import Rule
from capgate_kg.conditions.claims import Claimant, Focus
from capgate_kg.conditions.reads import Reads
from capgate_kg.conditions.tree import CALLER, REQUESTER
from capgate_kg.graph.authority import Authority
from capgate_kg.graph.engine import Engine
from capgate_kg.questions.asking import Decide
from capgate_kg.questions.diff.drift import GraphChange, Shift, anchors_of
from capgate_kg.questions.diff.holders import Holder, Memo, limit_as_rule
from capgate_kg.questions.diff.triples import surpluses
from capgate_kg.questions.names import Restrictions
from capgate_kg.questions.profiles import Profiles
from capgate_kg.questions.reach import Reach
from capgate_kg.rules import Capability, Restriction
from capgate_kg.syntax.graph_paths import Node

_LINKS_KEPT = 256


class Side(NamedTuple):
    engine: Engine
    decide: Decide


class ComparedPolicy:
    """A policy's principals, each read only if it has to be compared.

    A principal whose `number` is the same in both versions gets the same verdicts from both, for
    the same requester.
    """

    def __init__(self, side: Side, numbers: dict[object, int]) -> None:
        self.side, self.authority, self._numbers = side, side.engine.authority, numbers
        self.profiles = Profiles(self.authority.store, numbers)
        self.number = dict(self.profiles.number)
        rules = self.authority.rules
        self.graph_rules: dict[str, Capability | Restriction] = {
            iri: rules.capability(iri) if is_grant else rules.restriction(iri)
            for iri, is_grant in sorted(self.profiles.graph_rules.items())
        }
        self.reads = {iri: rule.reads for iri, rule in self.graph_rules.items()}
        asking = (iri for iri, reads in self.reads.items() if reads.has(REQUESTER))
        self.on_requester = set[str]().union(*map(self.patterns_of, asking))
        """The patterns of the rules that read `cg:Requester`."""
        self.shifts_of = cache(self._read_shifts)
        self._drift: GraphChange | None = None
        self.shifts: dict[str, frozenset[Shift]] = {}
        self._renamed: set[str] = set()
        self._memos: dict[object, Memo] = {}
        self._examples: dict[int, str] = {}
        self._links = lru_cache(_LINKS_KEPT)(self._read_link)
        self._indexed = lru_cache(_LINKS_KEPT)(Restrictions)

    def link(self, name: str, *, as_another: bool = False) -> Holder:
        """The link of some principal with the same authority as `name`.

        With `as_another`, it is to be compared with somebody else, whom `cg:Caller` tells apart.
        """
        self._examples.setdefault(self.number[name], name)
        return self._links(self.number[name], as_another and bool(self.profiles.reading[name]))

    def borrowing(self, name: str, lent: Authority) -> Holder:
        """A principal with roles on loan. Whatever may read otherwise in the graph is doubted."""
        principal, drift = lent.principal(name), self._drift
        assert principal is not None

        def mark(rule: Rule, outcome: bool, focus: Focus) -> object:
            is_another = name in self._renamed and CALLER in anchors_of(rule, focus)
            return self if is_another or (drift and drift.shift(rule, outcome, focus)) else None

        return Holder(Reach(lent, principal, self._indexed), Claimant(principal.own, mark), {})

    def patterns_of(self, iri: str) -> frozenset[str]:
        rule = self.graph_rules[iri]
        return rule.covers if isinstance(rule, Capability) else rule.patterns

    def face(self, other: "ComparedPolicy", drift: GraphChange | None) -> None:
        """Tells apart the principals for whom the graph reads otherwise than in `other`."""
        self._drift = drift
        shifts_among = cache(lambda iris: set[Shift]().union(*map(self.shifts_of, iris)))
        for name, iris in self.profiles.reading.items():
            if not iris:
                continue
            iri = self.profiles.iri(name)
            caller = Node.of(iri)
            shifts = frozenset(s for s in shifts_among(iris) if any(s.nodes(caller)))
            if name in other.number and other.profiles.iri(name) != iri:
                self._renamed.add(name)
            if shifts or name in self._renamed:
                key = (self, self.number[name], shifts, name in self._renamed)
                self.number[name] = self._numbers.setdefault(key, len(self._numbers))
                self.shifts[name] = shifts

    def _read_shifts(self, iri: str) -> list[Shift]:
        """Those of one rule's selectors, with the outcomes that help a call through."""
        found: dict[Shift | None, None] = {}
        if (drift := self._drift) is not None and iri in self.graph_rules:
            own = dict.fromkeys(self.reads[iri].own, (0,))  # Or else a test would be passed over.
            claimant = Claimant(own, lambda *selector: found.setdefault(drift.shift(*selector)))
            for rule, outcome in _helping(self.graph_rules[iri]):
                claimant.claim(rule, outcome)
        return list(filter(None, found))

    def _read_link(self, number: int, as_another: bool) -> Holder:
        name = self._examples[number]
        principal = self.authority.principal(name)
        assert principal is not None
        shifts, drift = self.shifts.get(name, frozenset()), self._drift
        is_another = as_another or name in self._renamed

        def mark(rule: Rule, outcome: bool, focus: Focus) -> object:
            is_shifted = shifts and drift and drift.shift(rule, outcome, focus) in shifts
            return (
                self if is_shifted or (is_another and CALLER in anchors_of(rule, focus)) else None
            )

        reach = Reach(self.authority, principal, self._indexed)
        memo = self._memos.setdefault((shifts, is_another), {})
        return Holder(reach, Claimant(principal.own, mark), memo, shifts)


def versions(old: Side, new: Side) -> tuple[ComparedPolicy, ComparedPolicy]:
    numbers: dict[object, int] = {}
    before, after = ComparedPolicy(old, numbers), ComparedPolicy(new, numbers)
    drifts: list[GraphChange | None] = [None, None]
    reads = Reads.of_all([*before.reads.values(), *after.reads.values()])
    if reads.graph:
        surplus = surpluses(old.engine, new.engine, reads)
        if surplus is None or any(surplus):
            graphs = old.engine.knowledge, new.engine.knowledge
            drifts = [
                GraphChange(*graphs, surplus),
                GraphChange(*graphs[::-1], surplus and surplus[::-1]),
            ]
    before.face(after, drifts[0])
    after.face(before, drifts[1])
    return before, after


def _helping(rule: Capability | Restriction) -> Iterator[tuple[Rule, bool]]:
    if isinstance(rule, Restriction):
        yield from ((condition.tree, False) for condition in rule.when)
        return
    yield from ((condition.tree, True) for condition in rule.when + rule.checks)
    yield from ((limit_as_rule(operand), True) for operand in rule.operands)
    for path in (rule.amount_from, rule.unit_from, *(budget.per for budget in rule.budgets)):
        if path is not None and path.recall is not None:
            yield Rule("value", path=path), True
