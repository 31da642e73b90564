"""Short-lived notes that replicas leave for each other. Each can be taken once."""

from typing import TYPE_CHECKING

from capgate_kg.syntax.times import SECOND

if TYPE_CHECKING:
    from capgate_kg.ledger.connections import Connections

TABLES = (
    """CREATE TABLE capgate_notes (
        key TEXT PRIMARY KEY, expires BIGINT NOT NULL, body TEXT NOT NULL)""",
    "CREATE INDEX capgate_by_staleness ON capgate_notes (expires)",
)

_FIND = "SELECT body FROM capgate_notes WHERE key = ? AND expires > ?"


def leave(ledger: "Connections", key: str, body: str, seconds: int) -> None:
    with ledger.writing() as transaction:
        key, now = transaction.salted(key), transaction.now
        transaction.execute("DELETE FROM capgate_notes WHERE expires <= ? OR key = ?", (now, key))
        row = (key, now + seconds * SECOND, body)
        transaction.execute("INSERT INTO capgate_notes VALUES (?, ?, ?)", row)


def take(ledger: "Connections", key: str) -> str | None:
    with ledger.reading() as transaction:
        if not transaction.query(_FIND, (transaction.salted(key), transaction.now)):
            return None
    with ledger.writing() as transaction:
        key = transaction.salted(key)
        rows = transaction.query(_FIND, (key, transaction.now))
        transaction.execute("DELETE FROM capgate_notes WHERE key = ?", (key,))
    return str(rows[0][0]) if rows else None
