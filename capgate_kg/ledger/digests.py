"""When two calls are the same call. Stored digests depend on every detail here."""

from collections.abc import Iterable
from decimal import Decimal
from hashlib import sha256
from typing import Any

from capgate_kg.decision.request import Request
from capgate_kg.syntax.paths import UNKNOWN, Path


def call_digest(request: Request) -> str:
    """Of the whole request but its facts and its time. No arguments are empty arguments."""
    who, args = [request.agent, request.acting_for], request.args or {}
    return digest_of([*who, request.capability, request.amount, request.unit, args])


def facts_digest(request: Request, paths: Iterable[Path]) -> str:
    """Of the facts at some paths."""
    found = {path.text: _facts_at(path, request.facts) for path in paths}
    present = {text: values for text, values in found.items() if values is not None}
    return digest_of(present) if present else ""


def with_facts(call: str, facts: str) -> str:
    return sha256((call + facts).encode()).hexdigest() if facts else call


def _facts_at(path: Path, facts: Any) -> Any:
    """Where a path meets the wrong shape, the last values that it reached stand for it."""
    values = path.select(facts)
    if values is None or not any(value is UNKNOWN for value in values):
        return values
    return {"reached": _facts_at(path._replace(steps=path.steps[:-1]), facts)}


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
    number = Decimal(str(value))
    sign, digits, exponent = number.as_tuple()
    if isinstance(exponent, str):
        return f"n{number};"
    return _number("-" * sign + "".join(map(str, digits)), exponent)


def _number(digits: str, exponent: int) -> str:
    # By hand, since `Decimal.normalize` rounds to a context's precision.
    significant = digits.rstrip("0")
    if significant in ("", "-"):
        return "n0;"
    return f"n{significant}e{exponent + len(digits) - len(significant)};"
