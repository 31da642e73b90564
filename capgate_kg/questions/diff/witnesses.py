"""Searching for a request whose verdict flips. Whatever is found was decided by both policies."""

from contextlib import suppress
from decimal import Decimal
from itertools import islice
from random import Random
from typing import Any, NamedTuple

from capgate_kg.conditions import Context
from capgate_kg.conditions.limits import lowest
from capgate_kg.decision.fold import SEVERITY
from capgate_kg.decision.request import Request
from capgate_kg.errors import RequestError
from capgate_kg.questions.diff.chains import Comparison, Suspicion
from capgate_kg.questions.diff.options import AT_THE_LIMIT, RULES_A_LINK, Key, WitnessOptions
from capgate_kg.questions.diff.samples import as_json, documents
from capgate_kg.questions.diff.spending import UsedUp
from capgate_kg.questions.names import common_name
from capgate_kg.rules import Budget, Standing
from capgate_kg.syntax.paths import Path
from capgate_kg.syntax.times import SECOND, format_instant

_TRIES_EACH = 300
_TRIES_IN_ALL = 100_000
_TRIES_AT_AN_ENDPOINT = 600  # Each is several queries.
_MUCH_LATER = 100 * 365 * 86400 * SECOND
_NAMES = 6
_BUDGETS = 3
_PARTS = ("capability", "amount", "unit", "at", "acting_for", "history")

_Choice = dict[Key, Any]
"""A value for some parts of a request, for some paths, and for "spent"."""


class Witness(NamedTuple):
    fields: dict[str, Any]  # Of the request, but for its agent.
    books: UsedUp
    worse: str
    better: str


_Outcome = tuple[tuple[int, ...], Witness | None]
_NO_REQUEST: _Outcome = ((-1,), None)


class WitnessSearch:
    """Looks for requests that do better in a comparison's `new` than in its `old`."""

    def __init__(self, comparison: Comparison, now: int) -> None:
        self._new, self._old, self._now = comparison.new, comparison.old, now
        is_remote = self._new.side.engine.asks_a_store or self._old.side.engine.asks_a_store
        self._tries_left = _TRIES_AT_AN_ENDPOINT if is_remote else _TRIES_IN_ALL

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
            # Past what a request can hold, or through an endpoint's blank node.
            with suppress(RequestError, OverflowError, ValueError):
                if witness := self._climb(suspicion, agent, start, _TRIES_EACH // len(starts)):
                    return self._lasting(witness, agent)
        return None

    def _old_budgets(self, agent: str, name: str) -> list[Budget]:
        chain = self._old.authority.chain(agent, name)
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
        for link in map(self._new.link, self._new.profiles.chain(agent)[:RULES_A_LINK]):
            for held in link.held.overlapping(doubt.pattern)[:RULES_A_LINK]:
                patterns += sorted(held.rule.covers)
        names = [common_name(doubt.pattern, pattern) for pattern in patterns]
        names.append(doubt.pattern.replace("*", ""))
        fitting = dict.fromkeys(name for name in names if name and doubt.touches(name))
        chain = self._new.authority.chain
        hopeful = (name for name in fitting if all(map(_may_pass, chain(agent, name))))
        return list(islice(hopeful, _NAMES))

    def _climb(
        self, suspicion: Suspicion, agent: str, start: _Choice, tries: int
    ) -> Witness | None:
        """Changes one part at a time while that helps, and starts afresh where it does not."""
        options = WitnessOptions(
            (self._new, self._old), suspicion, agent, start["capability"], self._now
        )
        moves = [(key, value) for key, values in options.items() for value in [None, *values]]
        random = Random(0)
        tried: dict[str, _Outcome] = {}

        def attempt(choice: _Choice) -> _Outcome:
            self._tries_left -= 1
            given = {key: choice[key] for key in (*start, *options) if choice.get(key) is not None}
            if (mark := repr(given)) not in tried:
                tried[mark] = _NO_REQUEST
                with suppress(RequestError):  # Such as a status that no call can have.
                    tried[mark] = self._try(suspicion, agent, given)
            return tried[mark]

        choice = max(start, start | options.opening(), key=lambda each: attempt(each)[0])
        best, witness = attempt(choice)
        stop = max(self._tries_left - tries, 0)
        while self._tries_left > stop and not (witness and witness.better == "allow"):
            before = best
            for key, value in moves[:_TRIES_EACH]:
                score, found = attempt({**choice, key: value})
                if score > best:
                    choice, best, witness = {**choice, key: value}, score, found
            if best == before:
                if witness:
                    break
                choice = start | {
                    key: random.choice([None, *values]) for key, values in options.items()
                }
                best, witness = attempt(choice)
        for key in [key for key in choice if key not in start] if witness else ():
            _, simpler = attempt({**choice, key: None})
            if simpler and witness and simpler.better == witness.better:
                choice[key], witness = None, simpler
        return witness

    def _try(self, suspicion: Suspicion, agent: str, given: _Choice) -> _Outcome:
        rule, books = suspicion.doubt.held.rule, UsedUp(given.get("spent"))
        principal, fields = suspicion.new.principal, _fields(given)
        if len(chain := self._new.profiles.chain(agent)) == 1 or suspicion.place == "own":
            principal = principal._replace(iri=self._new.profiles.iri(chain[0]))
        if (operand := given.get(AT_THE_LIMIT)) is not None:
            request = self._new.side.engine.situated(self._request(agent, fields), books)
            limit = lowest(operand, Context(request, principal.own, principal.iri))
            if limit is not None and limit >= 0:
                path, amount = rule.amount_from, as_json(Decimal(limit) / (rule.amount_scale or 1))
                fields = _fields(
                    {**given, path or "amount": [amount] if path and path.plural else amount}
                )
        request = self._request(agent, fields)
        new = self._new.side.decide(request, books)
        old = new if new.verdict == "deny" else self._old.side.decide(request, books)
        flips = SEVERITY[new.verdict] < SEVERITY[old.verdict]
        context = Context(new.request, principal.own, principal.iri)
        met = sum(each.test(context) is True for each in (*rule.when, *rule.checks))
        faults = sum(len(ruling.faults) for ruling in new.rulings)
        score = (flips, -SEVERITY[new.verdict], met, -faults)
        return score, Witness(fields, books, old.verdict, new.verdict) if flips else None

    def _request(self, agent: str, fields: dict[str, Any]) -> Request:
        return Request(agent, **{"at": format_instant(self._now), **fields})


def _fields(given: _Choice) -> dict[str, Any]:
    fields = {key: given[key] for key in _PARTS if key in given}
    return fields | documents({key: each for key, each in given.items() if isinstance(key, Path)})


def _may_pass(standing: Standing) -> bool:
    return bool(standing.grants) and all(rule.when for rule in standing.prohibitions)
