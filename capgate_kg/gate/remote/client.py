"""A gate that is somewhere else: the deciding methods of `Gate`, answered by `capgate-kg serve`."""

import os
from collections.abc import Iterable, Mapping
from datetime import datetime
from time import monotonic, time_ns
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar, cast

from capgate_kg.decision.admission import Admission
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import (
    Amount,
    Request,
    Values,
    by_anybody,
    checked_amount,
    checked_name,
)
from capgate_kg.decision.steps import requests_of
from capgate_kg.decision.values import snapshot
from capgate_kg.errors import NotAnApprover, RequestError, UnknownId
from capgate_kg.gate.interface import GateInterface
from capgate_kg.gate.listeners import LISTENERS, tell_listeners
from capgate_kg.gate.remote.link import Link, check_finite
from capgate_kg.syntax import json_text
from capgate_kg.syntax.times import format_instant
from capgate_kg.text import quoted

if TYPE_CHECKING:
    from capgate_kg.admission.records import (
        HeldRequest,
        LoanRecord,
        Meter,
        Overview,
        Plan,
        Release,
        RequestPage,
        SessionLine,
    )
    from capgate_kg.graph.engine import Approver
    from capgate_kg.ledger.held import OpenStatus
    from capgate_kg.ledger.records import Entry, Suspension
    from capgate_kg.questions.lookup import Hit
    from capgate_kg.questions.what_can import WhatCan
    from capgate_kg.questions.which import Listed
    from capgate_kg.questions.who_can import Able

Json: TypeAlias = dict[str, Any]

TIMEOUT = 15.0

_LONGEST_POLL = 25
_AUDIT_PAGE = 1000
_FILTER_PAGE = 1000
_MAX_SENT_BYTES = 4 * 2**20 - 2**14  # The service's limit, less room for the other fields.
_D = TypeVar("_D", bound=Decision)


