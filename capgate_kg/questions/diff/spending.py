"""Spending that is supposed, so that a comparison never depends on a ledger."""

from capgate_kg.decision.budgets import EmptyBooks, Pot, Usage
from capgate_kg.rules import Budget


class UsedUp(EmptyBooks):
    """Books in which one budget was used up as long ago as still counts, and nothing else spent."""

    def __init__(self, budget: Budget | None = None) -> None:
        self.budget = budget

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        spent = self.budget
        if spent is None or _pots(budget) != _pots(spent):
            return Usage(0, 0)
        if budget.window is not None and (spent.window is None or budget.window < spent.window):
            return Usage(0, 0)
        return Usage(spent.limit or 0, 1 if spent.max_calls is None else spent.max_calls)

    def spenders(self, budget: Budget, at: int) -> None:
        return None


def _pots(budget: Budget) -> tuple[object, ...]:
    return budget.iri, budget.shared, budget.per and budget.per.text
