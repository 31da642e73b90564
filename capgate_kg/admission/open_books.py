"""The ledger as the decisions in one transaction see it."""

from typing import TYPE_CHECKING

from capgate_kg.graph.engine import Engine
from capgate_kg.ledger.spending import Spending

if TYPE_CHECKING:
    from capgate_kg.conditions.history import History


class OpenBooks(Spending):
    """Spending and sessions. A policy that reads no session imports nothing for them."""

    def history(self, engine: Engine, session: str, capability: str | None) -> "History":
        """It is not fetched for a `capability` whose rules do not read it."""
        from capgate_kg.admission.sessions.needs import needs_of
        from capgate_kg.admission.sessions.reading import history_of
        from capgate_kg.conditions.history import History

        if capability is not None and not needs_of(engine).consults(capability):
            return History.unknown(session)
        return history_of(engine, self._transaction, session)
