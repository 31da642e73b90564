"""Claude Code's `PreToolUse` event, put to a checkpoint."""

import os
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, NamedTuple
from unicodedata import normalize

from capgate_kg.decision.request import parse_fields
from capgate_kg.errors import RequestError
from capgate_kg.gate.checkpoint import Checkpoint
from capgate_kg.syntax.folders import MAX_PATH_LENGTH
from capgate_kg.text import quoted

EVENT = "PreToolUse"
RESOLVED = "resolved"

PROMPTING_MODES = ("default", "plan")
"""In the others, some versions of Claude Code run an "ask" with no prompt."""

_FILE_ARGUMENTS = {
    "Read": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "Write": "file_path",
    "NotebookEdit": "notebook_path",
}
_SEARCHES = ("Glob", "Grep")
_WILDCARDS = frozenset("*?[{(")


class Event(NamedTuple):
    tool: str
    args: Mapping[str, Any]
    cwd: str
    mode: str | None


class Reply(NamedTuple):
    decision: Literal["ask", "deny"]
    reason: str

    def to_dict(self) -> dict[str, Any]:
        answer = {"permissionDecision": self.decision, "permissionDecisionReason": self.reason}
        return {"hookSpecificOutput": {"hookEventName": EVENT, **answer}}


def read_event(data: bytes) -> Event:
    """Raises RequestError unless this is a whole `PreToolUse` event."""
    fields = parse_fields(data)
    if not isinstance(fields, dict):
        raise RequestError("the hook's input must be a JSON object")
    for key, kind in (("hook_event_name", str), ("tool_name", str), ("tool_input", dict)):
        if not isinstance(fields.get(key), kind):
            wanted = "an object" if kind is dict else "text"
            raise RequestError(f'the hook\'s input needs "{key}", as {wanted}')
    if (name := fields["hook_event_name"]) != EVENT:
        raise RequestError(f"this hook answers {EVENT}, not {quoted(name)}")
    cwd, mode = fields.get("cwd"), fields.get("permission_mode")
    if not (isinstance(cwd, str) and Path(cwd).is_absolute()):
        raise RequestError('the hook\'s input needs "cwd", as an absolute path')
    return Event(
        fields["tool_name"], fields["tool_input"], cwd, mode if isinstance(mode, str) else None
    )


def answer(checkpoint: Checkpoint, event: Event, ask_in: Collection[str] = ()) -> Reply | None:
    """None for an allowed call, which leaves Claude Code's own prompts in place.

    Raises whatever kept the gate from answering.
    """
    outcome = checkpoint.admit(event.tool, arguments(event))
    if outcome.may_ask and event.mode in (*PROMPTING_MODES, *ask_in):
        shown, outcome = outcome, checkpoint.approve(outcome, presumed=True)
        if outcome:
            shown.args = _for_reading(event, shown.args)
            return Reply("ask", shown.question)
    if outcome.error is not None:
        raise outcome.error
    return None if outcome else Reply("deny", outcome.refusal)


def arguments(event: Event) -> Mapping[str, Any]:
    """The tool's input. For a built-in tool that works at a path, `resolved` says where that is."""
    if event.tool in _FILE_ARGUMENTS:
        path = event.args.get(_FILE_ARGUMENTS[event.tool])
    elif event.tool in _SEARCHES:
        path = event.cwd if event.args.get("path") in (None, "") else event.args["path"]
    elif event.tool == "Bash":
        path = event.cwd
    else:
        return event.args
    if RESOLVED in event.args:
        raise RequestError(f'{event.tool} has no argument "{RESOLVED}"')
    paths = readings(_checked(path, f"{event.tool} needs a path"), event.cwd)
    if event.tool == "Glob":
        start = _fixed_start(_checked(event.args.get("pattern"), "Glob needs a pattern"))
        paths = sorted({*paths, *(each for base in paths for each in readings(start, base))})
    resolved = {
        "paths": paths,
        "folded": folded(paths),
        "parents": folded(str(parent) for each in paths for parent in Path(each).parents),
        "is_file": all(map(os.path.isfile, paths)),
    }
    return {**event.args, RESOLVED: resolved}


def readings(path: str, cwd: str) -> list[str]:
    """Each file that a tool might take a path to mean. Usually there is one."""
    spellings = {path, path.strip(), os.path.expanduser(path.strip())}  # noqa: PTH111
    whole = {str(Path(cwd, spelling)) for spelling in spellings}
    tidied = set(map(os.path.normpath, whole))
    return sorted(tidied | set(map(os.path.realpath, whole | tidied)))


def folded(paths: Iterable[str]) -> list[str]:
    """One spelling for names that a file system may take to be the same, such as .ENV and .env."""
    return sorted({normalize("NFKC", path).casefold() for path in paths})


def _checked(path: object, need: str) -> str:
    if not isinstance(path, str) or "\0" in path or not 0 < len(path) <= MAX_PATH_LENGTH:
        raise RequestError(f"{need}: text of 1 to {MAX_PATH_LENGTH:,} characters, with no NUL")
    return path


def _fixed_start(pattern: str) -> str:
    """The folders that a pattern names before its first wildcard."""
    return str(Path(*takewhile(_WILDCARDS.isdisjoint, Path(pattern.strip()).parts)))


def _for_reading(event: Event, judged: Mapping[str, Any]) -> Mapping[str, Any]:
    """The tool's input, with the paths that the approver could not tell from it."""
    if RESOLVED in event.args or RESOLVED not in judged:
        return event.args
    hidden = [path for path in judged[RESOLVED]["paths"] if path not in event.args.values()]
    return {**event.args, "at": hidden} if hidden and "at" not in event.args else event.args
