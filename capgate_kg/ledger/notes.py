"""Short-lived notes that replicas leave for each other. Each can be taken once."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, NamedTuple

from capgate_kg.syntax.times import SECOND

if TYPE_CHECKING:
    from capgate_kg.ledger.connections import Connections
    from capgate_kg.ledger.transaction import Transaction

TABLES = (
    """CREATE TABLE capgate_notes (
        key TEXT NOT NULL, expires BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (key, body))""",
    "CREATE INDEX capgate_by_staleness ON capgate_notes (expires)",
)

_FIND = "SELECT body FROM capgate_notes WHERE key = ? AND expires > ?"
_REMOVE = "DELETE FROM capgate_notes WHERE key = ? AND body = ?"
_SWEEP = "DELETE FROM capgate_notes WHERE expires <= ?"


class Note(NamedTuple):
    key: str
    body: str
    seconds: int

    def insert(self, transaction: "Transaction") -> None:
        row = transaction.salted(self.key), transaction.now + self.seconds * SECOND, self.body
        transaction.execute(
            "INSERT INTO capgate_notes VALUES (?, ?, ?) ON CONFLICT DO NOTHING", row
        )


_CARRIED: ContextVar[Note | None] = ContextVar("capgate_note", default=None)


@contextmanager
def carrying(note: Note | None) -> Iterator[None]:
    """A call that joins a session in this block leaves the note too, in the same commit."""
    token = _CARRIED.set(note)
    try:
        yield
    finally:
        _CARRIED.reset(token)


def leave_carried(transaction: "Transaction") -> None:
    if (note := _CARRIED.get()) is not None:
        note.insert(transaction)


def leave(ledger: "Connections", note: Note) -> None:
    with ledger.writing() as transaction:
        transaction.execute(_SWEEP, (transaction.now,))
        note.insert(transaction)


def remove(ledger: "Connections", notes: Iterable[Note]) -> None:
    with ledger.writing() as transaction:
        transaction.execute(_SWEEP, (transaction.now,))
        for note in notes:
            transaction.execute(_REMOVE, (transaction.salted(note.key), note.body))


def read(ledger: "Connections", key: str) -> set[str]:
    with ledger.reading() as transaction:
        return _bodies(transaction, key)


def take(ledger: "Connections", key: str, among: set[str]) -> str | None:
    """One of these bodies, unless others have taken them all."""
    if not among:
        return None
    with ledger.writing() as transaction:
        if (body := min(among & _bodies(transaction, key), default=None)) is not None:
            transaction.execute(_REMOVE, (transaction.salted(key), body))
    return body


def _bodies(transaction: "Transaction", key: str) -> set[str]:
    return {row[0] for row in transaction.query(_FIND, (transaction.salted(key), transaction.now))}
