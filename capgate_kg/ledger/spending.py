"""What each pot holds.

Every charge stores its pot's running total, so the spending in any window is the difference of
two rows found by index. Releases have running totals of their own, filed under the time of the
charge that they undo, so that both leave a window together.
"""

import json
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from capgate_kg.decision.budgets import Charge, Pot, Usage, fits
from capgate_kg.ledger.digests import digest_of
from capgate_kg.ledger.transaction import Transaction, encode
from capgate_kg.rules import Budget
from capgate_kg.syntax.numbers import EXACT, Number, spell, total
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import SHOWN_LENGTH, shorten

_NOTHING = Usage(0, 0)
_END_OF_TIME = 2**63 - 1
_UP_TO = (
    "SELECT total || ' ' || calls FROM capgate_{} WHERE pot = ? AND at <= ? "
    "ORDER BY at DESC LIMIT 1"
)
_CHARGED, _RELEASED = _UP_TO.format("charged"), _UP_TO.format("released")
_TOTALS = f"SELECT ({_CHARGED}), ({_CHARGED}), ({_RELEASED}), ({_RELEASED})"


class StoredPot(NamedTuple):
    id: str
    holder: str
    key: str  # Shortened.


class Spending:
    """The `Books` of one transaction. `lag` reaches that much further into the past."""

    def __init__(self, transaction: Transaction, lag: int = 0) -> None:
        self._transaction = transaction
        self._now = transaction.now - lag
        self._usage: dict[tuple[str, int], Usage] = {}
        self._charged: dict[str, Usage] = {}

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        return self.usage_of(budget, id_of(pot))

    def usage_of(self, budget: Budget, pot: str) -> Usage:
        return self._after(pot, self._start(budget))

    def room_at(self, charge: Charge, at: int) -> int | None:
        """When enough will have left the window, found by halving."""
        window, pot = charge.budget.window, id_of(charge.pot)
        if window is None or not fits(charge, _NOTHING):
            return None
        full, free = self._start(charge.budget), self._transaction.now
        while (oldest := self._first_after(pot, full)) is not None:
            if fits(charge, self._after(pot, oldest)):
                return self._leaves_at(oldest, window)
            middle = (oldest + free) // 2
            if fits(charge, self._after(pot, middle)):
                full, free = oldest, middle
            else:
                full = middle
        return self._transaction.clock.wall

    def next_return(self, budget: Budget, pot: str) -> int | None:
        """When the oldest charge that still counts leaves the window."""
        rows = self._transaction.query(
            "SELECT at FROM capgate_charged c WHERE pot = ? AND at > ? AND NOT EXISTS "
            "(SELECT 1 FROM capgate_released r WHERE r.pot = c.pot AND r.at = c.at) "
            "ORDER BY at LIMIT 1",
            (pot, self._start(budget)),
        )
        return self._leaves_at(rows[0][0], budget.window) if rows and budget.window else None

    def pots(self, budget: Budget) -> list[StoredPot]:
        """Those that were charged inside the budget's window."""
        rows = self._transaction.query(
            "SELECT pot, names FROM capgate_pots p WHERE budget = ? AND "
            "(SELECT max(at) FROM capgate_charged c WHERE c.pot = p.pot) > ?",
            (encode(budget.iri), self._start(budget)),
        )
        return [StoredPot(pot, *json.loads(names)) for pot, names in rows]

    def charge(self, charge: Charge) -> dict[str, Any]:
        """Add to a pot, at most once in a transaction. Gives what the audit log keeps."""
        transaction, pot = self._transaction, id_of(charge.pot)
        if pot not in self._charged:
            self.usage_of(charge.budget, pot)
        spent, calls = self._charged[pot]
        budget, holder, key = charge.pot
        if not calls:
            transaction.execute(
                "INSERT INTO capgate_pots VALUES (?, ?, ?)",
                (pot, encode(budget), encode([holder, shorten(key)])),
            )
        transaction.execute(
            "INSERT INTO capgate_charged VALUES (?, ?, ?, ?)",
            (pot, transaction.now, spell(total((spent, charge.amount))), calls + 1),
        )
        return {"budget": budget, "holder": holder, "pot": pot, "amount": spell(charge.amount)}

    def mark_released(self, seq: int) -> bool:
        """Note that the admit in this entry is released. False if it was already."""
        if self._transaction.query("SELECT 1 FROM capgate_releases WHERE seq = ?", (seq,)):
            return False
        self._transaction.execute("INSERT INTO capgate_releases VALUES (?)", (seq,))
        return True

    def release(self, pot: str, at: int, amount: Number) -> None:
        """Undo the charge made at one time. Only releases of later charges are rewritten."""
        transaction = self._transaction
        earlier = transaction.query(_RELEASED, (pot, at))
        spent, calls = _parsed(earlier[0][0] if earlier else None)
        later = "SELECT at, total FROM capgate_released WHERE pot = ? AND at > ?"
        for time, running in transaction.query(later, (pot, at)):
            transaction.execute(
                "UPDATE capgate_released SET total = ?, calls = calls + 1 WHERE pot = ? AND at = ?",
                (spell(total((Decimal(running), amount))), pot, time),
            )
        transaction.execute(
            "INSERT INTO capgate_released VALUES (?, ?, ?, ?)",
            (pot, at, spell(total((spent, amount))), calls + 1),
        )

    def _leaves_at(self, at: int, window: int) -> int:
        """By the wall clock, rounded up to a second."""
        return -(-self._transaction.clock.on_the_wall(at + window) // SECOND) * SECOND

    def _start(self, budget: Budget) -> int:
        return 0 if budget.window is None else max(self._now - budget.window, 0)

    def _after(self, pot: str, start: int) -> Usage:
        usage = self._usage.get((pot, start))
        if usage is None:
            rows = self._transaction.query(_TOTALS, (pot, _END_OF_TIME, pot, start) * 2)
            charged, aged, released, aged_released = map(_parsed, rows[0] if rows else [None] * 4)
            self._charged[pot] = charged
            usage = _less(_less(charged, aged), _less(released, aged_released))
            if usage.spent < 0 or usage.calls < 0:
                raise ValueError("a pot holds less than nothing")
            self._usage[pot, start] = usage
        return usage

    def _first_after(self, pot: str, start: int) -> int | None:
        rows = self._transaction.query(
            "SELECT at FROM capgate_charged WHERE pot = ? AND at > ? ORDER BY at LIMIT 1",
            (pot, start),
        )
        return rows[0][0] if rows else None


def id_of(pot: Pot) -> str:
    """A pot's name in the tables: short and plain, whatever its key is."""
    return _id_of(pot) if len(pot.key) <= SHOWN_LENGTH else _id_of.__wrapped__(pot)


@lru_cache(maxsize=4096)
def _id_of(pot: Pot) -> str:
    return digest_of(list(pot))[:32]


def _parsed(text: str | None) -> Usage:
    if text is None:
        return _NOTHING
    spent, calls = text.split()
    return Usage(Decimal(spent) if "." in spent else int(spent), int(calls))


def _less(whole: Usage, part: Usage) -> Usage:
    if part is _NOTHING:
        return whole
    return Usage(EXACT.subtract(whole.spent, part.spent), whole.calls - part.calls)
