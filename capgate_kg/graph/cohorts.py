"""Judging every human for one call: once for each set of them that the call cannot tell apart."""

from bisect import bisect_left
from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import lru_cache
from itertools import filterfalse, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

from capgate_kg.conditions.context import Context
from capgate_kg.conditions.limits import lowest
from capgate_kg.conditions.tree import CALLER
from capgate_kg.decision.budgets import Books, Charge, Pot, Usage, fits, pot_of
from capgate_kg.decision.fold import amount_of
from capgate_kg.decision.request import Request
from capgate_kg.graph.bounds import Bound, has_own_limit
from capgate_kg.graph.peers import Humans, Lists, Peers, split
from capgate_kg.rules import Budget, Capability
from capgate_kg.syntax.numbers import Number

if TYPE_CHECKING:
    from capgate_kg.graph.engine import Approver, Engine, Voice

_Parts = list[list[str]]


class Cohort(NamedTuple):
    """Humans whose yes is worth the same. The decisions in `voice` are the first one's."""

    names: list[str]
    voice: "Voice"


class Poll:
    """One call, put to the humans who hold its name."""

    def __init__(self, engine: "Engine", request: Request, books: Books) -> None:
        self._engine, self._books = engine, books
        self._request = engine.situated(request, books)
        self._directory = engine.authority_at(request.at, books).directory
        self._humans: Humans = self._directory.humans(request.capability)

    def cohorts(self, among: set[str] | None = None) -> Iterator[Cohort]:
        """Each human but the caller is in one, whether or not their yes would count."""
        apart = self._apart()
        for peers in self._directory.peers(self._request.capability):
            names = peers.names
            if among is not None and not among.issuperset(names):
                names = [it for it in names if it in among]
            if len(names) < 2 or self._cannot_trace(peers):
                yield from self._judged([[name] for name in names])
                continue
            parts = _without(names, apart) if apart else [names]
            for bound in peers.bounds:
                parts = [new for old in parts for new in self._by_bound(old, bound)]
            for rule in peers.rules:
                parts = self._by_means(parts, rule)
            yield from (
                self._traced(parts, peers) if peers.reads.has(CALLER) else self._judged(parts)
            )

    def ranked(self, cohorts: Iterable[Cohort], made: "Lists | None" = None) -> "list[Approver]":
        """Those whose yes would count, lowest level first, and then by name."""
        able = (it.names for it in cohorts if it.voice.ways)
        return self._humans.ranked(able, {} if made is None else made)

    def _apart(self) -> set[str]:
        """Those with a part in the call, and the suspended."""
        names = self._engine.parties(self._request)
        if (roster := self._books.roster()) is not None:
            names.update(
                roster.suspended, filter(None, map(self._humans.name_at.get, roster.suspended))
            )
        return self._humans.by_name.keys() & names

    def _cannot_trace(self, peers: Peers) -> bool:
        """A history remembers what it has asked the graph, and an endpoint is asked in bulk."""
        if self._engine.asks_a_store:
            return peers.reads.has(CALLER) or any(map(has_own_limit, peers.rules))
        return peers.reads.has(CALLER) and peers.reads.history

    def _judged(self, parts: _Parts) -> Iterator[Cohort]:
        for names in parts:
            if voice := self._engine.voice(self._request, names[0], self._books):
                yield Cohort(names, voice)

    def _traced(self, parts: _Parts, peers: Peers) -> Iterator[Cohort]:
        from capgate_kg.graph.footprint import Footprint

        setting = self._request.setting
        assert setting.graph is not None
        while parts:
            if len(names := parts.pop()) == 1:
                yield from self._judged([names])
                continue
            caller = self._humans.by_name[names[0]].iri
            footprint = Footprint(setting.graph, caller, [setting.requester, *peers.reads.anchors])
            request = self._request.within(setting._replace(graph=footprint))
            voice = self._engine.voice(request, names[0], self._books)
            assert voice is not None  # The caller is in a part of their own.
            alike, *others = footprint.split(names, self._humans)
            parts += others
            yield Cohort(alike, voice)

    def _by_means(self, parts: _Parts, rule: Capability) -> _Parts:
        """By whether the call is within each one's own limit and own pots."""
        budgets = [budget for budget in rule.budgets if not budget.shared]
        if not (budgets or rule.limit_from):
            return parts
        amount = amount_of(rule, self._request, [])
        if amount is not None and has_own_limit(rule):
            parts = [new for old in parts for new in self._by_limit(old, rule, amount)]
        for budget in budgets:
            if (pot := pot_of(budget, "", self._request)) is not None:
                charge = Charge(budget, pot, amount or 0)
                spenders = self._books.spenders(budget, self._request.at)
                parts = [new for old in parts for new in self._by_room(old, charge, spenders)]
        return parts

    def _by_limit(self, names: list[str], rule: Capability, amount: Number) -> _Parts:
        assert rule.limit_from is not None
        operand = rule.limit_from
        unknown, known, limits = self._humans.by_number(
            names, operand.paths, lambda name: lowest(operand, self._context(name))
        )
        cut = bisect_left(limits, amount)
        return [part for part in (unknown[:], known[:cut], known[cut:]) if part]

    def _by_bound(self, names: list[str], bound: Bound) -> Iterator[list[str]]:
        """Sorted by their numbers, those with one outcome are together, so halving finds them."""
        numbers: dict[str, Any] = self._humans.numbers[bound.link]
        if len(names) > 1 and numbers[names[0]] is not None:
            names = sorted(names, key=numbers.__getitem__)

        def outcome(name: str) -> bool | None:
            return bound.condition.test(self._context(name))

        while len(names) > 1 and (first := outcome(names[0])) is not outcome(names[-1]):
            end = bisect_left(
                names, True, 1, len(names) - 1, key=lambda name: outcome(name) is not first
            )
            yield names[:end]
            names = names[end:]
        yield names

    def _context(self, name: str) -> Context:
        human = self._humans.by_name[name]
        return Context(self._request, human.own, human.iri)

    def _by_room(
        self, names: list[str], charge: Charge, spenders: Collection[str] | None
    ) -> _Parts:
        if len(names) == 1 or (spenders is not None and not spenders):
            return [names]
        budget: Budget = charge.budget
        unpriced = charge._replace(amount=0)  # As it is weighed if its unit is wrong.

        def room(name: str) -> Hashable:
            usage = self._books.usage(
                budget, Pot(budget.iri, name, charge.pot.key), self._request.at
            )
            if budget.limit_from is not None:
                return usage
            return "all" if fits(charge, usage) else fits(unpriced, usage)

        if spenders is None:
            return split(names, room)
        pots = _pots(budget.iri, charge.pot.key, tuple(filter(spenders.__contains__, names)))
        usages = map(self._books.usage, repeat(budget), pots, repeat(self._request.at))
        rest = next(map(room, filterfalse(spenders.__contains__, names)), None)
        if rest == "all" and pots and fits(charge, Usage(*map(max, zip(*usages, strict=True)))):
            return [names]  # The most that anybody has used leaves room.
        unlike = {pot.holder: it for pot in pots if (it := room(pot.holder)) != rest}
        return split(names, unlike.get) if unlike else [names]


@lru_cache(32)
def _pots(budget: str, key: str, holders: tuple[str, ...]) -> list[Pot]:
    return [Pot(budget, holder, key) for holder in holders]


def _without(names: list[str], apart: set[str]) -> _Parts:
    """Each of `apart` alone, and the rest together."""
    return split(names, lambda name: name in apart and name)
