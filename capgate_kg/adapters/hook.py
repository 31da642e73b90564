"""Claude Code's `PreToolUse` event, put to a checkpoint."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from capgate_kg.adapters.targets import Places, paths_of
from capgate_kg.decision.request import parse_fields
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.errors import RequestError
from capgate_kg.text import printable, quoted

EVENT = "PreToolUse"
FACTS = ("cwd", "permission_mode", "project", "target")

UNPROMPTED_MODES = ("auto", "bypassPermissions", "dontAsk")
"""Some versions run an "ask" with no prompt in the first two. The third never prompts."""


class Event(NamedTuple):
    tool: str
    args: Mapping[str, Any]
    cwd: str | None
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
    if not (cwd is None or (isinstance(cwd, str) and Path(cwd).is_absolute())):
        raise RequestError('the hook\'s input has a "cwd" that is no absolute path')
    return Event(
        fields["tool_name"], fields["tool_input"], cwd, mode if isinstance(mode, str) else None
    )


def facts_of(event: Event, places: Places | None) -> dict[str, Any]:
    """Those of `FACTS` that are known."""
    facts: dict[str, Any] = {"cwd": event.cwd, "permission_mode": event.mode}
    if places is not None:
        facts["project"] = places.project
        if event.cwd is not None and (paths := paths_of(event.tool, event.args, event.cwd)):
            facts["target"] = places.describe(paths)
    return {name: value for name, value in facts.items() if value is not None}


def answer(checkpoint: Checkpoint, event: Event, ask_in: Collection[str] = ()) -> Reply | None:
    """None for an allowed call, which leaves Claude Code's own prompts in place.

    Raises whatever kept the gate from answering.
    """
    outcome, unasked = checkpoint.admit(event.tool, event.args), ""
    if outcome.may_ask and event.mode in UNPROMPTED_MODES and event.mode not in ask_in:
        unasked = f" Nobody is prompted in the permission mode {event.mode}."
    elif outcome.may_ask:
        shown, outcome = outcome, checkpoint.approve(outcome, presumed=True)
        if outcome:
            return Reply("ask", shown.question + _whereabouts(event, shown.facts or {}))
    if outcome.error is not None:
        raise outcome.error
    return None if outcome else Reply("deny", outcome.refusal + unasked)


def _whereabouts(event: Event, facts: Mapping[str, Any]) -> str:
    """The paths that the approver could not tell from the tool's input, such as a link's target."""
    paths = facts.get("target", {}).get("paths", ())
    hidden = [path for path in paths if path not in event.args.values()]
    return f"\nIt works at {printable(', '.join(hidden))}" if hidden else ""
