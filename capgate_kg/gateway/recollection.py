"""What must be remembered between two requests, which may reach different replicas."""

import asyncio
import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from contextlib import suppress
from math import inf
from secrets import token_urlsafe
from time import monotonic

from capgate_kg.adapters.proxy import tickets
from capgate_kg.adapters.proxy.tickets import Ticket, Tickets
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import LedgerError
from capgate_kg.gateway.clients import Owner
from capgate_kg.gateway.connection import in_background
from capgate_kg.ledger import Ledger, notes
from capgate_kg.ledger.digests import digest_of
from capgate_kg.ledger.notes import Note

RESEND_SECONDS = 3600
PARALLEL_SECONDS = 15
"""How long a client that is still connected here is taken to be waiting. A break can go unseen."""
PATIENCE_SECONDS = 3
"""How long a call waits for word that its twin has been answered."""

_BATCH_SECONDS = 0.1


class SharedTickets(Tickets):
    """One owner's, for one server. The server's own state stays with the client, and the ledger
    vouches for the whole text."""

    def __init__(self, ledger: Ledger, owner: Owner, server: str) -> None:
        self._ledger, self._holder = ledger, [*owner, server]

    def issue(self, ticket: Ticket) -> str:
        carried = urlsafe_b64encode(json.dumps(ticket.upstream).encode()).decode()
        state = f"{tickets.PREFIX}{token_urlsafe(32)}.{carried}"
        admitted = None if ticket.admitted is None else ticket.admitted.id
        key = digest_of([*self._holder, state, ticket.call])
        body = json.dumps([ticket.question, admitted])
        notes.leave(self._ledger, Note(key, body, tickets.SECONDS))
        return state

    def redeem(self, state: object, call: str) -> Ticket | None:
        if not isinstance(state, str):
            return None
        key = digest_of([*self._holder, state, call])
        if (note := notes.take(self._ledger, key, notes.read(self._ledger, key))) is None:
            return None
        (question, id), admitted = json.loads(note), None
        if id is not None:
            admitted = Outcome("", "allowed", id=id)
            admitted.awaits_record = True
        upstream = json.loads(urlsafe_b64decode(state.partition(".")[2]))
        return Ticket(call, question, upstream, admitted)


class Unanswered:
    """Calls that a server may have been sent, and whose client has not had the answer.

    Each has a note from its admit on, so that it is known even if this replica is killed.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._trusted: dict[str, float] = {}  # Until when each of our own is no sign of a resend.
        self._settled: list[Note] = []
        self._clearing: asyncio.Task[None] | None = None

    def new(self, call: str) -> Note:
        """Follow it with `settle` or `lose`."""
        note = Note(call, token_urlsafe(12), RESEND_SECONDS)
        self._trusted[note.body] = monotonic() + PARALLEL_SECONDS
        return note

    def doubtful(self, call: str) -> set[str]:
        """The earlier tries of a call that may never be answered. Can block."""
        now = monotonic()
        return {body for body in notes.read(self._ledger, call) if self._trusted.get(body, 0) < now}

    async def is_resent(self, call: str, doubtful: set[str]) -> bool:
        """Whether one of those stays unanswered. Each stops only one later try."""
        deadline = monotonic() + PATIENCE_SECONDS
        while doubtful := doubtful & await asyncio.to_thread(self.doubtful, call):
            if monotonic() > deadline:
                return await asyncio.to_thread(notes.take, self._ledger, call, doubtful) is not None
            await asyncio.sleep(_BATCH_SECONDS)
        return False

    def lose(self, note: Note) -> None:
        self._trusted.pop(note.body, None)

    def settle(self, note: Note) -> None:
        """The client has its answer, or the call did not run."""
        self._trusted[note.body] = inf
        self._settled.append(note)
        if self._clearing is None or self._clearing.done():
            self._clearing = in_background(self._clear())

    async def stop(self) -> None:
        if self._clearing is not None:
            await self._clearing

    async def _clear(self) -> None:
        while self._settled:
            await asyncio.sleep(_BATCH_SECONDS)
            batch, self._settled = self._settled, []
            with suppress(LedgerError):  # A note that stays errs on the safe side.
                await asyncio.to_thread(notes.remove, self._ledger, batch)
            for note in batch:
                self.lose(note)
