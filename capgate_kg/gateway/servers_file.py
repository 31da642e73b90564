"""The `mcpServers` file, as Claude Desktop, Claude Code, Cursor and VS Code keep it.

No message quotes a value from it, since any could be a credential.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from capgate_kg.errors import GateError
from capgate_kg.gate.remote.link import LOOPBACK
from capgate_kg.gateway.secrecy import Secrets
from capgate_kg.syntax import json_text
from capgate_kg.text import did_you_mean, printable, quoted

SEPARATOR = "__"
MAX_BYTES = 16 * 2**20

_TEXT = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(rf"{_TEXT}|//[^\r\n]*|/\*(?s:.*?)\*/")
_LAST_COMMA = re.compile(rf"{_TEXT}|,(?=\s*[}}\]])")
_VARIABLE = re.compile(r"\$\{(env:|input:)?([^}:]+)(?::-([^}]*))?\}")
_ASSIGNMENT = re.compile(
    r"""(?m)^[ \t]*(?:export +)?(\w+) *= *(?:"([^"]*)"|'([^']*)'|(.*?))(?:[ \t]+#.*|[ \t]*)$"""
)
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[ -~]*", re.ASCII)
_URL_KEYS = ("url", "serverUrl", "httpUrl")
_KEYS = ("command", "args", "env", "envFile", "cwd", "headers", "type", "disabled", *_URL_KEYS)
_TYPES = {"stdio": "stdio", "http": "http", "streamablehttp": "http", "sse": "sse"}


@dataclass(frozen=True, repr=False)
class ServerEntry:
    """How to reach one server. `transport` is "stdio", "http" or "sse"."""

    name: str
    transport: str
    secrets: Secrets
    command: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str = "."
    url: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)
    env_file: str | None = None

    @property
    def is_on_this_machine(self) -> bool:
        return not self.url or bool(LOOPBACK.fullmatch(urlsplit(self.url).hostname or ""))


def read_servers(path: str) -> list[ServerEntry]:
    """Raises GateError and OSError."""
    with Path(path).open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    folder = Path(path).absolute().parent
    workspace = folder.parent if folder.name in (".vscode", ".cursor") else folder
    entries: dict[str, ServerEntry] = {}
    place = printable(path)
    try:
        for name, fields in _servers_in(data).items():
            place = f"{printable(path)}: the server {quoted(name)}"
            if (entry := _entry(name, fields, workspace)) is None:
                continue
            if entries.setdefault(entry.name.casefold(), entry) is not entry:
                raise ValueError(f"its tools would share the name {entry.name} with another's")
    except ValueError as error:
        raise GateError(f"{place}: {error}") from None
    if not entries:
        raise GateError(f"{printable(path)}: it has no server that is enabled")
    return list(entries.values())


def remote_entry(url: str, headers: Sequence[str]) -> ServerEntry:
    """From `--url` and `--header`. Raises GateError."""
    if not all(":" in header for header in headers):
        raise GateError("--header takes NAME: VALUE")
    named = dict(header.split(":", 1) for header in headers)
    try:
        entry = _entry("server", {"url": url, "headers": named}, Path.cwd())
    except ValueError as error:
        raise GateError(f"--url: {error}") from None
    assert entry is not None
    return entry


