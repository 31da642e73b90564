"""What a checkpoint adds to its session: the user's words, and how calls end."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from capgate_kg.enforce.gatekeeper import AnyGate, Gatekeeper
from capgate_kg.enforce.outcome import Outcome

_MAX_UNTOLD = 10_000


class SessionWitness:
    def __init__(
        self, gate: AnyGate, session: str | Callable[[], str | None] | None, will_record: bool
    ) -> None:
        self._gate, self._session, self._will_record = gate, session, will_record
        self._untold: dict[str, None] = {}  # The sessions that have missed some of their words.

    @property
    def gate(self) -> Gatekeeper:
        return self._gate() if callable(self._gate) else self._gate

    @property
    def session(self) -> str | None:
        return self._session() if callable(self._session) else self._session

    def tell(self, text: str) -> bool:
        """Pass on the user's own words. False if they were not stored, and so are unknown."""
        with suppress(Exception):
            if (session := self.session) is not None:
                was_behind = session in self._untold
                self._untold[session] = None
                if len(self._untold) > _MAX_UNTOLD:
                    del self._untold[next(iter(self._untold))]
                gate: Any = self.gate
                if gate.hears():
                    if was_behind:
                        gate.tell(session, None)
                    gate.tell(session, text)
                    self._untold.pop(session, None)
                    return True
        return False

    def record(self, outcome: Outcome, result: Any = None, *, failed: bool = False) -> bool:
        """Say how a call that was admitted has ended. False if that was not stored."""
        with suppress(Exception):
            gate: Any = self.gate
            if outcome.awaits_record:
                gate.record(outcome.id, result, failed=failed)
                return True
        return False

    def _in_session(self, gate: Any, admits: bool) -> dict[str, Any]:
        """The options that put a call in its session, which first learns of words it missed."""
        if (session := self.session) is None or not gate.takes_sessions():
            return {}
        if admits and session in self._untold and gate.hears():
            gate.tell(session, None)
            self._untold.pop(session, None)
        return {"session": session} | ({"will_record": self._will_record} if admits else {})
