"""`Gate`: one policy and one ledger behind the methods that every door calls.

A method imports its own code where a plain decision needs none of it, to keep start-up short.
"""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime
from functools import cached_property, partial
from time import monotonic, sleep, time_ns
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias

from capgate_kg.admission.books import LedgerBooks, LedgerSource
from capgate_kg.decision.admission import Admission
from capgate_kg.decision.budgets import Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import (
    Amount,
    Request,
    Values,
    by_anybody,
    checked_name,
    checked_time,
)
from capgate_kg.errors import QueryError, RequestError
from capgate_kg.gate.interface import GateInterface
from capgate_kg.gate.listeners import LISTENERS, tell_listeners
from capgate_kg.gate.sources import Sources, fetch, fetch_data, listed
from capgate_kg.graph.engine import Approver, Engine
from capgate_kg.policy import Policy, load_policy
from capgate_kg.questions import explaining
from capgate_kg.syntax.times import SECOND

if TYPE_CHECKING:
    import rdflib

    from capgate_kg.admission.admit import Admitter
    from capgate_kg.admission.approvals import Approvals
    from capgate_kg.admission.inbox import Inbox
    from capgate_kg.admission.records import (
        HeldRequest,
        LoanRecord,
        Meter,
        Overview,
        Plan,
        Release,
        RequestPage,
        SessionLine,
    )
    from capgate_kg.admission.sessions.needs import SessionNeeds
    from capgate_kg.admission.sessions.writing import Scribe
    from capgate_kg.gate.observer import Observer
    from capgate_kg.gate.remote import RemoteGate
    from capgate_kg.ledger import Ledger
    from capgate_kg.ledger.held import OpenStatus
    from capgate_kg.ledger.records import Entry, Head, Suspension, Verification
    from capgate_kg.questions.diff import Side
    from capgate_kg.questions.diff.report import Diff
    from capgate_kg.questions.drawing import View
    from capgate_kg.questions.entities import Entities
    from capgate_kg.questions.lint import Lint
    from capgate_kg.questions.lookup import Embed, Finder, Hit
    from capgate_kg.questions.remedy.search import Remedy
    from capgate_kg.questions.what_can import WhatCan
    from capgate_kg.questions.which import Listed, OpenCall
    from capgate_kg.questions.who_can import Able
    from capgate_kg.stores.publishing import Published
    from capgate_kg.stores.results import QueryResult
    from capgate_kg.stores.runner import Runner

Json: TypeAlias = dict[str, Any]

_POLL_SECONDS = 0.1


