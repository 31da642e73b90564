"""An MCP client's configuration. A client starts servers from a folder and a PATH of its own."""

import os
import re
import shutil
import sys
import sysconfig
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from capgate_kg.adapters.drafting.drafts import OWNER
from capgate_kg.adapters.drafting.tools import DraftError
from capgate_kg.text import quoted

PLACEHOLDER = "YOUR-SERVER-COMMAND"


def anchored(command: Sequence[str]) -> list[str]:
    """The command, with its program and the paths among its arguments made absolute."""
    program = shutil.which(command[0]) or _installed_here(command[0])
    if program is None:
        raise DraftError(f"cannot start {quoted(command[0])}: no such program")
    # Links are kept: a virtual environment's python is one, and works only by that name.
    return [str(Path(program).absolute()), *(_anchored(*pair) for pair in pairwise(command))]


def left_relative(command: Sequence[str]) -> list[str]:
    """Words that name something in this folder, but may as well be a subcommand or a module."""
    return [word for word in command[1:] if _is_here(word)]


def configuration(folder: Path, agent: str, command: Sequence[str]) -> dict[str, Any]:
    script = _installed_here("capgate-kg")
    program, *start = [script] if script else [sys.executable, "-m", "capgate_kg"]
    folder = folder.resolve()
    gate = ["proxy", "-p", str(folder), "--agent", agent, "--approver", OWNER]
    server = {"command": program, "args": [*start, *gate, "--", *(command or [PLACEHOLDER])]}
    return {"mcpServers": {re.sub(r"[^A-Za-z0-9_-]+", "-", folder.name) or "gated": server}}


def gateway_configuration(port: int) -> dict[str, Any]:
    headers = {"Authorization": "Bearer ${CAPGATE_TOKEN}"}
    server = {"type": "http", "url": f"http://127.0.0.1:{port}/mcp", "headers": headers}
    return {"mcpServers": {"gateway": server}}


def _installed_here(program: str) -> str | None:
    return shutil.which(program, path=sysconfig.get_path("scripts"))


def _anchored(before: str, word: str) -> str:
    option, equals, value = word.partition("=") if word.startswith("--") else ("", "", word)
    is_path = bool(equals) or before.startswith("--") or "/" in value or "." in value
    if is_path and before != "-m" and _is_here(value):
        return f"{option}{equals}{Path(value).resolve()}"
    return word


def _is_here(word: str) -> bool:
    return not Path(word).is_absolute() and os.path.lexists(word)
