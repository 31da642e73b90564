"""What makes a call the same call as one that was held, and what the answers to it come to."""

from collections.abc import Collection
from copy import copy
from functools import cached_property, lru_cache

from capgate_kg.admission.owners import is_ours, owner_of
from capgate_kg.decision.admission import Admission, Status
from capgate_kg.decision.budgets import Books, Charge
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import held
from capgate_kg.ledger.clock import Clock
from capgate_kg.ledger.credentials import masked
from capgate_kg.ledger.digests import call_digest, digest_of, facts_digest, with_facts
from capgate_kg.ledger.held import HeldCall, Vote
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.syntax.numbers import Number, spell
from capgate_kg.syntax.paths import Path, parse_path

SESSION = "$.session"
"""Stands for the session among a call's incidentals, which are otherwise arguments' names."""

_MEMO_SIZE = 4096


class Call:
    """One request, with all that can be worked out before the ledger is locked."""

    def __init__(
        self, engine: Engine, request: Request, fact_paths: list[Path], left_out: Collection[str]
    ) -> None:
        self.request, self.fact_paths = request, fact_paths
        self._engine = engine
        self.owner, agent = owner_of(engine, request)
        self.target = masked(request.target)
        self._anywhere = call_digest(request)
        # Where no rule reads a session, an answer serves the same call in the next run too.
        is_tied = engine.reads_history and SESSION not in left_out
        session = (request.session,) if request.session is not None and is_tied else ()
        essence = self._anywhere
        if request.args and not request.args.keys().isdisjoint(left_out):
            bare = copy(request)
            bare.args = {key: value for key, value in request.args.items() if key not in left_out}
            essence = call_digest(bare)
        self._here = digest_of([essence, agent, request.target, *session])
        self._facts = facts_digest(request, fact_paths) if request.facts else ""

    @cached_property
    def graph_read(self) -> set[str]:
        """With other values in the graph, as with other facts, it is another call."""
        return self._engine.values_read(self.request)

    def digest(self, transaction: Transaction) -> str:
        """Of the call in its policy and session and at its target, without its facts."""
        return transaction.salted(self._here)

    def subject(self, transaction: Transaction, admission: Admission) -> dict[str, str]:
        request, (amount, unit) = self.request, counted(admission)
        fields = {
            "id": admission.id,
            "agent": request.agent,
            "capability": request.capability,
            "acting_for": request.acting_for,
            "target": self.target,
            "amount": None if amount is None else spell(amount),
            "unit": None if amount is None else unit,
            "call": with_facts(self.digest(transaction), self._facts),
        }
        return {key: value for key, value in fields.items() if value is not None}

    def earlier(self, transaction: Transaction) -> HeldCall | None:
        """The open hold of this very call. A rejection comes before any other.

        A call from format 1 names no policy or target, so it is found by a digest without them.
        """
        request, same = self.request, []
        digests = self.digest(transaction), transaction.salted(self._anywhere)
        for each in held.open_for(transaction, digests):
            # By the facts that were read then, so that no edit to the policy lifts a rejection.
            facts = facts_digest(request, map(parse_path, each.facts_read))
            if each.subject["call"] == with_facts(each.digest, facts):
                if each.status == "rejected":
                    return each
                if is_ours(self._engine, request.agent, each.owner):
                    same.append(each)
        for each in sorted(same, key=lambda each: each.status != "approved"):
            if self.graph_read and not self.graph_read <= set(each.body(transaction).graph_read):
                continue
            since = [path for path in self.fact_paths if path.text not in each.facts_read]
            if not since or facts_digest(request, since) == facts_digest(
                each.body(transaction).request, since
            ):
                return each
        return None

    def answered(
        self, decision: Decision, earlier: HeldCall, books: Books, clock: Clock | None
    ) -> tuple[Admission, list[Charge], list[Vote]]:
        """The call as rejected, approved or held once more, its cost, and the yeses that stand."""
        if earlier.status == "rejected":
            return _by(decision, earlier.id, "rejected", earlier.votes[-1:]), [], []
        from capgate_kg.admission.costs import approved_charges, must_state, why_uncharged
        from capgate_kg.admission.votes import Panel

        count = Panel(self._engine, self.request, books).count(earlier.votes, clock)
        standing = [yes.vote for yes in count.standing]
        if (quorum := count.met()) is not None:
            enough = count.toward(quorum)[: quorum.approvals]
            votes, theirs = [yes.vote for yes in enough], [yes.ways[quorum] for yes in enough]
            if not (why := why_uncharged(must_state(decision, *theirs), count.amount, count.per)):
                charges = approved_charges(decision, theirs, count.amount, count.per)
                return _by(decision, earlier.id, "approved", votes), charges, votes
            vote, standing = votes[-1], []
        else:
            vote, why = [*count.void, (earlier.votes[-1], "it now needs more approvals")][0]
        reason = f"{vote.approver} approved this call, but {why}"
        return Admission(decision, earlier.id, "held", reason=reason), [], standing


class Calls:
    """Makes each `Call` of one policy."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.paths = lru_cache(_MEMO_SIZE)(self._read_paths)
        self._parts = lru_cache(_MEMO_SIZE)(self._read_parts)
        self._fact_paths = lru_cache(_MEMO_SIZE)(self._read_fact_paths)

    def of(self, request: Request, incidentals: Collection[str] = ()) -> Call:
        names = request.capability, request.agent, request.acting_for
        self.paths(*names)  # The graph's rows are memoised, and so are read before the lock.
        left_out = set(incidentals) - self._parts(*names) if incidentals else set()
        return Call(self._engine, request, self._fact_paths(*names), left_out)

    def _read_paths(self, capability: str, *names: str | None) -> list[Path]:
        """What the rules of these principals, and of those they act for, can read or keep."""
        widest = self._engine.widest  # A role may be lent at any time.
        links = [link for name in names if name for link in widest.chain(name, capability)]
        paths = {path for link in links for path in link.paths()}
        paths.update(*(grant.capability.kept_in_log for link in links for grant in link.grants))
        return sorted(paths, key=lambda path: path.text)

    def _read_parts(self, capability: str, *names: str | None) -> set[object]:
        """The arguments that these principals' rules name, and `SESSION` if they read that."""
        chains = (self._engine.widest.chain(name, capability) for name in names if name)
        is_read = any(standing.reads().history for chain in chains for standing in chain)
        paths = (path for path in self.paths(capability, *names) if path.root == "args")
        return {*(step for path in paths for step in path.steps[:1]), *[SESSION] * is_read}

    def _read_fact_paths(self, capability: str, *names: str | None) -> list[Path]:
        """The facts that make a call what it is: also those that only an approver's rules read."""
        kinds = self._engine.authority.directory.humans(capability).kinds
        paths = self._read_paths(capability, *names, *(kind[0] for kind in kinds))
        return [path for path in paths if path.root == "facts"]


def _by(decision: Decision, call_id: str, status: Status, votes: list[Vote]) -> Admission:
    last, names = votes[-1], tuple(each.approver for each in votes)
    answer = last.approver, last.reason, last.kind == "asked", names if len(names) > 1 else ()
    return Admission(decision, call_id, status, *answer)


def counted(decision: Decision) -> tuple[Number | None, str | None]:
    """The amount that was judged, which may come from the arguments, and its unit."""
    request, ruling = decision.request, decision.rulings[0]
    amount = request.amount if ruling.amount is None else ruling.amount
    return amount, request.unit or (ruling.grant.capability.unit if ruling.grant else None)
