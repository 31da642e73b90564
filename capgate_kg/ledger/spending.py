"""What each pot holds.

Every charge stores its pot's running total, so the spending in any window is the difference of
two rows found by index. A release is filed under the charge that it undoes, so that both leave a
window together.
"""

import json
from collections.abc import Callable
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, NamedTuple

from capgate_kg.decision.budgets import Charge, Pot, Usage, fits
from capgate_kg.ledger import returns
from capgate_kg.ledger.credentials import masked
from capgate_kg.ledger.digests import pot_id, pot_id_in_format_1
from capgate_kg.ledger.erasure import ERASED_KEY
from capgate_kg.ledger.transaction import Transaction, encode
from capgate_kg.rules import Budget
from capgate_kg.syntax.numbers import EXACT, Number, spell, total
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import SHOWN_LENGTH, shorten

_NOTHING = Usage(0, 0)
_END_OF_TIME = 2**63 - 1
_UP_TO = (
    "SELECT total || ' ' || calls FROM capgate_charged WHERE pot = ? AND at <= ? "
    "ORDER BY at DESC LIMIT 1"
)
_RELEASED_AFTER = "SELECT 1 FROM capgate_released WHERE pot = ? AND at > ? LIMIT 1"
_TOTALS = f"SELECT ({_UP_TO}), ({_UP_TO}), ({_RELEASED_AFTER})"
_CHARGED_AFTER = "SELECT at FROM capgate_charged WHERE pot = ? AND at > ? ORDER BY at LIMIT 1"
_LAST_CHARGED = (
    "SELECT names, (SELECT max(at) FROM capgate_charged c WHERE c.pot = p.pot) "
    "FROM capgate_pots p WHERE budget = ? LIMIT ?"
)
_MOST_POTS_LISTED = 5000  # With more, it is quicker to ask for each pot that is wanted.

_short_id = lru_cache(maxsize=4096)(pot_id)


class StoredPot(NamedTuple):
    ids: tuple[str, ...]  # More than one where format 1 told spellings of the key apart.
    holder: str
    key: str  # Shortened.


