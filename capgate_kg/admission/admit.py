"""The rules of `admit`, the same on every database."""

from collections.abc import Collection
from copy import copy
from time import time_ns
from typing import Any

from capgate_kg.admission.calls import Call, Calls
from capgate_kg.admission.open_books import OpenBooks
from capgate_kg.admission.owners import is_ours
from capgate_kg.decision.admission import Admission
from capgate_kg.decision.budgets import Charge, EmptyBooks
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.credentials import masked
from capgate_kg.ledger.database import Overtaken
from capgate_kg.ledger.held import HeldCall
from capgate_kg.ledger.redaction import findings_kept, values_read
from capgate_kg.ledger.transaction import Transaction, seq_of, stamp
from capgate_kg.syntax import json_text
from capgate_kg.syntax.times import SECOND

MAX_HELD_BYTES = 8 * 2**20
"""Of all the calls that one agent has waiting, as JSON."""


class _Unspent(EmptyBooks):
    """Books with their sessions, and with nothing spent, lent or suspended."""

    def __init__(self, books: Any) -> None:
        self.history = books.history


class Admitter:
    def __init__(self, engine: Engine, ledger: Ledger) -> None:
        self._engine = engine
        self._ledger = ledger
        self._calls = Calls(engine)

    def is_approved(self, request: Request, incidentals: Collection[str]) -> bool:
        call = self._calls.of(request, incidentals)
        with self._ledger.reading() as transaction:
            earlier = call.earlier(transaction)
        return earlier is not None and earlier.status == "approved"

    def admit(
        self, request: Request, will_record: bool = True, incidentals: Collection[str] = ()
    ) -> Admission:
        call, body, joining = self._calls.of(request, incidentals), None, None
        if request.session is not None:
            from capgate_kg.admission.sessions.writing import Joining

            joining = Joining(self._engine, request, call.owner, will_record)
        values = self._values(request)  # Masking them can load the scanner, which is slow.
        is_tentative = True
        while True:
            try:
                with self._ledger.writing(is_tentative) as transaction:
                    request.at = time_ns()
                    held.expire(transaction)
                    spending = OpenBooks(transaction)
                    decision = self._engine.decide(request, spending)
                    earlier = call.earlier(transaction)
                    admission, charges = self._answer(transaction, call, decision, earlier, body)
                    if admission is not None:
                        entry = self._entry(transaction, call, admission, values)
                        if charges:
                            entry["charges"] = [spending.charge(charge) for charge in charges]
                            entry["clock"] = str(transaction.now)
                        transaction.append("admit", entry)
                        if joining is not None and admission:
                            joining.join(transaction, self._ledger)
                        notice, was_held = None, earlier is not None and earlier.status == "held"
                        if self._ledger.webhook and admission.status == "held" and not was_held:
                            from capgate_kg.admission.announcing import Announcement

                            notice = Announcement(self._ledger, transaction, admission, call.target)
                        break
            except Overtaken:
                is_tentative = False
            else:  # Slow work, so the lock is let go and the call rejudged.
                body, is_tentative = self._body(decision), False
        if (call_id := transaction.committed_id(admission.id)) != admission.id:
            admission = _settled(decision, call_id)
        if notice is not None:
            notice.send(self._engine)
        return admission

    def _answer(
        self,
        transaction: Transaction,
        call: Call,
        decision: Decision,
        earlier: HeldCall | None,
        body: str | None,
    ) -> tuple[Admission | None, list[Charge]]:
        """No admission for a call that must be held, and has no body yet."""
        if earlier is None and decision.verdict != "escalate":
            return _settled(decision, transaction.new_id()), decision.charges() if decision else []
        transaction.require_lock()
        if earlier is not None:
            return self._resume(transaction, call, decision, earlier)
        return self._hold(transaction, call, decision, body) if body else None, []

    def _resume(
        self, transaction: Transaction, call: Call, decision: Decision, earlier: HeldCall
    ) -> tuple[Admission | None, list[Charge]]:
        """A call that was held before, and what it costs if it may run now."""
        admission, charges = _settled(decision, earlier.id), decision.charges() if decision else []
        is_escalated = decision.verdict == "escalate"
        if earlier.status != "rejected" and earlier.digest != call.digest(transaction):
            # From format 1. It now gets a policy and a target, which its approver will be shown.
            earlier = earlier._replace(
                digest=call.digest(transaction),
                owner=call.owner,
                subject=call.subject(transaction, admission),
                facts_read=[path.text for path in call.fact_paths],
            ).saved(transaction)
        if is_escalated and earlier.status == "held":
            return Admission(decision, earlier.id, "held"), []
        if is_escalated or (earlier.status == "rejected" and "suspended" not in decision.codes):
            books = OpenBooks(transaction)
            admission, charges, votes = call.answered(decision, earlier, books, transaction.clock)
            earlier = earlier._replace(votes=votes)
            if admission.status == "held":
                earlier.moved(transaction, "held", self._hold_time)
                return admission, []
        if earlier.status != "rejected":
            earlier._replace(last_admit=transaction.seq + 1).moved(
                transaction, "used" if is_escalated else "allowed" if decision else "denied"
            )
        return admission, charges

    def _hold(
        self, transaction: Transaction, call: Call, decision: Decision, body: str
    ) -> Admission:
        from capgate_kg.ledger.waiting import Shelf

        agent, cap, call_id = call.request.agent, self._ledger.max_held, transaction.new_id()
        tallies = Shelf("held", agent).tallies(transaction)
        ours = [each for each in tallies if is_ours(self._engine, agent, each.owner)]
        room = f"the {MAX_HELD_BYTES >> 20} MiB that {agent} may have waiting"
        if len(body) > MAX_HELD_BYTES:
            why = f"it is larger than {room}"
        elif sum(each.calls for each in ours) >= cap:
            why = f"{agent} already has {cap} waiting, the most allowed"
            why += "; ask again when some are answered"
        elif sum(each.size for each in ours) + len(body) > MAX_HELD_BYTES:
            why = f"it would go over {room}; ask again when some calls are answered"
        else:
            admission = Admission(decision, call_id, "held")
            HeldCall(
                seq=seq_of(call_id),
                status="held",
                expires=held.expiry(transaction, self._hold_time),
                digest=call.digest(transaction),
                owner=call.owner,
                subject=call.subject(transaction, admission),
                facts_read=[path.text for path in call.fact_paths],
                held_at=stamp(transaction.clock.wall),
                votes=[],
                last_admit=seq_of(call_id),
            ).insert(transaction, body)
            return admission
        return Admission(decision, call_id, "not-held", reason=f"this call was not held: {why}")

    def _body(self, decision: Decision) -> str:
        """The JSON of a `held.Body`."""
        request, shown = decision.request, copy(decision.request)
        if len(exact := json_text.dumps(request.to_dict())) > MAX_HELD_BYTES:
            return exact  # It will not be held, so it is not worth masking.
        shown.args, shown.facts, shown.target = masked([shown.args, shown.facts, shown.target])
        body: dict[str, Any] = {"request": shown.to_dict()}
        if json_text.dumps(body["request"]) != exact:
            poll = self._engine.poll(request, _Unspent(self._engine.books))
            cohorts = [cohort for cohort in poll.cohorts() if cohort.voice.ways]
            able = [human["name"] for human in poll.ranked(cohorts)]
            ways = {name: list(voice.ways) for names, voice in cohorts for name in names}
            body |= {"policy": decision.policy, "able": able, "ways": ways}
            decision = Decision(decision.verdict, decision.rulings, shown, decision.policy)
        if graph_read := self._engine.values_read(request):
            body["graph_read"] = sorted(graph_read)
        body["findings"] = masked([finding.to_dict() for finding in decision.findings])
        return json_text.dumps(body)

    @property
    def _hold_time(self) -> int:
        return int(self._ledger.hold_seconds * SECOND)

    def _entry(
        self,
        transaction: Transaction,
        call: Call,
        admission: Admission,
        values: dict[str, list[str]],
    ) -> dict[str, Any]:
        request = call.request
        entry: dict[str, Any] = call.subject(transaction, admission)
        entry["decision"] = admission.verdict
        entry["status"] = "asked" if admission.presumed else admission.status
        entry["policy"] = admission.policy
        if request.session is not None:
            entry["session"] = request.session
        if call.owner:
            entry["owner"] = call.owner
        if (grant := admission.rulings[0].grant) is not None:
            entry["grant"] = grant.capability.iri
        if admission.approver is not None:
            entry["approver"] = admission.approver
            values = self._values(request, admission.approver, *admission.approved_by)
        if admission.approved_by:
            entry["approvers"] = list(admission.approved_by)
        if admission.reason is not None:
            entry["reason"] = admission.reason
        if not admission:
            entry["findings"] = findings_kept(admission.findings)
        if values:
            entry["values"] = values
        return entry

    def _values(self, request: Request, *approver: str) -> dict[str, list[str]]:
        names = request.agent, request.acting_for, *approver
        return values_read(request, self._calls.paths(request.capability, *names))


def _settled(decision: Decision, call_id: str) -> Admission:
    return Admission(decision, call_id, "allowed" if decision else "denied")
