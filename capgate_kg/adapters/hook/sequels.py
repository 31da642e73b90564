"""What the events around a call tell: the user's words, a yes or a no, and how the call ended."""

from contextlib import suppress
from typing import Any

from capgate_kg.adapters.hook.notices import Notice
from capgate_kg.errors import AlreadyEnded, UnknownId
from capgate_kg.gate import Gate
from capgate_kg.ledger import running
from capgate_kg.syntax.paths import UNKNOWN
from capgate_kg.text import shorten


def names_in(notice: Notice) -> tuple[str, str | None, str]:
    """The session, the host's id for the call if it gives one, and a digest of its input."""
    return notice["session"], notice.get("call"), notice.get("input", "")


def follow(gate: Gate, agent: str, notice: Notice) -> str:
    """Gives a warning for the user, if there is cause for one."""
    moment, ledger, (session, call_id, digest) = notice["moment"], gate.ledger, names_in(notice)
    if moment in ("succeeded", "failed"):
        return _ran(gate, agent, notice)
    if moment == "prompted":
        running.note_prompt(ledger, session, digest)
    elif moment == "refused":
        _release(gate, running.take(ledger, session, call_id, digest)[0])
    elif moment == "start":
        # If the host was killed, a call may have run with no word of it. Its charge stands.
        if notice.get("content") != "compact":
            running.take_unanswered(ledger, session)
        if notice.get("content") in ("resume", "fork", "compact"):
            from capgate_kg.enforce.conversation import Conversation

            Conversation(session, has_past=True).enter(gate, session)
    elif not notice.get("subagent"):
        # No event says that the user answered no. But the turn is over, and the call has not run.
        for call in running.take_unanswered(ledger, session, notice.get("unrefused", ())):
            _release(gate, call)
        if moment == "said" and not notice.get("relayed"):
            gate.tell(session, notice.get("content"))
    return ""


def _release(gate: Gate, call: running.RunningCall | None) -> None:
    for admit_id, _ in call.admits if call else ():
        with suppress(AlreadyEnded, UnknownId):
            gate.release(admit_id)


def _ran(gate: Gate, agent: str, notice: Notice) -> str:
    call, is_as_judged = running.take(gate.ledger, *names_in(notice))
    tool = shorten(notice.get("tool") or "A tool")
    if call is None:
        why = "ran, and the gate had not admitted it with that input"
        running.log_stray(gate.ledger, agent, tool, why, notice["session"])
        return f"capgate-kg: {tool} {why}."
    why = "ran with other input than the gate judged"
    for admit_id, is_awaited in call.admits:
        if not is_as_judged:
            running.log(gate.ledger, "mismatch", admit_id, why)
        elif call.is_asked:
            running.log(gate.ledger, "approval", admit_id, "answered yes at the host's prompt")
        if is_awaited:
            result = _result(notice) if is_as_judged else UNKNOWN
            with suppress(AlreadyEnded, UnknownId):
                gate.record(admit_id, result, failed=notice["moment"] == "failed")
    return "" if is_as_judged else f"capgate-kg: {tool} {why}. Another hook may have changed it."


def _result(notice: Notice) -> Any:
    from capgate_kg.adapters import results

    content = notice.get("content", UNKNOWN)
    if not notice.get("tool", "").startswith("mcp__"):
        return content
    if isinstance(content, dict):
        return results.of_mcp(content)
    return results.of_blocks(content) if isinstance(content, list) else results.of_output(content)