class RemoteGate(GateInterface):
    """Connects when first used. Safe to share between threads.

    Methods raise what those of `Gate` do, and RemoteError if the service cannot be reached, refuses
    the token or gives no proper answer. An admit that raised may have been charged.
    """

    is_local = False
    _kind: str | None = None  # The token's.

    def __init__(
        self,
        url: str,
        token: str | None = None,
        *,
        timeout: float = TIMEOUT,
        allow_http: bool | None = None,
    ) -> None:
        """`token` defaults to CAPGATE_TOKEN. It goes over plain http only to loopback, unless
        `allow_http` is true, or is left out while CAPGATE_ALLOW_HTTP is 1."""
        if token is None:
            token = os.environ.get("CAPGATE_TOKEN", "")
        if allow_http is None:
            allow_http = os.environ.get("CAPGATE_ALLOW_HTTP") == "1"
        self._link = Link(url, token, timeout, allow_http)
        self.url = self._link.url

    def __repr__(self) -> str:
        return f"<RemoteGate {self.url}>"

    def close(self) -> None:
        """Disconnect. Using the gate again connects again."""
        self._link.close()

    def me(self) -> Json:
        """The token's `kind`, `name` and `acting_for`, and the digest of the `policy` in force."""
        return self._link.get("/v1/me")

    def authorize(
        self,
        agent: str,
        capability: str,
        amount: Amount | None = None,
        *,
        unit: str | None = None,
        args: Values | None = None,
        facts: Values | None = None,
        acting_for: str | None = None,
        at: datetime | str | None = None,
        target: str | None = None,
        session: str | None = None,
        history: Values | None = None,
    ) -> Decision:
        request = Request(
            agent, capability, amount, unit, args, facts, acting_for, at, target, session, history
        )
        return self._decide("/v1/authorize", Decision, request, at)

    def admit(
        self,
        agent: str,
        capability: str,
        amount: Amount | None = None,
        *,
        unit: str | None = None,
        args: Values | None = None,
        facts: Values | None = None,
        acting_for: str | None = None,
        target: str | None = None,
        session: str | None = None,
        will_record: bool = True,
    ) -> Admission:
        args = {} if args is None else args
        request = Request(
            agent, capability, amount, unit, args, facts, acting_for, None, target, session
        )
        more = {} if will_record or session is None else {"will_record": False}
        return self._decide("/v1/admit", Admission, request, None, **more)

    def approvers(self, decision: Decision) -> "list[Approver]":
        """Those that came with the decision."""
        return list(decision.received.get("approvers", ()))

    def report(self, decision: Decision) -> Json:
        return decision.received

    def plan(
        self,
        steps: Iterable[Mapping[str, Any]],
        *,
        session: str | None = None,
        history: Values | None = None,
    ) -> "Plan":
        sent = [_fields(request, at) for request, at in requests_of(steps, session, history)]
        return cast("Plan", self._link.post("/v1/plan", {"steps": sent}))

    def release(self, id: str) -> "Release":
        return cast("Release", self._link.post("/v1/release", {"id": str(id)}))

    def request(self, id: str, for_approver: str | None = None) -> "HeldRequest":
        """It is always for the token's human."""
        self._must_be(for_approver)
        return cast("HeldRequest", self._link.get(_path_of(id)))

    def approve(
        self,
        id: str,
        approver: str | None = None,
        reason: str | None = None,
        *,
        valid_for: float | None = None,
        amount: Amount | None = None,
        per: str | None = None,
    ) -> "HeldRequest":
        """The approver is the token's human. Any other name raises NotAnApprover."""
        stated = None if amount is None else checked_amount(amount)
        return self._answer(
            id, "/approve", approver, reason=reason, valid_for=valid_for, amount=stated, per=per
        )

    def reject(
        self, id: str, approver: str | None = None, reason: str | None = None
    ) -> "HeldRequest":
        return self._answer(id, "/reject", approver, reason=reason)

    def withdraw(
        self, id: str, approver: str | None = None, reason: str | None = None
    ) -> "HeldRequest":
        return self._answer(id, "/withdraw", approver, reason=reason)

    def wait(self, id: str, timeout: float) -> "HeldRequest":
        deadline = monotonic() + timeout
        while True:
            found = self._poll(id, min(deadline - monotonic(), _LONGEST_POLL))
            if found.get("status") != "held" or monotonic() >= deadline:
                return found

    async def wait_async(self, id: str, timeout: float) -> "HeldRequest":
        """As `wait`. Each poll is short, since its thread cannot be cancelled."""
        import asyncio

        deadline = monotonic() + timeout
        while True:
            found = await asyncio.to_thread(self._poll, id, min(deadline - monotonic(), 1))
            if found.get("status") != "held" or monotonic() >= deadline:
                return found

    def budgets(self, agent: str | None = None) -> "list[Meter]":
        return self._list(self._link.get("/v1/budgets", agent=agent), "budgets")

    def takes_sessions(self) -> bool:
        if self._kind is None:
            self._kind = self._link.get("/v1/me").get("kind")
        return self._kind == "host"

    def tell(self, session: str, text: str | None) -> None:
        """Words that no rule reads stay here, and the service learns only that some were said."""
        if isinstance(text, str) and not (_can_send(text) and self.me()["hears"]):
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
        """The service's policy can change at any time, so `tell` asks each time."""
        return self.takes_sessions()

    def awaits(self, admission: Admission) -> bool:
        return admission.received.get("awaits_record") is True

    def shared_session(self, agent: str, acting_for: str | None = None, renew: bool = False) -> str:
        fields = {"agent": agent, "acting_for": acting_for, "renew": renew}
        return str(self._link.post("/v1/sessions/join", fields)["session"])

    def sessions(self, limit: int = 100) -> "list[SessionLine]":
        return list(self._link.get("/v1/sessions", limit=limit)["sessions"])

    def session(self, name: str, limit: int = 100) -> "Overview":
        return cast("Overview", self._link.get("/v1/session", name=name, limit=limit))

    def end_session(self, name: str) -> "Overview":
        return cast("Overview", self._link.post("/v1/sessions/end", {"session": name}))

    def suspend(self, name: str, by: str | None = None, reason: str | None = None) -> "Suspension":
        return cast("Suspension", self._post_as(by, "/v1/suspend", name=name, reason=reason))

    def resume(self, name: str, by: str | None = None, reason: str | None = None) -> "Suspension":
        return cast("Suspension", self._post_as(by, "/v1/resume", name=name, reason=reason))

    def suspensions(self) -> "list[Suspension]":
        return self._list(self._link.get("/v1/suspensions"), "suspensions")

    def grant(
        self, role: str, to: str, seconds: float, by: str | None = None, reason: str | None = None
    ) -> "LoanRecord":
        reply = self._post_as(by, "/v1/grants", role=role, to=to, seconds=seconds, reason=reason)
        return cast("LoanRecord", reply)

    def revoke_grant(
        self, id: str, by: str | None = None, reason: str | None = None
    ) -> "LoanRecord":
        return cast(
            "LoanRecord", self._post_as(by, f"/v1/grants/{_in_path(id)}/revoke", reason=reason)
        )

    def grants(self) -> "list[LoanRecord]":
        return self._list(self._link.get("/v1/grants"), "grants")

    def _must_be(self, human: str | None) -> None:
        if human is not None and human != (own := self._link.get("/v1/me").get("name")):
            raise NotAnApprover(f"this token answers only as {quoted(str(own))}")

    def _post_as(self, human: str | None, path: str, /, **fields: object) -> dict[str, Any]:
        self._must_be(human)
        given = {key: value for key, value in fields.items() if value is not None}
        return self._link.post(path, given)

    def audit(
        self, *, limit: int = 100, newest_first: bool = True, **filters: Any
    ) -> "list[Entry]":
        if limit < 0:
            raise RequestError(f"limit {limit} is not a number of entries")
        order, cursor = ("newest", "before") if newest_first else ("oldest", "after")
        entries: list[Entry] = []
        while len(entries) < limit:
            size = min(limit - len(entries), _AUDIT_PAGE)
            page = self._link.get("/v1/audit", order=order, limit=size, **filters)
            entries += self._list(page, "entries")
            if page.get("next") is None:
                break
            filters[cursor] = page["next"]
        return entries

    def who_can(
        self,
        capability: str,
        amount: Amount | None = None,
        *,
        unit: str | None = None,
        args: Values | None = None,
        facts: Values | None = None,
        acting_for: str | None = None,
        at: datetime | str | None = None,
        session: str | None = None,
        history: Values | None = None,
    ) -> "list[Able]":
        call = by_anybody(
            capability, amount, unit, args, facts, acting_for, at, None, session, history
        )
        fields = _fields(call, at)
        del fields["agent"]
        return self._list(self._link.post("/v1/who-can", fields), "principals")

    def what_can(
        self, agent: str, at: datetime | str | None = None, *, acting_for: str | None = None
    ) -> "WhatCan":
        reply = self._link.get("/v1/what-can", agent=agent, acting_for=acting_for, at=at)
        return cast("WhatCan", reply)

    def user_names(self) -> dict[str, Any]:
        """The tools and arguments named in the rules of the user whom this token serves."""
        return self._link.get("/v1/user-names")

    def always_denied(self, agent: str, name: str, acting_for: str | None = None) -> bool:
        fields = Request(agent, name, acting_for=acting_for).to_dict()
        return self._link.post("/v1/always-denied", fields).get("always_denied") is True

    def lookup(
        self,
        query: str,
        agent: str | None = None,
        k: int = 5,
        *,
        acting_for: str | None = None,
        at: datetime | str | None = None,
    ) -> "list[Hit]":
        asker: Json = {"agent": agent, "acting_for": acting_for, "at": at}
        return self._list(self._link.get("/v1/lookup", query=query, k=k, **asker), "hits")

    def _which(self, call: Request) -> "list[Listed]":
        return self._list(self._link.post("/v1/which", _fields(call, None)), "nodes")

    def _kept(self, call: Request, items: list[Any]) -> list[int]:
        kept: list[int] = []
        for start in range(0, len(items), _FILTER_PAGE):
            page = list(map(_sendable, items[start : start + _FILTER_PAGE]))
            reply = self._link.post("/v1/filter", {**_fields(call, None), "items": page})
            allowed = self._list(reply, "allowed")
            if len(allowed) != len(page):
                raise self._link.failure("gave an answer about other items")
            kept += (at for at, each in enumerate(allowed, start) if each is True)
        return kept

    def _decide(self, path: str, kind: type[_D], request: Request, at: object, **more: bool) -> _D:
        began = time_ns()
        reply = self._link.post(path, _fields(request, at) | more)
        try:
            decision = kind.from_dict(reply, request)
        except ValueError as error:
            raise self._link.failure(f"gave no decision on this call: {error}") from None
        if LISTENERS:
            tell_listeners(path.rpartition("/")[2], decision, began)
        return decision

    def _answer(self, id: str, verb: str, approver: str | None, **answer: object) -> "HeldRequest":
        return cast("HeldRequest", self._post_as(approver, _path_of(id, verb), **answer))

    def _page(
        self,
        approver: str | None,
        agent: str | None,
        limit: int,
        after: str | None,
        status: "OpenStatus",
    ) -> "RequestPage":
        reply = self._link.get(
            "/v1/requests",
            approver=approver,
            agent=agent,
            limit=limit,
            after=after,
            status=None if status == "held" else status,
        )
        self._list(reply, "requests")
        return cast("RequestPage", {"next": None, **reply})

    def _poll(self, id: str, seconds: float) -> "HeldRequest":
        seconds = max(seconds, 0)
        return cast("HeldRequest", self._link.get(_path_of(id), seconds, wait=f"{seconds:.3f}"))

    def _list(self, reply: Json, key: str) -> list[Any]:
        found = reply.get(key)
        if not isinstance(found, list):
            raise self._link.failure(f'gave an answer with no "{key}"')
        return found


def _fields(request: Request, at: object) -> Json:
    fields = request.to_dict()
    check_finite(fields)
    return fields if at is None else {**fields, "at": format_instant(request.at)}


def _sendable(item: object) -> object:
    try:
        check_finite(item)
    except RequestError:
        return None
    return item


def _path_of(id: str, rest: str = "") -> str:
    return f"/v1/requests/{_in_path(id)}{rest}"


def _can_send(value: object) -> bool:
    try:
        check_finite(plain := snapshot("value", {"": value}))
    except RequestError:
        return False
    return len(json_text.dumps(plain)) <= _MAX_SENT_BYTES


def _in_path(id: str) -> str:
    if not isinstance(id, str) or not id.replace("-", "").isalnum() or not id.isascii():
        raise UnknownId("there is no call or held request with this id")
    return id
