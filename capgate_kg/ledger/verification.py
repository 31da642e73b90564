"""Checking the log's chain, and that the tables of spending say what the log says.

The ledger is read a page at a time, so that a long check holds nobody up. What is written after
the check begins is left to the next one.
"""

import json
import re
from collections import defaultdict
from decimal import Decimal

from capgate_kg.errors import RequestError
from capgate_kg.ledger.connections import Connections
from capgate_kg.ledger.database import Row
from capgate_kg.ledger.entries import COLUMNS, columns_of
from capgate_kg.ledger.records import Entry, LoggedCharge, Verification
from capgate_kg.ledger.returns import rows_that_count
from capgate_kg.ledger.schema import GENESIS
from capgate_kg.ledger.transaction import MAX_LATENESS, Transaction, hash_of
from capgate_kg.syntax.numbers import Number, spell, total
from capgate_kg.text import quoted, shorten

_PAGE = 500
_ROWS = (
    f"SELECT seq, a.body, hash, expires, d.body, {', '.join(COLUMNS)} FROM capgate_audit a "
    "LEFT JOIN capgate_details d USING (seq) WHERE seq >= ? AND seq < ?"
)
_BACKWARDS = "the log has gone backwards: it lacks entry {} as that was written"


def verify(ledger: Connections, known_head: str | None = None) -> Verification:
    """`known_head` is a head noted earlier, which the chain must pass through."""
    if known_head is not None:
        known_head = known_head.strip().lower()
        if not re.fullmatch(r"[0-9a-f]{64}", known_head):
            raise RequestError(f"{quoted(known_head)} is not a head: one has 64 hexadecimal digits")
    with ledger.inspecting() as transaction:
        transaction.must_exist(ledger.name)
        last, last_hash, replay = transaction.seq, transaction.hash, _Replay(transaction)
        strays = transaction.query(
            "SELECT seq FROM capgate_audit WHERE seq < 1 OR seq > ? LIMIT 1", (last,)
        )
    problem = (
        _chain_problem(ledger, last, last_hash, known_head, replay)
        or (f"entry {strays[0][0]} lies outside the chain" if strays else None)
        or replay.problem(ledger)
        or (_BACKWARDS.format(transaction.expected.seq) if transaction.went_backwards else None)
    )
    return {"ok": problem is None, "entries": last, "head": last_hash, "problem": problem}


def _chain_problem(
    ledger: Connections, last: int, last_hash: str, known: str | None, replay: "_Replay"
) -> str | None:
    previous, known_was_met = GENESIS, known in (None, GENESIS)
    for first in range(1, last + 1, _PAGE):
        numbers = range(first, min(first + _PAGE, last + 1))
        with ledger.inspecting() as transaction:
            rows = transaction.query(_ROWS, (numbers.start, numbers.stop))
            if len(rows) > len(numbers):
                return f"an entry was added among {first} to {numbers[-1]}"
            found = {row[0]: row[1:] for row in rows}
            for seq in numbers:
                if seq not in found:
                    return f"entry {seq} is missing"
                body, digest, expires, details, *columns = found[seq]
                if type(body) is not str or hash_of(body) != digest:
                    return f"entry {seq} was edited"
                if not body.endswith(f',"previous":"{previous}"}}'):
                    return f"entry {seq} does not follow the one before it"
                entry = json.loads(body)
                if tuple(columns) != columns_of(entry):
                    return f"entry {seq} was edited: it is filed under other names than its own"
                if expires is not None and hash_of(details) != entry.get("sealed"):
                    return f"the details of entry {seq} were edited"
                replay.add(seq, entry)
                previous = digest
                known_was_met = known_was_met or digest == known
    if previous != last_hash:
        return f"entry {last} is not the one that the ledger wrote last"
    if not known_was_met:
        return "no entry has the given head: the log was cut or rewritten since"
    return None


