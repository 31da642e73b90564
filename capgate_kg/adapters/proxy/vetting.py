"""Refusing what a server could read otherwise than the gate does.

Parsers differ. Some keep the first of two equal keys and some the last; Go's match keys in any
letter case; C's end a text at NUL.
"""

import re
from collections.abc import Collection, Iterable
from typing import Any

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.methods import KNOWN, TOOL_CALL, is_harmless
from capgate_kg.adapters.proxy.schemas import Shape
from capgate_kg.adapters.proxy.wire import Json, as_id, member
from capgate_kg.decision.request import MAX_REQUEST_BYTES
from capgate_kg.syntax import json_text
from capgate_kg.text import quoted

MAX_LINE_BYTES = MAX_REQUEST_BYTES

_ENVELOPES = ({"jsonrpc", "id", "method", "params"}, {"jsonrpc", "id", "result", "error"})
_ENDS = {"result", "error"}
_PARAMETERS = ("name", "arguments", "uri", "_meta", "requestState", "inputResponses", "taskId")
_SPELLINGS = {method.lower(): method for method in KNOWN}
_METHOD = re.compile(r"[!-~]+")
_REQUEST_START = re.compile(rb'(\{[^{\[]{0,200}"id"[^{\[]{0,200}),\s*"params"')


class Unfit(ValueError):
    """A line that must not reach the server. `reply` is for the client, if it awaits one."""

    def __init__(self, why: str, sent: object, code: int = wire.INVALID_REQUEST) -> None:
        super().__init__(f"a message was not passed on: {why}")
        words = f"capgate-kg: {self}"
        messages = sent if isinstance(sent, list) and sent else [sent]
        errors = [
            wire.error(as_id(member(each, "id")), code, words)
            for each in messages[:1000]
            if not isinstance(each, dict) or ("id" in each and _ENDS.isdisjoint(each))
        ]
        self.reply = (errors if messages is sent else errors[0]) if errors else None


def read_message(line: bytes) -> Json:
    """One message from the client, which has one meaning. Raises Unfit."""
    if len(line) > MAX_LINE_BYTES:
        start = _REQUEST_START.match(line)
        why = f"it is larger than {MAX_LINE_BYTES >> 20} MiB"
        raise Unfit(why, start and wire.decode(start[1] + b"}"))
    try:
        message = json_text.loads(line, keep_spelling=True)
    except ValueError as error:
        raise Unfit(str(error), wire.decode(line), wire.PARSE_ERROR) from None
    if fault := _fault(message):
        raise Unfit(fault, message)
    vetted: Json = message
    return vetted


def _fault(message: Any) -> str | None:
    if not isinstance(message, dict):
        return "send one JSON object a line, and no batch"
    if not any(message.keys() <= keys for keys in _ENVELOPES):
        return "its keys are not those of a JSON-RPC request or response"
    if "method" not in message:
        return None if _ENDS & message.keys() else "it has no method"
    method, params = message["method"], message.get("params")
    if not (isinstance(method, str) and _METHOD.fullmatch(method)):
        return "its method is not a plain name"
    if "id" in message and as_id(message["id"]) is None:
        return "its id is neither text nor an integer"
    if is_harmless(message):
        return None
    if (spelling := _SPELLINGS.get(method.lower(), method)) != method:
        return f"the method is spelt {spelling}"
    if "id" not in message and not method.startswith("notifications/"):
        return f"{quoted(method)} needs an id"
    params = {} if params is None else params
    if not isinstance(params, dict):
        return f"the params of {quoted(method)} must be an object"
    if method == TOOL_CALL and not isinstance(params.get("name"), str):
        return "it names no tool"
    if method == TOOL_CALL and params["name"] in KNOWN:
        return "a tool cannot have the name of a method, whose grant would open it"
    return _misspelt(params, _PARAMETERS)


def ambiguity(value: object, shape: Shape, depth: int = 64) -> str | None:
    """Why a server might take one key of these arguments for another, if it might.

    The gate itself refuses arguments that go deeper than `depth`.
    """
    parts: Iterable[tuple[object, Shape]] = ()
    if isinstance(value, dict):
        if fault := _misspelt(value, shape.names) or _twins(value):
            return fault
        parts = ((item, shape.member(key)) for key, item in value.items())
    elif isinstance(value, list):
        parts = ((item, shape.items) for item in value)
    for item, its_shape in parts if depth else ():
        if isinstance(item, dict | list) and (fault := ambiguity(item, its_shape, depth - 1)):
            return fault
    return None


def folded(key: str) -> str:
    """Equal for keys that some parser takes for one."""
    return key.partition("\0")[0].upper().casefold()


def _misspelt(keys: Iterable[str], known: Collection[str]) -> str | None:
    if others := [key for key in keys if key not in known]:
        by_folded = {folded(name): name for name in known}
        for key in others:
            if (name := by_folded.get(folded(key))) is not None:
                return f"the key {quoted(key)} is spelt {quoted(name)}"
    return None


def _twins(keys: Iterable[str]) -> str | None:
    seen: dict[str, str] = {}
    for key in keys:
        if (first := seen.setdefault(folded(key), key)) != key:
            return f"a server could take the keys {quoted(first)} and {quoted(key)} for one"
    return None
