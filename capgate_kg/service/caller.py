"""Who is calling: in whose name they may ask, and what they may be told."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from capgate_kg.admission.records import Meter
from capgate_kg.decision.findings import report_for_agent
from capgate_kg.ledger.records import TokenKind
from capgate_kg.service.replies import Refusal, forbidden
from capgate_kg.syntax.paths import parse_path
from capgate_kg.text import quoted


class Caller(NamedTuple):
    """What an authenticator vouches for. Routes know nothing of how it found out."""

    kind: TokenKind
    name: str  # The principal's, or a host's label.
    acting_for: str | None = None  # The user whom an agent serves in every call.
    expires: int | None = None  # In nanoseconds since 1970.
    machine: str | None = None  # Whose hook may supply its facts and sessions.

    def subject_for(self, agent: str | None) -> str | None:
        """Whom a listing is about. For an agent, that is always itself."""
        if self.kind != "agent":
            return agent
        if agent not in (None, self.name):
            raise self._only_itself()
        return self.name

    def as_question(self, fields: Any) -> Any:
        """A request's JSON, if this caller may ask it. Hosts and humans ask about anybody."""
        return self._as_itself(fields) if self.kind == "agent" else fields

    def as_call(self, fields: Any) -> Any:
        """A request's JSON, if this caller may have it admitted. Only a host speaks for others."""
        if self.kind == "host":
            return fields
        if isinstance(fields, dict) and fields.get("facts") not in (None, {}):
            raise forbidden("only a host's token may supply facts to an admit")
        return self._as_itself(fields)

    def may_see(self, request: Mapping[str, Any]) -> bool:
        """Whether a held request is this caller's business."""
        serves_its_user = self.acting_for in (None, request.get("acting_for"))
        return self.kind != "agent" or (request["agent"] == self.name and serves_its_user)

    def view_of_report(self, report: Mapping[str, Any]) -> Mapping[str, Any]:
        """A decision or a plan. An agent gets no fact, and nobody else's spending."""
        return report_for_agent(report) if self.kind == "agent" else report

    def may_see_pot(self, meter: Meter) -> bool:
        """An agent sees no pot that others draw on, nor a key that is not from its own calls."""
        if self.kind != "agent":
            return True
        if meter["shared"] or meter["holder"] not in (None, self.name):
            return False
        if meter["key"] is None or meter["per"] is None:
            return True
        return self.acting_for is None and parse_path(meter["per"]).root == "args"

    def _as_itself(self, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields  # The request's own check names this fault.
        if fields.get("agent", self.name) != self.name:
            raise self._only_itself()
        if fields.get("session") is not None:
            raise forbidden("only a host's token may choose a session")
        # A free choice would show anybody's authority, spend their budgets and put their name
        # before an approver.
        if fields.get("acting_for") not in (None, self.acting_for):
            raise forbidden(
                "this token may not act for that user: it takes a host's token, "
                "or one from capgate-kg token create AGENT --acting-for USER"
            )
        return {**fields, "agent": self.name, "acting_for": self.acting_for}

    def _only_itself(self) -> Refusal:
        return forbidden(f"this token asks only as {quoted(self.name)}")
