"""Calls that a hook let through, until their host says what became of them."""

import json
from typing import NamedTuple

from capgate_kg.ledger import held
from capgate_kg.ledger.connections import Connections
from capgate_kg.ledger.sessions import key_of
from capgate_kg.ledger.transaction import Transaction, seq_of
from capgate_kg.syntax.times import SECOND

_KEPT = 7 * 86400 * SECOND
_FORGET = "DELETE FROM capgate_running WHERE number = ?"


class Call(NamedTuple):
    admits: list[tuple[str, bool]]  # The id of each part, and whether a rule reads how it ends.
    is_asked: bool  # The gate had the host prompt.
    is_subagent: bool
    is_prompted: bool = False  # The host prompted of its own accord.


def add(ledger: Connections, session: str, call_id: str | None, digest: str, call: Call) -> None:
    with ledger.writing() as transaction:
        transaction.execute("DELETE FROM capgate_running WHERE at < ?", (transaction.now - _KEPT,))
        names = map(transaction.salted, (key_of(session), key_of(call_id or digest), digest))
        transaction.execute(
            "INSERT INTO capgate_running VALUES "
            "((SELECT coalesce(max(number), 0) + 1 FROM capgate_running), ?, ?, ?, ?, ?)",
            (*names, transaction.now, json.dumps(call)),
        )


def take(
    ledger: Connections, session: str, call_id: str | None, digest: str
) -> tuple[Call | None, bool]:
    """The call, which is now forgotten, and whether this is the input that was judged."""
    with ledger.writing() as transaction:
        name = transaction.salted(key_of(call_id or digest))
        for number, judged, call in _calls(transaction, session, "AND name = ?", name):
            transaction.execute(_FORGET, (number,))
            return call, judged == transaction.salted(digest)
    return None, False


def note_prompt(ledger: Connections, session: str, digest: str) -> None:
    with ledger.writing() as transaction:
        found = _calls(transaction, session, "AND input = ?", transaction.salted(digest))
        for number, _, call in found[-1:]:
            sql = "UPDATE capgate_running SET record = ? WHERE number = ?"
            transaction.execute(sql, (json.dumps(call._replace(is_prompted=True)), number))


def take_unanswered(ledger: Connections, session: str) -> list[Call]:
    """The calls that were put to the user and have not run. A subagent's may be running still."""
    with ledger.writing() as transaction:
        found = {
            number: call
            for number, _, call in _calls(transaction, session)
            if (call.is_asked or call.is_prompted) and not call.is_subagent
        }
        for number in found:
            transaction.execute(_FORGET, (number,))
    return list(found.values())


def log(ledger: Connections, event: str, admit_id: str, reason: str) -> None:
    """Add an entry about a call that was admitted."""
    from capgate_kg.ledger import audit

    with ledger.writing() as transaction:
        request = held.by_id(transaction, admit_id)
        if admit := audit.entry(transaction, request.last_admit if request else seq_of(admit_id)):
            more: dict[str, object] = {
                key: admit[key] for key in ("policy", "approver") if key in admit
            }
            transaction.append(event, {**held.subject_of(admit), **more, "reason": reason})


def log_stray(ledger: Connections, agent: str, tool: str, reason: str, session: str) -> None:
    with ledger.writing() as transaction:
        call = {"id": transaction.new_id(), "agent": agent, "capability": tool}
        transaction.append("mismatch", {**call, "session": session, "reason": reason})


def _calls(
    transaction: Transaction, session: str, test: str = "", *values: str
) -> list[tuple[int, str, Call]]:
    sql = f"SELECT number, input, record FROM capgate_running WHERE session = ? {test} ORDER BY 1"
    rows = transaction.query(sql, (transaction.salted(key_of(session)), *values))
    return [(number, digest, Call(*json.loads(record))) for number, digest, record in rows]
