"""Sessions as people see them: listed, shown and ended."""

import json
from typing import Any

from capgate_kg.admission.owners import has_sign
from capgate_kg.admission.records import Overview, RecordedCall, SessionLine
from capgate_kg.admission.sessions.needs import value_in
from capgate_kg.admission.sessions.reading import CallSummary
from capgate_kg.decision.request import checked_name
from capgate_kg.errors import RequestError, UnknownId
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, sessions
from capgate_kg.ledger.sessions import SessionEvent, SessionRow
from capgate_kg.ledger.transaction import Transaction, stamp
from capgate_kg.syntax import json_text
from capgate_kg.syntax.paths import UNKNOWN
from capgate_kg.text import quoted, shorten

MAX_SHOWN = 1000
BESIDE_A_HELD_CALL = 20

_SAID_LENGTH = 2000
_VALUE_LENGTH = 300


def listing(ledger: Ledger, limit: int) -> list[SessionLine]:
    """Those that have not ended, the latest to be active first."""
    _check(limit)
    with ledger.reading() as transaction:
        live = sorted(sessions.live(transaction), key=lambda session: -session.active)
        return [_line(transaction, session) for session in live[:limit]]


def show(ledger: Ledger, engine: Engine | None, name: str, limit: int) -> Overview:
    _check(limit)
    with ledger.reading() as transaction:
        found = overview(transaction, engine, checked_name("session", name), limit)
    if found is None:
        raise UnknownId(f"no session has the name {quoted(name)} in {ledger.name}")
    return found


def end(ledger: Ledger, name: str) -> Overview:
    show(ledger, None, name, 1)  # A mistyped name or path must not pass for one that has ended.
    with ledger.writing() as transaction:
        sessions.end(transaction, name)
        transaction.append_command("erasure", "sessions end", f"session {name}", entries=[])
    return show(ledger, None, name, 1)


def overview(
    transaction: Transaction, engine: Engine | None, name: str, limit: int = BESIDE_A_HELD_CALL
) -> Overview | None:
    """The latest calls and messages. Words told to another policy than the engine's are unknown."""
    if (session := sessions.find(transaction, name)) is None:
        return None

    def known(event: SessionEvent) -> Any:
        return UNKNOWN if session.expires is None else value_in(event.body)

    said = [
        known(event) if engine is None or has_sign(engine, json.loads(event.head)) else UNKNOWN
        for event in sessions.latest(transaction, name, "said", limit)
    ]
    calls = sessions.latest(transaction, name, "call", limit)
    since = sessions.events(transaction, name, calls[0].number) if calls else []
    endings = {event.seq: event for event in since if event.kind != "call"}
    earlier: list[RecordedCall] = []
    for call in calls:
        head, ending = CallSummary(*json.loads(call.head)), endings.get(call.seq)
        earlier.append(
            {
                "entry": call.seq,
                "at": stamp(call.at),
                "agent": head.agent,
                "capability": head.capability,
                "status": ending.kind if ending else "running" if head.is_awaited else None,
                "args": _excerpt(known(call)),
                "result": _excerpt(known(ending)) if ending else None,
            }
        )
    words = [shorten(text, _SAID_LENGTH) if type(text) is str else None for text in said]
    return {**_line(transaction, session), "said": words, "earlier": earlier}


def _line(transaction: Transaction, session: SessionRow) -> SessionLine:
    return {
        "session": session.name,
        "status": "ended" if session.expires is None else "active",
        "calls": sessions.count(transaction, session.name, "call"),
        "started_at": stamp(session.started),
        "active_at": stamp(session.active),
        "expires_at": None if session.expires is None else transaction.shown(session.expires),
    }


def _excerpt(value: Any) -> str | None:
    if value is UNKNOWN:
        return None
    return shorten(json_text.dumps(_known_parts(value), readable=True), _VALUE_LENGTH)


def _known_parts(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _known_parts(each) for name, each in value.items() if each is not None}
    if isinstance(value, list):
        return list(map(_known_parts, value))
    return "(not kept)" if value is UNKNOWN else value


def _check(limit: int) -> None:
    if type(limit) is not int or not 0 < limit <= MAX_SHOWN:
        raise RequestError(f"limit must be from 1 to {MAX_SHOWN:,}")
