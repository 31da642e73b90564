"""What a host sends its hook. Other hosts copy Claude Code's events, but not its prompts."""

import re
from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

from capgate_kg.adapters.hook.targets import checked_path
from capgate_kg.errors import RequestError
from capgate_kg.syntax import json_text
from capgate_kg.text import quoted

Host: TypeAlias = Literal["Claude Code", "Codex", "Copilot", "Cursor", "Gemini"]
Moment: TypeAlias = Literal[
    "start", "said", "preview", "before", "prompted", "refused", "succeeded", "failed", "stop"
]

EVENT = "PreToolUse"
MAX_EVENT_BYTES = 16 * 2**20

HOSTS: dict[str, Host] = {
    "claude": "Claude Code",
    "codex": "Codex",
    "gemini": "Gemini",
    "copilot": "Copilot",
}
CLAUDE_EVENTS: dict[str, Moment] = {
    EVENT: "before",
    "PostToolUse": "succeeded",
    "PostToolUseFailure": "failed",
    "PermissionRequest": "prompted",
    "PermissionDenied": "refused",
    "UserPromptSubmit": "said",
    "SessionStart": "start",
    "Stop": "stop",
}
GEMINI_EVENTS: dict[str, Moment] = {
    "BeforeTool": "before",
    "AfterTool": "succeeded",
    "BeforeAgent": "said",
}
ATTENDED = "CLAUDE_CODE_SESSION_ATTENDED"
PREVIEW = "capgate_preview"
"""A field of `hook check`'s events. The call is blocked, with its verdict as the reason."""

# Cursor runs the hooks in Claude Code's settings under names of its own.
_CURSOR_EVENTS = {name[0].lower() + name[1:]: moment for name, moment in CLAUDE_EVENTS.items()}
_MOMENTS = {**CLAUDE_EVENTS, **GEMINI_EVENTS, **_CURSOR_EVENTS}
_MOMENTS |= {"beforeSubmitPrompt": "said", "SessionEnd": "stop"}
_TELLTALES: dict[str, Host] = {
    "turn_id": "Codex",
    "conversation_id": "Cursor",
    "generation_id": "Cursor",
    "cursor_version": "Cursor",
    "workspace_roots": "Cursor",
    "timestamp": "Copilot",
}
_PROMPTING_MODES = ("default", "acceptEdits", "plan")
_LATELY_PROMPTING_MODES = ("auto", "bypassPermissions")
_SEEN_TO_PROMPT = (2, 1, 358)


class Event(NamedTuple):
    host: Host
    tool: str
    args: Mapping[str, Any]
    cwd: str | None
    mode: str | None = None
    workspace: str | None = None
    has_terminal: bool | None = None  # None where Claude Code does not say.
    is_subagent: bool = False
    moment: Moment = "before"
    session: str | None = None
    call_id: str | None = None
    content: Any = None  # The user's words, or the tool's result.
    is_old: bool = False  # A Claude Code from before those that were seen to prompt in every mode.
    transcript: str | None = None

    def why_unprompted(self, ask_in: Collection[str]) -> str | None:
        """None if an "ask" is known to reach a person. Elsewhere it may run the tool."""
        if self.host != "Claude Code":
            return f"under {self.host}"
        if self.has_terminal is False:
            return "in a session that nobody attends"
        if self.mode is None:
            return "without a permission mode"
        lately = _LATELY_PROMPTING_MODES if self.has_terminal and not self.is_old else ()
        if self.mode == "dontAsk" or self.mode not in (*_PROMPTING_MODES, *lately, *ask_in):
            return f"in the permission mode {self.mode}"
        return None

    @property
    def prompts_privately(self) -> bool:
        """Where Claude Code cannot show a prompt, it gives the prompt's text to the model."""
        return bool(self.has_terminal) and not self.is_subagent


