"""Keeping tools off a service's own files, whatever its policy says and wherever it runs.

The service gives digests of its places. From another machine a shared or synchronised file has
another path, so a file is also known by what it holds.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from capgate_kg.adapters.hook.events import Event
from capgate_kg.adapters.hook.targets import is_path, paths_of
from capgate_kg.gate.own_files import OwnFiles, gate_parts, stems
from capgate_kg.syntax import lazy
from capgate_kg.syntax.iris import CG
from capgate_kg.syntax.spellings import folded, readings

_HEAD_BYTES = 2**20
_POLICY_FILES = (".ttl", ".nt")
_READING_TOOLS = ("Read", "Glob", "Grep")
_TOKEN = re.compile(rb"cgt_[0-9a-f]{64}")
_PLACE_ARGUMENT = lazy.pattern(r"(?i)path|file|dir|folder|source|dest|target")
_PATCHED = lazy.pattern(r"^\s*\*\*\* (?:\w+ File|Move to):(.+)$", re.MULTILINE)


def touches_service(event: Event, own: OwnFiles) -> bool:
    """Whether a call names the service's policy, ledger or a token, or would change its code."""
    paths = set(_places(event, event.cwd or str(Path.cwd())))
    is_file, is_code = gate_parts(own, paths)
    if is_file or any(_looks_like_one(path, own, event.args) for path in paths):
        return True
    is_code = is_code or any("/capgate_kg/" in folded(path) for path in paths)
    return is_code and event.tool not in _READING_TOOLS


def _places(event: Event, cwd: str) -> Iterator[str]:
    """Also those of other hosts' tools and of MCP servers, as far as their arguments show."""
    if event.tool != "Bash":
        yield from paths_of(event.tool, event.args, cwd)
    for name, value in event.args.items():
        texts = [x for x in (value if isinstance(value, list) else [value]) if isinstance(x, str)]
        named = texts if _PLACE_ARGUMENT.search(name) else []
        if event.tool == "apply_patch":
            named = [*named, *(path for text in texts for path in _PATCHED.findall(text))]
        yield from (path for text in named if is_path(text) for path in readings(text, cwd))


def _looks_like_one(path: str, own: OwnFiles, args: Mapping[str, Any]) -> bool:
    if _TOKEN.search(_head(path)) or any(map(_is_ledger, stems(path))) or _is_policy(path):
        return True
    if not (own["reads_folders"] and folded(path).endswith(_POLICY_FILES)):
        return False
    # A new file joins a policy that is a folder, at any depth.
    beside = (each for folder in Path(path).parents for each in _listing(folder))
    return CG in str(args) or any(map(_is_policy, beside))


def _is_policy(path: str) -> bool:
    return folded(path).endswith(_POLICY_FILES) and CG.encode() in _head(path)


def _is_ledger(path: str) -> bool:
    # Until its first checkpoint, a ledger's tables are only in its log.
    is_sqlite = (head := _head(path)).startswith(b"SQLite format 3\0")
    return is_sqlite and b"capgate_head" in head + _head(f"{path}-wal")


def _listing(folder: Path) -> list[str]:
    can_list = os.path.isdir(folder) and os.access(folder, os.R_OK)  # noqa: PTH112
    return list(map(str, folder.iterdir())) if can_list else []


def _head(path: str) -> bytes:
    """What this user cannot read, the agent cannot either."""
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):  # noqa: PTH113
        return b""
    with Path(path).open("rb") as file:
        return file.read(_HEAD_BYTES)
