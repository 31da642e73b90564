"""Why a call needs a human, in the words of the policy's author wherever there are any."""

from collections.abc import Iterator
from copy import copy
from shlex import quote
from typing import Any

from capgate_kg.conditions.condition import Condition
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fault_words import context_of, findings_of
from capgate_kg.enforce.outcome import Outcome, session_rows, with_reasons
from capgate_kg.syntax import json_text
from capgate_kg.text import printable, shorten

_SUBJECTS = ("command", "file_path", "notebook_path", "url", "path")
_SUBJECT_LENGTH = 200
_EARLIER_ROWS = 3


def question(shown: Outcome, is_private: bool) -> str:
    """For the host's prompt, which shows the whole call itself."""
    assert shown.decision is not None
    reasons = " ".join(_reasons(shown.decision, is_private))
    lines = [f"capgate-kg: {reasons}", f"{shown.agent} asks to run {_call(shown)}"]
    if is_private:
        # The paths that the approver could not tell from the tool's input, such as a link's target.
        facts = shown.facts or {}
        known = (*shown.args.values(), facts.get("project"))
        if hidden := [p for p in facts.get("target", {}).get("paths", ()) if p not in known]:
            lines.append(f"It works at {', '.join(hidden)}")
        rows = [row for row in session_rows(shown.before) if row[1] != "(not kept)"]
        said = [line for label, line in rows if label == "user said"]
        lines += (f"You said: {shorten(line, _SUBJECT_LENGTH)}" for line in said[-_EARLIER_ROWS:])
    return "\n".join(map(printable, lines))


def refusal(outcome: Outcome, approver: str | None, options: str | None) -> str:
    """For the model, which passes it on. `options` are those that `approve` would need here."""
    if outcome.status != "held" or outcome.decision is None:
        return outcome.refusal
    plain, reasons = copy(outcome), " ".join(_reasons(outcome.decision, False))
    plain.decision = with_reasons(outcome.decision.for_agent(), reasons)
    if options is None or approver not in outcome.approvers:
        return plain.refusal
    command = f"capgate-kg approve {outcome.id} --as {quote(approver)} {options}"
    return printable(f"{plain.refusal} The user approves it with: {command}")


def _call(shown: Outcome) -> str:
    args = shown.args
    subject = next((args[key] for key in _SUBJECTS if isinstance(args.get(key), str)), None)
    text = json_text.dumps(args, readable=True) if subject is None else subject
    return f"{shorten(shown.tool)}: {shorten(text, _SUBJECT_LENGTH)}"


def _reasons(decision: Decision, is_private: bool) -> list[str]:
    """A level says only that no rule allows the call, so it is left out beside any other reason."""
    found = dict.fromkeys(_sentences(decision, is_private))
    unlisted = f"No rule lets {decision.agent} make this {shorten(decision.capability)} call alone."
    return [text if text.endswith((".", "!", "?")) else f"{text}." for text in found] or [unlisted]


def _sentences(decision: Decision, is_private: bool) -> Iterator[str]:
    for ruling in decision.rulings:
        context = context_of(ruling.standing, decision.request)
        for fault, finding in zip(
            ruling.faults, findings_of(ruling, decision.request), strict=False
        ):
            parts: Any = fault
            is_guardrail = finding.code == "guardrail"
            conditions = parts[1].when if is_guardrail else parts
            notes = [parts[1].message] if is_guardrail and parts[1].message else []
            for condition in conditions:
                notes += (
                    condition.summary(context).notes if isinstance(condition, Condition) else ()
                )
            if notes:
                yield from notes
            elif finding.code != "level-too-low":
                yield (finding if is_private else finding.for_agent()).message
