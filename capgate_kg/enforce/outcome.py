"""What a checkpoint made of one call, and the words for the model and for the approver."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from capgate_kg.decision.decision import Decision
from capgate_kg.decision.findings import wants_stated_amount
from capgate_kg.errors import RequestError
from capgate_kg.syntax import json_text
from capgate_kg.text import printable, shorten

_ENDED = "ended, so its history is unknown: name a new one, or see capgate-kg sessions renew"
_FORGOTTEN = (
    " This session has ended, so the gate no longer knows what came before. Tell the user that"
    " this will last until they or their operator start a new one."
)
_NAMED_APPROVERS = 10
_shown = partial(json_text.dumps, readable=True)


class Outcome:
    """True only if the call may run now: it is allowed, or an `Observer` has "observed" it.

    `status` is that of the `Admission`, or "failed" if there is none because of `error`. A preview
    has "allowed", "escalated" or "denied". `decision` is the gate's own answer, if it gave one.
    `may_ask` says whether the host may prompt its approver. `approvers`, `agent`, `acting_for` and
    the private copies `args` and `facts` are set for an escalation only.
    """

    def __init__(
        self,
        tool: str,
        status: str,
        decision: Decision | None = None,
        id: str | None = None,
        *,
        reasons: Sequence[str] = (),
        error: Exception | None = None,
        preview: bool = False,
    ) -> None:
        self.tool = tool
        self.status = status
        self.decision = decision
        self.id = id
        self.error = error
        self.may_ask = False
        self.awaits_record = False  # Whether a rule reads how this call ends.
        self.is_forgotten = False  # Whether a rule reads its session, which has ended.
        self.approvers: tuple[str, ...] = ()
        self.agent = ""
        self.acting_for: str | None = None
        self.args: Mapping[str, Any] = {}
        self.facts: Mapping[str, Any] | None = None
        self.before: Mapping[str, Any] | None = None  # Its session, if the host may prompt.
        self._reasons = reasons
        self._preview = preview

    def __bool__(self) -> bool:
        return self.verdict in ("allow", "observed") and not self._preview

    def __repr__(self) -> str:
        return f"<Outcome {self.status}: {'; '.join(self.reasons)}>"

    @property
    def verdict(self) -> str:
        """That of the decision. A failure and a rejection count as deny."""
        return "deny" if self.decision is None else self.decision.verdict

    @property
    def reasons(self) -> Sequence[str]:
        return self._reasons if self.decision is None else self.decision.reasons

    @property
    def refusal(self) -> str:
        """For the model, on one line: why the call did not run, and what could change that."""
        why = self._why() + (_FORGOTTEN if self.is_forgotten else "")
        return printable(f"capgate-kg: {shorten(str(self.tool))} did not run. {why}")

    @property
    def question(self) -> str:
        """For the approver: the whole call, with nothing cut and nothing invisible."""
        serving = "" if self.acting_for is None else f", acting for {self.acting_for},"
        lines = [f"{self.agent}{serving} asks to run {_shown(self.tool)}"]
        lines[0] += " with:" if self.args else " with no arguments."
        lines += (f"  {_shown(name)}: {_shown(value)}" for name, value in self.args.items())
        lines.append(f"It needs approval: {'; '.join(self.reasons)}.")
        lines += (f"{label.capitalize()}: {line}" for label, line in session_rows(self.before))
        return "\n".join(map(printable, lines))

    def _why(self) -> str:
        if self.status == "failed":
            if isinstance(self.error, RequestError):
                return f"The call is malformed: {self.error}."
            # The error's own words may hold the host's paths and secrets.
            return f"The gate could not judge it ({type(self.error).__name__}). Tell the user."
        told = self._reasons if self.decision is None else self.decision.for_agent().reasons
        reasons = "; ".join(told).rstrip(".")
        if self.status == "rejected":
            request = "It" if self.id is None else f"Request {self.id}"
            return f"{request} was {reasons}. Do not try it again."
        if self.verdict != "escalate":
            return f"It is denied: {reasons}. No approval can change that."
        who = "Nobody in this policy can approve it."
        if self.approvers:
            more = len(self.approvers) - _NAMED_APPROVERS
            names = ", ".join(self.approvers[:_NAMED_APPROVERS])
            who = f"Who can approve: {names}{f' and {more} more' if more > 0 else ''}."
        text = f"It needs approval: {reasons}. {who}"
        if self.decision is not None and wants_stated_amount(self.decision.findings):
            text += " (To read an amount from the arguments, a policy needs cg:amountFrom.)"
        if self.status == "held":
            text += f" It is held as request {self.id}."
            if self.approvers:
                text += " Tell the user, and once it is approved, make exactly the same call again."
        return text


def session_rows(overview: Mapping[str, Any] | None) -> list[tuple[str, str]]:
    """A label and a line for each thing that the user said and the agent did, for a person."""
    if overview is None:
        return []
    rows = [
        ("user said", "(not kept)" if text is None else _shown(text)) for text in overview["said"]
    ]
    if overview["status"] == "ended":
        rows.insert(0, ("session", _ENDED))
    if more := overview["calls"] - len(overview["earlier"]):
        rows.append(("earlier", f"({more:,} more before these)"))
    for call in overview["earlier"]:
        line = " ".join(filter(None, (call["capability"], call["args"])))
        ending = " ".join(filter(None, (call["status"], call["result"])))
        rows.append(("earlier", f"{line}: {ending}" if ending else line))
    return rows


def with_reasons(decision: Decision, *reasons: str) -> Decision:
    return decision.from_dict({**decision.received, "reasons": list(reasons)}, decision.request)