class Gate(GateInterface):
    """Decides against one policy, which never changes. Safe to share between threads.

    A method that needs the ledger raises LedgerError if it cannot be used. `progress`, where a
    method takes it, is called with the steps done and the steps in all. `by` names a human, whom
    the policy must permit, or else NotAnApprover is raised. Where `by` may be left out, the change
    is an operator's, and nobody's authority is checked.
    """

    is_local = True

    def __init__(self, policy: Policy, ledger: LedgerSource = None) -> None:
        self.books = self._ledger_books = LedgerBooks(ledger)
        if (data := getattr(policy, "data", None)) is not None and data.endpoints:
            from capgate_kg.graph.asking_engine import AskingEngine

            self.engine: Engine = AskingEngine(policy, self.books, self._follow_engine)
        else:
            self.engine = Engine(policy, self.books)
        self.policy, self.authority, self.decide = policy, self.engine.authority, self.engine.decide

    def _follow_engine(self) -> None:
        """An endpoint has other principals or roles: drop what was made from the old ones."""
        self.policy, self.authority = self.engine.policy, self.engine.authority
        for name, member in vars(Gate).items():
            if isinstance(member, cached_property):
                vars(self).pop(name, None)

    @classmethod
    def load(
        cls,
        *sources: Sources,
        ledger: LedgerSource = None,
        data: "Sources | None" = None,
    ) -> Self:
        """Read and validate a policy from files, folders, store URLs or an `rdflib.Graph`.

        `data` is what rules read: files, folders, graphs, or the URLs of SPARQL endpoints.
        Raises PolicyError, with every problem found.
        """
        documents = fetch(each for source in sources for each in listed(source))
        return cls(
            load_policy(*documents, data=fetch_data([] if data is None else listed(data))), ledger
        )

    @staticmethod
    def connect(url: str, token: str | None = None, **options: Any) -> "RemoteGate":
        """The gate that `capgate-kg serve` runs at `url`. The options are `RemoteGate`'s."""
        from capgate_kg.gate.remote import RemoteGate

        return RemoteGate(url, token, **options)

    def authorize(
        self,
        agent: str,
        capability: str,
        amount: Amount | None = None,
        *,
        unit: str | None = None,
        args: Values | None = None,
        facts: Values | None = None,
        acting_for: str | None = None,
        at: datetime | str | None = None,
        target: str | None = None,
        session: str | None = None,
        history: Values | None = None,
    ) -> Decision:
        """Ask whether a call would be allowed. Reads budgets, and writes nothing.

        Raises RequestError for a malformed request, and LedgerError if a budget cannot be read.
        """
        request = Request(
            agent, capability, amount, unit, args, facts, acting_for, at, target, session, history
        )
        began = time_ns() if LISTENERS else 0
        decision = self.decide(request, self.books)
        if began:
            tell_listeners("authorize", decision, began)
        if session is not None and not decision:
            _ = decision.grounds  # Put into words now, before the session moves on.
        return decision

    def approvers(self, decision: Decision, books: Books | None = None) -> list[Approver]:
        """The humans who could approve an escalation, lowest level first. Otherwise none."""
        return self.engine.approvers(decision, books)

    def must_state(self, decision: Decision, approver: str) -> list[str]:
        """Which of "amount" and "per" this human would have to supply. A plain yes gives none."""
        from capgate_kg.admission.costs import must_state

        voice = self.engine.voice(decision.request, approver, self.books)
        theirs = [] if voice is None else list(voice.ways.values()) or [voice.own]
        return [each["name"] for each in must_state(decision, *theirs)]

    def may_prompt(self, decision: Decision, approver: str) -> bool:
        """Whether a plain yes from this human, at the agent's own keyboard, would be enough.

        It never is where the policy wants several humans, or one with no part in the call.
        """
        voice = self.engine.voice(decision.request, approver, self.books)
        return bool(voice and voice.own) and not self.must_state(decision, approver)

    def report(self, decision: Decision, books: Books | None = None) -> dict[str, Any]:
        """`decision.to_dict()` with `approvers`, and a `note` if an escalation has none."""
        return explaining.report(self.engine, decision, books)

    def granted_through(self, decision: Decision) -> list[list[str]]:
        """For each principal judged: its name, the roles in between, and the nearest capability."""
        return explaining.granted_through(self.engine, decision)

    def spelling_hint(self, decision: Decision) -> str | None:
        """For an unknown name, "did you mean …?". It can name other agents: keep it from them."""
        return explaining.spelling_hint(self.engine, decision)

    @property
    def ledger(self) -> "Ledger":
        """Pass it to the gate of an edited policy, to keep the same connections."""
        return self._ledger_books.ledger()

    def close(self) -> None:
        """Disconnect from the ledger. Using it again connects again."""
        self._ledger_books.close()

    def admit(
        self,
        agent: str,
        capability: str,
        amount: Amount | None = None,
        *,
        unit: str | None = None,
        args: Values | None = None,
        facts: Values | None = None,
        acting_for: str | None = None,
        target: str | None = None,
        session: str | None = None,
        will_record: bool = True,
        incidentals: Collection[str] = (),
    ) -> Admission:
        """Decide on a call that is about to run, and charge, hold and log it in one transaction.

        An allowed call joins its `session`. If nobody `will_record` how it ends, its status there
        is unknown. `incidentals` are arguments, or "$.session", that may differ when a held call is
        repeated, unless a rule names them. Raises RequestError for a malformed request.
        """
        args = {} if args is None else args
        request = Request(
            agent, capability, amount, unit, args, facts, acting_for, None, target, session
        )
        began, admit = request.at, partial(self._admitter.admit, request, will_record, incidentals)
        admission = self.engine.apart(admit, request)
        if LISTENERS:
            tell_listeners("admit", admission, began)
        return admission

    def is_approved(self, decision: Decision, incidentals: Collection[str] = ()) -> bool:
        """Whether an approval awaits this very call. It is not used up."""
        return self._admitter.is_approved(decision.request, incidentals)

    def observe(self, record: str | os.PathLike[str]) -> "Observer":
        """A stand-in for this gate, under which calls go ahead and are appended to `record`.

        Prohibitions and suspensions still block. Raises LedgerError if it cannot be written.
        """
        from capgate_kg.gate.observer import Observer, announced

        return Observer(self, announced(os.path.abspath(os.path.expanduser(record))))  # noqa: PTH100, PTH111

    def release(self, id: str) -> "Release":
        """Give back the charges of an allowed call that never ran. Never offer this to an agent.

        Raises UnknownId or AlreadyEnded.
        """
        from capgate_kg.admission.budgets import release

        return release(self.ledger, id, self.engine)

    def budgets(self, agent: str | None = None) -> "list[Meter]":
        """A meter for each pot in use, and for each unused budget: all, or one principal's."""
        from capgate_kg.admission.budgets import meters

        return meters(self.engine, self.ledger, agent)

    def plan(
        self,
        steps: Iterable[Mapping[str, Any]],
        *,
        session: str | None = None,
        history: Values | None = None,
    ) -> "Plan":
        """Judge requests in order, as if each ran. Writes nothing. Raises RequestError.

        `session` and `history` are for the steps that give none.
        """
        from capgate_kg.admission.plans import judge_plan
        from capgate_kg.decision.steps import requests_of

        with self.engine.one_reading():
            self.engine.refresh()
            return judge_plan(self.engine, self.ledger, requests_of(steps, session, history))

    def request(self, id: str, for_approver: str | None = None) -> "HeldRequest":
        """One held request, whatever has become of it. Raises UnknownId.

        With `for_approver`, it says what that human can do, and what a yes would cost them.
        """
        return self.inbox_of(for_approver).find(id)

    def approve(
        self,
        id: str,
        approver: str,
        reason: str | None = None,
        presumed: bool = False,
        *,
        valid_for: float | None = None,
        amount: Amount | None = None,
        per: str | None = None,
    ) -> "HeldRequest":
        """Say yes to a held call, for `valid_for` seconds. With enough yeses it can run once.

        Gives the request, whose status is still "held" if it needs more.
        `amount` and `per` supply what the request lists under "must_state".
        `presumed` is for a host that shows the approver a prompt and cannot see the answer: the
        log then says "asked". Raises UnknownId, NotAnApprover or AlreadyEnded.
        """
        return self._approvals.approve(id, approver, reason, presumed, valid_for, amount, per)

    def reject(self, id: str, approver: str, reason: str | None = None) -> "HeldRequest":
        """Refuse a call that is held, or approved and unused. Raises as `approve` does."""
        return self._approvals.reject(id, approver, reason)

    def withdraw(self, id: str, approver: str, reason: str | None = None) -> "HeldRequest":
        """Take back one's own yes, so that the call waits again. Raises as `approve` does."""
        return self._approvals.withdraw(id, approver, reason)

    def wait(self, id: str, timeout: float) -> "HeldRequest":
        """The request, once answered. Its status is still "held" if the seconds ran out."""
        deadline = monotonic() + timeout
        while self.inbox.is_waiting(id) and (left := deadline - monotonic()) > 0:
            sleep(min(left, _POLL_SECONDS))
        return self.request(id)

    async def wait_async(self, id: str, timeout: float) -> "HeldRequest":
        """As `wait`, without blocking the event loop."""
        import asyncio

        deadline = monotonic() + timeout
        is_waiting = self.inbox.is_waiting
        while await asyncio.to_thread(is_waiting, id) and (left := deadline - monotonic()) > 0:
            await asyncio.sleep(min(left, _POLL_SECONDS))
        return await asyncio.to_thread(self.request, id)

    def takes_sessions(self) -> bool:
        """False only through an agent's own token, whose session the service chooses."""
        return True

    def tell(self, session: str, text: str | None) -> None:
        """Add the user's own words to a session. None says that some were missed."""
        self._scribe.tell(session, text)

    def record(self, id: str, result: Any = None, *, failed: bool = False) -> None:
        """Say, once, how an allowed call ended. A result that is not JSON is unknown.

        Raises UnknownId or AlreadyEnded.
        """
        self._scribe.record(id, result, failed)

    def hears(self) -> bool:
        """Whether a rule could read what `tell` is given."""
        return self.engine.reads_history and self._needs.hears

    def awaits(self, admission: Admission) -> bool:
        """Whether a rule could read what `record` is given for this call."""
        is_in_session = bool(admission) and admission.request.session is not None
        return is_in_session and self._needs.awaits(admission.capability)

    def has_forgotten(self, session: str, capability: str) -> bool:
        """Whether rules on that name would read the session, and it has ended."""
        if not (self.engine.reads_history and self._needs.consults(capability)):
            return False
        from capgate_kg.admission.sessions.sharing import has_ended

        return has_ended(self.ledger, session)

    def shared_session(self, agent: str, acting_for: str | None = None, renew: bool = False) -> str:
        """The name of the session that an agent and its user share when no host names one.

        `renew` replaces one that has ended: the caller vouches that the agent has forgotten it.
        """
        from capgate_kg.admission.sessions.sharing import name_of

        return name_of(self.ledger, agent, acting_for, renew)

    def sessions(self, limit: int = 100) -> "list[SessionLine]":
        """The sessions that have not ended, the latest to be active first."""
        from capgate_kg.admission.sessions.overview import listing

        return listing(self.ledger, limit)

    def session(self, name: str, limit: int = 100) -> "Overview":
        """What is kept of a session's latest calls and messages. Raises UnknownId."""
        from capgate_kg.admission.sessions.overview import show

        return show(self.ledger, self.engine, name, limit)

    def end_session(self, name: str) -> "Overview":
        """Erase a session's values. Its history is unknown from then on. Raises UnknownId."""
        from capgate_kg.admission.sessions.overview import end

        return end(self.ledger, name)

    @cached_property
    def _scribe(self) -> "Scribe":
        from capgate_kg.admission.sessions.writing import Scribe

        return Scribe(self.engine, self.ledger)

    @cached_property
    def _needs(self) -> "SessionNeeds":
        from capgate_kg.admission.sessions.needs import needs_of

        return needs_of(self.engine)

    def suspend(self, name: str, by: str | None = None, reason: str | None = None) -> "Suspension":
        """Deny every call whose chain includes this principal. Raises RequestError if unknown."""
        from capgate_kg.admission.suspending import change

        return change(self.engine, self.ledger, "suspend", name, by, reason)

    def resume(self, name: str, by: str | None = None, reason: str | None = None) -> "Suspension":
        """End a suspension. Raises AlreadyEnded if there is none."""
        from capgate_kg.admission.suspending import change

        return change(self.engine, self.ledger, "resume", name, by, reason)

    def suspensions(self) -> "list[Suspension]":
        """Who is suspended, oldest first."""
        return self.ledger.suspensions()

    def grant(self, role: str, to: str, seconds: float, by: str, reason: str) -> "LoanRecord":
        """Lend a role for so long. Raises RequestError for a role that cannot be lent so."""
        from capgate_kg.admission.grants import lend

        return lend(self.engine, self.ledger, role, to, seconds, by, reason)

    def revoke_grant(
        self, id: str, by: str | None = None, reason: str | None = None
    ) -> "LoanRecord":
        """End a loan early. Raises UnknownId or AlreadyEnded."""
        from capgate_kg.admission.grants import revoke

        return revoke(self.engine, self.ledger, id, by, reason)

    def grants(self) -> "list[LoanRecord]":
        """The loans whose time is not up, oldest first."""
        from capgate_kg.admission.grants import listing

        return listing(self.engine, self.ledger)

    def audit(
        self, *, limit: int = 100, newest_first: bool = True, **filters: Any
    ) -> "list[Entry]":
        """A page of the log. Raises RequestError for a bad filter.

        Filters: `id`, `event`, `agent`, `capability`, `decision`, `approver`, the times `since`
        and `until`, and for paging `before` and `after`, which take an entry's `seq`.
        """
        from capgate_kg.ledger.audit import page

        return page(self.ledger, limit, newest_first=newest_first, **filters)

    def audit_head(self) -> "Head":
        """The number of entries and the last hash. Keep it elsewhere, for `audit_verify`."""
        from capgate_kg.ledger.audit import head

        return head(self.ledger)

    def audit_export(self, format: str = "jsonl", **filters: Any) -> Iterator[str]:
        """The log from its start, in pieces of text, as "jsonl", "csv", or "turtle" in PROV-O."""
        from capgate_kg.ledger.export import export

        return export(self.ledger, format, self._iri_of, **filters)

    def audit_verify(self, head: str | None = None) -> "Verification":
        """Check the chain and the spending. Read "ok"; "problem" names the first fault."""
        from capgate_kg.ledger.verification import verify

        return verify(self.ledger, head)

    def _page(
        self,
        approver: str | None,
        agent: str | None,
        limit: int,
        after: str | None,
        status: "OpenStatus",
    ) -> "RequestPage":
        return self.inbox_of(approver).page(approver, agent, None, limit, after, status)

    def _iri_of(self, name: str) -> str | None:
        principal = self.authority.principal(name)
        return None if principal is None else principal.iri

    @cached_property
    def _admitter(self) -> "Admitter":
        from capgate_kg.admission.admit import Admitter

        return Admitter(self.engine, self.ledger)

    @cached_property
    def _approvals(self) -> "Approvals":
        from capgate_kg.admission.approvals import Approvals

        return Approvals(self.engine, self.ledger)

    @cached_property
    def inbox(self) -> "Inbox":
        return self.inbox_of(None)

    def inbox_of(self, viewer: str | None) -> "Inbox":
        from capgate_kg.admission.inbox import Inbox

        return Inbox(self.engine, self.ledger, viewer)

    def who_can(
        self,
        capability: str,
        amount: Amount | None = None,
        *,
        unit: str | None = None,
        args: Values | None = None,
        facts: Values | None = None,
        acting_for: str | None = None,
        at: datetime | str | None = None,
        session: str | None = None,
        history: Values | None = None,
        progress: Callable[[int, int], None] | None = None,
    ) -> "list[Able]":
        """Each principal that is allowed this call, then each for whom it escalates.

        It names agents, so it is not for agents' eyes. Raises as `authorize` does.
        """
        from capgate_kg.questions.who_can import who_can

        call = by_anybody(
            capability, amount, unit, args, facts, acting_for, at, None, session, history
        )
        with self.engine.one_reading():
            self.engine.refresh()
            authority = self.engine.authority_at(call.at, self.books)
            return who_can(authority, self.decide, self.books, call, progress)

    def _which(self, call: Request) -> "list[Listed]":
        return self.open_call(call).which()

    def _kept(self, call: Request, items: list[Any]) -> list[int]:
        return self.open_call(call).kept(items)

    def open_call(self, call: Request) -> "OpenCall":
        from capgate_kg.questions.which import OpenCall

        return OpenCall(self.engine, self.entities, self.books, call)

    @cached_property
    def entities(self) -> "Entities":
        from capgate_kg.questions.entities import Entities

        return Entities(self.authority)

    def what_can(
        self, agent: str, at: datetime | str | None = None, *, acting_for: str | None = None
    ) -> "WhatCan":
        """One principal's capabilities, and the rules that bind it. Reads no budget.

        With `acting_for`, no more than that user leaves it. Raises RequestError if the policy has
        no such principal.
        """
        asker = _asker(checked_name("agent", agent), acting_for, at)
        self.engine.refresh()
        return self._finder.what_can(asker, self.books)

    def always_denied(self, agent: str, name: str, acting_for: str | None = None) -> bool:
        """True only if the call is denied now whatever its amount, arguments and facts."""
        from capgate_kg.questions.what_can import always_denied

        call = Request(agent, name, acting_for=acting_for)
        self.engine.situated(call, self.books)
        callers = filter(None, (call.agent, call.acting_for))
        authority = self.engine.authority_at(call.at, self.books)
        chain = (link for each in callers for link in authority.chain(each, call.capability))
        return always_denied(chain, call.at)

    def remedy(self, decision: Decision) -> "Remedy | None":
        """The least change that would allow the call, or None if it is allowed."""
        from capgate_kg.questions.remedy import remedy

        authority = self.engine.authority_at(decision.request.at, self.books)
        return remedy(authority, self.books, decision, self.policy.prefixes)

    def lint(
        self,
        at: datetime | str | None = None,
        *,
        progress: Callable[[int, int], None] | None = None,
    ) -> "list[Lint]":
        """What is valid in the policy, but probably not meant."""
        from capgate_kg.questions.lint import lint

        return lint(self.authority, _when(at), progress)

    def diff(self, new: "Gate", *, progress: Callable[[int, int], None] | None = None) -> "Diff":
        """How authority under `new` differs from that under this gate. Reads no ledger.

        Where `may_widen` is false, no request at any time gets a better verdict from `new`.
        """
        from capgate_kg.questions.diff import diff

        return diff(_side(self), _side(new), time_ns() // SECOND * SECOND, progress)

    def replay(self, new: "Gate", requests: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The requests to which `new` gives another verdict. Raises RequestError."""
        from capgate_kg.questions.diff import replay

        return list(replay(_side(self), _side(new), requests))

    def query(
        self,
        sparql: str | None = None,
        *,
        named: str | None = None,
        timeout: float | None = None,
        max_rows: int | None = None,
        max_memory: int | None = None,
    ) -> "QueryResult":
        """Run a SPARQL query, or a named review query, over the policy and the ontology.

        The text may come from anyone: it runs in a confined process, within `timeout` seconds and
        `max_memory` MiB, or raises QueryError. Past `max_rows`, the result has `cut_off` set.
        """
        from capgate_kg.stores.named import named_query
        from capgate_kg.stores.runner import DEFAULT_LIMITS, Limits

        if named is not None and sparql is None:
            sparql = named_query(named)
        elif named is not None or not isinstance(sparql, str):
            raise QueryError("give either the text of a query or the name of one")
        limits = Limits(
            DEFAULT_LIMITS.seconds if timeout is None else timeout,
            DEFAULT_LIMITS.rows if max_rows is None else max_rows,
            DEFAULT_LIMITS.memory_mib if max_memory is None else max_memory,
        )
        return self._runner.run(sparql, limits)

    def graph(self) -> "rdflib.Graph":
        """A copy of what `query` reads: the policy with its defaults, and the ontology."""
        from capgate_kg.stores.export import rdflib_graph

        return rdflib_graph(self.policy)

    def export(self, format: str = "turtle", parts: Iterable[str] = ("policy",)) -> str:
        """Any of "policy", "ontology" and "shapes", as turtle, ntriples, jsonld or rdfxml."""
        from capgate_kg.stores.export import export

        return export(self.policy, format, parts)

    def push(self, url: str) -> "Published":
        """Publish the policy at a store's graph endpoint, for `Gate.load(url)` to read.

        Raises RemoteError. A push that fails leaves a whole version in use.
        """
        from capgate_kg.stores.publishing import publish

        return publish(self.policy, url)

    @cached_property
    def _runner(self) -> "Runner":
        from capgate_kg.stores.runner import Runner

        return Runner(self.policy)

    def graph_view(self, agent: str | None = None) -> "View":
        """The policy, or one principal's part, as `nodes` and `edges` ready for JSON.

        It can name other agents, so it is not for agents' eyes.
        """
        from capgate_kg.questions.drawing import view_of

        self.engine.refresh()
        return view_of(self.authority, _named(agent))

    def draw(self, agent: str | None = None, format: Literal["mermaid", "dot"] = "mermaid") -> str:
        """`graph_view` as the source of a picture."""
        from capgate_kg.questions.drawing import draw

        return draw(self.graph_view(agent), format)

    def lookup(
        self,
        query: str,
        agent: str | None = None,
        k: int = 5,
        *,
        acting_for: str | None = None,
        embed: "Embed | None" = None,
        at: datetime | str | None = None,
    ) -> "list[Hit]":
        """The `k` capabilities that best match some text, each with a passage for a model.

        With `agent`, only that principal's own authority is searched and shown. `embed` takes a
        list of texts and gives a vector for each. If the text names an entity, the hit has the
        real verdict on that call.
        """
        self.engine.refresh()
        return self._finder.lookup(query, _asker(agent, acting_for, at), self.books, k, embed)

    @cached_property
    def _finder(self) -> "Finder":
        from capgate_kg.questions.lookup import Finder

        return Finder(self.engine, self.entities)


def _side(gate: Gate) -> "Side":
    from capgate_kg.questions.diff import Side

    gate.engine.refresh()
    return Side(gate.engine, gate.decide)


def _asker(agent: str | None, acting_for: str | None, at: datetime | str | None) -> Request:
    """A call to nothing in particular."""
    if agent is None and acting_for is not None:
        raise RequestError("acting_for needs an agent")
    call = by_anybody("*", None, None, {}, None, None, at)
    user = None if acting_for is None else checked_name("acting_for", acting_for)
    return call.asked_by(_named(agent) or "", user)


def _named(agent: str | None) -> str | None:
    return None if agent is None else checked_name("agent", agent)


def _when(at: datetime | str | None) -> int:
    return time_ns() if at is None else checked_time(at)
