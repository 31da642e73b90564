"""When two calls are the same call. Stored digests depend on every detail here."""

from collections.abc import Iterable
from decimal import Decimal
from hashlib import sha256
from typing import Any

from capgate_kg.decision.request import Request
from capgate_kg.syntax.paths import Path


def call_digest(request: Request) -> str:
    """Of the whole request but its facts and its time."""
    who = [request.agent, request.acting_for]
    return digest_of([*who, request.capability, request.amount, request.unit, request.args])


def facts_digest(request: Request, paths: Iterable[Path]) -> str:
    """Of the facts at some paths."""
    found = {path.text: path.select(request.facts) for path in paths}
    present = {text: values for text, values in found.items() if values is not None}
    return digest_of(present) if present else ""


def digest_of(value: Any) -> str:
    """Equal for values that differ only in the order of keys and the spelling of numbers."""
    return sha256(_spelling(value).encode("utf-8", "surrogatepass")).hexdigest()


def _spelling(value: Any) -> str:
    kind = type(value)
    if kind is str:
        return f"s{len(value)}:{value}"
    if value is None:
        return "z"
    if kind is dict:
        members = [f"s{len(key)}:{key}{_spelling(value[key])}" for key in sorted(value)]
        return f"{{{''.join(members)}}}"
    if kind is list:
        return f"[{''.join(map(_spelling, value))}]"
    if kind is bool:
        return "t" if value else "f"
    if kind is int:
        return _number(str(value), 0)
    if kind is float or kind is Decimal:
        number = Decimal(str(value))
        sign, digits, exponent = number.as_tuple()
        if isinstance(exponent, str):
            return f"n{number};"
        return _number("-" * sign + "".join(map(str, digits)), exponent)
    return "?"  # What a path could not reach.


def _number(digits: str, exponent: int) -> str:
    # By hand, since `Decimal.normalize` rounds to a context's precision.
    significant = digits.rstrip("0")
    if significant in ("", "-"):
        return "n0;"
    return f"n{significant}e{exponent + len(digits) - len(significant)};"
