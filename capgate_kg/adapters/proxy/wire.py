"""Lines of JSON-RPC, read and written so that no number changes its spelling."""

import json
from typing import Any, TypeAlias

from capgate_kg.syntax import json_text
from capgate_kg.syntax.json_text import Spelt

Json: TypeAlias = dict[str, Any]
Id: TypeAlias = str | int

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
INTERNAL_ERROR = -32603
REFUSED = -31403
"""MCP keeps -32768 to -32000 for itself, and its SDKs read -32001 as a time-out."""

_LENIENT = json.JSONDecoder(parse_float=Spelt, parse_int=Spelt.integer, parse_constant=Spelt)


def decode(line: bytes) -> Any:
    """What a forgiving reader makes of a line, or None. A client's line needs `read_message`."""
    try:
        return _LENIENT.decode(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError, ArithmeticError):
        return None


def encode(message: object) -> bytes:
    """One line of printable ASCII, which no reader can split at a CR or a Unicode line break."""
    return f"{json_text.dumps(message, compact=True)}\n".encode("ascii")


def member(value: object, *path: str) -> Any:
    """What lies at a path of keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def as_id(value: Any) -> Id | None:
    """The value, if MCP lets it identify a request."""
    return value if type(value) in (str, int) else None


def result(id: Id, value: Json) -> Json:
    return {"jsonrpc": "2.0", "id": id, "result": value}


def error(id: Id | None, code: int, message: str) -> Json:
    """MCP leaves out an id that is not known. It is never null."""
    known = {} if id is None else {"id": id}
    return {"jsonrpc": "2.0", **known, "error": {"code": code, "message": message}}


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}
