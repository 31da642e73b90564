"""The methods of `Gate` that suspend principals and lend roles."""

from typing import TYPE_CHECKING

from capgate_kg.graph.engine import Engine

if TYPE_CHECKING:
    from capgate_kg.admission.records import Grant
    from capgate_kg.ledger import Ledger
    from capgate_kg.ledger.records import Suspension


class People:
    """`by` names a human, whom the policy must permit, or else NotAnApprover is raised.

    Where it may be left out, the change is an operator's, and nobody's authority is checked.
    """

    engine: Engine

    if TYPE_CHECKING:

        @property
        def ledger(self) -> Ledger: ...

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

    def grant(self, role: str, to: str, seconds: float, by: str, reason: str) -> "Grant":
        """Lend a role for so long. Raises RequestError for a role that cannot be lent so."""
        from capgate_kg.admission.grants import lend

        return lend(self.engine, self.ledger, role, to, seconds, by, reason)

    def revoke_grant(self, id: str, by: str | None = None, reason: str | None = None) -> "Grant":
        """End a loan early. Raises UnknownId or AlreadyEnded."""
        from capgate_kg.admission.grants import revoke

        return revoke(self.engine, self.ledger, id, by, reason)

    def grants(self) -> "list[Grant]":
        """The loans whose time is not up, oldest first."""
        from capgate_kg.admission.grants import listing

        return listing(self.engine, self.ledger)