def _servers_in(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text") from None
    for extra in (_COMMENT, _LAST_COMMA):  # Blanked, so that errors give the true line and column.
        text = extra.sub(lambda found: found[1] or re.sub(r".", " ", found[0]), text)
    whole = json_text.loads(text)
    whole = whole if isinstance(whole, dict) else {}
    settings = whole["mcp"] if isinstance(whole.get("mcp"), dict) else {}
    found = [whole.get("mcpServers"), whole.get("servers"), settings.get("servers")]
    match [each for each in found if each]:
        case [dict() as servers]:
            return servers
        case [_, _, *_]:
            raise ValueError('it has both "mcpServers" and "servers": keep one')
    raise ValueError('expected an object of servers, by name, under "mcpServers" or "servers"')


def _entry(name: str, fields: Any, workspace: Path) -> ServerEntry | None:
    if not isinstance(fields, dict):
        raise ValueError("expected an object")
    fields = {key: value for key, value in fields.items() if value is not None}
    if not all(isinstance(fields.get(key, True), bool) for key in ("disabled", "enabled")):
        raise ValueError('"disabled" and "enabled" are true or false')
    if fields.get("disabled") or fields.get("enabled") is False:
        return None
    plain = re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_")
    if SEPARATOR in name or not plain:
        raise ValueError(f"a name needs a Latin letter or a digit, and cannot hold {SEPARATOR}")
    for key in fields.keys() - {*_KEYS, "enabled"}:
        if key in ("oauth", "auth", "headersHelper"):
            raise ValueError(f'{quoted(key)} is not supported: put a credential in "headers"')
        if hint := did_you_mean(key, _KEYS) if not key.startswith(("_", "disabledT")) else None:
            raise ValueError(f"unknown key {quoted(key)} ({hint})")
    values = _Values(fields, workspace)
    ways = [key for key in ("command", *_URL_KEYS) if fields.get(key)]
    if len(ways) != 1:
        raise ValueError('give either a "command" or a "url"')
    is_local = ways == ["command"]
    stated = values.text("type") or ("stdio" if is_local else "http")
    transport = _TYPES.get(re.sub(r"[-_]", "", stated.lower()))
    if transport is None or (transport == "stdio") != is_local:
        raise ValueError('"type" is "stdio" with a command, and "http" or "sse" with a URL')
    if is_local:
        return _local(plain, values, workspace)
    url, headers = values.text(ways[0]).strip(), values.table("headers")
    headers = {key.strip(): value.strip() for key, value in headers.items()}
    secrets = Secrets([*values.used, ("url", url), *headers.items()])
    return _checked(ServerEntry(plain, transport, secrets, url=url, headers=headers))


def _local(name: str, values: "_Values", workspace: Path) -> ServerEntry:
    command, env, env_file = [values.text("command"), *values.words("args")], {}, None
    if given := values.text("envFile"):
        env_file = str(workspace / os.path.expanduser(given))  # noqa: PTH111 - It cannot fail.
        text = Path(env_file).read_text(encoding="utf-8-sig")
        env = {key: "".join(forms) for key, *forms in _ASSIGNMENT.findall(text)}
    env |= values.table("env")
    options = [(key if key.startswith("-") else "", value) for key, value in pairwise(command)]
    joined = (re.split(r"=|: *(?!/)", word, maxsplit=1) for word in command)
    options += [(pair[0], pair[1]) for pair in joined if len(pair) == 2]
    secrets = Secrets([*values.used, *env.items(), *options])
    cwd = str(workspace / os.path.expanduser(values.text("cwd")))  # noqa: PTH111
    return ServerEntry(name, "stdio", secrets, command, env, cwd, env_file=env_file)


def _checked(entry: ServerEntry) -> ServerEntry:
    try:
        parts = urlsplit(entry.url)
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_url = False
    if not is_url or not entry.url.isprintable():
        raise ValueError("a URL looks like https://mcp.example.com/mcp")
    if not all(_HEADER.fullmatch(f"{key}:{value}") for key, value in entry.headers.items()):
        raise ValueError("a header holds a character that HTTP cannot carry")
    is_exposed = parts.scheme == "http" and not entry.is_on_this_machine
    has_credential = entry.headers or parts.username or parts.query
    if is_exposed and has_credential and os.environ.get("CAPGATE_ALLOW_HTTP") != "1":
        raise ValueError(
            "its credentials would travel unencrypted: use https, "
            "or set CAPGATE_ALLOW_HTTP=1 if the network is trusted"
        )
    return entry


class _Values:
    """One server's fields, with their variables filled in. `used` has those variables."""

    def __init__(self, fields: dict[str, Any], workspace: Path) -> None:
        self._fields = fields
        self.used: list[tuple[str, str]] = []
        self._built_in = {
            "workspaceFolder": str(workspace),
            "workspaceFolderBasename": workspace.name,
            "userHome": os.path.expanduser("~"),  # noqa: PTH111 - It cannot fail.
            "pathSeparator": os.sep,
            "/": os.sep,
        }

    def text(self, key: str) -> str:
        return self._filled(key, self._fields.get(key, ""))

    def words(self, key: str) -> list[str]:
        if not isinstance(found := self._fields.get(key, []), list):
            raise ValueError(f'"{key}" must be a list')
        return [self._filled(key, each) for each in found]

    def table(self, key: str) -> dict[str, str]:
        if not isinstance(found := self._fields.get(key, {}), dict):
            raise ValueError(f'"{key}" must be an object')
        return {name: self._filled(key, each) for name, each in found.items() if each is not None}

    def _filled(self, key: str, value: object) -> str:
        if isinstance(value, dict | list) or value is None:
            raise ValueError(f'"{key}" holds something other than text')
        text = value if isinstance(value, str) else json_text.dumps(value)
        return _VARIABLE.sub(self._variable, text)

    def _variable(self, found: re.Match[str]) -> str:
        kind, name, default = found.groups()
        if kind is None and name in self._built_in:
            return self._built_in[name]
        if kind == "input:":  # VS Code would prompt for it.
            name = re.sub(r"\W", "_", name).upper()
        value = os.environ.get(name) if default is None else os.environ.get(name) or default
        if value is None:
            raise ValueError(f"it needs the environment variable {printable(name)}")
        self.used.append((name, value))
        return value
