"""Which pot a call draws on, and whether the pot has room."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol
from unicodedata import normalize

from capgate_kg.conditions import Constraint, read
from capgate_kg.decision.request import Request
from capgate_kg.decision.roster import Roster
from capgate_kg.rules import Budget, Standing
from capgate_kg.syntax.numbers import Number, as_number, spell, total

# Controls other than white space, and Unicode's format and default-ignorable characters.
_UNSEEN = (
    "[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    "\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_DASHES = "[\u02d7\u058a\u2010-\u2015\u2043\u2212\u2796\u2e3a\u2e3b]"
_BLANK_BRAILLE = "\u2800"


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


class UnknownLimit(NamedTuple):
    """A limit whose operand gives no number for this call."""

    operand: Constraint


class Shortfall(NamedTuple):
    charge: Charge
    usage: Usage
    room_at: int | None  # When the charge would fit. None if waiting does not help.


class Books(Protocol):
    """A decision's read-only view of the ledger. It raises LedgerError rather than guess."""

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage: ...

    def room_at(self, charge: Charge, at: int) -> int | None: ...

    def spenders(self, budget: Budget, at: int) -> Collection[str] | None:
        """Every holder but these has spent the same of a budget. None if the books cannot say."""

    def roster(self, chain: Sequence[Standing] | None = None) -> Roster | None:
        """None if nobody is suspended and nothing is lent. With a chain, only its own loans."""


class EmptyBooks:
    """Nothing spent, lent or suspended, so that a result does not depend on anybody's ledger."""

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        return Usage(0, 0)

    def room_at(self, charge: Charge, at: int) -> int | None:
        return None

    def spenders(self, budget: Budget, at: int) -> Collection[str] | None:
        return ()

    def roster(self, chain: Sequence[Standing] | None = None) -> Roster | None:
        return None


UNSPENT: Books = EmptyBooks()


def fits(charge: Charge, usage: Usage) -> bool:
    """Whether one more call, of this amount, stays within the budget."""
    budget = charge.budget
    return (budget.max_calls is None or usage.calls < budget.max_calls) and (
        budget.limit is None
        or not charge.amount  # It takes nothing, even from a pot that an approval overdrew.
        or total((usage.spent, charge.amount)) <= budget.limit
    )


def pot_of(budget: Budget, holder: str, request: Request) -> Pot | None:
    """The pot that this call draws on, or None if the value at `cg:per` names none."""
    key: str | None = ""
    if budget.per is not None:
        values = read(budget.per, request)
        key = key_of(values[0]) if values is not None and len(values) == 1 else None
    return pot_with(budget, holder, key)


def pot_with(budget: Budget, holder: str, key: str | None) -> Pot | None:
    return None if key is None else Pot(budget.iri, "" if budget.shared else holder, key)


def key_of(value: object) -> str | None:
    """One text for all the spellings of a value, or None if it is no scalar."""
    if isinstance(value, str | bool):
        value = _plain(str(value))
    number = as_number(value)
    if number is not None:
        return spell(number)
    return value if isinstance(value, str) else None


def _plain(text: str) -> str:
    if not (text.isascii() and text.isprintable()):
        # Folding can leave a letter and its accent apart, so it is normalised on both sides.
        text = normalize("NFKC", normalize("NFKC", re.sub(_UNSEEN, "", text)).casefold())
        text = re.sub(_DASHES, "-", text).replace(_BLANK_BRAILLE, " ")
        text = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), text)
    return " ".join(text.casefold().split())
