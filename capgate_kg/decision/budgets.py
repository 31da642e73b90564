"""Which pot a call draws on, and whether the pot has room."""

from typing import NamedTuple, Protocol
from unicodedata import normalize

from capgate_kg.decision.request import Request
from capgate_kg.rules import Budget
from capgate_kg.syntax.numbers import Number, as_number, spell, total


class Pot(NamedTuple):
    """What spending is counted against."""

    budget: str  # Its IRI.
    holder: str  # The principal's name, or "" if the budget is shared.
    key: str  # The value at `cg:per`, or "".


class Charge(NamedTuple):
    """One call, of some amount, against one pot."""

    budget: Budget
    pot: Pot
    amount: Number


class Usage(NamedTuple):
    """What a pot holds inside its budget's window."""

    spent: Number
    calls: int


class Shortfall(NamedTuple):
    charge: Charge
    usage: Usage
    room_at: int | None  # When the charge would fit. None if waiting does not help.


class Books(Protocol):
    """The fold's read-only view of spending. It raises LedgerError rather than guess."""

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage: ...

    def room_at(self, charge: Charge, at: int) -> int | None: ...


def fits(charge: Charge, usage: Usage) -> bool:
    """Whether one more call, of this amount, stays within the budget."""
    budget = charge.budget
    return (budget.max_calls is None or usage.calls < budget.max_calls) and (
        budget.limit is None or total((usage.spent, charge.amount)) <= budget.limit
    )


def pot_of(budget: Budget, holder: str, request: Request) -> Pot | None:
    """The pot that this call draws on, or None if the value at `cg:per` names none."""
    key: str | None = ""
    if budget.per is not None:
        values = budget.per.select(getattr(request, budget.per.root))
        key = _key(values[0]) if values is not None and len(values) == 1 else None
    return None if key is None else Pot(budget.iri, "" if budget.shared else holder, key)


def _key(value: object) -> str | None:
    if isinstance(value, str | bool):
        # "é" is one character or two, and each spelling must not get a pot of its own.
        value = normalize("NFKC", str(value)).strip().casefold()
    number = as_number(value)
    if number is not None:
        return spell(number)
    return value if isinstance(value, str) else None
