"""The arguments that a tool's definition names, in the forms that SDKs and model APIs write."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from capgate_kg.syntax import json_text
from capgate_kg.text import quoted

_SCHEMA_KEY = re.compile(
    r"(input|param(eter)?s?|arg(ument)?s)?(json)?schema|param(eter)?s|parameterdefinitions"
    r"|arg(ument)?s|inputs"
)
_NOT_THE_INPUT = re.compile("output|response|return|result|annotations|meta")
_KEYWORDS = {
    *("properties", "additionalProperties", "patternProperties", "unevaluatedProperties"),
    *("$ref", "$defs", "definitions", "allOf", "anyOf", "oneOf", "if", "not", "dependentSchemas"),
}


class Arguments(NamedTuple):
    schemas: dict[str, dict[str, Any]]
    required: list[Any]
    takes_more: bool


def arguments_of(definition: dict[str, Any]) -> Arguments:
    """Raises ValueError, with the cause, if it has arguments that cannot be read."""
    root = _schema_in(definition)
    schemas: dict[str, dict[str, Any]] = {}
    takes_more = False
    for part in _parts(root):
        properties = part.get("properties") or {}
        if not isinstance(properties, dict):
            raise ValueError('"properties" is not an object')
        named = part.get("required")
        for name in (*properties, *map(str, named if isinstance(named, list) else ())):
            schema = properties.get(name)
            schemas[name] = schemas.get(name) or (schema if isinstance(schema, dict) else {})
        takes_more |= part.get("additionalProperties", False) is not False
        takes_more |= "patternProperties" in part
    required = root.get("required")
    return Arguments(schemas, required if isinstance(required, list) else [], takes_more)


def _schema_in(definition: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in definition.items() if value not in (None, {}, [])}
    for key, value in given.items():
        if _SCHEMA_KEY.fullmatch(key.lower().replace("_", "").replace("-", "")):
            return _as_schema(key, value)
    for key, value in given.items():
        looks_so = re.search("schema|param|arg|input|properties", key.lower())
        looks_so_inside = isinstance(value, dict) and "properties" in value
        if (looks_so or looks_so_inside) and not _NOT_THE_INPUT.search(key.lower()):
            raise ValueError(f"{quoted(key)} is not a known place for them")
    return {}


def _as_schema(key: str, value: object) -> dict[str, Any]:
    if isinstance(value, dict) and list(value) in (["json"], ["jsonSchema"]):
        (inner,) = value.values()  # Bedrock and the AI SDK wrap it.
        is_argument = isinstance(inner, dict) and inner.get("type", "object") != "object"
        value = value if is_argument else inner
    if isinstance(value, str):
        value = json_text.loads(value)
    if isinstance(value, list) and all(type(e) is dict and "name" in e for e in value):
        value = {str(entry["name"]): entry for entry in value}
    if not isinstance(value, dict):
        raise ValueError(f"{quoted(key)} is not a JSON Schema")
    if _KEYWORDS & value.keys() or str(value.get("type")).lower() == "object":
        return value
    if all(isinstance(schema, dict) for schema in value.values()):
        # LangChain, Cohere and smolagents give the properties alone.
        return {"properties": value}
    raise ValueError(f"{quoted(key)} is not the JSON Schema of an object")


def _parts(root: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The schema, and every other that describes the same object."""
    pending: list[object] = [root]
    seen = set()
    for part in pending:
        if isinstance(part, dict) and id(part) not in seen:
            seen.add(id(part))
            yield part
            if "$ref" in part:
                pending.append(_referred_to(str(part["$ref"]), root))
            for key in ("allOf", "anyOf", "oneOf", "if", "then", "else"):
                pending += inner if isinstance(inner := part.get(key), list) else [inner]
            if isinstance(dependents := part.get("dependentSchemas"), dict):
                pending += dependents.values()


def _referred_to(reference: str, root: dict[str, Any]) -> object:
    start, *steps = unquote(reference).split("/")
    found: Any = root if start == "#" else None
    try:
        for step in steps:
            key = step.replace("~1", "/").replace("~0", "~")
            found = found[int(key) if isinstance(found, list) else key]
    except (LookupError, TypeError, ValueError):
        found = None
    if found is None:
        raise ValueError(f"{quoted(reference)} leads to nothing in the schema")
    return found