class Spending:
    """The `Books` of one transaction. `lag` reaches that much further into the past."""

    def __init__(self, transaction: Transaction, lag: int = 0) -> None:
        self._transaction = transaction
        self._lag = lag
        self._usage: dict[tuple[str, int], Usage] = {}
        self._charged: dict[str, Usage] = {}
        self._parts: dict[Pot, tuple[str, ...]] = {}
        self._spenders: dict[tuple[str, int], set[str] | None] = {}

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        return self.usage_of(budget, self._ids(budget, pot))

    def usage_of(self, budget: Budget, ids: tuple[str, ...]) -> Usage:
        return self._sum_after(ids, self._start(budget))

    def spenders(self, budget: Budget, at: int) -> set[str] | None:
        """The holders who were charged inside the budget's window. None if there may be many."""
        if (key := (budget.iri, start := self._start(budget))) not in self._spenders:
            rows = self._transaction.query(_LAST_CHARGED, (encode(budget.iri), _MOST_POTS_LISTED))
            holders = (json.loads(names)[0] for names, last in rows if (last or 0) > start)
            self._spenders[key] = set(holders) if len(rows) < _MOST_POTS_LISTED else None
        return self._spenders[key]

    def room_at(self, charge: Charge, at: int) -> int | None:
        ids = self._ids(charge.budget, charge.pot)
        return self.first_time(charge.budget, ids, partial(fits, charge))

    def first_time(
        self, budget: Budget, ids: tuple[str, ...], is_low: Callable[[Usage], bool]
    ) -> int | None:
        """When enough will have left the window for `is_low` to hold, found by halving."""
        if budget.window is None or not is_low(_NOTHING):
            return None
        full, free = self._start(budget), self._transaction.now
        while (oldest := self._first(_CHARGED_AFTER, ids, full)) is not None:
            if is_low(self._sum_after(ids, oldest)):
                return self._leaves_at(oldest, budget.window)
            middle = (oldest + free) // 2
            if is_low(self._sum_after(ids, middle)):
                full, free = oldest, middle
            else:
                full = middle
        return self._transaction.clock.wall

    def first_to_leave(self, budget: Budget, pot: Pot) -> int | None:
        """When, by the wall clock, time alone will next change what a pot holds."""
        if budget.window is None:
            return None
        oldest = self._first(_CHARGED_AFTER, self._ids(budget, pot), self._start(budget))
        clock = self._transaction.clock
        return None if oldest is None else clock.on_the_wall(clock.end_of(oldest, budget.window))

    def pots(self, budget: Budget) -> list[StoredPot]:
        """Those that were charged inside the budget's window."""
        rows = self._transaction.query(
            "SELECT coalesce(part_of, pot), pot, names FROM capgate_pots p WHERE budget = ? AND "
            "(SELECT max(at) FROM capgate_charged c WHERE c.pot = p.pot) > ?",
            (encode(budget.iri), self._start(budget)),
        )
        pots: dict[str, StoredPot] = {}
        for whole, pot, names in sorted(rows, key=lambda row: len(row[2])):  # The plainest first.
            known = pots.get(whole) or StoredPot((), *json.loads(names))
            pots[whole] = known._replace(ids=(*known.ids, pot))
        return list(pots.values())

    def charge(self, charge: Charge) -> dict[str, Any]:
        """Add to a pot, at most once in a transaction. Gives what the audit log keeps."""
        transaction, pot = self._transaction, id_of(charge.pot)
        if pot not in self._charged:
            self.usage_of(charge.budget, (pot,))
        spent, calls = self._charged[pot]
        budget, holder, key = charge.pot
        per = charge.budget.per
        if per or not calls:  # A key that has been erased comes back with a new call.
            shown = shorten(masked(key[: 10 * SHOWN_LENGTH], per.text)) if per else key
            transaction.execute(
                "INSERT INTO capgate_pots (pot, budget, names) VALUES (?, ?, ?) ON CONFLICT (pot) "
                "DO UPDATE SET names = excluded.names WHERE capgate_pots.names LIKE ?",
                (pot, encode(budget), encode([holder, shown]), f'%"{ERASED_KEY}"]'),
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
        """Undo the charge made at one time."""
        self._transaction.execute("INSERT INTO capgate_released VALUES (?, ?)", (pot, at))
        returns.add(self._transaction, pot, at, amount)

    def _leaves_at(self, at: int, window: int) -> int:
        """By the wall clock, rounded up to a second."""
        clock = self._transaction.clock
        return -(-clock.on_the_wall(clock.end_of(at, window)) // SECOND) * SECOND

    def _start(self, budget: Budget) -> int:
        if budget.window is None:
            return 0
        return max(self._transaction.clock.start_of(budget.window + self._lag), 0)

    def _ids(self, budget: Budget, pot: Pot) -> tuple[str, ...]:
        if budget.per is None:
            return (id_of(pot),)
        if pot not in self._parts:
            own = id_of(pot)
            rows = self._transaction.query("SELECT pot FROM capgate_pots WHERE part_of = ?", (own,))
            # The upgrade could not see the whole of a long key.
            self._parts[pot] = tuple({own, pot_id_in_format_1(pot), *(row[0] for row in rows)})
        return self._parts[pot]

    def _sum_after(self, ids: tuple[str, ...], start: int) -> Usage:
        if len(ids) == 1:
            return self._after(ids[0], start)
        parts = [self._after(pot, start) for pot in ids]
        return Usage(total([part.spent for part in parts]), sum(part.calls for part in parts))

    def _after(self, pot: str, start: int) -> Usage:
        usage = self._usage.get((pot, start))
        if usage is None:
            rows = self._transaction.query(_TOTALS, (pot, _END_OF_TIME, pot, start, pot, start))
            *totals, has_releases = rows[0] if rows else [None] * 3
            charged, aged = map(_parsed, totals)
            self._charged[pot] = charged
            usage = _less(charged, aged)
            if has_releases:
                returned = returns.after(self._transaction, pot, aged.calls, charged.calls)
                usage = _less(usage, Usage(*returned))
            if usage.spent < 0 or usage.calls < 0 or (has_releases and charged == aged):
                raise ValueError("a pot holds less than nothing")
            self._usage[pot, start] = usage
        return usage

    def _first(self, sql: str, ids: tuple[str, ...], start: int) -> int | None:
        rows = [row for pot in ids for row in self._transaction.query(sql, (pot, start))]
        return min(rows)[0] if rows else None


def id_of(pot: Pot) -> str:
    return _short_id(pot) if len(pot.key) <= SHOWN_LENGTH else pot_id(pot)


def _parsed(text: str | None) -> Usage:
    if text is None:
        return _NOTHING
    spent, calls = text.split()
    return Usage(Decimal(spent) if "." in spent else int(spent), int(calls))


def _less(whole: Usage, part: Usage) -> Usage:
    if part is _NOTHING:
        return whole
    return Usage(EXACT.subtract(whole.spent, part.spent), whole.calls - part.calls)
