"""An event, put to a checkpoint, and the reply in its host's own form."""

from collections.abc import Collection, Mapping
from copy import copy
from typing import Any, Literal, NamedTuple

from capgate_kg.adapters.hook.events import EVENT, Event, Host
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.text import printable


class Reply(NamedTuple):
    decision: Literal["ask", "deny"]
    reason: str

    def to_dict(self, host: Host) -> dict[str, Any]:
        answer = {"permissionDecision": self.decision, "permissionDecisionReason": self.reason}
        cursor = dict.fromkeys(("user_message", "agent_message"), self.reason)
        own_forms: dict[Host, Mapping[str, str]] = {
            "Copilot": answer,
            "Cursor": {"permission": self.decision, **cursor},
            "Gemini": {"decision": self.decision, "reason": self.reason},
        }
        nested = {"hookEventName": EVENT, **answer}
        return {"hookSpecificOutput": nested, **own_forms.get(host, {})}


def answer(checkpoint: Checkpoint, event: Event, ask_in: Collection[str] = ()) -> Reply | None:
    """None for an allowed call, which leaves the host's own prompts in place.

    Raises whatever kept the gate from answering.
    """
    outcome, unasked = checkpoint.admit(event.tool, event.args), ""
    if outcome.may_ask and (where := event.why_unprompted(ask_in)):
        unasked = printable(f" Nobody is prompted {where}.")
    elif outcome.may_ask:
        shown, outcome = outcome, checkpoint.approve(outcome, presumed=True)
        if outcome:
            return Reply("ask", _question(shown, event))
    if outcome.error is not None:
        raise outcome.error
    return None if outcome else Reply("deny", outcome.refusal + unasked)


def _question(shown: Outcome, event: Event) -> str:
    if not event.prompts_privately:
        guarded = copy(shown)
        guarded.decision = None if shown.decision is None else shown.decision.for_agent()
        return guarded.question
    # The paths that the approver could not tell from the tool's input, such as a link's target.
    paths = (shown.facts or {}).get("target", {}).get("paths", ())
    hidden = ", ".join(path for path in paths if path not in event.args.values())
    return shown.question + (f"\nIt works at {printable(hidden)}" if hidden else "")
