"""What must be remembered between two requests, which may reach different replicas."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from secrets import token_urlsafe

from capgate_kg.adapters.proxy import tickets
from capgate_kg.adapters.proxy.tickets import Ticket, Tickets
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.recent import Recent
from capgate_kg.gateway.clients import Owner
from capgate_kg.ledger import Ledger, notes
from capgate_kg.ledger.digests import digest_of

RESEND_SECONDS = 600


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
        notes.leave(self._ledger, key, json.dumps([ticket.question, admitted]), tickets.SECONDS)
        return state

    def redeem(self, state: object, call: str) -> Ticket | None:
        if not isinstance(state, str):
            return None
        if (note := notes.take(self._ledger, digest_of([*self._holder, state, call]))) is None:
            return None
        (question, id), admitted = json.loads(note), None
        if id is not None:
            admitted = Outcome("", "allowed", id=id)
            admitted.awaits_record = True
        upstream = json.loads(urlsafe_b64decode(state.partition(".")[2]))
        return Ticket(call, question, upstream, admitted)


class Unanswered:
    """Calls that a server was sent, and whose client never got the answer."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._unwritten = Recent[bool]()  # The client can be back before the ledger has the note.

    def add(self, call: str) -> None:
        """Never blocks. Follow it with `write`."""
        self._unwritten.put(call, True)

    def write(self, call: str) -> None:
        if self._unwritten.get(call):
            notes.leave(self._ledger, call, "", RESEND_SECONDS)
            if not self._unwritten.pop(call):
                notes.take(self._ledger, call)

    def take(self, call: str) -> bool:
        return bool(self._unwritten.pop(call)) or notes.take(self._ledger, call) is not None
