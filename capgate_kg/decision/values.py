"""Arguments and facts: bounded copies made of JSON's types alone."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from capgate_kg.errors import RequestError
from capgate_kg.text import quoted

MAX_NAME_LENGTH = 1024
MAX_DEPTH = 64
MAX_SIZE = 8_000_000
"""Of `args`, and of `facts`: each character of text counts 1, and each value counts 16."""

_VALUE_SIZE = 16
_MAX_INTEGER_BITS = 10_000  # Python refuses to print much longer integers.


def snapshot(key: str, values: object) -> dict[str, Any]:
    """Copy a JSON object, so that what was judged cannot change afterwards.

    The copy holds only dict, list, str, int, float, Decimal, bool and None, never a subclass.
    Raises RequestError for other types, and past the limits on size and depth.
    """
    if type(values) is not dict and not isinstance(values, Mapping):
        raise RequestError(f"{key} must be a JSON object, not {type(values).__name__}")
    try:
        copy: dict[str, Any] = _copy(values, MAX_DEPTH, [MAX_SIZE])
    except ValueError as error:
        raise RequestError(f"{key} {error}") from None
    return copy


def _copy(value: Any, depth: int, room: list[int]) -> Any:
    kind = type(value)
    if kind is str:
        _spend(room, len(value))
        return value
    if kind is float or kind is bool or value is None:
        return value
    if kind is int or kind is Decimal:
        if (value.bit_length() if kind is int else len(str(value)) * 4) > _MAX_INTEGER_BITS:
            raise ValueError("holds a number with thousands of digits")
        return value
    if depth == 0:
        raise ValueError(f"is nested more than {MAX_DEPTH} deep")
    if kind is dict:
        members = {}
        size = 0
        for name, member in value.items():
            if type(name) is not str:
                if not isinstance(name, str):
                    raise ValueError(f"has a key that is {type(name).__name__}, not text")
                name = str.__str__(name)
            size += _VALUE_SIZE + len(name)
            if type(member) is str:
                size += len(member)
            elif type(member) is not int or member.bit_length() > _MAX_INTEGER_BITS:
                member = _copy(member, depth - 1, room)
            members[name] = member
        _spend(room, size)
        return members
    if isinstance(value, list | tuple):
        _spend(room, _VALUE_SIZE * len(value))
        return [_copy(item, depth - 1, room) for item in value]
    for plain, convert in _PLAIN_TYPES:
        if isinstance(value, plain):
            return _copy(convert(value), depth, room)
    raise ValueError(f"holds a value of type {kind.__name__}, which JSON does not have")


def _as_dict(mapping: Mapping[Any, Any]) -> dict[Any, Any]:
    """A multi-valued mapping could show the gate one value of a key, and the tool another."""
    members = {}
    for name, member in mapping.items():
        if name in members:
            raise ValueError(f"has the key {quoted(str(name))} twice")
        members[name] = member
    return members


def _spend(room: list[int], size: int) -> None:
    room[0] -= size
    if room[0] < 0:
        raise ValueError(
            f"is too large: the limit is {MAX_SIZE:,} characters, "
            f"counting {_VALUE_SIZE} more for each value"
        )


_PLAIN_TYPES: tuple[tuple[type, Any], ...] = (
    (str, str.__str__),
    (int, int.__index__),
    (float, float.__float__),
    (Decimal, Decimal),
    (Mapping, _as_dict),
)
