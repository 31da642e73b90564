"""From the Python values that a function is about to get, to the JSON that a policy reads."""

import dataclasses
import os
import sys
from collections.abc import Callable, Collection, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from inspect import Parameter, signature
from typing import Any
from uuid import UUID

from capgate_kg.decision.values import MAX_DEPTH
from capgate_kg.errors import RequestError
from capgate_kg.syntax.paths import UNKNOWN
from capgate_kg.text import did_you_mean, quoted


class Parameters:
    """Names the values in a call of one function."""

    def __init__(self, function: Callable[..., Any], ignore: Collection[str]) -> None:
        self._signature = signature(function)
        self._ignored = set(ignore)
        for name in ignore:
            self.require(name)
        first = next(iter(self._signature.parameters), None)
        owner = getattr(function, "__qualname__", "").rpartition(".")[0]
        is_method = owner and not owner.endswith("<locals>") and not hasattr(function, "__self__")
        if is_method and first in ("self", "cls"):
            self._ignored.add(first)

    def require(self, name: str) -> None:
        """Raises TypeError unless the function has this parameter."""
        if name not in self._signature.parameters:
            hint = did_you_mean(name, self._signature.parameters)
            raise TypeError(f"there is no parameter {quoted(name)}{f' ({hint})' if hint else ''}")

    def of_call(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        """With defaults. `*args` is one list, and each of `**kwargs` stands under its own name."""
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        named: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            if name in self._ignored:
                continue
            if self._signature.parameters[name].kind is not Parameter.VAR_KEYWORD:
                named[name] = value
            elif twice := named.keys() & value.keys():
                raise RequestError(f"two arguments are called {quoted(min(twice))}")
            else:
                named.update(value)
        return as_json(named)


def as_json(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A copy in JSON's types. Raises RequestError for a value that has no faithful one."""
    copy = {}
    for name, value in arguments.items():
        try:
            copy[name] = _convert(value, MAX_DEPTH)
        except ValueError as error:
            raise RequestError(f"the argument {quoted(name)} {error}") from None
    return copy


def result_as_json(result: Any) -> Any:
    """A copy in JSON's types, or UNKNOWN."""
    try:
        return _convert(result, MAX_DEPTH)
    except Exception:  # noqa: BLE001 - Reading an object can run its code, and the call is done.
        return UNKNOWN


def _convert(value: Any, depth: int) -> Any:
    if depth == 0:
        raise ValueError(f"is nested more than {MAX_DEPTH} deep")
    depth -= 1
    if isinstance(value, Enum):
        return _convert(value.value, depth)
    if value is None or isinstance(value, str | int | float | Decimal):
        return value
    if isinstance(value, Mapping):
        members = {_key(key, depth): _convert(item, depth) for key, item in value.items()}
        if len(members) < len(value):
            raise ValueError("has two keys that are the same as text")
        return members
    if isinstance(value, list | tuple):
        return [_convert(item, depth) for item in value]
    if isinstance(value, set | frozenset):
        # An approval must fit the same set in another process, where its order differs.
        return sorted((_convert(item, depth) for item in value), key=repr)
    return _convert(_contents(value), depth)


def _key(key: object, depth: int) -> str:
    plain = _convert(key, depth)
    if not isinstance(plain, str | int):
        raise ValueError(f"has a key that is {type(key).__name__}, not text")
    return plain if isinstance(plain, str) else str(plain)


def _contents(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID):
        return str(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if pydantic := sys.modules.get("pydantic"):
        if isinstance(value, pydantic.RootModel):
            return value.root
        if isinstance(value, pydantic.BaseModel):
            # Not `model_dump`: a serializer can hide or rewrite what the function will read.
            return {**(value.model_extra or {}), **vars(value)}
        if isinstance(value, pydantic.AnyUrl):
            return str(value)
    raise ValueError(f"holds a value of type {type(value).__name__}, which a policy cannot read")
