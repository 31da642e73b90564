"""Sessions: a row for each, and its events, which are only ever added to or blanked.

A session that has ended keeps its row, so that its name never passes for a fresh one.
"""

import json
import os
import re
from hashlib import sha256
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

from capgate_kg.ledger.entries import LAST_ENTRY

if TYPE_CHECKING:
    from capgate_kg.ledger.transaction import Transaction

Kind: TypeAlias = Literal["call", "said", "succeeded", "failed", "released"]

TABLES = (
    """CREATE TABLE capgate_sessions (
        session TEXT PRIMARY KEY, name TEXT NOT NULL, started BIGINT NOT NULL,
        active BIGINT NOT NULL, expires BIGINT)""",
    "CREATE INDEX capgate_by_idleness ON capgate_sessions (expires) WHERE expires IS NOT NULL",
    """CREATE TABLE capgate_events (
        number {key} PRIMARY KEY, session TEXT NOT NULL, nonce BIGINT NOT NULL, kind TEXT NOT NULL,
        seq BIGINT NOT NULL, at BIGINT NOT NULL, head TEXT NOT NULL, body TEXT NOT NULL)""",
    "CREATE INDEX capgate_by_session ON capgate_events (session, number)",
    "CREATE INDEX capgate_by_admit ON capgate_events (seq)",
    "CREATE TABLE capgate_generations (family TEXT PRIMARY KEY, number BIGINT NOT NULL)",
)

_EVENTS = "SELECT number, nonce, kind, seq, at, head, body FROM capgate_events"
_SWEPT_AT_ONCE = 20
_LATEST = 2**63 - 1
_SECOND = 10**9
_WARY_AFTER_RESTORE = 30 * 24 * 3600 * _SECOND
_ALL = ""  # The family whose number is the time of the last restore that an operator has seen to.
_SHARED = r"-[0-9a-f]{12}#([0-9]{1,18})$"


class SessionEvent(NamedTuple):
    number: int
    nonce: int  # Tells it from an event that took its number after a rollback or a restore.
    kind: Kind
    seq: int  # The entry that admitted the call which it is about, or 0.
    at: int
    head: str  # JSON that is never erased.
    body: str  # JSON, or else blank.


class SessionRow(NamedTuple):
    name: str
    started: int
    active: int
    expires: int | None  # By the ledger's time. None once it has ended or expired.


def key_of(name: str) -> str:
    return sha256(name.encode("utf-8", "surrogatepass")).hexdigest()[:32]


def find(transaction: "Transaction", name: str) -> SessionRow | None:
    return next(iter(_select(transaction, "session = ?", key_of(name))), None)


def has_ended(transaction: "Transaction", name: str) -> bool:
    session = find(transaction, name)
    return _may_be_lost(transaction, name) if session is None else session.expires is None


def _may_be_lost(transaction: "Transaction", name: str) -> bool:
    """Whether a name that the ledger lacks may be in use since before the last restore.

    Shared sessions that begin after a restore are numbered from its time on.
    """
    restored = transaction.restored
    if not restored or transaction.clock.wall > restored + _WARY_AFTER_RESTORE:
        return False
    if (shared := re.search(_SHARED, name)) and int(shared[1]) >= restored // _SECOND:
        return False
    return _generation(transaction, _ALL) != restored


def trust_new_names(transaction: "Transaction") -> None:
    _set_generation(transaction, _ALL, transaction.restored)


def is_shared(name: str) -> bool:
    return re.search(_SHARED, name) is not None


def stopped(transaction: "Transaction") -> list[str]:
    """The families of shared sessions whose latest has ended."""
    names = (session.name for session in _select(transaction, "name LIKE ?", "%#%"))
    families = sorted({name.rpartition("#")[0] for name in names if is_shared(name)})
    return [family for family in families if has_ended(transaction, current(transaction, family))]


def live(transaction: "Transaction") -> list[SessionRow]:
    return _select(transaction, "expires > ?", transaction.now)


def events(transaction: "Transaction", name: str, start: int = 0) -> list[SessionEvent]:
    """From the event of that number on."""
    sql = f"{_EVENTS} WHERE session = ? AND number >= ? ORDER BY number"
    return list(map(SessionEvent._make, transaction.query(sql, (key_of(name), start))))


def latest(transaction: "Transaction", name: str, kind: Kind, limit: int) -> list[SessionEvent]:
    sql = f"{_EVENTS} WHERE session = ? AND kind = ? ORDER BY number DESC LIMIT ?"
    return list(map(SessionEvent._make, transaction.query(sql, (key_of(name), kind, limit))))[::-1]


