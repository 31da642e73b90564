"""Notices that wait for a webhook. Replicas take turns, so one at a time is on its way."""

import json
from typing import Any, NamedTuple

from capgate_kg.ledger.transaction import Transaction, encode
from capgate_kg.syntax.times import SECOND

_GRACE = 10 * SECOND  # For its admit to find out who can answer.
_LONGEST_PAUSE = 3600 * SECOND
_LATEST = 2**63 - 1


class Notice(NamedTuple):
    seq: int  # Of the log's entry for the hold.
    record: dict[str, Any]
    failures: int = 0

    def insert(self, transaction: Transaction, webhook: str, seconds: float) -> None:
        now = transaction.now
        transaction.execute("DELETE FROM capgate_notices WHERE expires <= ?", (now,))
        times = min(now + int(seconds * SECOND), _LATEST), now + _GRACE
        transaction.execute(
            "INSERT INTO capgate_notices VALUES (?, ?, ?, ?, 0, 0, ?)",
            (self.seq, transaction.salted(webhook), *times, encode(self.record)),
        )

    def release(self, transaction: Transaction) -> None:
        """Save its record, and let it go."""
        transaction.execute(
            "UPDATE capgate_notices SET record = ?, due = 0 WHERE seq = ? AND failures = 0",
            (encode(self.record), self.seq),
        )

    def delivered(self, transaction: Transaction, webhook: str, pause: float) -> None:
        transaction.execute("DELETE FROM capgate_notices WHERE seq = ?", (self.seq,))
        if pause:
            transaction.execute(
                "UPDATE capgate_notices SET pause = ? WHERE seq = "
                "(SELECT min(seq) FROM capgate_notices WHERE hook = ? AND pause <= ?)",
                (_after(transaction, pause), transaction.salted(webhook), transaction.now),
            )

    def failed(self, transaction: Transaction, wait: float, pause: float) -> None:
        transaction.execute(
            "UPDATE capgate_notices SET failures = failures + 1, due = ?, pause = ? WHERE seq = ?",
            (_after(transaction, wait), _after(transaction, pause), self.seq),
        )


class Backlog(NamedTuple):
    newest: int
    wait: float  # Seconds, until one can go.


def backlog(transaction: Transaction, webhook: str) -> Backlog | None:
    rows = transaction.query(
        "SELECT max(seq), min(due), max(pause) FROM capgate_notices WHERE hook = ? AND expires > ?",
        (transaction.salted(webhook), transaction.now),
    )
    if not rows or rows[0][0] is None:
        return None
    return Backlog(rows[0][0], max(0, max(rows[0][1:]) - transaction.now) / SECOND)


def claim(transaction: Transaction, webhook: str, seconds: float) -> Notice | None:
    """The next notice, if one can go now. For so long, nobody else gets any."""
    if (waiting := backlog(transaction, webhook)) is None or waiting.wait:
        return None
    ((seq, record, failures),) = transaction.query(
        "SELECT seq, record, failures FROM capgate_notices "
        "WHERE hook = ? AND due <= ? AND expires > ? ORDER BY failures, seq LIMIT 1",
        (transaction.salted(webhook), transaction.now, transaction.now),
    )
    sql = "UPDATE capgate_notices SET pause = ? WHERE seq = ?"
    transaction.execute(sql, (_after(transaction, seconds), seq))
    return Notice(seq, json.loads(record), failures)


def is_first_click(transaction: Transaction, signature: str, seconds: int) -> bool:
    """False for a press of a notice's button that was seen within so long."""
    transaction.execute("DELETE FROM capgate_clicks WHERE expires <= ?", (transaction.now,))
    if transaction.query("SELECT 1 FROM capgate_clicks WHERE signature = ?", (signature,)):
        return False
    row = signature, _after(transaction, seconds)
    transaction.execute("INSERT INTO capgate_clicks VALUES (?, ?)", row)
    return True


def _after(transaction: Transaction, seconds: float) -> int:
    return transaction.now + min(int(seconds * SECOND), _LONGEST_PAUSE)
