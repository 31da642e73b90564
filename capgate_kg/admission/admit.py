"""The rules of `admit`, the same on every database."""

from functools import lru_cache
from time import time_ns
from typing import Any

from capgate_kg.decision.admission import Admission
from capgate_kg.decision.budgets import Books, Charge
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.findings import quantity
from capgate_kg.decision.request import Request
from capgate_kg.errors import LedgerError
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.digests import call_digest, facts_digest, with_facts
from capgate_kg.ledger.held import HeldCall
from capgate_kg.ledger.redaction import findings_kept, values_read
from capgate_kg.ledger.spending import Spending
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.syntax.numbers import Number, spell
from capgate_kg.syntax.paths import Path, parse_path
from capgate_kg.text import printable, shorten

_NAMED_APPROVERS = 10


class Admitter:
    def __init__(self, engine: Engine, ledger: Ledger) -> None:
        self._engine = engine
        self._ledger = ledger
        self._answers = Answers(engine)

    def admit(self, request: Request) -> Admission:
        # Whatever needs no lock comes first. That includes the graph's rows, which are memoised.
        self._answers.paths(request.capability, request.agent, request.acting_for)
        call = call_digest(request)
        facts = facts_digest(request, self._answers.fact_paths(request)) if request.facts else ""
        with self._ledger.writing() as transaction:
            request.at = time_ns()
            held.expire(transaction)
            call = transaction.salted(call)
            admission, is_new = self._admit(transaction, request, call, with_facts(call, facts))
        if is_new and self._ledger.webhook:
            self._announce(admission, self._ledger.webhook)
        return admission

    def _admit(
        self, transaction: Transaction, request: Request, call: str, digest: str
    ) -> tuple[Admission, bool]:
        """The admission, and whether it has just been held."""
        spending = Spending(transaction)
        decision = self._engine.decide(request, spending)
        earlier = self._answers.earlier(transaction, request, call)
        was_waiting = earlier is not None and earlier.status == "held"
        charges = decision.charges() if decision else []
        if earlier is not None:
            admission, charges = self._resume(transaction, spending, decision, earlier)
        elif decision.verdict == "escalate":
            admission = self._hold(transaction, decision, call, digest)
        else:
            admission = Admission(
                decision, transaction.new_id(), "allowed" if decision else "denied"
            )
        entry = self._entry(admission, digest)
        if charges:
            entry["charges"] = [spending.charge(charge) for charge in charges]
            entry["clock"] = str(transaction.now)
        transaction.append("admit", entry)
        return admission, admission.status == "held" and not was_waiting

    def _resume(
        self, transaction: Transaction, spending: Spending, decision: Decision, earlier: HeldCall
    ) -> tuple[Admission, list[Charge]]:
        """A call that was held before, and what it costs if it may run now."""
        is_stale = earlier.status == "approved" and not earlier.is_in_date(transaction)
        if not is_stale and (answered := self._answers.apply(decision, earlier, spending)):
            admission, charges = answered
        elif decision.verdict != "escalate":
            admission = Admission(decision, earlier.id, "allowed" if decision else "denied")
            charges = decision.charges() if decision else []
        elif earlier.status == "held":
            return Admission(decision, earlier.id, "held"), []
        else:
            why = "but the clock has jumped since" if is_stale else "but can no longer make it"
            return self._hold_again(transaction, decision, earlier, why), []
        if admission.status != "rejected":
            earlier.record["last_admit"] = transaction.seq + 1
            earlier.move(
                transaction, "used" if admission.status == "approved" else admission.status
            )
        return admission, charges

    def _hold_again(
        self, transaction: Transaction, decision: Decision, earlier: HeldCall, why: str
    ) -> Admission:
        """Void an approval. The request keeps its id."""
        reason = f"{earlier.record.pop('answer')['approver']} approved this call, {why}"
        earlier.move(transaction, "held", self._ledger.hold_seconds)
        return Admission(decision, earlier.id, "held", reason=reason)

    def _hold(
        self, transaction: Transaction, decision: Decision, call: str, digest: str
    ) -> Admission:
        request, cap = decision.request, self._ledger.max_held
        if held.count_waiting(transaction, request.agent) >= cap:
            reason = (
                f"this call was not held: {request.agent} already has {cap} waiting, the most "
                "allowed; ask again when some are answered"
            )
            return Admission(decision, transaction.new_id(), "not-held", reason=reason)
        admission = Admission(decision, transaction.new_id(), "held")
        paths = self._answers.fact_paths(request)
        record = {**_subject(admission, digest), "facts_read": [path.text for path in paths]}
        findings = [finding.to_dict() for finding in decision.findings]
        held.hold(transaction, record, call, request, findings, self._ledger.hold_seconds)
        return admission

    def _entry(self, admission: Admission, digest: str) -> dict[str, Any]:
        request, entry = admission.request, _subject(admission, digest)
        entry["decision"] = admission.verdict
        entry["status"] = "asked" if admission.presumed else admission.status
        entry["policy"] = admission.policy
        if (grant := admission.rulings[0].grant) is not None:
            entry["grant"] = grant.capability.iri
        judged = [request.agent, request.acting_for]
        if admission.approver is not None:
            entry["approver"] = admission.approver
            judged.append(admission.approver)
        if admission.reason is not None:
            entry["reason"] = admission.reason
        if not admission:
            entry["findings"] = findings_kept(admission.findings)
        if values := values_read(request, self._answers.paths(request.capability, *judged)):
            entry["values"] = values
        return entry

    def _announce(self, admission: Admission, webhook: str) -> None:
        from capgate_kg.ledger.notifier import notify

        amount, unit = _counted(admission)
        text = f"{shorten(admission.agent)} asks to run {shorten(admission.capability)}"
        if amount is not None:
            text += f" for {quantity(amount, unit and shorten(unit))}"
        text += f". Held as {admission.id}: {', '.join(sorted(admission.codes))}."
        try:
            names = [each["name"] for each in self._engine.approvers(admission)][:_NAMED_APPROVERS]
            text += f" Can approve: {printable(', '.join(names)) or 'nobody'}."
        except LedgerError:
            pass  # The call is held already, and its caller must hear so.
        notify(webhook, text)