def count(transaction: "Transaction", name: str, kind: Kind) -> int:
    sql = "SELECT count(*) FROM capgate_events WHERE session = ? AND kind = ?"
    return sum(row[0] for row in transaction.query(sql, (key_of(name), kind)))


def of_call(transaction: "Transaction", seq: int) -> tuple[str | None, list[SessionEvent]]:
    """The session that an admit joined, and the call's events, starting with its own."""
    rows = transaction.query(
        "SELECT (SELECT name FROM capgate_sessions s WHERE s.session = e.session), number, nonce, "
        "kind, seq, at, head, body FROM capgate_events e WHERE seq = ? ORDER BY number",
        (seq,),
    )
    return json.loads(rows[0][0]) if rows else None, [SessionEvent._make(row[1:]) for row in rows]


def add(
    transaction: "Transaction",
    name: str,
    lasts: int,
    event: tuple[Kind, int | None, int, str, str],
) -> bool:
    """Add the kind, seq, time, head and body of an event. False if the session has ended.

    With no seq, it is about the last entry in the log.
    """
    if has_ended(transaction, name):
        if transaction.next_idle <= transaction.now or _may_be_lost(transaction, name):
            end(transaction, name)  # It misses this event, so no clock may bring it back.
        # Its agent is still at work, so what came after it is not clean either.
        family = name.rpartition("#")[0]
        if family != _ALL and (number := _generation(transaction, family)) is not None:
            end(transaction, f"{family}#{number}")
        return False
    _save(transaction, name, min(transaction.now + lasts, _LATEST))
    transaction.execute(
        "INSERT INTO capgate_events VALUES ((SELECT coalesce(max(number), 0) + 1 "
        f"FROM capgate_events), ?, ?, ?, coalesce(?, {LAST_ENTRY}), ?, ?, ?)",
        (key_of(name), int.from_bytes(os.urandom(7)), *event),
    )
    return True


def end(transaction: "Transaction", name: str) -> None:
    _save(transaction, name, None)
    sql = "SELECT number, length(body) FROM capgate_events WHERE session = ? AND body LIKE '{%'"
    for number, length in transaction.query(sql, (key_of(name),)):
        # Deleting or shrinking rows makes SQLite move their neighbours, and leave copies of those.
        blank = "UPDATE capgate_events SET body = ? WHERE number = ?"
        transaction.execute(blank, (" " * length, number))
        transaction.erased = True


def expire(transaction: "Transaction") -> None:
    """Erase a few of the sessions that have been idle too long. Only writers do."""
    sql = f"SELECT name FROM capgate_sessions WHERE expires <= ? LIMIT {_SWEPT_AT_ONCE}"
    for (name,) in transaction.query(sql, (transaction.now,)):
        end(transaction, json.loads(name))


def current(transaction: "Transaction", family: str) -> str:
    """The name of the latest in a run of sessions that follow one another."""
    return f"{family}#{_generation(transaction, family) or 1}"


def renewed(transaction: "Transaction", family: str) -> str:
    """As `current`, but if that has ended, the next one starts."""
    while has_ended(transaction, name := current(transaction, family)):
        end(transaction, name)  # For good, even if the clock is then set back.
        number = max(int(name.rpartition("#")[2]) + 1, transaction.restored // _SECOND)
        _set_generation(transaction, family, number)
    return name


def _set_generation(transaction: "Transaction", family: str, number: int) -> None:
    transaction.execute(
        "INSERT INTO capgate_generations VALUES (?, ?) "
        "ON CONFLICT (family) DO UPDATE SET number = excluded.number",
        (key_of(family), number),
    )


def _generation(transaction: "Transaction", family: str) -> int | None:
    sql = "SELECT number FROM capgate_generations WHERE family = ?"
    return next((number for (number,) in transaction.query(sql, (key_of(family),))), None)


def _save(transaction: "Transaction", name: str, expires: int | None) -> None:
    wall = transaction.clock.wall
    transaction.execute(
        "INSERT INTO capgate_sessions VALUES (?, ?, ?, ?, ?) ON CONFLICT (session) DO UPDATE SET "
        f"expires = excluded.expires{'' if expires is None else ', active = excluded.active'}",
        (key_of(name), json.dumps(name), wall, wall, expires),
    )


def _select(transaction: "Transaction", where: str, value: str | int) -> list[SessionRow]:
    sql = f"SELECT name, started, active, expires FROM capgate_sessions WHERE {where}"
    return [
        SessionRow(json.loads(name), started, active, end if (end or 0) > transaction.now else None)
        for name, started, active, end in transaction.query(sql, (value,))
    ]
