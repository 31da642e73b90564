"""A request, checked once at the boundary so that nothing behind it meets a surprise."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from time import time_ns
from typing import Any, TypeAlias

from capgate_kg.conditions.context import Setting
from capgate_kg.decision.values import MAX_NAME_LENGTH, snapshot
from capgate_kg.errors import RequestError
from capgate_kg.syntax import json_text
from capgate_kg.syntax.numbers import MAX_DIGITS, Number, as_number
from capgate_kg.syntax.times import instant_of, parse_instant
from capgate_kg.text import did_you_mean, quoted, shorten

Amount: TypeAlias = int | float | Decimal | str
Values: TypeAlias = Mapping[str, Any]

KEYS = (
    "agent",
    "capability",
    "amount",
    "unit",
    "args",
    "facts",
    "acting_for",
    "at",
    "target",
    "session",
    "history",
)
ONLY_IN_QUESTIONS = ("at", "history")
"""Nothing that admits a call takes these."""
MAX_REQUEST_BYTES = 16 * 1024 * 1024
"""The largest request, as JSON text."""

_SURELY_A_NUMBER = 10**9
NO_SETTING = Setting()


class Request:
    """One question to the gate. `args` and `facts` are private copies; `at` is in nanoseconds.

    `target` names where the call will run, such as a server or a project. No rule reads it: it
    keeps an answer given for one place from being used in another.
    """

    __slots__ = (
        "acting_for",
        "agent",
        "amount",
        "args",
        "at",
        "capability",
        "facts",
        "history",
        "session",
        "setting",
        "target",
        "unit",
    )

    def __init__(
        self,
        agent: str,
        capability: str,
        amount: Amount | None = None,
        unit: str | None = None,
        args: Values | None = None,
        facts: Values | None = None,
        acting_for: str | None = None,
        at: datetime | str | None = None,
        target: str | None = None,
        session: str | None = None,
        history: Values | None = None,
    ) -> None:
        """Raises RequestError if any part is malformed."""
        # What nearly every request has is recognised here, since a call costs as much as the test.
        plain = type(agent) is str is type(capability) and agent and capability
        if plain and len(agent) + len(capability) <= MAX_NAME_LENGTH:
            self.agent, self.capability = agent, capability
        else:
            self.agent = checked_name("agent", agent)
            self.capability = checked_name("capability", capability)
        self.amount: Number | None
        if amount is None or (type(amount) is int and 0 <= amount < _SURELY_A_NUMBER):
            self.amount = amount
        else:
            self.amount = checked_amount(amount)
        self.unit = None if unit is None else checked_name("unit", unit)
        self.args = None if args is None else snapshot("args", args)
        self.facts = None if facts is None else snapshot("facts", facts)
        self.acting_for = None if acting_for is None else checked_name("acting_for", acting_for)
        self.at = time_ns() if at is None else checked_time(at)
        self.target = None if target is None else checked_name("target", target)
        self.session = None if session is None else checked_name("session", session)
        self.history = None if history is None else checked_history(history)
        self.setting = NO_SETTING

    def asked_by(self, principal: str, acting_for: str | None = None) -> "Request":
        """The same call at the same time, made by another principal."""
        other = self.within(self.setting)
        other.agent, other.acting_for = principal, acting_for
        return other

    def within(self, setting: Setting) -> "Request":
        """A copy, since one request may be put to several policies."""
        other = Request.__new__(Request)
        other.agent, other.capability, other.amount = self.agent, self.capability, self.amount
        other.unit, other.args, other.facts, other.at = self.unit, self.args, self.facts, self.at
        other.acting_for, other.target, other.setting = self.acting_for, self.target, setting
        other.session, other.history = self.session, self.history
        return other

    def to_dict(self) -> dict[str, Any]:
        """The call, without its time and without the parts that were not given."""
        parts = ((key, getattr(self, key)) for key in KEYS if key != "at")
        return {key: value for key, value in parts if value is not None}


def by_anybody(capability: str, *parts: Any) -> Request:
    """A call whose agent is left open, for `asked_by` to fill. The parts are those of `Request`."""
    request = Request(capability, capability, *parts)
    request.agent = ""
    return request


def parse_fields(text: str | bytes) -> Any:
    """Parse the JSON text of a request, or of a part of one. Raises RequestError."""
    if len(text) > MAX_REQUEST_BYTES:
        raise RequestError(f"the request is larger than {MAX_REQUEST_BYTES >> 20} MiB")
    try:
        return json_text.loads(text)
    except ValueError as error:
        raise RequestError(str(error)) from None


def checked_fields(fields: object, keys: tuple[str, ...] = KEYS) -> Mapping[str, Any]:
    """A request's JSON object, ready for `gate.authorize(**fields)`. Raises RequestError."""
    if not isinstance(fields, Mapping):
        raise RequestError("a request must be a JSON object")
    for key in fields:
        if key not in keys:
            hint = did_you_mean(str(key), keys) or f"the keys are {', '.join(keys)}"
            raise RequestError(f"unknown key {quoted(str(key))} ({hint})")
    for key in ("agent", "capability"):
        if key in keys and key not in fields:
            raise RequestError(f'the request has no "{key}"')
    return fields


def checked_history(history: Values) -> dict[str, Any]:
    from capgate_kg.decision.given_history import history_from

    copy = snapshot("history", history)
    history_from(copy, None, 0)
    return copy


def checked_name(key: str, value: object) -> str:
    if type(value) is not str:
        if not isinstance(value, str):
            raise RequestError(f"{key} must be text, not {type(value).__name__}")
        value = str.__str__(value)  # A subclass could redefine equality.
    if not 0 < len(value) <= MAX_NAME_LENGTH:
        raise RequestError(f"{key} must have 1 to {MAX_NAME_LENGTH:,} characters")
    return value


def checked_amount(value: object) -> Number:
    number = as_number(value)
    if number is None:
        value = snapshot("amount", {"": value})[""]  # Such as a NumPy float.
        number = as_number(value)
    if number is None:
        raise RequestError(
            f"amount {shorten(json_text.dumps(value))} is not a number: write a plain decimal "
            f"such as 600 or 12.50, with at most {MAX_DIGITS} digits on each side of the point"
        )
    if number < 0:
        raise RequestError(f"amount {number} is negative")
    return number


def checked_time(value: object) -> int:
    if isinstance(value, datetime) and value.utcoffset() is not None:
        return instant_of(value)
    instant = parse_instant(value) if isinstance(value, str) else None
    if instant is None:
        is_time = isinstance(value, str | datetime)
        shown = quoted(str(value)) if is_time else f"of type {type(value).__name__}"
        raise RequestError(f"at {shown} is not a time with a zone, such as 2030-01-31T09:00:00Z")
    return instant
