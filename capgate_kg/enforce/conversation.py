"""Which session a call belongs to, and what that session must learn before the call is judged."""

from collections.abc import Iterable
from hashlib import sha256
from threading import Lock
from typing import Any, NamedTuple
from uuid import uuid4

from capgate_kg.enforce.recent import Recent
from capgate_kg.enforce.scope import current_scope, is_short_answer, origin_of
from capgate_kg.errors import UnknownId

_LONGEST_NAME = 200


class Proxied(NamedTuple):
    """The settings of a proxy through which some of a conversation's calls go."""

    session: str | None
    agent: str | None
    acting_for: str | None


_SERVED = Recent[str]()  # The session in which each conversation last ran.


class Conversation:
    """What a framework shows of a conversation as a run starts.

    `said` has the user's new messages, with None for any that were missed. `has_past` says that a
    model has taken a turn before, and `is_mixed` that it did so in another conversation. `within`
    is the conversation whose run has started this one.
    """

    def __init__(
        self,
        name: object = None,
        said: Iterable[str | None] = (),
        has_past: bool = False,
        within: "Conversation | None" = None,
        is_mixed: bool = False,
    ) -> None:
        self.rename(name)
        self._within, self.has_past, self._is_mixed = within, has_past, is_mixed
        scope = current_scope()
        self._is_nested, self._is_stray = within is not None or scope.is_tool, scope.is_stray
        self._origin, self._is_direct = scope.origin, scope.is_direct
        self._said: list[str | None] = []
        self._told: dict[tuple[object, str], int] = {}  # By ledger and session.
        self._is_listed: dict[tuple[object, str], bool] = {}
        self._lock = Lock()
        self.was_entered = False
        self.beside: Proxied | None = None
        self.add(said)

    def rename(self, name: object) -> None:
        self.name, self.is_unnamed = _as_name(name), name is None

    def add(self, said: Iterable[str | None]) -> None:
        for text in () if self._is_nested else said:
            origin = origin_of(text) if text and not self._is_direct else None
            self._said.append(None if origin else text)  # A user may have said it after all.
            if text and origin and not is_short_answer(text):
                self._origin, self._is_stray = origin, True

    def enter(self, gate: Any, chosen: str | None) -> str | None:
        """The session of a call, brought up to date. `chosen` replaces the conversation's name."""
        self.was_entered = True
        if not gate.takes_sessions():
            return None
        is_shared = False
        if chosen is None and self.beside is not None:  # Or each would see half of the history.
            chosen, agent, user = self.beside
            if is_shared := chosen is None:
                chosen = gate.shared_session(agent, user)
        session: str | None = self.name if chosen is None else chosen
        if self._within is not None:
            session = self._within.enter(gate, chosen)
        if session is None:
            return None
        key = gate.ledger.place if gate.is_local else gate.url, session
        with self._lock:
            if key not in self._is_listed:
                self._is_listed[key] = self._has_its_past(gate, session)
                if self._is_listed[key]:
                    _SERVED.put(self.name, session)
            if not is_read(gate):  # A later policy must not find half a session under this name.
                return session if self._is_listed[key] else None
            if key not in self._told and not self._is_listed[key]:
                _end(gate, session)
            if self._origin not in (None, session):  # It will not hear of this run's calls.
                _end(gate, self._origin)
                self._origin = None
            for text in self._said[self._told.setdefault(key, 0) :]:
                gate.tell(session, None if is_shared else text)  # Other users may share it.
                self._told[key] += 1
        return session

    def _has_its_past(self, gate: Any, session: str) -> bool:
        if not (self.has_past or (self._is_stray and session == self.name)):
            return True
        if self._is_mixed and session == self.name:
            return False
        if self._is_nested and session != self.name:
            return _SERVED.get(self.name) == session
        try:
            gate.session(session, 1)
        except UnknownId:
            return False
        return True


def is_read(gate: Any) -> bool:
    """Whether a rule may read sessions. A service's policy can change unseen; an observer hears."""
    return bool(not gate.is_local or gate.engine.reads_history or gate.hears())


def _end(gate: Any, session: str | None) -> None:
    gate.tell(session, None)  # Only a session that has begun can be ended.
    if gate.session(session, 1)["status"] != "ended":
        gate.end_session(session)


def _as_name(name: object) -> str:
    """A framework takes ids that the ledger would refuse."""
    text = f"run-{uuid4()}" if name is None else str(name)
    if text.strip() and text.isprintable() and len(text) <= _LONGEST_NAME:
        return text
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()
