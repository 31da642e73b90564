"""Which held request a call is, and what a human's answer to it makes of a decision."""

from functools import lru_cache

from capgate_kg.decision.admission import Admission
from capgate_kg.decision.budgets import Books, Charge
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import held
from capgate_kg.ledger.digests import facts_digest, with_facts
from capgate_kg.ledger.held import Held
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.syntax.paths import Path, parse_path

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

    def earlier(self, transaction: Transaction, request: Request, call: str) -> Held | None:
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
        self, decision: Decision, earlier: Held, books: Books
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
