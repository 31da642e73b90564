"""Reading the audit log, and erasing its details."""

import json
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, starmap
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from capgate_kg.errors import RequestError
from capgate_kg.ledger import details, erasure
from capgate_kg.ledger.connections import Connections
from capgate_kg.ledger.entries import FILTERS, cell, fits_its_cell
from capgate_kg.ledger.transaction import Transaction, seq_of, stamp
from capgate_kg.syntax.times import instant_of, parse_instant
from capgate_kg.text import did_you_mean, quoted

if TYPE_CHECKING:
    from capgate_kg.ledger.records import Entry, Head

CHOICES = {
    "event": (
        "admit",
        "observation",
        "approval",
        "asked",
        "rejection",
        "withdrawal",
        "suspension",
        "resumption",
        "grant",
        "grant-revocation",
        "release",
        "mismatch",
        "expiry",
        "token",
        "erasure",
        "restore",
    ),
    "decision": ("allow", "escalate", "deny"),
}

Stored: TypeAlias = tuple[dict[str, Any], dict[str, Any] | None]

_PAGE = 500
_SPAN = 20_000  # Entries searched in one transaction, so that a rare filter holds nobody up.


def head(ledger: Connections) -> "Head":
    with ledger.inspecting() as transaction:
        return {"entries": transaction.seq, "head": transaction.hash}


def entry(transaction: Transaction, seq: int) -> dict[str, Any] | None:
    rows = transaction.query("SELECT body FROM capgate_audit WHERE seq = ?", (seq,))
    return json.loads(rows[0][0]) if rows else None


def page(ledger: Connections, limit: int, **filters: Any) -> list["Entry"]:
    if not 0 <= limit < 2**31:
        raise RequestError(f"limit {limit} is not a number of entries")
    return list(islice(entries(ledger, **filters), limit))


def entries(ledger: Connections, **filters: Any) -> Iterator["Entry"]:
    """The entries that pass every filter, each with its `hash` and its details."""
    return cast(Iterator["Entry"], starmap(details.merged, stored(ledger, **filters)))


def erase(ledger: Connections, **filters: Any) -> int:
    found, erased = (entry for entry, _ in stored(ledger, **filters)), 0
    with ledger.inspecting() as transaction:
        transaction.must_exist(ledger.name)
    while batch := list(islice(found, erasure.BATCH)):
        with ledger.writing() as transaction:
            erased += erasure.erase(transaction, batch)
    return erased


def stored(
    ledger: Connections,
    *,
    newest_first: bool = False,
    after: int | None = None,
    before: int | None = None,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    **fields: str | None,
) -> Iterator[Stored]:
    """Each entry as it is chained, with its `hash`, and its details. Raises RequestError."""
    wanted = _checked(fields)
    where, values = _where(wanted, since, until)
    sql = (
        "SELECT seq, a.body, hash, expires, d.body FROM capgate_audit a "
        "LEFT JOIN capgate_details d USING (seq) WHERE seq >= ? AND seq <= ? "
        f"{where} ORDER BY seq {'DESC' if newest_first else 'ASC'} LIMIT {_PAGE}"
    )
    low = max((after or 0) + 1, seq_of(wanted.get("id")), 1)
    high = head(ledger)["entries"]
    high = high if before is None else min(high, before - 1)

    def found(low: int, high: int) -> Iterator[Stored]:
        while low <= high:
            span = (max(low, high - _SPAN), high) if newest_first else (low, min(high, low + _SPAN))
            with ledger.inspecting() as transaction:
                rows = transaction.query(sql, (*span, *values))
                parsed = [_parsed(transaction, *row[1:]) for row in rows]
            yield from (each for each in parsed if wanted.items() <= each[0].items())
            if newest_first:
                high = (rows[-1][0] if len(rows) == _PAGE else span[0]) - 1
            else:
                low = (rows[-1][0] if len(rows) == _PAGE else span[1]) + 1

    return found(low, high)  # Apart, so that a bad filter raises before anything is written.


def count(
    ledger: Connections,
    since: datetime | str | None = None,
    until: datetime | str | None = None,
    **fields: str | None,
) -> int:
    """How many entries pass every filter."""
    wanted, last = _checked(fields), head(ledger)["entries"]
    where, values = _where(wanted, since, until)
    if not where:
        return last
    if "id" in wanted or not all(map(fits_its_cell, wanted.values())):
        filters: dict[str, Any] = {**wanted, "since": since, "until": until}
        return sum(1 for _ in stored(ledger, **filters))
    total, sql = 0, f"SELECT count(*) FROM capgate_audit WHERE seq > ? AND seq <= ? {where}"
    for low in range(0, last, _SPAN):
        with ledger.inspecting() as transaction:
            total += transaction.query(sql, (low, low + _SPAN, *values))[0][0]
    return total


def _where(
    wanted: dict[str, str], since: datetime | str | None, until: datetime | str | None
) -> tuple[str, list[str]]:
    tests = {f"AND {key} = ?": cell(value) for key, value in wanted.items()}
    if since is not None:
        tests["AND at >= ?"] = _stamp_of(since, "00:00:00")
    if until is not None:  # A day includes its last instant.
        is_day = parse_instant(f"{until}T00:00:00Z") is not None
        tests[f"AND at {'<=' if is_day else '<'} ?"] = _stamp_of(until, "23:59:59.999999")
    return " ".join(tests), list(tests.values())


def _parsed(
    transaction: Transaction, body: str, digest: str, expires: int | None, kept: str
) -> Stored:
    is_kept = expires is not None and expires > transaction.now
    return json.loads(body) | {"hash": digest}, json.loads(kept) if is_kept else None


def _checked(fields: dict[str, str | None]) -> dict[str, str]:
    wanted = {key: value for key, value in fields.items() if value is not None}
    for key, value in wanted.items():
        if key not in FILTERS:
            raise RequestError(f"the audit log has no filter {quoted(key)}")
        if not isinstance(value, str):
            raise RequestError(f"{key} must be text, not {type(value).__name__}")
        if key in CHOICES and value not in CHOICES[key]:
            hint = did_you_mean(value, CHOICES[key]) or f"one of {', '.join(CHOICES[key])}"
            raise RequestError(f"unknown {key} {quoted(value)} ({hint})")
    return wanted


def _stamp_of(time: datetime | str, time_of_day: str) -> str:
    if isinstance(time, datetime) and time.utcoffset() is not None:
        return stamp(instant_of(time))
    instant = parse_instant(str(time)) or parse_instant(f"{time}T{time_of_day}Z")
    if instant is None:
        raise RequestError(
            f"{quoted(str(time))} is neither a day nor a time with a zone, "
            "such as 2030-01-31 or 2030-01-31T09:00:00Z"
        )
    return stamp(instant)
