"""Spending kept in a list, so that budgets can be tested without a ledger."""

from capgate_kg.decision.budgets import Usage
from capgate_kg.syntax.numbers import total


class ListBooks:
    def __init__(self):
        self.entries = []

    def record(self, decision):
        at = decision.request.at
        self.entries += [(charge.pot, charge.amount, at) for charge in decision.charges()]

    def usage(self, budget, pot, at):
        amounts = [
            amount
            for charged, amount, time in self.entries
            if charged == pot and (budget.window is None or time > at - budget.window)
        ]
        return Usage(total(amounts), len(amounts))

    def room_at(self, charge, at):
        return None

    def spenders(self, budget, at):
        return None

    def roster(self, chain=None):
        return None
