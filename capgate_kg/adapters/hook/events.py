"""The event that comes before a tool call. Other hosts copy Claude Code's, but not its prompts."""

from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from capgate_kg.adapters.hook.targets import checked_path
from capgate_kg.decision.request import parse_fields
from capgate_kg.errors import RequestError
from capgate_kg.text import quoted

Host: TypeAlias = Literal["Claude Code", "Codex", "Copilot", "Cursor", "Gemini"]

EVENT = "PreToolUse"

_EVENTS: dict[str, Host] = {EVENT: "Claude Code", "preToolUse": "Cursor", "BeforeTool": "Gemini"}
_TELLTALES: dict[str, Host] = {
    "turn_id": "Codex",
    "conversation_id": "Cursor",
    "generation_id": "Cursor",
    "cursor_version": "Cursor",
    "workspace_roots": "Cursor",
    "timestamp": "Copilot",
}
_PROMPTING_MODES = ("default", "acceptEdits", "plan")
_ATTENDED = "CLAUDE_CODE_SESSION_ATTENDED"


class Event(NamedTuple):
    host: Host
    tool: str
    args: Mapping[str, Any]
    cwd: str | None
    mode: str | None
    workspace: str | None
    has_terminal: bool | None  # None where Claude Code does not say.
    is_subagent: bool

    def why_unprompted(self, ask_in: Collection[str]) -> str | None:
        """None if an "ask" is known to reach a person. Elsewhere it may run the tool."""
        if self.host != "Claude Code":
            return f"under {self.host}"
        if self.has_terminal is False:
            return "in a session that nobody attends"
        if self.mode is None:
            return "without a permission mode"
        if self.mode == "dontAsk" or self.mode not in (*_PROMPTING_MODES, *ask_in):
            return f"in the permission mode {self.mode}"
        return None

    @property
    def prompts_privately(self) -> bool:
        """Where Claude Code cannot show a prompt, it gives the prompt's text to the model."""
        return bool(self.has_terminal) and not self.is_subagent


def read_event(data: bytes, environment: Mapping[str, str]) -> Event:
    """Raises RequestError unless this is a whole event, from before a tool call."""
    fields = parse_fields(data)
    if not isinstance(fields, dict):
        raise RequestError("the hook's input must be a JSON object")
    for key, kind in (("hook_event_name", str), ("tool_name", str), ("tool_input", dict)):
        if not isinstance(fields.get(key), kind):
            wanted = "an object" if kind is dict else "text"
            raise RequestError(f'the hook\'s input needs "{key}", as {wanted}')
    if (name := fields["hook_event_name"]) not in _EVENTS:
        raise RequestError(f"this hook answers {EVENT}, not {quoted(name)}")
    told = [host for key, host in _TELLTALES.items() if key in fields]
    mode, roots = fields.get("permission_mode"), fields.get("workspace_roots")
    return Event(
        told[0] if told and name == EVENT else _EVENTS[name],
        fields["tool_name"],
        fields["tool_input"],
        _folder("cwd", fields.get("cwd")),
        mode if isinstance(mode, str) else None,
        _folder("workspace_roots", roots[0] if roots and isinstance(roots, list) else None),
        _has_terminal(environment),
        "agent_type" in fields or "agent_id" in fields,
    )


def _folder(key: str, value: object) -> str | None:
    if value in (None, ""):
        return None
    if not (isinstance(value, str) and value.startswith("/")):
        raise RequestError(f'the hook\'s input has a "{key}" that is no absolute path')
    return checked_path(value, key)


def _has_terminal(environment: Mapping[str, str]) -> bool | None:
    if _ATTENDED in environment:
        return environment[_ATTENDED] == "1"
    # Versions that do not set it still name the entry point: `claude -p` is sdk-cli.
    return False if environment.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk") else None
