"""Rules to offer, as comments, for arguments that look like amounts, paths, URLs or recipients."""

from collections.abc import Iterator
from typing import Any

from pyoxigraph import Literal

from capgate_kg.adapters.drafting.tools import Tool
from capgate_kg.questions.lookup.tokens import words_of
from capgate_kg.syntax import json_text

AMOUNTS = {"amount", "price", "cost", "total", "fee"}
PLACES = {"path", "file", "filename", "dir", "directory", "folder", "cwd"}
_ENDS = {"source", "destination", "src", "dest"}  # Places, if the tool is about files.
URLS = {"url", "uri", "link", "endpoint", "webhook"}
_MAIL = {"email", "cc", "bcc"}
_PARTIES = {"to", "recipient", "payee", "iban", "participant", "attendee"}


def suggestions(tool: Tool) -> Iterator[str]:
    """Turtle, each a line that is valid inside the tool's capability."""
    about = set(words_of(tool.name))
    has_amount = False  # A capability reads only one.
    for name, schema in tool.arguments.items():
        words = words_of(name)
        if not words:
            continue
        noun, types = words[-1].removesuffix("s"), _types(schema)
        plain = name.isascii() and name.isidentifier()
        path = f"$.args.{name}" if plain else f"$.args[{json_text.dumps(name)}]"
        path += "[*]" if "array" in types else ""
        if (noun in AMOUNTS or "amount" in words) and types & {"number", "integer"}:
            if not has_amount:
                yield f"cg:amountFrom {Literal(path)} ; cg:limit 100 ;"
            has_amount = True
        elif _holds_text(schema) and (test := _test(noun, schema, about)):
            selector = "every" if "array" in types else "value"
            absent = "" if name in tool.required else " ; cg:ifAbsent true"
            yield f"cg:check [ cg:{selector} {Literal(path)} ; {test}{absent} ] ;"


def takes_a_url(tool: Tool) -> bool:
    return any(
        _is_url("".join(words_of(name)[-1:]).removesuffix("s"), schema)
        for name, schema in tool.arguments.items()
    )


def _is_url(noun: str, schema: dict[str, Any]) -> bool:
    return noun in URLS or schema.get("format") in ("uri", "url")


def _test(noun: str, schema: dict[str, Any], about: set[str]) -> str | None:
    format = schema.get("format")
    by_mail = bool(about & {"email", "mail"}) or "email" in str(schema.get("description")).lower()
    if _is_url(noun, schema):
        return 'cg:host "example.com"'
    if noun in _MAIL or format == "email" or (noun in _PARTIES and by_mail):
        return 'cg:mailDomain "example.com"'
    if noun in _PARTIES:
        return 'cg:oneOf "a-known-recipient"'
    if noun in PLACES or (noun in _ENDS and about & PLACES):
        return 'cg:under "/path/to/folder"'
    return None


def _forms(schema: dict[str, Any]) -> list[dict[str, Any]]:
    others = schema.get("anyOf")
    return [schema, *(f for f in (others if isinstance(others, list) else ()) if type(f) is dict)]


def _types(schema: dict[str, Any]) -> set[str]:
    given = (form.get("type") for form in _forms(schema))
    lists = (types if type(types) is list else [types] for types in given)
    return {str(each).lower() for types in lists for each in types}


def _holds_text(schema: dict[str, Any]) -> bool:
    items = (form["items"] for form in _forms(schema) if type(form.get("items")) is dict)
    return any("string" in _types(each) for each in (schema, *items))
