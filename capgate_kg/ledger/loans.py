"""Roles on loan. The policy decides whether one counts: the ledger knows only when it ends."""

import json
from collections.abc import Collection
from time import time_ns
from typing import NamedTuple

from capgate_kg.decision.roster import Loan
from capgate_kg.ledger import held
from capgate_kg.ledger.clock import Reading
from capgate_kg.ledger.transaction import Transaction, encode, hash_of, seq_of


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
        row = seq_of(self.id), held.expiry(transaction, self.lasts), hash_of(self.borrower)
        transaction.execute("INSERT INTO capgate_loans VALUES (?, ?, ?, ?)", (*row, encode(self)))

    def delete(self, transaction: Transaction) -> None:
        transaction.execute("DELETE FROM capgate_loans WHERE seq = ?", (seq_of(self.id),))


def running(transaction: Transaction, to: Collection[str] | None = None) -> list[StoredLoan]:
    """Those whose time is not up, oldest first. `to` keeps those of some borrowers, by IRI."""
    if transaction.loans_end <= transaction.now or (to is not None and not to):
        return []
    keys = sorted(map(hash_of, to or ()))
    where = f"WHERE borrower IN ({', '.join('?' * len(keys))})" if keys else ""
    rows = transaction.query(f"SELECT record FROM capgate_loans {where} ORDER BY seq", keys)
    stored = (StoredLoan(*json.loads(record)) for (record,) in rows)
    found = (each._replace(given=Reading(*each.given)) for each in stored)
    return [each for each in found if held.time_left(transaction.clock, each.given, each.lasts) > 0]


def erase_reason(transaction: Transaction, seq: int) -> None:
    for (record,) in transaction.query("SELECT record FROM capgate_loans WHERE seq = ?", (seq,)):
        bare = encode(StoredLoan(*json.loads(record))._replace(reason=None))
        transaction.execute("UPDATE capgate_loans SET record = ? WHERE seq = ?", (bare, seq))
