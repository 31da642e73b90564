"""What a gate offers, whether it is in this process or behind a service."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar

from capgate_kg.decision.admission import Admission
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Amount, Request, Values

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
    from capgate_kg.enforce.guard import guard as _guard
    from capgate_kg.graph.engine import Approver
    from capgate_kg.ledger.held import OpenStatus
    from capgate_kg.ledger.records import Entry, Suspension
    from capgate_kg.questions.lookup import Hit
    from capgate_kg.questions.what_can import WhatCan
    from capgate_kg.questions.which import Listed
    from capgate_kg.questions.who_can import Able
else:

    class _Guard:
        """`enforce.guard` as a method, imported when it is first used."""

        def __get__(self, gate, owner):
            from capgate_kg.enforce.guard import guard

            return guard.__get__(gate, owner)

    _guard = _Guard()


_Item = TypeVar("_Item")


class GateInterface(Protocol):
    """`Gate` documents each method. Those that have a body here are the same for every gate."""

    is_local: bool
    guard = _guard  # type: ignore[misc]  # Its type is that of the function.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def requests(
        self,
        for_approver: str | None = None,
        agent: str | None = None,
        *,
        limit: int | None = None,
        after: str | None = None,
        status: "OpenStatus" = "held",
    ) -> "list[HeldRequest]":
        """The calls that wait, oldest first: all, or the `limit` that follow the id `after`.

        With the status "approved", they are those that have their approval and have not run.
        """
        from capgate_kg.admission.records import PAGE

        found: list[HeldRequest] = []
        while True:
            size = PAGE if limit is None else min(limit - len(found), PAGE)
            page = self._page(for_approver, agent, size, after, status)
            found += page["requests"]
            if (after := page["next"]) is None or len(found) == limit:
                return found

    def what_can_markdown(
        self,
        agent: str,
        at: datetime | str | None = None,
        *,
        acting_for: str | None = None,
        max_length: int = 8000,
    ) -> str:
        """`what_can` for a system prompt, in at most `max_length` characters."""
        from capgate_kg.questions.briefing import briefing

        return briefing(self.what_can(agent, at, acting_for=acting_for), max_length)

    def which(
        self,
        agent: str,
        capability: str,
        acting_for: str | None = None,
        *,
        args: Values | None = None,
        facts: Values | None = None,
        session: str | None = None,
    ) -> "list[Listed]":
        """The nodes of the capability's entity for which the call is allowed, in order of key.

        `args` and `facts` are the rest of the call. Raises as `authorize` does, and RequestError
        if the rules read no entity.
        """
        call = Request(agent, capability, None, None, args, facts, acting_for, session=session)
        return self._which(call)

    def filter(
        self,
        agent: str,
        capability: str,
        items: Iterable[_Item],
        args: Callable[[_Item], Any] | None = None,
        acting_for: str | None = None,
        *,
        facts: Values | None = None,
        session: str | None = None,
    ) -> list[_Item]:
        """The items for which the call is allowed, in their order. Writes nothing.

        An item is the entity's key or a mapping of arguments, or else `args` makes one from it.
        One that cannot be judged is dropped. A store or ledger that fails raises.
        """
        from capgate_kg.gate.filtering import listed, question_for

        call = Request(agent, capability, facts=facts, acting_for=acting_for, session=session)
        given = listed(items)
        return [given[at] for at in self._kept(call, [question_for(each, args) for each in given])]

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
    ) -> Decision: ...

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
    ) -> Admission: ...

    def approve(
        self,
        id: str,
        approver: str,
        reason: str | None = None,
        *,
        valid_for: float | None = None,
        amount: Amount | None = None,
        per: str | None = None,
    ) -> "HeldRequest": ...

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
    ) -> "list[Able]": ...

    def lookup(
        self,
        query: str,
        agent: str | None = None,
        k: int = 5,
        *,
        acting_for: str | None = None,
        at: datetime | str | None = None,
    ) -> "list[Hit]": ...

    def approvers(self, decision: Decision) -> "list[Approver]": ...
    def report(self, decision: Decision) -> dict[str, Any]: ...
    def plan(
        self,
        steps: Iterable[Mapping[str, Any]],
        *,
        session: str | None = None,
        history: Values | None = None,
    ) -> "Plan": ...
    def takes_sessions(self) -> bool: ...
    def shared_session(
        self, agent: str, acting_for: str | None = None, renew: bool = False
    ) -> str: ...
    def sessions(self, limit: int = 100) -> "list[SessionLine]": ...
    def session(self, name: str, limit: int = 100) -> "Overview": ...
    def end_session(self, name: str) -> "Overview": ...
    def tell(self, session: str, text: str | None) -> None: ...
    def record(self, id: str, result: Any = None, *, failed: bool = False) -> None: ...
    def hears(self) -> bool: ...
    def awaits(self, admission: Admission) -> bool: ...
    def release(self, id: str) -> "Release": ...
    def budgets(self, agent: str | None = None) -> "list[Meter]": ...
    def request(self, id: str, for_approver: str | None = None) -> "HeldRequest": ...
    def reject(self, id: str, approver: str, reason: str | None = None) -> "HeldRequest": ...
    def withdraw(self, id: str, approver: str, reason: str | None = None) -> "HeldRequest": ...
    def suspend(
        self, name: str, by: str | None = None, reason: str | None = None
    ) -> "Suspension": ...
    def resume(
        self, name: str, by: str | None = None, reason: str | None = None
    ) -> "Suspension": ...
    def suspensions(self) -> "list[Suspension]": ...
    def grant(self, role: str, to: str, seconds: float, by: str, reason: str) -> "LoanRecord": ...
    def revoke_grant(
        self, id: str, by: str | None = None, reason: str | None = None
    ) -> "LoanRecord": ...
    def grants(self) -> "list[LoanRecord]": ...
    def wait(self, id: str, timeout: float) -> "HeldRequest": ...
    async def wait_async(self, id: str, timeout: float) -> "HeldRequest": ...
    def what_can(
        self, agent: str, at: datetime | str | None = None, *, acting_for: str | None = None
    ) -> "WhatCan": ...
    def always_denied(self, agent: str, name: str, acting_for: str | None = None) -> bool: ...
    def close(self) -> None: ...
    def _which(self, call: Request) -> "list[Listed]": ...
    def _kept(self, call: Request, items: list[Any]) -> list[int]: ...

    def audit(
        self, *, limit: int = 100, newest_first: bool = True, **filters: Any
    ) -> "list[Entry]": ...

    def _page(
        self,
        approver: str | None,
        agent: str | None,
        limit: int,
        after: str | None,
        status: "OpenStatus",
    ) -> "RequestPage": ...
