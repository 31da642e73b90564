"""The names that a tool's JSON Schema declares, at each place in its arguments."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from capgate_kg.adapters.proxy.wire import Json

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_ALONGSIDE = ("allOf", "anyOf", "oneOf", "if", "then", "else", "not")
_ITEMS = ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains")
_OTHER_MEMBERS = ("additionalProperties", "unevaluatedProperties")


class Shape:
    """Every part of a schema that might apply to one value. It errs towards too many."""

    def __init__(self, root: object, starts: Iterable[object] | None = None) -> None:
        self._root = root
        self._members: dict[str | None, Shape] = {}
        parts: dict[int, Json] = {}
        waiting = [root] if starts is None else list(starts)
        while waiting:
            part = waiting.pop()
            if isinstance(part, list):
                waiting += part
            elif isinstance(part, dict) and id(part) not in parts:
                parts[id(part)] = part
                waiting += map(part.get, _ALONGSIDE)
                waiting += _values(part, "dependentSchemas", "dependencies")
                waiting += (self._referred(part[key]) for key in _REFERENCES if key in part)
        self._parts = list(parts.values())
        self.names = frozenset(name for part in self._parts for name in _map(part, "properties"))

    def member(self, name: str) -> "Shape":
        key = name if name in self.names else None
        if key not in self._members:
            self._members[key] = self._within(
                [
                    _map(part, "properties").get(name) or list(map(part.get, _OTHER_MEMBERS)),
                    *_values(part, "patternProperties"),
                ]
                for part in self._parts
            )
        return self._members[key]

    @cached_property
    def items(self) -> "Shape":
        return self._within(part.get(key) for part in self._parts for key in _ITEMS)

    def _within(self, starts: Iterable[object]) -> "Shape":
        return Shape(self._root, starts) if self._parts else self

    def _referred(self, reference: object) -> object:
        """A reference that is no pointer into this schema could mean any of its definitions."""
        start, *steps = unquote(str(reference)).split("/")
        found: Any = self._root if start == "#" else None
        for step in steps:
            if isinstance(found, list):
                found = {str(index): item for index, item in enumerate(found)}
            key = step.replace("~1", "/").replace("~0", "~")
            found = found.get(key) if isinstance(found, dict) else None
        return list(_values(self._root, "$defs", "definitions")) if found is None else found


def _map(schema: object, keyword: str) -> Json:
    found = schema.get(keyword) if isinstance(schema, dict) else None
    return found if isinstance(found, dict) else {}


def _values(schema: object, *keywords: str) -> Iterator[object]:
    return (value for keyword in keywords for value in _map(schema, keyword).values())


NO_SHAPE = Shape(None)
