"""The ledger as the decisions in one transaction see it."""

from typing import TYPE_CHECKING

from capgate_kg.decision.roster import Roster
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger.spending import Spending

if TYPE_CHECKING:
    from capgate_kg.conditions.history import History


class OpenBooks(Spending):
    """Spending, sessions and the roster. What is not in use is neither imported nor read."""

    _roster: Roster | None = None

    def roster(self) -> Roster | None:
        transaction = self._transaction
        if self._roster is None and (
            transaction.has_suspensions or transaction.loans_end > transaction.now
        ):
            from capgate_kg.ledger import loans, suspensions

            stopped = ((it.record["name"], it.iri) for it in suspensions.standing(transaction))
            self._roster = Roster(
                frozenset(key for keys in stopped for key in keys if key is not None),
                tuple(each.loan(transaction) for each in loans.running(transaction)),
            )
        return self._roster

    def history(self, engine: Engine, session: str, capability: str | None) -> "History":
        """It is not fetched for a `capability` whose rules do not read it."""
        from capgate_kg.admission.sessions.needs import needs_of
        from capgate_kg.admission.sessions.reading import history_of
        from capgate_kg.conditions.history import History

        if capability is not None and not needs_of(engine).consults(capability):
            return History.unknown(session)
        return history_of(engine, self._transaction, session)
