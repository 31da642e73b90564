"""The methods of `RemoteGate` that are about sessions."""

from typing import TYPE_CHECKING, Any, cast

from capgate_kg.decision.admission import Admission
from capgate_kg.decision.request import checked_name
from capgate_kg.decision.values import snapshot
from capgate_kg.errors import RequestError
from capgate_kg.gate.remote.link import Link, check_finite
from capgate_kg.syntax import json_text

if TYPE_CHECKING:
    from capgate_kg.admission.records import Overview, SessionLine

_MAX_SENT_BYTES = 4 * 2**20 - 2**14  # The service's limit, less room for the other fields.


class RemoteSessions:
    _link: Link
    _kind: str | None = None  # The token's.

    def takes_sessions(self) -> bool:
        if self._kind is None:
            self._kind = self._link.get("/v1/me").get("kind")
        return self._kind == "host"

    def tell(self, session: str, text: str | None) -> None:
        if isinstance(text, str) and not _can_send(text):
            text = None
        self._link.post("/v1/tell", {"session": checked_name("session", session), "text": text})

    def record(self, id: str, result: Any = None, *, failed: bool = False) -> None:
        ending = (
            {"result": snapshot("result", {"": result})[""]}
            if _can_send(result)
            else {"result_unknown": True}
        )
        self._link.post("/v1/record", {"id": str(id), "failed": failed, **ending})

    def hears(self) -> bool:
        """The service's policy can change at any time, so it is left to the service to tell."""
        return self.takes_sessions()

    def awaits(self, admission: Admission) -> bool:
        return admission.received.get("awaits_record") is True

    def join_session(self, agent: str, acting_for: str | None = None) -> str:
        from capgate_kg.admission.sessions.sharing import join

        return join(self._link.url, agent, acting_for, self.shared_session)

    def shared_session(self, agent: str, acting_for: str | None, renew: bool = False) -> str:
        fields = {"agent": agent, "acting_for": acting_for, "renew": renew}
        return str(self._link.post("/v1/sessions/join", fields)["session"])

    def sessions(self, limit: int = 100) -> "list[SessionLine]":
        return list(self._link.get("/v1/sessions", limit=limit)["sessions"])

    def session(self, name: str, limit: int = 100) -> "Overview":
        return cast("Overview", self._link.get("/v1/session", name=name, limit=limit))

    def end_session(self, name: str) -> "Overview":
        return cast("Overview", self._link.post("/v1/sessions/end", {"session": name}))


def _can_send(value: object) -> bool:
    try:
        check_finite(plain := snapshot("value", {"": value}))
    except RequestError:
        return False
    return len(json_text.dumps(plain)) <= _MAX_SENT_BYTES