def _counted(decision: Decision) -> tuple[Number | None, str | None]:
    """The amount that was judged, which may come from the arguments, and its unit."""
    request, ruling = decision.request, decision.rulings[0]
    amount = request.amount if ruling.amount is None else ruling.amount
    return amount, request.unit or (ruling.grant.capability.unit if ruling.grant else None)


def _subject(admission: Admission, digest: str) -> dict[str, Any]:
    request = admission.request
    subject = {"id": admission.id, "agent": request.agent, "capability": request.capability}
    if request.acting_for is not None:
        subject["acting_for"] = request.acting_for
    amount, unit = _counted(admission)
    if amount is not None:
        subject["amount"] = spell(amount)
        if unit is not None:
            subject["unit"] = unit
    subject["call"] = digest
    return subject


_MEMO_SIZE = 4096


class Answers:
    """Only reads, so that `plan` foresees by the same rules that `admit` acts on."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.paths = lru_cache(_MEMO_SIZE)(self._read_paths)
        self._fact_paths = lru_cache(_MEMO_SIZE)(self._read_fact_paths)

    def fact_paths(self, request: Request) -> list[Path]:
        """The facts that make a call what it is: also those that only an approver's rules read."""
        return self._fact_paths(request.capability, request.agent, request.acting_for)

    def earlier(self, transaction: Transaction, request: Request, call: str) -> HeldCall | None:
        """The open request for this very call. A rejection comes before any other."""
        same = []
        for each in held.open_for(transaction, call):
            # By the facts that were read then, so that no edit to the policy lifts a rejection.
            facts = facts_digest(request, map(parse_path, each.record["facts_read"]))
            if each.record["call"] == with_facts(call, facts):
                if each.status == "rejected":
                    return each
                same.append(each)
        for each in sorted(same, key=lambda each: each.status != "approved"):
            read = each.record["facts_read"]
            since = [path for path in self.fact_paths(request) if path.text not in read]
            if not since or facts_digest(request, since) == facts_digest(
                each.arguments(transaction)[0], since
            ):
                return each
        return None

    def apply(
        self, decision: Decision, earlier: HeldCall, books: Books
    ) -> tuple[Admission, list[Charge]] | None:
        """The call as rejected or approved, and its cost. None if no answer changes the verdict.

        Whether an approval is in date is for the caller to check.
        """
        if earlier.status == "held":
            return None
        answer = earlier.record["answer"]
        by, reason = answer["approver"], answer["reason"]
        if earlier.status == "rejected":
            return Admission(decision, earlier.id, "rejected", by, reason), []
        if decision.verdict == "escalate" and (
            theirs := self._engine.as_approver(decision.request, by, books)
        ):
            admission = Admission(decision, earlier.id, "approved", by, reason, answer["presumed"])
            return admission, approved_charges(decision, theirs)
        return None

    def _read_paths(self, capability: str, *names: str | None) -> list[Path]:
        """What the rules of these principals, and of those they act for, can read."""
        chains = (self._engine.authority.chain(name, capability) for name in names if name)
        paths = {path for chain in chains for standing in chain for path in standing.paths()}
        return sorted(paths, key=lambda path: path.text)

    def _read_fact_paths(self, capability: str, *names: str | None) -> list[Path]:
        humans = self._engine.authority.holders(capability, humans_only=True)
        paths = self._read_paths(capability, *names, *humans)
        return [path for path in paths if path.root == "facts"]


def approved_charges(decision: Decision, theirs: Decision) -> list[Charge]:
    """What an approved call costs. Where one rule could read no amount, another's stands in."""
    charges = decision.charges(theirs)
    if decision.codes.isdisjoint(("amount-missing", "amount-invalid")):
        return charges
    known = max(ruling.amount or 0 for ruling in decision.rulings + theirs.rulings)
    return [charge._replace(amount=charge.amount or known) for charge in charges]
