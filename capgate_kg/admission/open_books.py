"""The ledger as the decisions in one transaction see it."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from capgate_kg.decision.roster import Roster, iris_in
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger.spending import Spending
from capgate_kg.rules import Standing

if TYPE_CHECKING:
    from capgate_kg.conditions.history import History


class OpenBooks(Spending):
    """Spending, sessions and the roster. What is not in use is neither imported nor read."""

    _roster: Roster | None = None

    def roster(self, chain: Sequence[Standing] | None = None) -> Roster | None:
        """Hundreds may hold a role through a sign-in, and a call reads the loans of its chain."""
        if self._roster is not None:
            return self._roster.narrowed(chain)
        roster = self._read_roster(chain)
        if chain is None:
            self._roster = roster
        return roster

    def _read_roster(self, chain: Sequence[Standing] | None) -> Roster | None:
        transaction = self._transaction
        if not transaction.has_suspensions and transaction.loans_end <= transaction.now:
            return None
        from capgate_kg.ledger import loans

        running = loans.running(transaction, None if chain is None else iris_in(chain))
        return Roster(self._suspended, tuple(each.loan(transaction) for each in running))

    @cached_property
    def _suspended(self) -> frozenset[str]:
        from capgate_kg.ledger import suspensions

        stopped = ((it.record["name"], it.iri) for it in suspensions.standing(self._transaction))
        return frozenset(key for keys in stopped for key in keys if key is not None)

    def history(self, engine: Engine, session: str, capability: str | None) -> "History":
        """It is not fetched for a `capability` whose rules do not read it."""
        from capgate_kg.admission.sessions.needs import needs_of
        from capgate_kg.admission.sessions.reading import history_of
        from capgate_kg.conditions.history import History

        if capability is not None and not needs_of(engine).consults(capability):
            return History.unknown(session)
        return history_of(engine, self._transaction, session)
