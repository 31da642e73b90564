"""Roles on loan. The policy decides whether one counts: the ledger knows only when it ends."""

import json
from time import time_ns
from typing import NamedTuple

from capgate_kg.decision.roster import Loan
from capgate_kg.ledger import held
from capgate_kg.ledger.clock import Reading
from capgate_kg.ledger.transaction import Transaction, encode, seq_of


class StoredLoan(NamedTuple):
    id: str
    role: str  # An IRI, as are the next two.
    borrower: str
    lender: str
    to: str  # The borrower's name then,
    by: str  # and the lender's.
    reason: str | None
    lasts: int
    given: Reading

    def loan(self, transaction: Transaction) -> Loan:
        age = self.lasts - held.time_left(transaction.clock, self.given, self.lasts)
        return Loan(self.role, self.borrower, self.lender, time_ns() - age, self.lasts)

    def insert(self, transaction: Transaction) -> None:
        transaction.execute("DELETE FROM capgate_loans WHERE expires <= ?", (transaction.now,))
        row = seq_of(self.id), held.expiry(transaction, self.lasts), encode(self)
        transaction.execute("INSERT INTO capgate_loans VALUES (?, ?, ?)", row)

    def delete(self, transaction: Transaction) -> None:
        transaction.execute("DELETE FROM capgate_loans WHERE seq = ?", (seq_of(self.id),))


def running(transaction: Transaction) -> list[StoredLoan]:
    """Those whose time is not up, oldest first."""
    if transaction.loans_end <= transaction.now:
        return []
    rows = transaction.query("SELECT record FROM capgate_loans ORDER BY seq")
    stored = (StoredLoan(*json.loads(record)) for (record,) in rows)
    found = (each._replace(given=Reading(*each.given)) for each in stored)
    return [each for each in found if held.time_left(transaction.clock, each.given, each.lasts) > 0]
