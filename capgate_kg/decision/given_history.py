"""The `history` that a question or a case brings in place of a session."""

from collections.abc import Mapping
from typing import Any

from capgate_kg.conditions.history import STATUSES, EarlierCall, History
from capgate_kg.errors import RequestError
from capgate_kg.syntax.paths import CALL_FIELDS
from capgate_kg.syntax.times import parse_instant
from capgate_kg.text import did_you_mean, quoted

UNNAMED_SESSION = "(a given history)"


def history_from(given: Mapping[str, Any], session: str | None, now: int) -> History:
    """Raises RequestError for anything but `{said: [text…], calls: [call…]}`."""
    _check_keys("history", given, ("said", "calls"))
    said, calls = (given.get(key, []) for key in ("said", "calls"))
    if type(said) is not list or any(type(text) is not str for text in said):
        raise RequestError('in history, "said" must be a list of texts')
    if type(calls) is not list:
        raise RequestError('in history, "calls" must be a list')
    earlier = [_call(f"call {n} in history", call, now) for n, call in enumerate(calls, 1)]
    return History(session or UNNAMED_SESSION, said, earlier)


def _call(place: str, call: Any, now: int) -> EarlierCall:
    _check_keys(place, call, CALL_FIELDS)
    name, args, at = call.get("capability"), call.get("args", {}), call.get("at")
    status = call.get("status", "succeeded" if "result" in call else "running")
    instant = now if at is None else parse_instant(at) if type(at) is str else None
    if type(name) is not str or not name:
        raise RequestError(f'{place} needs a "capability", as text')
    if type(args) is not dict:
        raise RequestError(f'{place} has "args" that are not a JSON object')
    if status not in STATUSES:
        raise RequestError(f'{place} has a "status" other than {", ".join(STATUSES)}')
    if instant is None:
        raise RequestError(f'{place} has an "at" that is not a time with a zone')
    return EarlierCall(name, instant, args, status, call.get("result"))


def _check_keys(place: str, fields: object, keys: tuple[str, ...]) -> None:
    if type(fields) is not dict:
        raise RequestError(f"{place} must be a JSON object")
    for key in fields.keys() - keys:
        hint = did_you_mean(key, keys) or f"the keys are {', '.join(keys)}"
        raise RequestError(f"{place} has the unknown key {quoted(key)} ({hint})")
