"""Held requests, as an approver sees them."""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any, TypeVar

from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.errors import UnknownId
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.held import HeldCall
from capgate_kg.ledger.spending import Spending
from capgate_kg.ledger.transaction import Transaction, stamp
from capgate_kg.syntax import json_text
from capgate_kg.text import quoted

_T = TypeVar("_T")


class Inbox:
    """With no gate, nobody can tell who the approvers are, and they are None."""

    def __init__(self, engine: Engine | None, ledger: Ledger) -> None:
        self._engine = engine
        self._ledger = ledger

    def waiting(self, approver: str | None, agent: str | None) -> list[dict[str, Any]]:
        views = self._read(lambda now: [self.view(now, each) for each in held.waiting(now, agent)])
        if approver is None:
            return views
        return [view for view in views if any(a["name"] == approver for a in view["approvers"])]

    def find(self, request_id: str) -> dict[str, Any]:
        view = self._read(
            lambda now: self.view(now, r) if (r := held.by_id(now, request_id)) else None
        )
        if view is None:
            raise unknown(request_id, self._ledger)
        return view

    def is_waiting(self, request_id: str) -> bool:
        request = self._read(lambda now: held.by_id(now, request_id))
        if request is None:
            raise unknown(request_id, self._ledger)
        return request.status == "held"

    def _read(self, look: Callable[[Transaction], _T]) -> _T:
        """Look at the requests, after closing any whose time is up."""
        with self._ledger.reading() as transaction:
            if not held.any_overdue(transaction):
                return look(transaction)
        with self._ledger.writing() as transaction:
            held.expire(transaction)
            return look(transaction)

    def view(self, transaction: Transaction, request: HeldCall) -> dict[str, Any]:
        record, answer = request.record, request.record.get("answer", {})
        view = {
            "id": request.id,
            "status": request.status,
            **{k: record.get(k) for k in ("agent", "capability", "acting_for", "amount", "unit")},
            **dict.fromkeys(("args", "facts", "request_json")),
            "facts_read": record["facts_read"],
            "findings": [],
            "approvers": [],
            "held_at": record["held_at"],
            "expires_at": request.expires and transaction.shown(request.expires),
            "approver": answer.get("approver"),
            "reason": answer.get("reason"),
            "presumed": answer.get("presumed", False),
            "answered_at": stamp(answer["term"][0]) if answer else None,
        }
        if request.status in ("held", "approved"):
            call, findings = request.arguments(transaction)
            exact = json_text.dumps(call.to_dict())
            plain = json.loads(exact, parse_float=_float_or_text)
            view |= {"args": plain["args"], "facts": plain.get("facts"), "request_json": exact}
            view |= {"findings": findings, "approvers": self._approvers(transaction, call)}
        return view

    def _approvers(self, transaction: Transaction, call: Request) -> list[Any] | None:
        if self._engine is None:
            return None
        spending = Spending(transaction)
        decision = self._engine.decide(call, spending)
        if decision:  # It would run unaided by now, and a human may still want to stop it.
            decision = Decision("escalate", decision.rulings, call, decision.policy)
        return self._engine.approvers(decision, spending)


def unknown(request_id: object, ledger: Ledger) -> UnknownId:
    return UnknownId(f"no held request has the id {quoted(str(request_id))} in {ledger.name}")


def _float_or_text(digits: str) -> float | str:
    """An approver must never be shown a rounded number."""
    number = float(digits)
    return number if Decimal(repr(number)) == Decimal(digits) else digits
