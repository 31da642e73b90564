"""Adding to a session: calls, how they ended, and the user's words."""

from functools import cached_property
from typing import Any

from capgate_kg.admission.owners import is_ours, signs_of
from capgate_kg.admission.sessions.needs import needs_of, written
from capgate_kg.decision.request import Request, checked_name
from capgate_kg.errors import AlreadyEnded, RequestError, UnknownId
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, held, notes, sessions
from capgate_kg.ledger.credentials import masked
from capgate_kg.ledger.transaction import Transaction, encode, seq_of
from capgate_kg.text import quoted


class Joining:
    """A call on its way into its session, worked out before the ledger is locked."""

    def __init__(self, engine: Engine, request: Request, owner: str, will_record: bool) -> None:
        assert request.session is not None
        needs, name = needs_of(engine), request.capability
        self._request, self._session = request, request.session
        is_awaited = will_record and needs.awaits(name)
        self._head = encode([masked(name), request.agent, owner, is_awaited, needs.hears])
        self._body = needs.body(name, "args", request.args)

    def join(self, transaction: Transaction, ledger: Ledger) -> None:
        """Its admit is the last entry in the log."""
        event = None, self._request.at, self._head, self._body
        sessions.add(transaction, self._session, ledger.idle_time(self._session), ("call", *event))
        notes.leave_carried(transaction)


class Scribe:
    def __init__(self, engine: Engine, ledger: Ledger) -> None:
        self._engine, self._ledger = engine, ledger

    def tell(self, session: str, text: str | None) -> None:
        session = checked_name("session", session)
        if not isinstance(text, str | None):
            raise RequestError(f"the user's words must be text, not {type(text).__name__}")
        body = written(text, [()]) if text is not None and needs_of(self._engine).hears else ""
        signs = self._signs
        with self._ledger.writing() as transaction:
            event = 0, transaction.clock.wall, signs, body
            sessions.add(transaction, session, self._ledger.idle_time(session), ("said", *event))

    def record(self, call_id: str, result: Any, failed: bool) -> None:
        if type(failed) is not bool:
            raise RequestError("failed must be true or false")
        admit = allowed_call(self._ledger, call_id, self._engine)
        body = needs_of(self._engine).body(admit["capability"], "result", result)
        with self._ledger.writing() as transaction:
            name, events = sessions.of_call(transaction, admit["seq"])
            if not (is_late := len(events) > 1) and name is not None:
                kind: sessions.Kind = "failed" if failed else "succeeded"
                event = admit["seq"], transaction.clock.wall, "", body
                sessions.add(transaction, name, self._ledger.idle_time(name), (kind, *event))
        if is_late:
            ending = "was released" if events[1].kind == "released" else "is already recorded"
            raise AlreadyEnded(f"call {call_id} {ending}")

    @cached_property
    def _signs(self) -> str:
        return encode(signs_of(self._engine))


def note_release(transaction: Transaction, ledger: Ledger, seq: int) -> None:
    """The call stays in its session, in doubt: it can set off a guardrail, but proves nothing."""
    name, _ = sessions.of_call(transaction, seq)
    if name is not None:
        event = seq, transaction.clock.wall, "", ""
        sessions.add(transaction, name, ledger.idle_time(name), ("released", *event))


def allowed_call(ledger: Ledger, call_id: str, engine: Engine | None) -> dict[str, Any]:
    """The entry that let a call run. Raises UnknownId or AlreadyEnded."""
    from capgate_kg.ledger import audit

    with ledger.reading() as transaction:  # A mistyped path must not become a new ledger.
        request = held.by_id(transaction, call_id)
        admit = audit.entry(transaction, request.last_admit if request else seq_of(call_id))
    if admit is None or admit["id"] != call_id:
        raise UnknownId(f"no call has the id {quoted(str(call_id))} in {ledger.name}")
    if admit.get("decision") != "allow" and admit.get("status") != "observed":
        raise AlreadyEnded(f"call {call_id} was not allowed, so nothing was charged")
    if engine and not is_ours(engine, admit["agent"], admit.get("owner") or admit["grant"]):
        raise UnknownId(f"call {call_id} was admitted under another policy")
    return admit
