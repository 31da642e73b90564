"""What the ledger says of people: who is suspended, and which roles are on loan."""

from collections.abc import Sequence
from typing import NamedTuple

from capgate_kg.decision.budgets import Books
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

    def narrowed(self, chain: Sequence[Standing]) -> "Roster":
        if not self.loans:
            return self
        iris = iris_in(chain)
        return Roster(self.suspended, tuple(each for each in self.loans if each.borrower in iris))


def iris_in(chain: Sequence[Standing]) -> set[str]:
    return {link.principal.iri for link in chain if link.principal is not None}


def roster_of(books: Books) -> Roster | None:
    """None if nobody is suspended and nothing is lent, as in books with no ledger behind them."""
    read = getattr(books, "roster", None)
    return None if read is None else read()


def roster_for(books: Books, chain: Sequence[Standing]) -> Roster | None:
    """As `roster_of`, with only the loans to those in one call's chain."""
    if (read := getattr(books, "roster_for", None)) is not None:
        roster: Roster | None = read(chain)
        return roster
    return (roster := roster_of(books)) and roster.narrowed(chain)
