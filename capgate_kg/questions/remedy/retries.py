"""Remedies that leave the policy alone: a smaller amount, or a later time."""

from collections.abc import Iterator, Sequence
from copy import copy, deepcopy
from fractions import Fraction
from math import inf
from typing import Any, NamedTuple

from capgate_kg.decision.budgets import Books, Charge, Pot, Shortfall, UnknownLimit, Usage
from capgate_kg.decision.fold import Ruling, fold, in_scope, weigh
from capgate_kg.decision.phrases import quantity
from capgate_kg.decision.request import Request
from capgate_kg.decision.roster import Roster
from capgate_kg.rules import Budget, Standing
from capgate_kg.syntax.numbers import EXACT, Number, as_number, spell
from capgate_kg.syntax.paths import EACH, MEMBER, Path, Step
from capgate_kg.syntax.times import format_instant
from capgate_kg.text import shorten

Change = dict[str, Any]

_MAX_TRIES = 32


def retries(chain: Sequence[Standing], request: Request, books: Books) -> list[list[Change]]:
    """The sets of changes to the request that each give allow, the least first."""
    if fold(chain, request, books)[0] == "allow":
        return [[]]
    amounts = list(_amounts(chain, request, books))
    allowed = (change for change, other in amounts if fold(chain, other, books)[0] == "allow")
    if found := [[each] for each in (_wait(chain, request, books), next(allowed, None)) if each]:
        return found
    for lowering, smaller in amounts:
        if wait := _wait(chain, smaller, books):
            return [[lowering, wait]]
    return []


def _weighed(chain: Sequence[Standing], request: Request, books: Books) -> Iterator[Ruling]:
    for link in chain:
        for grant in link.grants:
            if link.principal is not None:
                yield weigh(grant, link, link.principal, request, books)


class _Foreseen(NamedTuple):
    """The books at a later time. A ledger frees nothing ahead of time, but says when it will."""

    books: Books
    room_from: dict[Pot, float]

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        has_room = self.room_from.get(pot, inf) <= at
        return Usage(0, 0) if has_room else self.books.usage(budget, pot, at)

    def room_at(self, charge: Charge, at: int) -> int | None:
        return None

    def spenders(self, budget: Budget, at: int) -> None:
        return None

    def roster(self, chain: Sequence[Standing] | None = None) -> Roster | None:
        return self.books.roster(chain)


def _wait(chain: Sequence[Standing], request: Request, books: Books) -> Change | None:
    reasons: dict[int | None, str] = {}
    for link in chain:
        for rule in (link.principal, *(grant.capability for grant in link.grants)):
            if rule is not None and rule.dates is not None:
                reasons[rule.dates.start] = f"{shorten(rule.name)} becomes valid"
    room_from: dict[Pot, float] = {}
    for ruling in _weighed(chain, request, books):
        for fault in ruling.faults:
            match fault:
                case ("over-budget", _, Shortfall(charge, _, int(room_at))):
                    reasons[room_at] = f"budget {shorten(charge.budget.name)} has room"
                    room_from[charge.pot] = max(room_from.get(charge.pot, 0), room_at)
    later = copy(request)
    for at in sorted(at for at in reasons if at is not None and at > request.at)[:_MAX_TRIES]:
        later.at = at
        if fold(chain, later, _Foreseen(books, room_from))[0] == "allow":
            until = format_instant(at)
            text = f"wait until {until}, when {reasons[at]}"
            return {"kind": "wait", "text": text, "until": until}
    return None


def _amounts(
    chain: Sequence[Standing], request: Request, books: Books
) -> Iterator[tuple[Change, Request]]:
    units: dict[Number, str | None] = {}
    scales: dict[Path, Number] = {}
    for ruling in _weighed(chain, request, books):
        assert ruling.grant is not None and ruling.standing.principal is not None
        rule = ruling.grant.capability
        if not in_scope(rule, ruling.standing.principal, request):
            continue
        bounds = []
        for fault in ruling.faults:
            match fault:
                case ("over-limit", _, UnknownLimit()):
                    pass
                case ("over-limit", _, (_, limit)):
                    bounds += [limit, *(each.limit for each in rule.budgets)]
                case ("amount-missing", _, None):
                    bounds += [rule.limit, *(each.limit for each in rule.budgets)]
                case ("over-budget", _, Shortfall(charge, usage, _)):
                    if (most := charge.budget.limit) is not None:
                        bounds += [most, EXACT.subtract(most, usage.spent)]
        units.update((bound, rule.unit) for bound in bounds if bound is not None and bound > 0)
        # Facts are the host's word: the caller cannot lower them.
        if bounds and rule.amount_from is not None and rule.amount_from.root == "args":
            scales[rule.amount_from] = rule.amount_scale or 1
    for amount in sorted(units, reverse=True)[:_MAX_TRIES]:
        yield _lowered(request, amount, units[amount], scales)


def _lowered(
    request: Request, amount: Number, unit: str | None, scales: dict[Path, Number]
) -> tuple[Change, Request]:
    smaller = copy(request)
    smaller.args = deepcopy(request.args)
    values = {}
    for path in sorted(scales, key=lambda path: path.text):
        # What is scaled, such as cents, comes in whole numbers.
        room = amount if scales[path] == 1 else Fraction(amount) // Fraction(scales[path])
        if lowered := _lower_at(path, smaller.args, room):
            values[path.text] = lowered
    if request.amount is not None:
        smaller.amount = min(request.amount, amount)
    elif not values:
        smaller.amount = amount
    shown = quantity(amount, unit)
    if values:
        if any(scales[path] != 1 for path in scales if path.text in values):
            shown += f" (written there as {shorten(', '.join(next(iter(values.values()))))})"
        text = f"lower the amount at {shorten(' and '.join(values), 200)} to {shown}"
    elif request.amount is None:
        text = f"give an amount of at most {shown}"
    else:
        text = f"lower the amount to {shown}"
    change = {"kind": "amount", "text": text, "amount": spell(amount), "unit": unit}
    return {**change, "values": values}, smaller


def _lower_at(path: Path, args: Any, room: Number) -> list[str]:
    """Cuts the values at a path down to a total, the last first. Returns them if any changed."""
    terms = [as_number(value) for value in path.select(args) or ()]
    kept = []
    for term in terms:
        if term is None or term < 0:
            return []
        kept.append(min(term, room))
        room = EXACT.subtract(room, kept[-1])
    if kept == terms:
        return []
    _replace(args, path.steps, iter(kept))
    return list(map(spell, kept))


def _replace(holder: Any, steps: Sequence[Step], values: Iterator[Number]) -> None:
    each = range(len(holder)) if steps[0] is EACH else list(holder)
    for key in each if steps[0] in (EACH, MEMBER) else [steps[0]]:
        if len(steps) == 1:
            holder[key] = next(values)
        else:
            _replace(holder[key], steps[1:], values)
