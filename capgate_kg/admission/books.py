"""A gate's way to its ledger, which imports nothing until the ledger is needed."""

import os
from threading import Lock
from time import time_ns
from typing import TYPE_CHECKING, TypeAlias

from capgate_kg.decision.budgets import Charge, Pot, Usage
from capgate_kg.graph.engine import Engine
from capgate_kg.rules import Budget

if TYPE_CHECKING:
    from capgate_kg.conditions.history import History
    from capgate_kg.ledger import Ledger

LedgerSource: TypeAlias = "str | os.PathLike[str] | Ledger | None"


class LedgerBooks:
    """Spending as a question sees it. The ledger is opened when a budget is first read."""

    def __init__(self, source: LedgerSource) -> None:
        if source is None:
            source = os.environ.get("CAPGATE_LEDGER") or None
        if isinstance(source, str | os.PathLike):
            source = os.fspath(source)
            if source.strip() and "://" not in source:  # A later chdir must not move the ledger.
                source = os.path.abspath(os.path.expanduser(source))  # noqa: PTH100, PTH111
        self._source = source
        self._lock = Lock()

    def ledger(self) -> "Ledger":
        source = self._source
        if source is None or isinstance(source, str):
            from capgate_kg.ledger import Ledger

            with self._lock:
                if not isinstance(self._source, Ledger):
                    self._source = Ledger(source)
                return self._source
        return source

    def close(self) -> None:
        if not (self._source is None or isinstance(self._source, str)):
            self._source.close()

    def history(self, engine: Engine, session: str, capability: str) -> "History":
        from capgate_kg.admission.open_books import OpenBooks

        with self.ledger().reading() as transaction:
            return OpenBooks(transaction).history(engine, session, capability)

    def usage(self, budget: Budget, pot: Pot, at: int) -> Usage:
        from capgate_kg.ledger.spending import Spending

        # An earlier `at` widens the window, and a later one does not narrow it.
        lag = max(time_ns() - at, 0)
        with self.ledger().reading() as transaction:
            return Spending(transaction, lag).usage(budget, pot, at)

    def room_at(self, charge: Charge, at: int) -> int | None:
        from capgate_kg.ledger.spending import Spending

        lag = max(time_ns() - at, 0)
        with self.ledger().reading() as transaction:
            return Spending(transaction, lag).room_at(charge, at)
