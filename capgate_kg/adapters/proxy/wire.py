"""Lines of JSON-RPC, read and written so that no number changes its spelling."""

import json
from collections.abc import Callable
from decimal import Decimal
from json.encoder import encode_basestring_ascii
from typing import Any, NoReturn, Self, TypeAlias

Json: TypeAlias = dict[str, Any]
Id: TypeAlias = str | int

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
INTERNAL_ERROR = -32603
REFUSED = -32001

_CONSTANTS = {None: "null", True: "true", False: "false"}


class _Spelt(Decimal):
    """An exact number that remembers how it was written: to a server, 1e0 is not 1."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def _integer(text: str) -> int | Decimal:
    return _Spelt(text) if text == "-0" else int(text)


def _no_constant(text: str) -> NoReturn:
    raise ValueError(f"{text} is not a number")


def decoder(
    object_of: Callable[[list[tuple[str, Any]]], Json] | None = None,
) -> Callable[[bytes], Any]:
    """A function from a line to its value, which raises ValueError."""
    parser = json.JSONDecoder(
        parse_float=_Spelt,
        parse_int=_integer,
        parse_constant=_no_constant,
        object_pairs_hook=object_of,
    )

    def decode(line: bytes) -> Any:
        try:
            return parser.decode(line.decode("utf-8-sig"))
        except RecursionError:
            raise ValueError("it is nested too deeply") from None
        except ArithmeticError:
            raise ValueError("a number is out of range") from None

    return decode


decode = decoder()


def encode(message: object) -> bytes:
    """One line of printable ASCII, which no reader can split at a CR or a Unicode line break."""
    return f"{_text(message)}\n".encode("ascii")


def _text(value: Any) -> str:
    if isinstance(value, str):
        return encode_basestring_ascii(value)
    if isinstance(value, dict):
        return f"{{{','.join([f'{_text(key)}:{_text(item)}' for key, item in value.items()])}}}"
    if isinstance(value, list):
        return f"[{','.join(map(_text, value))}]"
    if value is None or isinstance(value, bool):
        return _CONSTANTS[value]
    return value.text if isinstance(value, _Spelt) else str(value)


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
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}


def notification(method: str, params: Json) -> Json:
    return {"jsonrpc": "2.0", "method": method, "params": params}
