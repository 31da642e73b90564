"""The `requestState` that the proxy hands out.

It is a random name for a record that never leaves this process, so there is nothing to tamper with.
"""

from secrets import token_urlsafe
from threading import Lock
from time import monotonic
from typing import NamedTuple

from capgate_kg.adapters.proxy.wire import Json
from capgate_kg.enforce.outcome import Outcome

PREFIX = "capgate-"
SECONDS = 3600
MOST = 1000


class Ticket(NamedTuple):
    """A call that will come back.

    `question` is the held request that the approver was shown, or None if the call was admitted
    and the server wanted more input. `upstream` holds the parameters that belong to the server.
    """

    call: str
    question: str | None
    upstream: Json
    admitted: Outcome | None = None  # If its end has yet to be recorded.


class Tickets:
    def __init__(self) -> None:
        self._open: dict[str, tuple[float, Ticket]] = {}
        self._lock = Lock()

    def issue(self, ticket: Ticket) -> str:
        state = PREFIX + token_urlsafe(32)
        with self._lock:
            self._open[state] = (monotonic() + SECONDS, ticket)
            if len(self._open) > MOST:
                del self._open[next(iter(self._open))]
        return state

    def redeem(self, state: object, call: str) -> Ticket | None:
        """Once, in time, and only for the call that it was issued for."""
        with self._lock:
            found = self._open.pop(state, None) if isinstance(state, str) else None
        if found is None or found[0] < monotonic() or found[1].call != call:
            return None
        return found[1]
