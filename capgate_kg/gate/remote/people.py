"""The methods of `RemoteGate` that suspend principals and lend roles, as the token's human."""

from typing import TYPE_CHECKING, Any, cast

from capgate_kg.errors import NotAnApprover, UnknownId
from capgate_kg.gate.remote.link import Link
from capgate_kg.text import quoted

if TYPE_CHECKING:
    from capgate_kg.admission.records import Grant
    from capgate_kg.ledger.records import Suspension


class RemotePeople:
    _link: Link

    if TYPE_CHECKING:

        def _list(self, reply: dict[str, Any], key: str) -> list[Any]: ...

    def suspend(self, name: str, by: str | None = None, reason: str | None = None) -> "Suspension":
        return cast("Suspension", self._post_as(by, "/v1/suspend", name=name, reason=reason))

    def resume(self, name: str, by: str | None = None, reason: str | None = None) -> "Suspension":
        return cast("Suspension", self._post_as(by, "/v1/resume", name=name, reason=reason))

    def suspensions(self) -> "list[Suspension]":
        return self._list(self._link.get("/v1/suspensions"), "suspensions")

    def grant(
        self, role: str, to: str, seconds: float, by: str | None = None, reason: str | None = None
    ) -> "Grant":
        reply = self._post_as(by, "/v1/grants", role=role, to=to, seconds=seconds, reason=reason)
        return cast("Grant", reply)

    def revoke_grant(self, id: str, by: str | None = None, reason: str | None = None) -> "Grant":
        return cast("Grant", self._post_as(by, f"/v1/grants/{in_path(id)}/revoke", reason=reason))

    def grants(self) -> "list[Grant]":
        return self._list(self._link.get("/v1/grants"), "grants")

    def _must_be(self, human: str | None) -> None:
        if human is not None and human != (own := self._link.get("/v1/me").get("name")):
            raise NotAnApprover(f"this token answers only as {quoted(str(own))}")

    def _post_as(self, human: str | None, path: str, /, **fields: object) -> dict[str, Any]:
        self._must_be(human)
        given = {key: value for key, value in fields.items() if value is not None}
        return self._link.post(path, given)


def in_path(id: str) -> str:
    if not isinstance(id, str) or not id.replace("-", "").isalnum() or not id.isascii():
        raise UnknownId("there is no call or held request with this id")
    return id
