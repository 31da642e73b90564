"""The hook's entries in a host's settings. Everything else there is left as it is."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any, TypeAlias

from capgate_kg.adapters.hook.events import CLAUDE_EVENTS, EVENT, GEMINI_EVENTS
from capgate_kg.adapters.hook.setup.comments import laid_out_as, without_comments
from capgate_kg.errors import GateError
from capgate_kg.syntax import json_text

Json: TypeAlias = dict[str, Any]

EVENTS = {
    "claude": (*CLAUDE_EVENTS, "SessionEnd"),
    "codex": (EVENT, "PostToolUse", "UserPromptSubmit"),
    "gemini": tuple(GEMINI_EVENTS),
    "copilot": ("preToolUse", "postToolUse", "postToolUseFailure", "userPromptSubmitted"),
}
"""The first of each comes before a tool call."""
HTTP_PATH = "/hooks/claude-code"

_SECONDS = 60
_TAKE_COMMENTS = ("gemini", "copilot")
_OURS = re.compile(r"capgate[-_]kg['\"]? (observe )?hook ")
# Codex blocks on exit code 2 only if some words come with it.
_OR_BLOCK = " || sh -c 'echo Blocked by capgate-kg. >&2; exit 2'"


def read(path: Path, host: str) -> Json:
    """Empty for a file that is absent or blank. Raises GateError."""
    try:
        text = without_comments(_text(path)) if host in _TAKE_COMMENTS else _text(path)
        settings = json_text.loads(text if text.strip() else "{}")
    except ValueError as error:
        raise GateError(f"{path} is not JSON that {host} can read: {error}") from None
    events = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(events, dict):
        raise GateError(f'{path}: the settings and their "hooks" must be JSON objects')
    return dict(settings)


def _text(path: Path) -> str:
    return path.read_bytes().decode("utf-8-sig") if path.exists() else ""


def has_comments(path: Path) -> bool:
    return without_comments(text := _text(path)) != text


def write(path: Path, text: str) -> None:
    """Whole or not at all, and through a link, since settings are often kept in a repository."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile("wb", dir=path.parent, delete=False) as file:
        file.write(text.encode(errors="backslashreplace"))
        if path.exists():
            os.fchmod(file.fileno(), path.stat().st_mode)
    Path(file.name).replace(path)


def save(path: Path, settings: Json) -> None:
    text = json.dumps(settings, indent=2, ensure_ascii=False, default=float) + "\n"
    write(path, laid_out_as(_text(path), text) if has_comments(path) else text)


def command_of(handler: Mapping[str, Any]) -> str:
    return str(handler.get("command") or handler.get("bash") or "")


def is_ours(handler: Mapping[str, Any]) -> bool:
    return bool(_OURS.search(command_of(handler))) or HTTP_PATH in str(handler.get("url"))


def handlers(settings: Json, event: str) -> Iterator[tuple[str, Json, Json]]:
    """Each with its position, such as "0:1", and its group. Copilot's have no groups."""
    groups = settings.get("hooks", {}).get(event)
    for at, group in enumerate(groups if isinstance(groups, list) else ()):
        members = group.get("hooks", [group]) if isinstance(group, dict) else None
        for place, handler in enumerate(members if isinstance(members, list) else ()):
            if isinstance(handler, dict):
                yield f"{at}:{place}", group, handler


def command_handler(host: str, command: str, event: str) -> Json:
    """Only a call or a prompt is ever blocked: blocking a Stop would keep the agent going."""
    is_before = event == EVENTS[host][0]
    command += _OR_BLOCK if is_before else "" if "Prompt" in event else " || exit 1"
    if host == "copilot":
        return {"type": "command", "bash": command, "timeoutSec": _SECONDS}
    timeout = _SECONDS * 1000 if host == "gemini" else _SECONDS
    blocking = {"onFailure": "block"} if is_before and host == "claude" else {}
    return {"type": "command", "command": command, "timeout": timeout, **blocking}


def http_handler(url: str, event: str) -> Json:
    variables = {
        "Authorization": "CAPGATE_TOKEN",
        "X-Claude-Entrypoint": "CLAUDE_CODE_ENTRYPOINT",
        "X-Claude-Version": "AI_AGENT",
    }
    headers = {header: f"${name}" for header, name in variables.items()}
    headers["Authorization"] = f"Bearer {headers['Authorization']}"
    handler = {"type": "http", "url": url, "headers": headers, "timeout": _SECONDS}
    blocking = {"onFailure": "block"} if event == EVENT else {}
    return {**handler, "allowedEnvVars": list(variables.values()), **blocking}


def add(settings: Json, host: str, handler_for: Callable[[str], Json]) -> None:
    """In place of any that are there already, so that no call is charged twice."""
    remove(settings, host)
    if host == "copilot":
        settings.setdefault("version", 1)
    for event in EVENTS[host]:
        groups = settings.setdefault("hooks", {}).setdefault(event, [])
        if not isinstance(groups, list):
            raise GateError(f'the settings\' hooks for "{event}" must be a list')
        handler = handler_for(event)
        groups.append(handler if host == "copilot" else {"hooks": [handler]})


def remove(settings: Json, host: str) -> bool:
    """False if there were none."""
    events = settings.get("hooks", {})
    ours = [(e, group, h) for e in events for _, group, h in handlers(settings, e) if is_ours(h)]
    for event, group, handler in reversed(ours):
        if group is not handler:
            group["hooks"].remove(handler)
        # Codex knows which hooks the user trusts by their positions, so those must not shift.
        if not group.get("hooks") and (host != "codex" or group is events[event][-1]):
            events[event][:] = [each for each in events[event] if each is not group]
        if not events[event]:
            del events[event]
    if ours and not events:
        del settings["hooks"]
    return bool(ours)
