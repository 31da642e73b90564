"""The rules of `admit`, the same on every database."""

from collections.abc import Iterable
from functools import lru_cache
from time import time_ns
from typing import Any

from capgate_kg.decision.budgets import Charge, Pot
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.findings import quantity
from capgate_kg.decision.request import Request
from capgate_kg.errors import LedgerError
from capgate_kg.gate.admission import Admission
from capgate_kg.gate.deciding import Deciding
from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.digests import call_digest, facts_digest
from capgate_kg.ledger.held import Held
from capgate_kg.ledger.redaction import findings_kept, values_read
from capgate_kg.ledger.spending import Spending
from capgate_kg.ledger.transaction import Transaction, hash_of
from capgate_kg.syntax.numbers import Number, spell
from capgate_kg.syntax.paths import Path, parse_path
from capgate_kg.text import printable, shorten

_MEMO_SIZE = 4096
_NAMED_APPROVERS = 10


class Admitter:
    def __init__(self, gate: Deciding, ledger: Ledger) -> None:
        self._gate = gate
        self._ledger = ledger
        self._paths = lru_cache(_MEMO_SIZE)(self._read_paths)
        self._fact_paths = lru_cache(_MEMO_SIZE)(self._read_fact_paths)

    def admit(self, request: Request) -> Admission:
        # Whatever needs no lock comes first. That includes the graph's rows, which are memoised.
        self._paths(request.capability, request.agent, request.acting_for)
        call, facts = call_digest(request), self._facts_digest(request)
        with self._ledger.writing() as transaction:
            request.at = time_ns()
            held.expire(transaction)
            call = hash_of(transaction.salt + call)
            digest = hash_of(call + facts) if facts else call
            admission, is_new = self._admit(transaction, request, call, digest)
        if is_new and self._ledger.webhook:
            self._announce(admission, self._ledger.webhook)
        return admission

    def _admit(
        self, transaction: Transaction, request: Request, call: str, digest: str
    ) -> tuple[Admission, bool]:
        """The admission, and whether it has just been held."""
        spending = Spending(transaction)
        decision = self._gate.decide(request, spending)
        earlier = self._earlier(transaction, request, call)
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

    def _earlier(self, transaction: Transaction, request: Request, call: str) -> Held | None:
        """The open request for this very call. A rejection comes before any other."""
        same = []
        for each in held.open_for(transaction, call):
            # By the facts that were read then, so that no edit to the policy lifts a rejection.
            facts = facts_digest(request, map(parse_path, each.record["facts_read"]))
            if each.record["call"] == (hash_of(call + facts) if facts else call):
                if each.status == "rejected":
                    return each
                same.append(each)
        for each in sorted(same, key=lambda each: each.status != "approved"):
            paths = self._fact_paths(request.capability, request.agent, request.acting_for)
            since = [path for path in paths if path.text not in each.record["facts_read"]]
            if not since or facts_digest(request, since) == facts_digest(
                each.arguments(transaction)[0], since
            ):
                return each
        return None

    def _resume(
        self, transaction: Transaction, spending: Spending, decision: Decision, earlier: Held
    ) -> tuple[Admission, list[Charge]]:
        """A call that was held before, and what it costs if it may run now."""
        answer = earlier.record.get("answer", {})
        if earlier.status == "rejected":
            by, reason = answer["approver"], answer["reason"]
            return Admission(decision, earlier.id, "rejected", by, reason), []
        if decision.verdict != "escalate":
            admission = Admission(decision, earlier.id, "allowed" if decision else "denied")
            charges = decision.charges() if decision else []
        elif earlier.status == "held":
            return Admission(decision, earlier.id, "held"), []
        elif not earlier.is_in_date(transaction):
            return self._hold_again(
                transaction, decision, earlier, "but the clock has jumped since"
            ), []
        elif theirs := self._gate.as_approver(decision.request, answer["approver"], spending):
            by, reason = answer["approver"], answer["reason"]
            admission = Admission(decision, earlier.id, "approved", by, reason, answer["presumed"])
            charges = _each_pot_once((*decision.charges(), *theirs.charges()))
        else:
            return self._hold_again(transaction, decision, earlier, "but can no longer make it"), []
        earlier.record["last_admit"] = transaction.seq + 1
        earlier.move(transaction, "used" if admission.status == "approved" else admission.status)
        return admission, charges

    def _hold_again(
        self, transaction: Transaction, decision: Decision, earlier: Held, why: str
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
        paths = self._fact_paths(request.capability, request.agent, request.acting_for)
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
        if values := values_read(request, self._paths(request.capability, *judged)):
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
            names = [each["name"] for each in self._gate.approvers(admission)][:_NAMED_APPROVERS]
            text += f" Can approve: {printable(', '.join(names)) or 'nobody'}."
        except LedgerError:
            pass  # The call is held already, and its caller must hear so.
        notify(webhook, text)

    def _facts_digest(self, request: Request) -> str:
        if not request.facts:
            return ""
        paths = self._fact_paths(request.capability, request.agent, request.acting_for)
        return facts_digest(request, paths)

    def _read_paths(self, capability: str, *names: str | None) -> list[Path]:
        """What the rules of these principals, and of those they act for, can read."""
        chains = (self._gate.authority.chain(name, capability) for name in names if name)
        paths = {path for chain in chains for standing in chain for path in standing.paths()}
        return sorted(paths, key=lambda path: path.text)

    def _read_fact_paths(self, capability: str, *names: str | None) -> list[Path]:
        """The facts that make a call what it is: also those that only an approver's rules read."""
        humans = self._gate.authority.holders(capability, humans_only=True)
        paths = self._read_paths(capability, *names, *humans)
        return [path for path in paths if path.root == "facts"]


def _each_pot_once(charges: Iterable[Charge]) -> list[Charge]:
    """The largest charge to each pot."""
    by_pot: dict[Pot, Charge] = {}
    for charge in charges:
        if charge.pot not in by_pot or by_pot[charge.pot].amount < charge.amount:
            by_pot[charge.pot] = charge
    return list(by_pot.values())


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
