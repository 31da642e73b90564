"""Spending as questions read it, each from a snapshot of its own."""

from math import inf
from time import time_ns
from typing import NamedTuple

from capgate_kg.decision.budgets import Charge, Pot, Usage
from capgate_kg.ledger.connections import Connections
from capgate_kg.ledger.spending import Spending
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.rules import Budget

_MEMO_SIZE = 4096


class _Reading(NamedTuple):
    """It stays true until somebody writes, or the oldest charge leaves the window."""

    usage: Usage
    version: object
    since: int
    until: float


class Gauge:
    def __init__(self, ledger: Connections) -> None:
        self._ledger = ledger
        self._readings: dict[tuple[Pot, int | None], _Reading] = {}

    def usage(self, budget: Budget, pot: Pot, at: int, at_once: bool = False) -> Usage:
        version = self._ledger.version(at_once)  # Before the snapshot, which cannot then be older.
        at, key = min(at, time_ns()), (pot, budget.window)
        last = self._readings.get(key)
        if last is not None and last.version == version and last.since <= at < last.until:
            return last.usage
        with self._ledger.reading(at_once) as transaction:
            spending = _spending(transaction, at)
            usage = spending.usage(budget, pot, at)
            if version is not None:
                if len(self._readings) >= _MEMO_SIZE:
                    self._readings.clear()
                until = spending.first_to_leave(budget, pot)
                self._readings[key] = _Reading(usage, version, at, inf if until is None else until)
        return usage

    def spenders(self, budget: Budget, at: int) -> set[str] | None:
        with self._ledger.reading() as transaction:
            return _spending(transaction, at).spenders(budget, at)

    def room_at(self, charge: Charge, at: int) -> int | None:
        with self._ledger.reading() as transaction:
            return _spending(transaction, at).room_at(charge, at)


def _spending(transaction: Transaction, at: int) -> Spending:
    # An earlier `at` widens the window, and a later one does not narrow it.
    return Spending(transaction, lag=max(time_ns() - at, 0))
