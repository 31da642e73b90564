"""The `mcpServers` file and the record of observed calls, against the standard JSON parser."""

import json
from contextlib import suppress
from decimal import Decimal
from io import BytesIO
from pathlib import Path
from tempfile import NamedTemporaryFile

from capgate_kg.decision.request import Request
from capgate_kg.errors import GateError, RequestError
from capgate_kg.gateway.servers_file import read_servers
from capgate_kg.ledger.observations import read_lines
from tests.fuzz.target import as_bytes, reshaped, target

_SERVERS = [
    {"mcpServers": {"a": {"command": "x", "args": ["//", ",]"], "env": {"K": "/*"}, "cwd": "~"}}},
    {"servers": {"b": {"type": "sse", "url": "https://a.test/", "headers": {"K": "${NO:-v}"}}}},
    {"mcp": {"servers": {"c": {"command": "x", "disabled": True}, "d": {"url": "http://a.test"}}}},
]
_LINES = [
    {"observed": "call", "id": "1", "agent": "a", "capability": "b", "args": {"n": 1.5}},
    {"agent": "a", "capability": "b", "at": "2030-01-01T00:00:00Z", "session": "s", "amount": 1},
    {"observed": "said", "session": "s", "text": "hi"},
    {"observed": "ending", "id": "1", "failed": False, "result": [1]},
]
_TOKENS = [*'{}[]",:\n\r', "null", "\\u0000", "\\ud800", "\ufeff", "1e999"]


@target(
    [*map(json.dumps, _SERVERS), '{"servers": /* a */ {"a": {"command": "x",},} // b\n}'],
    [*_TOKENS, "//", "/*", "*/", "${", "${env:", ":-", '"enabled":false,', "~", "@", "[::1]"],
)
def servers_file(text):
    """Where the file is plain JSON, no text in it is taken for a comment or a last comma."""
    with NamedTemporaryFile() as file:
        Path(file.name).write_bytes(as_bytes(text))
        try:
            entries = read_servers(file.name)
        except (GateError, OSError):
            return False
    assert len({entry.name.casefold() for entry in entries}) == len(entries)
    assert all("__" not in it.name and bool(it.url) != bool(it.command) for it in entries)
    with suppress(json.JSONDecodeError):
        whole = json.loads(as_bytes(text))
        servers = whole.get("mcpServers") or whole.get("servers") or whole["mcp"]["servers"]
        live = [it for it in servers.values() if not it.get("disabled")]
        live = [it for it in live if it.get("enabled") is not False]
        for entry, fields in zip(entries, live, strict=True):
            words = [fields["command"], *(fields.get("args") or [])] if entry.command else []
            for ours, given in zip(entry.command, words, strict=True):
                assert ours == given or type(given) is not str or "${" in given
    return True


@target([*map(chr, range(len(_SERVERS))), "\0\x09\x08"], ["\0"])
def servers_values(text):
    """The same, with sound JSON around values of the wrong kind."""
    return servers_file(reshaped(_SERVERS, text))


@target(
    ["\n".join(map(json.dumps, _LINES)), json.dumps(_LINES, indent=1), '{"observed":"ca\n\n{}'],
    [*_TOKENS, '{"observed":', '"closed"', '"release"', '"history":{"calls":[{}]},'],
)
def record(text):
    """No line is passed over in silence, and each means what it does as JSON."""
    data = as_bytes(text)
    lines = list(read_lines(BytesIO(data)))
    bare = (row.removeprefix("\ufeff".encode()).strip() for row in data.split(b"\n"))
    rows = {number: row for number, row in enumerate(bare, 1) if row}
    sound = [line for line in lines if line.kind not in ("torn", "error")]
    if not next(iter(rows.values()), b"").startswith(b"["):
        assert [line.number for line in lines] == list(rows)
        for line in sound:
            assert line.fields == json.loads(rows[line.number], parse_float=Decimal)
    for line in sound:
        with suppress(RequestError):
            Request(**line.request) if line.kind == "call" else None
    return bool(sound)
