"""JSON with exact numbers and one meaning: no duplicate keys, no NaN."""

import json
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn, Self

from capgate_kg.text import quoted


class Spelt(Decimal):
    """An exact number that is written as it was read: to some programs, 1e0 is not 1."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    @classmethod
    def integer(cls, text: str) -> int | Self:
        return cls(text) if text == "-0" else int(text)


def loads(text: str | bytes, *, keep_spelling: bool = False) -> Any:
    """Parse JSON, with fractions as `Decimal`. Raises ValueError, naming the cause."""
    decoder = _SPELT_DECODER if keep_spelling else _DECODER
    try:
        return decoder.decode(
            text.decode().removeprefix("\ufeff") if isinstance(text, bytes) else text
        )
    except UnicodeDecodeError as error:
        raise ValueError(f"not UTF-8 text (byte {error.start})") from None
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " if error.lineno > 1 else ""
        raise ValueError(f"not valid JSON: {error.msg} ({line}column {error.colno})") from None
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except InvalidOperation:
        raise ValueError("a number in the JSON is out of range") from None


def dumps(value: object, *, compact: bool = False, readable: bool = False) -> str:
    """One line of JSON, in which a `Decimal` is a number with all its digits.

    It is ASCII, unless it is to be `readable`: then letters stay as they are.
    """
    encoder = _READABLE_ENCODER if readable else _COMPACT_ENCODER if compact else _ENCODER
    try:
        return encoder.encode(value)
    except (TypeError, ValueError):
        return _with_decimals(value, encoder)


def _with_decimals(value: object, encoder: json.JSONEncoder) -> str:
    # The standard encoder can write a Decimal only as text or as a rounded float.
    comma, colon = encoder.item_separator, encoder.key_separator
    if isinstance(value, Mapping):
        members = [
            encoder.encode(str(key)) + colon + _with_decimals(member, encoder)
            for key, member in value.items()
        ]
        return f"{{{comma.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{comma.join([_with_decimals(item, encoder) for item in value])}]"
    if isinstance(value, Spelt):
        return value.text
    if isinstance(value, Decimal | float):
        return str(value) if Decimal(value).is_finite() else f'"{value}"'
    return encoder.encode(value)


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
_SPELT_DECODER = json.JSONDecoder(
    object_pairs_hook=_unique, parse_float=Spelt, parse_int=Spelt.integer, parse_constant=_refuse
)
_ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False)
_COMPACT_ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False, separators=(",", ":"))
_READABLE_ENCODER = json.JSONEncoder(allow_nan=False, check_circular=False, ensure_ascii=False)
