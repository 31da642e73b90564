"""What the ledger says of people: who is suspended, and which roles are on loan."""

from collections.abc import Sequence
from typing import NamedTuple

from capgate_kg.rules import Principal, Standing

REMEMBERED_SECONDS = 0.05
"""How long questions may rest on one reading. Whoever changes the roster waits this out before
returning, so no gate anywhere answers from the old one afterwards. An admit always reads it."""

GROUP = "group "
"""Before a group's name, it is the lender of a role that a sign-in brought. No IRI has a space."""


class Loan(NamedTuple):
    """The first three are IRIs."""

    role: str
    borrower: str
    lender: str
    start: int  # By this machine's clock, as a request's time is.
    lasts: int


class Roster(NamedTuple):
    suspended: frozenset[str] = frozenset()  # Names, and IRIs where they were known.
    loans: tuple[Loan, ...] = ()

    def suspends(self, principal: Principal) -> bool:
        return principal.name in self.suspended or principal.iri in self.suspended

    def narrowed(self, chain: Sequence[Standing] | None) -> "Roster":
        if chain is None or not self.loans:
            return self
        iris = iris_in(chain)
        return Roster(self.suspended, tuple(each for each in self.loans if each.borrower in iris))


def iris_in(chain: Sequence[Standing]) -> set[str]:
    return {link.principal.iri for link in chain if link.principal is not None}
