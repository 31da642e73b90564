"""Counting the yeses to a held call. Each is judged afresh whenever it is counted."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from copy import copy
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from capgate_kg.decision.budgets import Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Request
from capgate_kg.graph.cohorts import Cohort, Poll
from capgate_kg.graph.engine import Approver, Engine, Voice
from capgate_kg.graph.peers import Lists, split
from capgate_kg.ledger.clock import Clock
from capgate_kg.ledger.held import Body, Vote
from capgate_kg.rules import ALONE, Quorum
from capgate_kg.syntax.numbers import Number


class Yes(NamedTuple):
    vote: Vote
    ways: dict[Quorum, Decision]


class Count(NamedTuple):
    standing: list[Yes]  # At most one from each human, oldest first.
    void: list[tuple[Vote, str]]  # Each with the reason.
    amount: Number | None  # The most that any of them stated.
    per: str | None

    def toward(self, quorum: Quorum) -> list[Yes]:
        return [yes for yes in self.standing if quorum in yes.ways]

    def met(self) -> Quorum | None:
        """The smallest that has its yeses. Those to different capabilities do not add up."""
        begun = {quorum for yes in self.standing for quorum in yes.ways}
        whole = (each for each in begun if len(self.toward(each)) >= each.approvals)
        return min(whole, key=lambda each: (each.approvals, each), default=None)

    def has(self, name: str) -> bool:
        return any(yes.vote.approver == name for yes in self.standing)


class Panel:
    """The humans who could answer one call. `body` is given if `request` came from it."""

    def __init__(
        self, engine: Engine, request: Request, books: Books, body: Body | None = None
    ) -> None:
        self._engine, self._request, self._books, self._body = engine, request, books, body

    @cached_property
    def able(self) -> list[Cohort]:
        """All whose yes would count."""
        cohorts = list(self._poll.cohorts())
        if (body := self._body) is not None and body.policy is not None:
            borrowers = self._borrowers

            def beforehand(name: str) -> Hashable:
                return name in borrowers, name in body.able, *body.able.get(name, ())

            parts = (part for names, _ in cohorts for part in split(names, beforehand))
            cohorts = [Cohort(part, voice) for part in parts if (voice := self.voice(part[0]))]
        return [cohort for cohort in cohorts if cohort.voice.ways]

    def approvers(self, made: Lists) -> list[Approver]:
        return self._poll.ranked(self.able, made)

    @cached_property
    def _poll(self) -> Poll:
        return self._engine.poll(self._request, self._books)

    def voice(self, name: str, amount: Number | None = None) -> Voice | None:
        """An amount that an approver states counts against their limits."""
        request, body = self._request, self._body
        if (voice := self._engine.voice(request, name, self._books)) is None:
            return None
        # A mask can hide what their rules read, so all that the policy says was judged beforehand.
        is_masked = body is not None and body.policy == voice.own.policy
        if body is not None and is_masked and name not in body.able and name not in self._borrowers:
            return Voice(voice.own, {})
        is_more = amount is not None and amount > (request.amount or 0) and request.unit is None
        if voice.ways and is_more:
            request = copy(request)
            request.amount = amount
            return self._engine.voice(request, name, self._books)
        if (
            body is not None
            and is_masked
            and voice.own.codes.isdisjoint(("over-budget", "suspended"))
        ):
            return Voice(voice.own, dict.fromkeys(body.able.get(name, ()), voice.own) | voice.ways)
        return voice

    def count(self, votes: Sequence[Vote], clock: Clock | None) -> Count:
        """With no clock, the votes are known to be in date."""
        timely = [each for each in votes if clock is None or each.is_in_date(clock)]
        amount = max((Decimal(each.amount) for each in timely if each.amount), default=None)
        standing: dict[str, Yes] = {}
        void = [(each, "the clock has jumped since") for each in votes if each not in timely]
        for vote in timely:
            ways = self._ways_of(vote, amount)
            if isinstance(ways, str):
                void.append((vote, ways))
            else:
                standing[vote.approver] = Yes(vote, ways)
        per = next((yes.vote.per for yes in standing.values() if yes.vote.per), None)
        return Count(list(standing.values()), void, amount, per)

    def nearest(self, count: Count) -> Quorum | None:
        """The one to show progress toward. A joint one comes first, if enough humans hold it."""

        def distance(quorum: Quorum) -> tuple[object, ...]:
            yeses = len(count.toward(quorum))
            is_far = not self._is_in_reach(quorum)
            return is_far, quorum.approvals == 1, quorum.approvals - yeses, -yeses, quorum

        return count.met() or min(self._quorums(), key=distance, default=None)

    def can_approve(self) -> bool:
        """Whether enough humans could say yes."""
        return any(map(self._is_in_reach, self._quorums()))

    def _quorums(self) -> Iterable[Quorum]:
        return {quorum for _, voice in self.able for quorum in voice.ways}

    def _is_in_reach(self, quorum: Quorum) -> bool:
        return sum(len(it.names) for it in self.able if quorum in it.voice.ways) >= quorum.approvals

    @cached_property
    def _borrowers(self) -> set[str]:
        roster = self._books.roster()
        iris = {loan.borrower for loan in roster.loans} if roster else set()
        names: set[str] = set()
        for iri in iris:
            with suppress(LookupError):  # The policy no longer has them.
                names.add(self._engine.authority.principal_at(iri).name)
        return names

    def _ways_of(self, vote: Vote, amount: Number | None) -> dict[Quorum, Decision] | str:
        voice = self.voice(vote.approver, amount)
        human = self._engine.authority.principal(vote.approver)
        if voice is not None and "suspended" in voice.own.codes:
            return "is suspended"
        if voice is None or human is None or not voice.ways or vote.iri not in (None, human.iri):
            return "can no longer make it"
        if vote.kind == "asked" and ALONE not in voice.ways:
            return "a prompt is no longer enough"
        read = vote.graph_read
        if read is not None and self._engine.values_read(self._request, vote.approver) - set(read):
            return "what their rules read in the graph has changed"
        return voice.ways
