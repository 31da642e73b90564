"""Held requests. One is open, and has an expiry, while it can still bear on an admit."""

import json
from decimal import Decimal
from typing import Any

from capgate_kg.decision.request import Request
from capgate_kg.ledger.database import Parameters
from capgate_kg.ledger.transaction import Transaction, encode, seq_of, stamp
from capgate_kg.syntax import json_text
from capgate_kg.syntax.times import SECOND

# SQLite wipes the overflow pages of a deleted row, but can leave copies of a row's first page
# behind when it rebalances a tree. Blanks fill that page.
_PADDING = " " * 4096
_LATEST = 2**63 - 1
_CLOCK_SLACK = 60 * SECOND


class HeldCall:
    """One request. `record` holds what outlives it, and none of its arguments."""

    def __init__(self, seq: int, status: str, expires: int | None, record: dict[str, Any]) -> None:
        self.seq = seq
        self.status = status
        self.expires = expires
        self.record = record

    @property
    def id(self) -> str:
        return str(self.record["id"])

    def subject(self) -> dict[str, Any]:
        """What each audit entry about this request starts with."""
        return subject_of(self.record)

    def arguments(self, transaction: Transaction) -> tuple[Request, list[dict[str, Any]]]:
        """The call in full, as of now, and the findings that it was held for."""
        rows = transaction.query("SELECT body FROM capgate_arguments WHERE seq = ?", (self.seq,))
        stored = json.loads(rows[0][0], parse_float=Decimal)
        fields = stored["request"]
        # These were checked once. A second check that failed would block everybody's inbox.
        args, facts = fields.pop("args"), fields.pop("facts", None)
        request = Request(**fields)
        request.args, request.facts = args, facts
        return request, stored["findings"]

    def is_in_date(self, transaction: Transaction) -> bool:
        """Whether the wall clock, too, lies within an answer's term."""
        start, end = self.record["answer"]["term"]
        return bool(start - _CLOCK_SLACK <= transaction.clock.wall < end)

    def move(self, transaction: Transaction, status: str, seconds: float | None = None) -> None:
        """Take a new status, for so long. With no time, the request is closed."""
        self.status = status
        self.expires = None if seconds is None else _expiry(transaction, seconds)
        transaction.execute(
            "UPDATE capgate_requests SET status = ?, expires = ?, record = ? WHERE seq = ?",
            (status, self.expires, encode(self.record), self.seq),
        )
        if status not in ("held", "approved"):
            transaction.execute("DELETE FROM capgate_arguments WHERE seq = ?", (self.seq,))
            transaction.erased = True


def subject_of(record: dict[str, Any]) -> dict[str, Any]:
    """The fields that say which call a record or an entry is about."""
    keys = ("id", "agent", "capability", "acting_for", "amount", "unit", "call")
    return {key: record[key] for key in keys if key in record}


def hold(
    transaction: Transaction,
    record: dict[str, Any],
    call: str,
    request: Request,
    findings: list[dict[str, Any]],
    seconds: float,
) -> None:
    seq = seq_of(record["id"])
    record = {**record, "held_at": stamp(transaction.clock.wall)}
    transaction.execute(
        "INSERT INTO capgate_requests VALUES (?, ?, ?, 'held', ?, ?)",
        (seq, encode(request.agent), call, _expiry(transaction, seconds), encode(record)),
    )
    body = json_text.dumps({"request": request.to_dict(), "findings": findings})
    transaction.execute("INSERT INTO capgate_arguments VALUES (?, ?)", (seq, _PADDING + body))


def by_id(transaction: Transaction, request_id: str) -> HeldCall | None:
    found = _select(transaction, "seq = ?", (seq_of(request_id),))
    return found[0] if found and found[0].id == request_id else None


def open_for(transaction: Transaction, call: str) -> list[HeldCall]:
    """The open requests for one call. They differ in their facts."""
    if transaction.next_expiry is None:
        return []
    found = _select(transaction, "expires IS NOT NULL AND call = ?", (call,))
    return [each for each in found if each.expires and each.expires > transaction.now]


def waiting(transaction: Transaction, agent: str | None) -> list[HeldCall]:
    where = "expires IS NOT NULL AND status = 'held'"
    if agent is None:
        return _select(transaction, where, ())
    return _select(transaction, f"{where} AND agent = ?", (encode(agent),))


def count_waiting(transaction: Transaction, agent: str) -> int:
    rows = transaction.query(
        "SELECT count(*) FROM capgate_requests "
        "WHERE expires IS NOT NULL AND status = 'held' AND agent = ?",
        (encode(agent),),
    )
    return int(rows[0][0])


def any_overdue(transaction: Transaction) -> bool:
    return transaction.next_expiry is not None and transaction.next_expiry <= transaction.now


def expire(transaction: Transaction) -> None:
    """Close the requests whose time is up. Every writer does this before it looks at one."""
    if any_overdue(transaction):
        for held in _select(transaction, "expires <= ?", (transaction.now,)):
            transaction.append("expiry", {**held.subject(), "was": held.status})
            held.move(transaction, "rejected" if held.status == "rejected" else "expired")


def _expiry(transaction: Transaction, seconds: float) -> int:
    return min(transaction.now + int(seconds * SECOND), _LATEST)


def _select(transaction: Transaction, where: str, parameters: Parameters) -> list[HeldCall]:
    rows = transaction.query(
        f"SELECT seq, status, expires, record FROM capgate_requests WHERE {where}", parameters
    )
    return [
        HeldCall(seq, status, expires, json.loads(text))
        for seq, status, expires, text in sorted(rows)
    ]
