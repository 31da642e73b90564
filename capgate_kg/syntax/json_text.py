"""JSON with exact numbers and one meaning: no duplicate keys, no NaN."""

import json
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from json.encoder import encode_basestring_ascii
from typing import Any, NoReturn

from capgate_kg.text import quoted


def loads(text: str | bytes) -> Any:
    """Parse JSON, with fractions as `Decimal`. Raises ValueError, naming the cause."""
    try:
        return _DECODER.decode(text.decode("utf-8-sig") if isinstance(text, bytes) else text)
    except UnicodeDecodeError as error:
        raise ValueError(f"not UTF-8 text (byte {error.start})") from None
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        raise ValueError(f"not valid JSON: {error.msg} ({line}column {error.colno})") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except InvalidOperation:
        raise ValueError("a number in the JSON is out of range") from None


def dumps(value: object) -> str:
    """One line of ASCII JSON, in which a `Decimal` is a number with all its digits."""
    try:
        return _ENCODER.encode(value)
    except (TypeError, ValueError):
        return _with_decimals(value)


def _with_decimals(value: object) -> str:
    # The standard encoder can write a Decimal only as text or as a rounded float.
    if isinstance(value, Mapping):
        members = (f"{encode_basestring_ascii(k)}: {_with_decimals(v)}" for k, v in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_with_decimals, value))}]"
    if isinstance(value, Decimal | float):
        return str(value) if Decimal(value).is_finite() else f'"{value}"'
    return _ENCODER.encode(value)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {quoted(key)} appears twice")
            seen.add(key)
    return members


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"not valid JSON: {constant} is not a number")


_DECODER = json.JSONDecoder(object_pairs_hook=_unique, parse_float=Decimal, parse_constant=_refuse)
_ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False)
