"""When two calls, or two pots, are the same. Stored digests depend on every detail here."""

from collections.abc import Iterable
from decimal import Decimal
from hashlib import sha256
from typing import Any

from capgate_kg.decision.budgets import Pot
from capgate_kg.decision.request import Request
from capgate_kg.syntax.paths import UNKNOWN, Path

# Cyrillic, Greek and other characters that pass for ASCII, as they are or as capitals.
_LOOK_ALIKES = (
    ("\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442", "abekmhopct"),
    ("\u0443\u0445\u0455\u0456\u0458\u04bb\u0501\u051b\u051d\u04cf", "yxsijhdqwl"),
    ("\u03b1\u03b2\u03b5\u03b6\u03b7\u03b9\u03ba\u03bc\u03bd\u03bf", "abezhikmno"),
    ("\u03c1\u03c4\u03c5\u03c7\u03f3", "ptyxj"),
    ("\u0131\u0237\u0251\u0261\u0585\u057d\u2019\u2018\u02bc\u201c", "ijagou'''\""),
    ("\u201d\u2044\u2215", '"//'),
)
_AS_ASCII = str.maketrans(*map("".join, zip(*_LOOK_ALIKES, strict=True)))


def call_digest(request: Request) -> str:
    """Of the request but its facts, time and target. No arguments are empty arguments."""
    who, args = [request.agent, request.acting_for], request.args or {}
    return digest_of([*who, request.capability, request.amount, request.unit, args])


def facts_digest(request: Request, paths: Iterable[Path]) -> str:
    """Of the facts at some paths."""
    found = {path.text: _facts_at(path, request.facts) for path in paths}
    present = {text: values for text, values in found.items() if values is not None}
    return digest_of(present) if present else ""


def with_facts(call: str, facts: str) -> str:
    return sha256((call + facts).encode()).hexdigest() if facts else call


def pot_id(pot: Pot) -> str:
    """A pot's name in the tables: short and plain, and the same for keys that look alike."""
    return pot_id_in_format_1(pot._replace(key=pot.key.translate(_AS_ASCII)))


def pot_id_in_format_1(pot: Pot) -> str:
    return digest_of(list(pot))[:32]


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
