"""Who is calling, and in whose name they may ask."""

from collections.abc import Mapping
from time import monotonic, time_ns
from typing import Any, NamedTuple

from capgate_kg.gate import Gate
from capgate_kg.ledger import tokens
from capgate_kg.ledger.tokens import REMEMBERED_SECONDS, Token
from capgate_kg.rules import Dates
from capgate_kg.service.replies import Refusal, forbidden
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import quoted

_MAX_REMEMBERED = 10_000


class _Checked(NamedTuple):
    token: Token
    policy: str
    until: float
    dates: Dates | None


class Identities:
    def __init__(self) -> None:
        self._checked: dict[str, _Checked] = {}

    def remembered(self, secret: str, gate: Gate) -> Token | None:
        """A token that passed `check` a moment ago, under this very policy. Never blocks."""
        seen = self._checked.get(secret)
        if seen is None or seen.until <= monotonic() or seen.policy != gate.policy.digest:
            return None
        return seen.token if seen.dates is None or seen.dates.include(time_ns()) else None

    def check(self, secret: str, gate: Gate) -> Token:
        """Look in the ledger and the policy. Raises Refusal or LedgerError."""
        started = monotonic()
        token, now = tokens.find(gate.ledger, secret)
        if token is None:
            raise unauthenticated("this service's ledger has no such token")
        if token.status(now) != "active":
            raise unauthenticated(f"this token is {token.status(now)}")
        dates = None if token.kind == "host" else _dates_in_force(token, gate)
        left = REMEMBERED_SECONDS if token.expires is None else (token.expires - now) / SECOND
        if len(self._checked) >= _MAX_REMEMBERED:
            self._checked.clear()
        until = started + min(left, REMEMBERED_SECONDS)
        self._checked[secret] = _Checked(token, gate.policy.digest, until, dates)
        return token


def _dates_in_force(token: Token, gate: Gate) -> Dates | None:
    principal = gate.authority.principal(token.name)
    if principal is None or principal.is_human != (token.kind == "human"):
        raise unauthenticated(f"the policy in force has no {token.kind} {quoted(token.name)}")
    if principal.dates is not None and not principal.dates.include(time_ns()):
        raise unauthenticated(f"{quoted(token.name)} is not valid at this time")
    return principal.dates


def unauthenticated(message: str) -> Refusal:
    return Refusal(401, "unauthenticated", message)


def subject_for(caller: Token, agent: str | None) -> str | None:
    """Whom a listing is about. For an agent's token, that is always the agent."""
    if caller.kind != "agent":
        return agent
    if agent not in (None, caller.name):
        raise _only_itself(caller)
    return caller.name


def may_see(caller: Token, request: Mapping[str, Any]) -> bool:
    """Whether a held request is this caller's business."""
    if caller.kind != "agent":
        return True
    return request["agent"] == caller.name and caller.acting_for in (
        None,
        request.get("acting_for"),
    )


def as_question(caller: Token, fields: Any) -> Any:
    """A request's JSON, if this caller may ask it. Hosts and humans ask about anybody."""
    return _as_itself(caller, fields) if caller.kind == "agent" else fields


def as_call(caller: Token, fields: Any) -> Any:
    """A request's JSON, if this caller may have it admitted. Only a host speaks for others."""
    if caller.kind == "host":
        return fields
    if isinstance(fields, dict) and fields.get("facts") not in (None, {}):
        raise forbidden("only a host's token may supply facts to an admit")
    return _as_itself(caller, fields)


def _as_itself(caller: Token, fields: Any) -> Any:
    if not isinstance(fields, dict):
        return fields  # The request's own check names this fault.
    if fields.get("agent", caller.name) != caller.name:
        raise _only_itself(caller)
    # A free choice would show anybody's authority, spend their budgets and put their name before
    # an approver.
    if fields.get("acting_for") not in (None, caller.acting_for):
        raise forbidden(
            "this token may not act for that user: it takes a host's token, "
            "or one from capgate-kg token create AGENT --acting-for USER"
        )
    return {**fields, "agent": caller.name, "acting_for": caller.acting_for}


def _only_itself(caller: Token) -> Refusal:
    return forbidden(f"this token asks only as {quoted(caller.name)}")
