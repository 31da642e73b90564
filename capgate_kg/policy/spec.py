"""The one-agent JSON spec, written out as Turtle so that it takes the same path as any policy."""

import re
from collections.abc import Mapping

import pyoxigraph as ox

from capgate_kg.errors import PolicyError, Problem
from capgate_kg.policy.documents import Document
from capgate_kg.policy.turtle import Properties, described, to_turtle
from capgate_kg.policy.vocabulary import BUILT_IN_LEVELS, CG, MAX_NAME_LENGTH
from capgate_kg.syntax.json_text import dumps, loads
from capgate_kg.syntax.numbers import Number, as_number
from capgate_kg.text import did_you_mean, quoted, shorten

_AGENT_KEYS = ("id", "granted_level", "granted_resources", "capabilities")
_CAPABILITY_KEYS = ("type", "authorization_level", "requires", "limit", "limit_unit")


def spec_document(spec: Mapping[str, object], name: str = "<spec>") -> Document:
    """The spec as readable Turtle. Raises PolicyError, with every problem found."""
    writer = _SpecWriter(name)
    turtle = writer.write(spec)
    if writer.problems:
        raise PolicyError(writer.problems)
    return Document(name, turtle.encode())


def spec_file_document(name: str, data: bytes) -> Document:
    """The same, from the bytes of a JSON file."""
    try:
        spec = loads(data)
    except ValueError as error:
        raise PolicyError([Problem(str(error), name)]) from None
    return spec_document(spec, name)


class _SpecWriter:
    def __init__(self, file: str) -> None:
        self.problems: list[Problem] = []
        self._file = file
        self._resources: set[str] = set()

    def write(self, spec: object) -> str:
        fields = self._fields(spec, _AGENT_KEYS, None)
        if fields is None:
            return ""
        agent = self._required_name(fields, "id", None)
        capabilities = self._capabilities(agent, fields.get("capabilities", []))
        nodes: dict[ox.NamedNode, Properties] = {
            _iri("agent", agent): {
                "a": ox.NamedNode(f"{CG}Agent"),
                "name": agent,
                "grantedLevel": self._level(fields, "granted_level", None),
                "grantedResource": self._resource_iris(fields, "granted_resources", None),
                "hasCapability": list(capabilities),
            },
            **capabilities,
        }
        for name in sorted(self._resources):
            nodes[_iri("resource", name)] = {"a": ox.NamedNode(f"{CG}Resource"), "name": name}
        return to_turtle((each for node in nodes.items() for each in described(*node)), {"cg": CG})

    def _capabilities(self, agent: str, entries: object) -> dict[ox.NamedNode, Properties]:
        if not isinstance(entries, list | tuple):
            self._refuse(None, '"capabilities" must be a list')
            return {}
        blocks: dict[ox.NamedNode, Properties] = {}
        for index, entry in enumerate(entries):
            place = f"capabilities[{index}]"
            fields = self._fields(entry, _CAPABILITY_KEYS, place)
            if fields is None:
                continue
            name = self._required_name(fields, "type", place)
            iri = _iri("capability", agent, name)
            if "*" in name:
                self._refuse(place, f'"type" is a literal name, so {quoted(name)} may not hold *')
            if name and iri in blocks:
                self._refuse(place, f"the capability {quoted(name)} is listed twice")
            unit = fields.get("limit_unit")
            blocks[iri] = {
                "a": ox.NamedNode(f"{CG}Capability"),
                "covers": name,
                "authorizationLevel": self._level(fields, "authorization_level", place),
                "requires": self._resource_iris(fields, "requires", place),
                "limit": self._limit(fields, place),
                "unit": None if unit in (None, "") else self._name(unit, "limit_unit", place),
            }
        return blocks

    def _fields(
        self, value: object, known: tuple[str, ...], place: str | None
    ) -> dict[str, object] | None:
        if not isinstance(value, Mapping):
            self._refuse(place, f"{'a capability' if place else 'a spec'} must be a JSON object")
            return None
        by_spelling = {_fold(key): key for key in known}
        fields = {}
        for written, member in value.items():
            text = str(written)
            if text.startswith("_"):
                continue
            key = by_spelling.get(_fold(text))
            if key is None:
                hint = did_you_mean(text, known) or f"the keys are {', '.join(known)}"
                self._refuse(place, f"unknown key {quoted(text)}", hint)
            elif key in fields:
                self._refuse(place, f"the key {quoted(key)} appears twice")
            else:
                fields[key] = member
        return fields

    def _required_name(self, fields: dict[str, object], key: str, place: str | None) -> str:
        if key in fields:
            return self._name(fields[key], key, place)
        self._refuse(place, f'"{key}" is required')
        return ""

    def _name(self, value: object, key: str, place: str | None) -> str:
        if not isinstance(value, str) or not value.strip() or len(value) > MAX_NAME_LENGTH:
            self._refuse(place, f'"{key}" takes text of 1 to {MAX_NAME_LENGTH} characters')
        elif any("\ud800" <= char <= "\udfff" for char in value):
            self._refuse(place, f'"{key}" holds half of a surrogate pair')
        else:
            return value
        return ""

    def _level(self, fields: dict[str, object], key: str, place: str | None) -> ox.NamedNode | None:
        value = fields.get(key, "Public")
        for level in BUILT_IN_LEVELS:
            if isinstance(value, str) and value.strip().lower() == level.lower():
                return ox.NamedNode(CG + level)
        near = did_you_mean(value, BUILT_IN_LEVELS) if isinstance(value, str) else None
        hint = near or f"use {', '.join(BUILT_IN_LEVELS)}"
        self._refuse(place, f'unknown level {_shown(value)} for "{key}"', hint)
        return None

    def _resource_iris(
        self, fields: dict[str, object], key: str, place: str | None
    ) -> list[ox.NamedNode]:
        value = fields.get(key, [])
        items = value if isinstance(value, list | tuple | set | frozenset) else [value]
        names = {self._name(item, key, place) for item in items}
        self._resources |= names
        return [_iri("resource", name) for name in sorted(names)]

    def _limit(self, fields: dict[str, object], place: str) -> Number | None:
        value = fields.get("limit")
        # Beside a unit, null is more likely a lost number than a wish for no limit.
        if value is None and not ("limit" in fields and fields.get("limit_unit")):
            return None
        number = as_number(value)
        if number is None or number < 0:
            self._refuse(place, f'"limit" must be a number, 0 or more, not {_shown(value)}')
        return number

    def _refuse(self, place: str | None, message: str, hint: str | None = None) -> None:
        self.problems.append(Problem(message, self._file, None, place, hint))


def _fold(key: str) -> str:
    return key.lower().replace("-", "").replace("_", "")


def _shown(value: object) -> str:
    try:
        return quoted(value) if isinstance(value, str) else shorten(dumps(value))
    except (TypeError, ValueError, RecursionError):
        return f"this {type(value).__name__}"


def _iri(kind: str, *names: str) -> ox.NamedNode:
    escaped = (
        re.sub(rb"[^\w.~-]", lambda match: b"%%%02X" % match[0][0], name.encode()).decode()
        for name in names
    )
    return ox.NamedNode(f"urn:capgate:{kind}:{':'.join(escaped)}")
