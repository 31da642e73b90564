"""The hook's half that runs beside the host: from an event to what the gate is told, and back."""

import json
import os
from collections.abc import Callable, Collection, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from capgate_kg.adapters.hook.events import EVENT, Event, Host, Moment
from capgate_kg.adapters.hook.facts import facts_of
from capgate_kg.adapters.hook.targets import Workplace
from capgate_kg.adapters.hook.tools import translated
from capgate_kg.gate.own_files import OwnFiles
from capgate_kg.syntax.spellings import lies_in

DESCRIBED = ("Bash", "Agent", "Task", "Monitor", "PowerShell")
"""The tools whose `description` is the model's caption for the call, and changes nothing."""

_ANSWERED_IN_PLACE = ("AskUserQuestion", "ExitPlanMode")  # The user's answer joins their input.
_LONGEST_TARGET = 900
_SERVICE_FILE = (
    "capgate-kg: the call did not run. It is denied: it names what is, or looks like, the gate's "
    "own policy, ledger, code or token. No approval can change that."
)

Notice: TypeAlias = dict[str, Any]
"""JSON: the `moment`, with the `calls` to judge, or with the `content` that came later."""


class Reply(NamedTuple):
    """After "pass" the host's own prompts stay in place. A reason with it is a warning."""

    decision: Literal["pass", "ask", "deny"] = "pass"
    reason: str = ""
    verdict: str = "allow"  # The gate's own, for a call that it has judged.

    def to_dict(self, host: Host) -> dict[str, Any]:
        if self.decision == "pass":
            return {"systemMessage": self.reason} if self.reason else {}
        answer = {"permissionDecision": self.decision, "permissionDecisionReason": self.reason}
        cursor = dict.fromkeys(("user_message", "agent_message"), self.reason)
        own_forms: dict[Host, Mapping[str, str]] = {
            "Copilot": answer,
            "Cursor": {"permission": self.decision, **cursor},
            "Gemini": {"decision": self.decision, "reason": self.reason},
        }
        nested = {"hookEventName": EVENT, **answer}
        return {"hookSpecificOutput": nested, **own_forms.get(host, {})}


class Reporter(NamedTuple):
    """`ask` reaches the gate's desk, in this process or in a service."""

    ask: Callable[[Notice], Reply]
    own_files: Callable[[], OwnFiles]
    facts: Mapping[str, Any] | None  # Those of every call. None if the gate would take none.
    ask_in: Collection[str] = ()
    guards_service: bool = False

    def report(self, event: Event, project: str | None) -> Reply:
        """Raises whatever kept the gate from answering."""
        about: Notice = {
            "session": event.session,
            "target": _target(project),
            "call": event.call_id,
            "input": _digest(event),
            "subagent": event.is_subagent,
        }

        def ask(moment: Moment, **fields: Any) -> Reply:
            return self.ask({"moment": moment, **about, **fields})

        if event.moment in ("said", "stop") and event.host == "Claude Code":
            from capgate_kg.adapters.hook.transcripts import unrefused

            about["unrefused"] = unrefused(event.transcript)
        if event.moment not in ("before", "preview"):
            is_relayed = event.moment == "said" and event.content is None
            return ask(event.moment, tool=event.tool, content=event.content, relayed=is_relayed)
        calls, own = translated(event), self.own_files()
        if self.guards_service:
            from capgate_kg.adapters.hook.service_files import touches_service

            forms = [event, *(call for call in calls if call is not event)]
            if any(touches_service(call, own) for call in forms):
                return Reply("deny", _SERVICE_FILE if event.moment == "before" else "deny", "deny")

        def may_read(path: str, facts: dict[str, Any]) -> bool:
            read = {"tool": "Read", "args": {"file_path": path}, "facts": self._with(facts)}
            return ask("preview", calls=[read]).reason == "allow"

        def described(call: Event) -> dict[str, Any]:
            workplace = Workplace(project, own) if project else None
            facts = None if self.facts is None else self._with(facts_of(call, workplace, may_read))
            return {"tool": call.tool, "args": call.args, "facts": facts}

        return ask(
            event.moment,
            calls=list(map(described, calls)),
            unprompted=event.why_unprompted(self.ask_in),
            private=event.prompts_privately,
        )

    def _with(self, facts: Mapping[str, Any]) -> dict[str, Any]:
        return {**(self.facts or {}), **facts}


def repository_of(folder: str) -> str:
    """The nearest folder with a .git, short of the home folder, or else `folder` itself."""
    home = os.path.realpath(Path.home())
    for each in (Path(folder), *Path(folder).parents):
        if lies_in(home, os.path.realpath(each)):
            break
        if (each / ".git").exists():
            return str(each)
    return folder


def _digest(event: Event) -> str:
    args = {} if event.tool in _ANSWERED_IN_PLACE else event.args
    return sha256(json.dumps([event.tool, args], sort_keys=True, default=str).encode()).hexdigest()


def _target(project: str | None) -> str:
    """What held calls belong to. Two machines can have projects at one path."""
    name = f"{os.uname().nodename}:{os.path.realpath(project or '.')}"
    return name if len(name) <= _LONGEST_TARGET else sha256(os.fsencode(name)).hexdigest()