class _Table:
    """A table of running totals, as one digest for each pot. Rows come in the order of time."""

    def __init__(self) -> None:
        self.digests: dict[str, str] = defaultdict(str)
        self._totals: dict[str, tuple[Number, int]] = {}

    def add_row(self, pot: str, at: int, spent: str, calls: int) -> None:
        self.digests[pot] = hash_of(f"{self.digests[pot]} {at} {spent} {calls}")

    def calls(self, pot: str) -> int:
        return self._totals.get(pot, (0, 0))[1]

    def add_charge(self, pot: str, at: int, amount: str) -> int:
        """Gives its number in the pot."""
        spent, calls = self._totals.get(pot, (0, 0))
        self._totals[pot] = spent, calls = total((spent, Decimal(amount))), calls + 1
        self.add_row(pot, at, spell(spent), calls)
        return calls


class _Replay:
    """The spending that the log's entries add up to."""

    def __init__(self, transaction: Transaction) -> None:
        self._last, self._until = transaction.seq, transaction.written_at - MAX_LATENESS
        # A release rewrites rows, so these are read whole, with the head.
        self._stored_releases = {
            *transaction.query("SELECT pot, at FROM capgate_released"),
            *transaction.query("SELECT pot, number, total, calls FROM capgate_returned"),
        }
        self._marked = {seq for (seq,) in transaction.query("SELECT seq FROM capgate_releases")}
        self._charged = _Table()
        self._first_charges: dict[str, LoggedCharge] = {}
        self._released: set[Row] = set()
        self._returned: dict[tuple[str, int], list[Decimal]] = defaultdict(list)
        self._marked_ids: list[str] = []
        self._released_ids: list[str] = []

    def add(self, seq: int, entry: Entry) -> None:
        if entry["event"] == "release":
            self._released_ids.append(entry["id"])
        elif entry["event"] in ("admit", "observation"):
            if seq in self._marked:
                self._marked_ids.append(entry["id"])
            for charge in entry.get("charges", ()):
                pot, at, amount = charge["pot"], int(entry["clock"]), charge["amount"]
                self._first_charges.setdefault(pot, charge)
                number = self._charged.add_charge(pot, at, amount)
                if seq in self._marked:
                    self._released.add((pot, at))
                    for each in rows_that_count(number):
                        self._returned[pot, each].append(Decimal(amount))

    def problem(self, ledger: Connections) -> str | None:
        """Once every entry has been added."""
        if sorted(self._marked_ids) != sorted(self._released_ids):
            return "the table of releases does not match the log"
        returned = {(*key, spell(total(each)), len(each)) for key, each in self._returned.items()}
        differing = self._charged.digests.items() ^ self._stored_charges(ledger).digests.items()
        if pots := [
            row[0] for row in differing or (self._released | returned) ^ self._stored_releases
        ]:
            return f"the spending of {self._name(min(pots))} does not match the log"
        return None

    def _stored_charges(self, ledger: Connections) -> _Table:
        table = _Table()
        after: Row = ("", 0)
        while True:
            with ledger.inspecting() as transaction:
                rows = transaction.query(
                    "SELECT pot, at, total, calls FROM capgate_charged WHERE (pot, at) > (?, ?) "
                    f"ORDER BY pot, at LIMIT {_PAGE}",
                    after,
                )
                for pot, at, spent, calls in rows:
                    is_recent = self._until < at <= transaction.written_at
                    is_unlogged = calls > self._charged.calls(pot)
                    if not (transaction.seq > self._last and is_recent and is_unlogged):
                        table.add_row(pot, at, spent, calls)  # Or else it came after we began.
            if len(rows) < _PAGE:
                return table
            after = rows[-1][:2]

    def _name(self, pot: str) -> str:
        charge = self._first_charges.get(pot)
        if charge is None:
            return "an unknown pot"
        holder = charge["holder"] and f" by {shorten(charge['holder'])}"
        return f"<{shorten(charge['budget'], 200)}>{holder}"
