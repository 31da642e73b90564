"""Reading tool definitions: a `tools/list` result, or a model API's. All of it is untrusted."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from capgate_kg.adapters.drafting.arguments import arguments_of
from capgate_kg.errors import GateError
from capgate_kg.policy.vocabulary import MAX_NAME_LENGTH
from capgate_kg.syntax import json_text
from capgate_kg.text import printable, quoted, shorten

MAX_BYTES = 16 * 2**20
MAX_TOOLS = 2000

_WILDCARD = "it holds *, which a policy reads as a wildcard"
_LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations")


class DraftError(GateError):
    """No policy could be drafted, and nothing was written."""


class Tool(NamedTuple):
    name: str
    title: str
    description: str
    read_only: bool
    open_world: bool  # It may deal with strangers. MCP takes that for true unless told otherwise.
    arguments: dict[str, dict[str, Any]]  # Each one's schema, by name.
    required: list[Any]
    takes_more: bool  # The schema welcomes arguments that it does not name.


class Listing(NamedTuple):
    tools: list[Tool]
    notes: list[str]  # What was left out, and why.


def read_tools(path: str) -> Listing:
    """Raises DraftError and OSError."""
    with Path(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    try:
        if len(data) > MAX_BYTES:
            raise DraftError(f"the file is larger than {MAX_BYTES >> 20} MiB")
        found = json_text.loads(data)
        if isinstance(found, dict):
            found = _first(found, ("result", "toolConfig")) or found
        if not isinstance(found, dict):
            return listing_of(found)
        listing = listing_of(_first(found, _LIST_KEYS))
    except (ValueError, DraftError) as error:
        raise DraftError(f"{printable(path)}: {error}") from None
    if found.get("nextCursor"):
        listing.notes.append("the file holds one page of the list: later pages' tools are denied")
    return listing


def listing_of(definitions: object) -> Listing:
    """Raises DraftError."""
    if not isinstance(definitions, list):
        raise DraftError('expected a list of tools, or an object with one under "tools"')
    definitions = list(_unwrapped(definitions))
    if len(definitions) > MAX_TOOLS:
        raise DraftError(f"there are more than {MAX_TOOLS:,} tools")
    tools, notes = [], []
    for number, definition in enumerate(definitions, 1):
        if not isinstance(definition, dict):
            raise DraftError(f"tool {number} is not an object")
        fields = _object(_first(definition, ("function", "toolSpec"))) or definition
        name, kind = fields.get("name"), definition.get("type")
        if name is None and isinstance(kind, str) and kind != "function":
            notes.append(f"left out tool {number}: {quoted(kind)} is not a function")
        elif not isinstance(name, str):
            raise DraftError(f'tool {number} has no "name" in text')
        elif flaw := _WILDCARD if "*" in name else flaw_in(name):
            notes.append(f"left out the tool named {quoted(name)}, so it is denied: {flaw}")
        else:
            tools.append(_tool(name, fields, notes))
    if twice := [name for name, uses in Counter(tool.name for tool in tools).items() if uses > 1]:
        raise DraftError(f"the tool {quoted(twice[0])} is defined more than once")
    if not tools:
        raise DraftError("; ".join(["there is no tool to draft from", *notes[:3]]))
    return Listing(tools, notes)


def flaw_in(name: str) -> str | None:
    """Why a name cannot be written in a policy so that a reviewer sees what it is."""
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        return f"a name has 1 to {MAX_NAME_LENGTH:,} characters"
    if name != printable(name).strip():
        return "it has outer spaces or characters that do not show"
    return None


def _tool(name: str, fields: dict[str, Any], notes: list[str]) -> Tool:
    hints = _object(fields.get("annotations"))
    read_only = hints.get("readOnlyHint") is True and hints.get("destructiveHint") is not True
    try:
        arguments, required, takes_more = arguments_of(fields)
    except ValueError as error:
        notes.append(
            f"cannot read the arguments of {quoted(name)}, so every call waits for the owner: "
            f"{error}"
        )
        read_only, arguments, required, takes_more = False, {}, [], True
    notes += [
        f"left out the argument {quoted(each)} of {quoted(name)}, so a call with it waits: {flaw}"
        for each in arguments
        if (flaw := flaw_in(each))
    ]
    return Tool(
        name=name,
        title=_prose(fields.get("title") or hints.get("title")),
        description=_prose(fields.get("description")),
        read_only=read_only,
        open_world=hints.get("openWorldHint") is not False,
        arguments={each: schema for each, schema in arguments.items() if not flaw_in(each)},
        required=required,
        takes_more=takes_more,
    )


def _unwrapped(definitions: list[Any]) -> Iterator[Any]:
    """Gemini keeps many tools in one entry."""
    for definition in definitions:
        members = _first(_object(definition), _LIST_KEYS[2:])
        yield from members if isinstance(members, list) else [definition]


def _first(fields: dict[str, Any], keys: Iterable[str]) -> Any:
    return next((fields[key] for key in keys if fields.get(key) is not None), None)


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _prose(value: object) -> str:
    return shorten(" ".join(value.split()), 1000) if isinstance(value, str) else ""