def read_event(data: bytes, environment: Mapping[str, str], host: Host | None = None) -> Event:
    """With no `host`, the event's fields tell which it is. Raises RequestError."""
    fields = _parsed(data)
    if "hook_event_name" not in fields and "sessionId" in fields:
        fields, host = _from_copilot(fields), "Copilot"
    if (name := _needed(fields, "hook_event_name", str)) not in _MOMENTS:
        raise RequestError(f"this hook does not answer the event {quoted(name)}")
    moment, host = _MOMENTS[name], _host_of(name, fields, host)
    tool, args, content = "", {}, fields.get("tool_response", fields.get("error"))
    if moment == "said":
        content = _users_words(fields)
    elif moment not in ("start", "stop"):
        tool, args = _tool_of(fields), _needed(fields, "tool_input", dict)
    elif moment == "start":
        content = _text(fields.get("source"))
    if host == "Gemini" and moment == "succeeded" and isinstance(content, dict):
        moment, content = "failed" if content.get("error") else moment, content.get("llmContent")
    if moment == "before" and fields.get(PREVIEW) is True:
        moment = "preview"
    roots = fields.get("workspace_roots")
    version = re.match(r"claude-code_(\d+)-(\d+)-(\d+)", environment.get("AI_AGENT", ""))
    return Event(
        host,
        tool,
        args,
        _folder("cwd", fields.get("cwd")),
        _text(fields.get("permission_mode")),
        _folder("workspace_roots", roots[0] if roots and isinstance(roots, list) else None),
        _has_terminal(environment),
        "agent_type" in fields or "agent_id" in fields,
        moment,
        _text(fields.get("session_id")),
        _text(fields.get("tool_use_id")),
        content,
        version is not None and tuple(map(int, version.groups())) < _SEEN_TO_PROMPT,
        _text(fields.get("transcript_path")),
    )


def _parsed(data: bytes) -> dict[str, Any]:
    if len(data) > MAX_EVENT_BYTES:
        raise RequestError(f"the hook's input is larger than {MAX_EVENT_BYTES >> 20} MiB")
    try:
        fields = json_text.loads(data)
    except ValueError as error:
        raise RequestError(str(error)) from None
    if not isinstance(fields, dict):
        raise RequestError("the hook's input must be a JSON object")
    return fields


def _host_of(name: str, fields: Mapping[str, Any], stated: Host | None) -> Host:
    """Copilot and Cursor read Claude Code's settings too, so that name proves nothing."""
    if stated not in (None, "Claude Code"):
        return stated
    if name in GEMINI_EVENTS or name[0].islower():
        return "Gemini" if name in GEMINI_EVENTS else "Cursor"
    return next((host for key, host in _TELLTALES.items() if key in fields), "Claude Code")


def _from_copilot(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Its own events have no name, and spell their fields otherwise."""
    signs = {"toolResult": "PostToolUse", "error": "PostToolUseFailure", "toolName": EVENT}
    args, result = fields.get("toolArgs"), fields.get("toolResult")
    if isinstance(args, str):
        args = (
            {"command": args}
            if args.lstrip().startswith("***")
            else _parsed(args.encode(errors="surrogatepass"))
        )
    name = next((name for key, name in signs.items() if key in fields), "UserPromptSubmit")
    text = result.get("textResultForLlm") if isinstance(result, dict) else fields.get("error")
    own = {"session_id": fields["sessionId"], "tool_name": fields.get("toolName")}
    return {**fields, **own, "hook_event_name": name, "tool_input": args, "tool_response": text}


def _tool_of(fields: Mapping[str, Any]) -> str:
    """Gemini joins an MCP server's name to its tool's with one underscore, and Claude with two."""
    name: str = _needed(fields, "tool_name", str)
    if isinstance(mcp := fields.get("mcp_context"), dict):
        return f"mcp__{_needed(mcp, 'server_name', str)}__{_needed(mcp, 'tool_name', str)}"
    return name


def _users_words(fields: Mapping[str, Any]) -> str | None:
    """None for a prompt that a model wrote: a helper's task or report, or a timer's text."""
    text: str = _needed(fields, "prompt", str)
    is_relayed = re.match(r"\s*<[\w-]+(notification|message|reminder)\b", text)
    is_typed = fields.get("source", "user") in ("user", "sdk") and "agent_id" not in fields
    return text if is_typed and not is_relayed else None


def _needed(fields: Mapping[str, Any], key: str, kind: type) -> Any:
    if not isinstance(fields.get(key), kind):
        wanted = "an object" if kind is dict else "text"
        raise RequestError(f'the hook\'s input needs "{key}", as {wanted}')
    return fields[key]


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _folder(key: str, value: object) -> str | None:
    if value in (None, ""):
        return None
    if not (isinstance(value, str) and value.startswith("/")):
        raise RequestError(f'the hook\'s input has a "{key}" that is no absolute path')
    return checked_path(value, key)


def _has_terminal(environment: Mapping[str, str]) -> bool | None:
    if environment.get(ATTENDED):
        return environment[ATTENDED] == "1"
    # Versions that do not set it still name the entry point: `claude -p` is sdk-cli.
    return False if environment.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk") else None
