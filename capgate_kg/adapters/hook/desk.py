"""The hook's half that runs beside the gate: it admits the calls of a notice, and words a reply."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from capgate_kg.adapters.hook import sequels
from capgate_kg.adapters.hook.notices import DESCRIBED, Notice, Reply
from capgate_kg.admission.calls import SESSION
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.gate import Gate
from capgate_kg.ledger import running
from capgate_kg.text import printable

_Call = Mapping[str, Any]


class Desk(NamedTuple):
    """`approver` answers the host's prompts. Only one who `is_trusted` is told a rule's values."""

    gate: Gate
    agent: str
    acting_for: str | None = None
    approver: str | None = None
    is_trusted: bool = True
    follows: bool = True  # Whether the host may say how its calls ended.
    options: str | None = None  # What names the policy and the ledger on a command line.
    facts_from: Callable[..., Any] | None = None  # The operator's `FactsService.about`.

    def answer(self, notice: Notice) -> Reply:
        """Raises whatever kept the gate from answering."""
        self.gate.ledger.expect_writes()
        if notice["moment"] == "before":
            return self._admit(notice)
        if notice["moment"] == "preview":
            desk = self._replace(gate=getattr(self.gate, "gate", self.gate))  # Not its observer.
            outcomes = _sound([desk._preview(notice, call) for call in notice["calls"]])
            verdicts = (outcome.verdict for outcome in outcomes)
            return Reply("deny", max(verdicts, key=("allow", "escalate", "deny").index))
        if self.follows and notice.get("session"):
            return Reply("pass", sequels.follow(self.gate, self.agent, notice))
        return Reply()

    def _admit(self, notice: Notice) -> Reply:
        calls, unprompted = notice["calls"], notice.get("unprompted")
        if len(calls) > 1 and self.approver is not None:
            unprompted = unprompted or "for a call that works on several files"
        admitted: list[Outcome] = []
        refused: list[Outcome] = []
        asked = None
        # A call runs whole or not at all, so no part may use up its approval while another waits.
        waiting = self._waiting(notice) if len(calls) > 1 else []
        for call in waiting or calls:
            checkpoint = self._checkpoint(notice, call)
            outcome = checkpoint.admit(call["tool"], call["args"])
            if outcome.may_ask and not unprompted:
                asked, outcome = outcome, checkpoint.approve(outcome, presumed=True)
            (admitted if outcome else refused).append(outcome)
            if refused and not waiting:
                break
        if refused or waiting:
            for outcome in admitted:
                checkpoint.release(outcome)
            return self._refusal(refused, unprompted)
        if self.follows and notice.get("session"):
            ids = [(str(outcome.id), outcome.awaits_record) for outcome in admitted]
            call = running.RunningCall(ids, asked is not None, notice.get("subagent", False))
            running.add(self.gate.ledger, *sequels.names_in(notice), call)
        if asked is None:
            return Reply()
        from capgate_kg.adapters.hook.wording import question

        is_private = self.is_trusted and notice.get("private", False)
        return Reply("ask", question(asked, is_private), "escalate")

    def _waiting(self, notice: Notice) -> list[_Call]:
        """The parts that are denied, or else those that lack an approval."""
        judged = [(call, self._preview(notice, call)) for call in notice["calls"]]
        return [call for call, outcome in judged if outcome.verdict == "deny"] or [
            call
            for call, outcome in judged
            if outcome.verdict == "escalate"
            and outcome.decision is not None
            and not self.gate.is_approved(outcome.decision, _incidentals(call))
        ]

    def _refusal(self, refused: list[Outcome], unprompted: str | None) -> Reply:
        from capgate_kg.adapters.hook.wording import refusal

        lines = [refusal(each, self.approver, self.options) for each in _sound(refused)]
        lines = lines or ["capgate-kg: try the call again."]
        if any(outcome.may_ask for outcome in refused) and unprompted:
            lines.append(printable(f"Nobody is prompted {unprompted}."))
        return Reply("deny", " ".join(lines), refused[0].verdict if refused else "deny")

    def _preview(self, notice: Notice, call: _Call) -> Outcome:
        return self._checkpoint(notice, call).preview(call["tool"], call["args"])

    def _checkpoint(self, notice: Notice, call: _Call) -> Checkpoint:
        facts = call.get("facts")
        if self.facts_from is not None:
            facts = self.facts_from(self.agent, self.acting_for, notice.get("target"), facts)
        return Checkpoint(
            self.gate,
            self.agent,
            acting_for=self.acting_for,
            facts=facts,
            approver=self.approver,
            target=notice.get("target"),
            session=notice.get("session"),
            will_record=self.follows,
            incidentals=_incidentals(call),
        )


def _sound(outcomes: list[Outcome]) -> list[Outcome]:
    for outcome in outcomes:
        if outcome.error is not None:
            raise outcome.error
    return outcomes


def _incidentals(call: _Call) -> tuple[str, ...]:
    """A held call is often repeated in a new session, and with a new caption."""
    return (SESSION, *(["description"] if call["tool"] in DESCRIBED else []))
