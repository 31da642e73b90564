"""Calls that a hook let through, until their host says what became of them."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from capgate_kg.ledger import held
from capgate_kg.ledger.connections import Connections
from capgate_kg.ledger.sessions import key_of
from capgate_kg.ledger.transaction import Transaction, seq_of
from capgate_kg.syntax.times import SECOND

_KEPT = 7 * 86400 * SECOND
_CHANGE = "UPDATE capgate_running SET record = ? WHERE number = ?"
_FORGET = "DELETE FROM capgate_running WHERE number = ?"


class RunningCall(NamedTuple):
    admits: list[tuple[str, bool]]  # The id of each part, and whether a rule reads how it ends.
    is_asked: bool  # The gate had the host prompt.
    may_have_run: bool  # With no word of it yet, as a subagent's call may.
    is_prompted: bool = False  # The host prompted of its own accord.


def add(
    ledger: Connections, session: str, call_id: str | None, digest: str, call: RunningCall
) -> None:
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
) -> tuple[RunningCall | None, bool]:
    """The call, which is now forgotten, and whether this is the input that was judged."""
    with ledger.writing() as transaction:
        name = transaction.salted(key_of(call_id or digest))
        for number, _, judged, call in _calls(transaction, session, "AND name = ?", name):
            transaction.execute(_FORGET, (number,))
            return call, judged == transaction.salted(digest)
    return None, False


def note_prompt(ledger: Connections, session: str, digest: str) -> None:
    with ledger.writing() as transaction:
        found = _calls(transaction, session, "AND input = ?", transaction.salted(digest))
        for number, _, _, call in found[-1:]:
            transaction.execute(_CHANGE, (json.dumps(call._replace(is_prompted=True)), number))


def take_unanswered(
    ledger: Connections, session: str, unrefused: Iterable[str] = ()
) -> list[RunningCall]:
    """The calls that were put to the user and have not run.

    `unrefused` are the host's ids of calls that may have started. They are never taken, even later.
    """
    found = []
    with ledger.writing() as transaction:
        started = {transaction.salted(key_of(call_id)) for call_id in unrefused}
        for number, name, _, call in _calls(transaction, session):
            if call.may_have_run or not (call.is_asked or call.is_prompted):
                continue
            if name in started:
                transaction.execute(_CHANGE, (json.dumps(call._replace(may_have_run=True)), number))
            else:
                transaction.execute(_FORGET, (number,))
                found.append(call)
    return found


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
) -> list[tuple[int, str, str, RunningCall]]:
    sql = f"SELECT number, name, input, record FROM capgate_running WHERE session = ? {test}"
    rows = transaction.query(f"{sql} ORDER BY 1", (transaction.salted(key_of(session)), *values))
    return [(row[0], row[1], row[2], RunningCall(*json.loads(row[3]))) for row in rows]
