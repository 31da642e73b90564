"""A session's history, remembered between decisions so that only its new events are fetched."""

import json
import os
from collections.abc import Iterable
from threading import Lock
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from capgate_kg.admission.owners import has_sign, is_ours
from capgate_kg.admission.sessions.needs import needs_of, value_in
from capgate_kg.conditions.history import EarlierCall, History
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import sessions
from capgate_kg.ledger.credentials import MASK
from capgate_kg.ledger.sessions import SessionEvent
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.syntax.paths import UNKNOWN

MAX_REMEMBERED_BYTES = 64 * 2**20
"""Roughly, for one gate. The session that was read last is remembered whatever its size."""

_EVENT_BYTES = 400


class CallSummary(NamedTuple):
    """What is kept of every call, whatever the rules read."""

    capability: str
    agent: str
    owner: str
    is_awaited: bool  # Whether its host was to say how it ends.
    was_heard: bool  # Whether the user's words were being kept.


class ReadHistory:
    """A history, as far as some event. Another policy's events are there, but never for sure."""

    def __init__(self, name: str) -> None:
        self.history = History(name)
        self.last = (0, 0)  # The number and nonce of that event.
        self.size = _EVENT_BYTES
        self._positions: dict[int, int] = {}
        self._heads: dict[str, tuple[CallSummary, bool]] = {}

    def apply(self, engine: Engine, events: Iterable[SessionEvent]) -> None:
        """Calls that no rule recalls are left out."""
        history, recalled = self.history, needs_of(engine).within
        for number, nonce, kind, seq, at, text, body in events:
            if kind == "call":
                head, is_sure = self._heads.get(text) or self._read_head(engine, text)
                if is_sure and not head.was_heard and history.said[-1:] != [UNKNOWN]:
                    history.said.append(UNKNOWN)
                if recalled(head.capability):
                    status: Any = "running" if head.is_awaited else UNKNOWN
                    self._positions[seq] = len(history.calls)
                    args = value_in(body)
                    history.add(EarlierCall(head.capability, at, args, status, is_sure=is_sure))
            elif kind == "said":
                is_sure = has_sign(engine, json.loads(text))
                history.said.append(value_in(body) if is_sure else UNKNOWN)
            elif seq in self._positions and kind == "released":
                history.doubt(self._positions[seq])
            elif seq in self._positions:
                history.finish(self._positions[seq], kind, value_in(body))
            self.last = number, nonce
            self.size += _EVENT_BYTES + 4 * len(body)

    def _read_head(self, engine: Engine, text: str) -> tuple[CallSummary, bool]:
        head = CallSummary(*json.loads(text))
        self.history.is_whole &= MASK not in head.capability  # Any recall might have named it.
        return self._heads.setdefault(text, (head, is_ours(engine, head.agent, head.owner)))


class _Memory:
    def __init__(self) -> None:
        self._replays: dict[str, ReadHistory] = {}  # The one that was read last comes last.
        self._size = 0
        self._lock = Lock()

    def take(self, name: str) -> ReadHistory | None:
        """Only one thread adds to a replay at a time, and one that fails half way is dropped."""
        with self._lock:
            replay = self._replays.pop(name, None)
            self._size -= replay.size if replay else 0
            return replay

    def put(self, name: str, replay: ReadHistory) -> None:
        with self._lock:
            if self._replays.setdefault(name, replay) is replay:
                self._size += replay.size
            while self._size > MAX_REMEMBERED_BYTES and len(self._replays) > 1:
                self._size -= self._replays.pop(next(iter(self._replays))).size


_MEMORIES: WeakKeyDictionary[Engine, _Memory] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):  # A thread that the child lacks may have held their locks.
    os.register_at_fork(after_in_child=_MEMORIES.clear)


def history_of(engine: Engine, transaction: Transaction, name: str) -> History:
    """It is shared with later decisions, so it must not be changed."""
    memory = _MEMORIES.get(engine) or _MEMORIES.setdefault(engine, _Memory())
    has_ended = sessions.has_ended(transaction, name)
    replay = memory.take(name)
    if has_ended:
        return History.unknown(name)
    news = sessions.events(transaction, name, replay.last[0]) if replay else []
    if replay is not None and news and news[0][:2] == replay.last:
        del news[0]
    else:  # What was remembered is not in this snapshot.
        replay, news = ReadHistory(name), sessions.events(transaction, name)
    with replay.history.lock:
        replay.apply(engine, news)
    memory.put(name, replay)
    return replay.history
