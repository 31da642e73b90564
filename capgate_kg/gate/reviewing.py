"""The part of `Gate` that says who can do what, and what would change that.

Each method imports its own code, since a plain decision needs none of it.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from time import time_ns
from typing import TYPE_CHECKING, Any

from capgate_kg.decision.decision import Decision
from capgate_kg.decision.request import Amount, Request, Values
from capgate_kg.gate.deciding import Deciding
from capgate_kg.syntax.times import SECOND

if TYPE_CHECKING:
    from capgate_kg.questions.diff import Side
    from capgate_kg.questions.lint import Lint

_ANY = "any"  # Fills the part of a request that a question leaves open.


class Reviewing(Deciding):
    """`progress`, where a method takes it, is called with the steps done and the steps in all."""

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
        progress: Callable[[int, int], None] | None = None,
    ) -> list[dict[str, Any]]:
        """Each principal that is allowed this call, then each for whom it escalates.

        It names agents, so it is not for agents' eyes. Raises as `authorize` does.
        """
        from capgate_kg.questions.who_can import who_can

        call = Request(_ANY, capability, amount, unit, args, facts, acting_for, at)
        return who_can(self.authority, self.decide, self.books, call, progress)

    def what_can(self, agent: str, at: datetime | str | None = None) -> dict[str, Any]:
        """One principal's capabilities, and the rules that bind it. Reads no ledger.

        Raises RequestError if the policy has no such principal.
        """
        from capgate_kg.questions.peers import Peers
        from capgate_kg.questions.what_can import what_can

        asked = Request(agent, _ANY, at=at)
        return what_can(self.authority, Peers(self.authority.store), asked.agent, asked.at)

    def what_can_markdown(
        self, agent: str, at: datetime | str | None = None, *, max_length: int = 8000
    ) -> str:
        """`what_can` for a system prompt, in at most `max_length` characters."""
        from capgate_kg.questions.briefing import briefing

        return briefing(self.what_can(agent, at), max_length)

    def always_denied(self, agent: str, name: str, acting_for: str | None = None) -> bool:
        """True only if the call is denied now whatever its amount, arguments and facts."""
        from capgate_kg.questions.what_can import always_denied

        call = Request(agent, name, acting_for=acting_for)
        callers = filter(None, (call.agent, call.acting_for))
        chain = (link for each in callers for link in self.authority.chain(each, call.capability))
        return always_denied(chain, call.at)

    def remedy(self, decision: Decision) -> dict[str, Any] | None:
        """The least change that would allow the call, or None if it is allowed."""
        from capgate_kg.questions.remedy import remedy

        return remedy(self.authority, self.books, decision, self.policy.prefixes)

    def lint(
        self,
        at: datetime | str | None = None,
        *,
        progress: Callable[[int, int], None] | None = None,
    ) -> "list[Lint]":
        """What is valid in the policy, but probably not meant."""
        from capgate_kg.questions.lint import lint

        return lint(self.authority, Request(_ANY, _ANY, at=at).at, progress)

    def diff(
        self, new: Deciding, *, progress: Callable[[int, int], None] | None = None
    ) -> dict[str, Any]:
        """How authority under `new` differs from that under this gate. Reads no ledger.

        Where `may_widen` is false, no request at any time gets a better verdict from `new`.
        """
        from capgate_kg.questions.diff import diff

        return diff(_side(self), _side(new), time_ns() // SECOND * SECOND, progress)

    def replay(self, new: Deciding, requests: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The requests to which `new` gives another verdict. Raises RequestError."""
        from capgate_kg.questions.diff import replay

        return list(replay(_side(self), _side(new), requests))


def _side(gate: Deciding) -> "Side":
    from capgate_kg.questions.diff import Side

    return Side(gate.authority, gate.decide, gate.policy.digest)
