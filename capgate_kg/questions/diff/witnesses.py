"""Searching for a request whose verdict flips. Whatever is found was decided by both policies."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from random import Random
from typing import Any, NamedTuple

from capgate_kg.conditions import Context
from capgate_kg.conditions.claims import Leaf, leaves
from capgate_kg.decision.fold import SEVERITY
from capgate_kg.decision.request import Request
from capgate_kg.errors import RequestError
from capgate_kg.questions.diff.chains import Comparison, Suspicion
from capgate_kg.questions.diff.samples import as_json, documents, samples_for
from capgate_kg.questions.diff.spending import UsedUp
from capgate_kg.questions.names import common_name
from capgate_kg.rules import Budget, Capability, Principal, Standing
from capgate_kg.syntax.numbers import around, spell
from capgate_kg.syntax.paths import Path, parse_path
from capgate_kg.syntax.times import SECOND, format_instant

_TRIES_EACH = 300
_TRIES_IN_ALL = 100_000
_MUCH_LATER = 100 * 365 * 86400 * SECOND
_RULES_A_LINK = 8
_NAMES = 6
_BUDGETS = 3
_PARTS = ("capability", "amount", "unit", "at")

_Choice = dict[str | Path, Any]
"""A value for some parts of a request, for some paths, and for "spent"."""


class Witness(NamedTuple):
    fields: dict[str, Any]  # Of the request, but for its agent.
    books: UsedUp
    worse: str
    better: str


class WitnessSearch:
    """Looks for requests that do better in a comparison's `new` than in its `old`."""

    def __init__(self, comparison: Comparison, now: int) -> None:
        self._new, self._old, self._now = comparison.new, comparison.old, now
        self._tries_left = _TRIES_IN_ALL

    def confirms(self, witness: Witness, agent: str) -> bool:
        request = self._request(agent, witness.fields)
        sides = (self._old.side, self._new.side)
        verdicts = tuple(side.decide(request, witness.books).verdict for side in sides)
        return verdicts == (witness.worse, witness.better)

    def find(self, suspicion: Suspicion, agent: str) -> Witness | None:
        names = self._names(suspicion, agent) if self._tries_left > 0 else []
        starts: list[_Choice] = [{"capability": name} for name in names]
        starts += [
            {"capability": name, "spent": budget}
            for name in names[:1]
            for budget in self._old_budgets(agent, name)[:_BUDGETS]
        ]
        for start in starts:
            with suppress(RequestError, OverflowError):  # Past what a request can hold.
                if witness := self._climb(suspicion, agent, start, _TRIES_EACH // len(starts)):
                    return self._lasting(witness, agent)
        return None

    def _old_budgets(self, agent: str, name: str) -> list[Budget]:
        chain = self._old.side.authority.chain(agent, name)
        grants = (grant for link in chain for grant in link.grants)
        return list(dict.fromkeys(b for grant in grants for b in grant.capability.budgets))

    def _lasting(self, witness: Witness, agent: str) -> Witness:
        """A witness states its time unless it would also flip much later."""
        now, later = (
            witness._replace(fields={"at": format_instant(at)} | witness.fields)
            for at in (self._now, self._now + _MUCH_LATER)
        )
        return witness if self.confirms(later, agent) else now

    def _names(self, suspicion: Suspicion, agent: str) -> list[str]:
        doubt = suspicion.doubt
        spelt = doubt.restriction.patterns if doubt.restriction else ()
        patterns = [*sorted(spelt), doubt.restricted]
        for link in map(self._new.link, self._new.profiles.chain(agent)[:_RULES_A_LINK]):
            for held in link.held.overlapping(doubt.pattern)[:_RULES_A_LINK]:
                patterns += sorted(held.rule.covers)
        names = [common_name(doubt.pattern, pattern) for pattern in patterns]
        names.append(doubt.pattern.replace("*", ""))
        fitting = dict.fromkeys(name for name in names if name and doubt.touches(name))
        chain = self._new.side.authority.chain
        hopeful = (name for name in fitting if all(map(_may_pass, chain(agent, name))))
        return list(islice(hopeful, _NAMES))

    def _climb(
        self, suspicion: Suspicion, agent: str, start: _Choice, tries: int
    ) -> Witness | None:
        """Changes one part at a time while that helps, and starts afresh where it does not."""
        options = self._options(suspicion, agent, start["capability"])
        moves = [(key, value) for key, values in options.items() for value in [None, *values]]
        random = Random(0)
        choice = start
        best, witness = self._try(suspicion, agent, choice)
        stop = max(self._tries_left - tries, 0)
        while self._tries_left > stop and not (witness and witness.better == "allow"):
            before = best
            for key, value in moves[:_TRIES_EACH]:
                score, found = self._try(suspicion, agent, {**choice, key: value})
                if score > best:
                    choice, best, witness = {**choice, key: value}, score, found
            if best == before:
                if witness:
                    break
                choice = start | {
                    key: random.choice([None, *values]) for key, values in options.items()
                }
                best, witness = self._try(suspicion, agent, choice)
        for key in [key for key in choice if key not in start] if witness else ():
            _, simpler = self._try(suspicion, agent, {**choice, key: None})
            if simpler and witness and simpler.better == witness.better:
                choice[key], witness = None, simpler
        return witness

    def _try(
        self, suspicion: Suspicion, agent: str, choice: _Choice
    ) -> tuple[tuple[int, ...], Witness | None]:
        self._tries_left -= 1
        given = {key: value for key, value in choice.items() if value is not None}
        fields: dict[str, Any] = {key: given[key] for key in _PARTS if key in given}
        fields |= documents({key: value for key, value in given.items() if isinstance(key, Path)})
        request, books = self._request(agent, fields), UsedUp(given.get("spent"))
        new, old = (version.side.decide(request, books) for version in (self._new, self._old))
        flips = SEVERITY[new.verdict] < SEVERITY[old.verdict]
        rule, own = suspicion.doubt.held.rule, suspicion.new.principal.own
        met = sum(
            each.test(Context(new.request, own, suspicion.new.principal.iri)) is True
            for each in (*rule.when, *rule.checks)
        )
        faults = sum(len(ruling.faults) for ruling in new.rulings)
        score = (flips, -SEVERITY[new.verdict], met, -faults)
        return score, Witness(fields, books, old.verdict, new.verdict) if flips else None

    def _request(self, agent: str, fields: dict[str, Any]) -> Request:
        return Request(agent, **{"at": format_instant(self._now), **fields})

    def _options(self, suspicion: Suspicion, agent: str, name: str) -> dict[str | Path, list[Any]]:
        links = [
            version.link(each)
            for version in (self._new, self._old)
            for each in version.profiles.chain(agent)[:_RULES_A_LINK]
        ]
        doubt = suspicion.doubt
        held = [doubt.held, *([doubt.former] if doubt.former else [])]
        held += [each for link in links for each in link.held.including(name)[:_RULES_A_LINK]]
        claims = [each.unchecked for each in held]
        for link in links:
            claims += [link.silent[rule.iri] for rule in link.reach.restrictions.on_some(name)]
        found = sorted({leaf for claim in claims for leaf in leaves(claim)}, key=_order)
        options: dict[str | Path, list[Any]] = defaultdict(list)
        options.update(samples_for(found, self._now).items())
        rules = [each.rule for each in held]
        for key, value in self._bounds(rules, [link.principal for link in links]):
            options[key].append(value)
        return {
            key: list({repr(value): value for value in values}.values())
            for key, values in options.items()
        }

    def _bounds(
        self, rules: list[Capability], principals: list[Principal]
    ) -> Iterator[tuple[str | Path, Any]]:
        limits = [rule.limit for rule in rules] + [b.limit for rule in rules for b in rule.budgets]
        near = (amount for limit in limits if limit is not None for amount in around(limit)[:2])
        amounts = [*near, 1, 0]
        yield from (("amount", spell(amount)) for amount in amounts)
        yield from (("unit", unit) for unit in [*(rule.unit for rule in rules), "other"] if unit)
        for dates in filter(None, [*(r.dates for r in rules), *(p.dates for p in principals)]):
            moments = (at - lag for at in dates if at is not None for lag in (0, SECOND))
            yield from (("at", format_instant(at)) for at in moments)
        expected = {name for rule in rules for name in rule.only_args or ()}
        common = expected.intersection(*(rule.only_args for rule in rules if rule.only_args))
        for name in [*sorted(expected - common), "other"]:
            yield parse_path("$.args")._replace(steps=(name,)), "x"
        for rule in rules:
            for path in filter(None, [rule.amount_from, *(each.per for each in rule.budgets)]):
                values = map(as_json, amounts)
                yield from ((path, [value] if path.plural else value) for value in values)


def _may_pass(standing: Standing) -> bool:
    return bool(standing.grants) and all(rule.when for rule in standing.prohibitions)


def _order(leaf: Leaf) -> tuple[object, ...]:
    """Sets are unordered, and the same two policies should always give the same witness."""
    tests = [
        (test.name, len(test.values or ()), repr(min(test.values or (), default=None)))
        for test in leaf.tests
    ]
    return leaf.subject[1].text, leaf.subject[0], tests
