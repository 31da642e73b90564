"""The methods of `Gate` that are about sessions."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from capgate_kg.decision.admission import Admission
from capgate_kg.graph.engine import Engine

if TYPE_CHECKING:
    from capgate_kg.admission.records import Overview, SessionLine
    from capgate_kg.admission.sessions.needs import Needs
    from capgate_kg.admission.sessions.writing import Scribe
    from capgate_kg.ledger import Ledger


class Sessions:
    engine: Engine

    if TYPE_CHECKING:

        @property
        def ledger(self) -> Ledger: ...

    def takes_sessions(self) -> bool:
        """False only through an agent's own token, whose session the service chooses."""
        return True

    def tell(self, session: str, text: str | None) -> None:
        """Add the user's own words to a session. None says that some were missed."""
        self._scribe.tell(session, text)

    def record(self, id: str, result: Any = None, *, failed: bool = False) -> None:
        """Say, once, how an allowed call ended. A result that is not JSON is unknown.

        Raises UnknownId or AlreadyEnded.
        """
        self._scribe.record(id, result, failed)

    def hears(self) -> bool:
        """Whether a rule could read what `tell` is given."""
        return self.engine.reads_history and self._needs.hears

    def awaits(self, admission: Admission) -> bool:
        """Whether a rule could read what `record` is given for this call."""
        is_in_session = bool(admission) and admission.request.session is not None
        return is_in_session and self._needs.awaits(admission.capability)

    def join_session(self, agent: str, acting_for: str | None = None) -> str:
        """The name of the session that an agent and its user share when no host names one.

        If that has ended, a fresh one starts, unless another process on this machine has joined
        and is still running. Call it once, as the process starts.
        """
        from capgate_kg.admission.sessions.sharing import join

        return join(self.ledger.place, agent, acting_for, self.shared_session)

    def shared_session(self, agent: str, acting_for: str | None, renew: bool = False) -> str:
        """That name as it stands. With `renew`, the caller vouches that nobody else uses it."""
        from capgate_kg.admission.sessions.sharing import family_of
        from capgate_kg.ledger import sessions

        family = family_of(agent, acting_for)
        with self.ledger.reading() as transaction:
            name = sessions.current(transaction, family)
            if not (renew and sessions.has_ended(transaction, name)):
                return name
        with self.ledger.writing() as transaction:
            return sessions.renewed(transaction, family)

    def sessions(self, limit: int = 100) -> "list[SessionLine]":
        """The sessions that have not ended, the latest to be active first."""
        from capgate_kg.admission.sessions.overview import listing

        return listing(self.ledger, limit)

    def session(self, name: str, limit: int = 100) -> "Overview":
        """What is kept of a session's latest calls and messages. Raises UnknownId."""
        from capgate_kg.admission.sessions.overview import show

        return show(self.ledger, self.engine, name, limit)

    def end_session(self, name: str) -> "Overview":
        """Erase a session's values. Its history is unknown from then on. Raises UnknownId."""
        from capgate_kg.admission.sessions.overview import end

        return end(self.ledger, name)

    @cached_property
    def _scribe(self) -> "Scribe":
        from capgate_kg.admission.sessions.writing import Scribe

        return Scribe(self.engine, self.ledger)

    @cached_property
    def _needs(self) -> "Needs":
        from capgate_kg.admission.sessions.needs import needs_of

        return needs_of(self.engine)
