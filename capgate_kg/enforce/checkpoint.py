"""What every adapter does around a tool call, so that each has only to translate.

    outcome = checkpoint.admit(tool, args)
    if outcome.may_ask:  # Show `outcome.question` in the host's own prompt.
        outcome = checkpoint.approve(outcome) if yes else checkpoint.reject(outcome.id, tool)
    return run(tool, args) if outcome else tool_error(outcome.refusal)

A host that pauses and comes back later keeps `outcome.id`, and calls `resume` or `reject`.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from typing import Any, TypeAlias

from capgate_kg.decision.values import snapshot
from capgate_kg.enforce.gatekeeper import AnyGate, Gatekeeper, Values
from capgate_kg.enforce.outcome import Outcome, with_reasons
from capgate_kg.enforce.witness import SessionWitness
from capgate_kg.errors import AlreadyEnded, ApprovalError, RequestError, UnknownId
from capgate_kg.text import shorten

Facts: TypeAlias = Values | Callable[[str, Values], Values | None] | None

_PREVIEWS = {"allow": "allowed", "escalate": "escalated", "deny": "denied", "observed": "observed"}
_REASON_LENGTH = 1000
_SHOWN_BEFORE = 10
_AMOUNT_UNREAD = {"amount-missing", "amount-invalid", "unit-mismatch"}
_identity = attrgetter("agent", "capability", "args", "acting_for", "target", "session")


class Checkpoint(SessionWitness):
    """A gate, bound to what the host knows and the model cannot change.

    No step raises an `Exception`: a failure gives a false `Outcome` that carries it as `error`.
    Every step can block on the ledger, so async hosts run them in a thread.
    """

    def __init__(
        self,
        gate: AnyGate,
        agent: str,
        *,
        acting_for: str | None = None,
        facts: Facts = None,
        approver: str | None = None,
        amount: str | None = None,
        target: str | None = None,
        session: str | Callable[[], str | None] | None = None,
        will_record: bool = True,
        incidentals: Sequence[str] = (),
    ) -> None:
        """`gate` may be a function that gives the gate in force, as `lambda: live.current`.

        `facts` may be a function of the tool's name and arguments. `approver` is the human who
        answers the host's prompts. Through a remote gate nobody is prompted: the token that admits
        calls cannot approve them. `amount` names the argument that is the request's amount.
        `target` names where the calls run, so that an approval serves there alone.
        `session` names the conversation, and may be a function that gives the name. A host that
        never calls `record` sets `will_record` to false. `incidentals` are for `Gate.admit`.
        """
        super().__init__(gate, session, will_record)
        self.agent = agent
        self.acting_for = acting_for
        self.facts = facts
        self.approver = approver
        self.amount = amount
        self.target = target
        self._incidentals = {"incidentals": incidentals} if incidentals else {}

    def admit(self, tool: str, args: Values) -> Outcome:
        """Decide a call that is about to run. If the outcome is true, it has been charged."""
        outcome = self._judge(tool, args, self.facts, record=True)
        # A presumed approval stands for one prompt, which this call did not get. Judging the call
        # has used it up, so the loop ends.
        while getattr(outcome.decision, "presumed", False):
            self.release(outcome)
            outcome = self._judge(tool, args, self.facts, record=True)
        return outcome

    def preview(self, tool: str, args: Values) -> Outcome:
        """Write nothing, and see no earlier answer. Never true: read `verdict` and `may_ask`."""
        return self._judge(tool, args, self.facts, record=False)

    def approve(
        self, shown: Outcome, reason: str | None = None, *, presumed: bool = False
    ) -> Outcome:
        """The approver said yes to the call that `admit` has just held: admit that call again.

        `presumed` is for a host that will prompt, and cannot see the answer. After a pause, in
        which arguments or facts may have changed, use `resume`.
        """
        if not shown.may_ask or shown.id is None:
            return shown
        was_refused = False
        try:
            if answering := self._answering(self.gate):
                gate, approver = answering
                with suppress(AlreadyEnded):  # It was answered elsewhere, and `admit` says how.
                    gate.approve(shown.id, approver, reason, presumed)
        except ApprovalError:
            was_refused = True
        except Exception as error:  # noqa: BLE001 - Whatever failed, the call must not run.
            return Outcome(shown.tool, "failed", error=error)
        outcome = self._judge(shown.tool, shown.args, shown.facts, record=True)
        if outcome.id == shown.id:
            outcome.may_ask = False  # If this yes was not enough, another would not be.
        if was_refused and outcome.decision is not None and outcome.status == "held":
            # The error's own words are for humans: they can quote facts.
            why = f"the yes of {self.approver} could not be taken"
            if outcome.decision.codes & _AMOUNT_UNREAD:
                why += ", because the amount cannot be read: an approver must state it"
            outcome.decision = with_reasons(outcome.decision, *outcome.reasons, why)
        return outcome

    def repeat(self, earlier: Outcome, tool: str, args: Values) -> Outcome:
        """Another attempt at a call that was charged and did not finish, such as a retry.

        Its charge and its approval still serve, if it is the same call and nothing new stands in
        its way. The host must be sure that the model has not made the call a second time.
        """
        then, now = earlier.decision, self.preview(tool, args).decision
        if then is None or now is None or then.policy != now.policy:
            return self.admit(tool, args)
        is_as_before = (
            now.verdict == "escalate"
            and now.request.facts == then.request.facts
            # Its own charge now counts against it.
            and (earlier.status == "approved" or now.codes == {"over-budget"})
        )
        if _identity(now.request) == _identity(then.request) and (now or is_as_before):
            return earlier
        return self.admit(tool, args)

    def resume(
        self, shown_id: str | None, tool: str, args: Values, reason: str | None = None
    ) -> Outcome:
        """The approver said yes to request `shown_id`, and this call is now about to run.

        The yes counts only if this is that very call. Edited arguments are judged afresh, and the
        call that was shown stays unapproved.
        """
        outcome = self.admit(tool, args)
        return self.approve(outcome, reason) if outcome.id == shown_id else outcome

    def reject(self, shown_id: str | None, tool: str, reason: str | None = None) -> Outcome:
        """The approver said no. The outcome is false, whatever the policy has come to say."""
        failure = None
        # The ledger refuses a long reason, and the rejection must not be lost with it.
        reason = None if reason is None else shorten(str(reason), _REASON_LENGTH)
        try:
            if shown_id is not None and (answering := self._answering(self.gate)):
                gate, approver = answering
                with suppress(ApprovalError):
                    gate.reject(shown_id, approver, reason)
        except Exception as error:  # noqa: BLE001
            failure = error
        words = f"rejected by {self.approver or 'the user'}{f': {reason}' if reason else ''}"
        return Outcome(tool, "rejected", id=shown_id, reasons=(words,), error=failure)

    def release(self, admitted: Outcome) -> bool:
        """Give back the charges of a call that provably never ran. False if they stand."""
        if not admitted or admitted.id is None:
            return False
        try:
            self.gate.release(admitted.id)
        except Exception:  # noqa: BLE001 - A charge that stands errs on the safe side.
            return False
        return True

    def _answering(self, gate: Gatekeeper) -> tuple[Any, str] | None:
        return (gate, self.approver) if gate.is_local and self.approver is not None else None

    def _judge(self, tool: str, args: Values, facts: Facts, record: bool) -> Outcome:
        try:
            if not isinstance(args, Mapping):
                raise RequestError(f"args must be a JSON object, not {type(args).__name__}")
            gate: Any = self.gate
            known = facts(tool, args) if callable(facts) else facts
            call: dict[str, Any] = {"args": args, "facts": known, "acting_for": self.acting_for}
            call["target"] = self.target
            call |= self._in_session(gate, record)
            if self.amount is not None:
                call["amount"] = args.get(self.amount)
            if record:
                admission = gate.admit(self.agent, tool, **call, **self._incidentals)
                outcome = Outcome(tool, admission.status, admission, admission.id)
                outcome.awaits_record = "session" in call and gate.awaits(admission)
            else:
                answer = gate.authorize(self.agent, tool, **call)
                outcome = Outcome(tool, _PREVIEWS[answer.verdict], answer, preview=True)
            if outcome.verdict in ("escalate", "deny") and "session" in call and gate.is_local:
                outcome.is_forgotten = gate.has_forgotten(call["session"], tool)
            if outcome.verdict == "escalate":
                outcome.approvers = tuple(each["name"] for each in gate.approvers(outcome.decision))
                outcome.args = snapshot("args", args)
                outcome.facts = None if known is None else snapshot("facts", known)
                outcome.agent, outcome.acting_for = self.agent, self.acting_for
                outcome.may_ask = (
                    outcome.status != "not-held"
                    and self._answering(gate) is not None
                    and self.approver in outcome.approvers
                    and gate.may_prompt(outcome.decision, self.approver)
                )
                if outcome.may_ask and "session" in call:
                    with suppress(UnknownId):  # This is its first call.
                        outcome.before = gate.session(call["session"], _SHOWN_BEFORE)
        except Exception as error:  # noqa: BLE001
            return Outcome(tool, "failed", error=error)
        return outcome
