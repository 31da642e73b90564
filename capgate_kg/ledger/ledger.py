"""A ledger, with its settings and what an operator does to it.

Those methods import their own code, which an admit does not need.
"""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from capgate_kg.errors import LedgerError
from capgate_kg.ledger.connections import TIMEOUT, Connections
from capgate_kg.ledger.location import Location
from capgate_kg.ledger.sessions import is_shared
from capgate_kg.syntax.times import SECOND

if TYPE_CHECKING:
    from capgate_kg.ledger.records import Head, Suspension

KEEP_DAYS = 30
SESSION_HOURS = 24
SHARED_SESSION_HOURS = 30 * 24
"""Only an operator can replace a shared session, so it must outlast a holiday."""
HOLD_SECONDS = 24 * 3600
APPROVAL_SECONDS = 3600
MAX_HELD = 100


class Ledger(Connections):
    """Spending, held calls, tokens and the audit log, in a SQLite file or at a PostgreSQL URL."""

    def __init__(
        self,
        location: Location = None,
        *,
        timeout: float = TIMEOUT,
        hold_seconds: float = HOLD_SECONDS,
        approval_seconds: float = APPROVAL_SECONDS,
        max_held: int = MAX_HELD,
        keep_days: float | None = None,
        session_hours: float | None = None,
        webhook: str | None = None,
        clock: Callable[[], int] | None = None,
    ) -> None:
        """`clock` gives nanoseconds since 1970, in place of the database's own clock."""
        days = _setting("keep_days", keep_days, KEEP_DAYS)
        super().__init__(location, timeout, clock, days * 24 * 3600)
        self._own_hours = _setting("session_hours", session_hours, SESSION_HOURS)
        self._shared_hours = _setting("session_hours", session_hours, SHARED_SESSION_HOURS)
        self.hold_seconds = hold_seconds
        self.approval_seconds = approval_seconds
        self.max_held = max_held
        self.webhook = webhook or os.environ.get("CAPGATE_WEBHOOK") or None

    def idle_time(self, session: str) -> int:
        """How long that session lasts with nothing added to it."""
        return int((self._shared_hours if is_shared(session) else self._own_hours) * 3600 * SECOND)

    def backup(self, to: str | os.PathLike[str]) -> "Head":
        """Copy the ledger, as it is at one moment, to a new file. Gates can go on writing."""
        from capgate_kg.ledger.backups import backup

        return backup(self, to)

    def restore(self, backup: str | os.PathLike[str]) -> "Head":
        """Fill an empty or missing ledger from a backup, and accept it."""
        from capgate_kg.ledger.backups import restore

        return restore(self, backup)

    def accept_restore(self) -> "Head":
        """Let gates use a ledger that has gone backwards. Its unused approvals end."""
        from capgate_kg.ledger.backups import accept_restore

        return accept_restore(self)

    def suspend(self, name: str, by: str | None = None, reason: str | None = None) -> "Suspension":
        """Stop a principal under every policy. Nothing checks the name, or who `by` is."""
        from capgate_kg.ledger import suspensions

        with suspensions.changing(self) as transaction:
            return suspensions.suspend(transaction, name, by, reason)

    def resume(self, name: str, by: str | None = None, reason: str | None = None) -> "Suspension":
        """End a suspension. Raises AlreadyEnded if there is none."""
        from capgate_kg.ledger import suspensions

        with suspensions.changing(self) as transaction:
            return suspensions.resume(transaction, name, by, reason)

    def suspensions(self) -> "list[Suspension]":
        from capgate_kg.ledger.suspensions import listing

        return listing(self)

    def erase(self, **filters: Any) -> int:
        """Erase the details of the entries that pass `Gate.audit`'s filters. Gives how many."""
        from capgate_kg.ledger.audit import erase

        return erase(self, **filters)


def _setting(name: str, given: float | None, default: int) -> float:
    variable, unit = f"CAPGATE_{name.upper()}", name.partition("_")[2]
    text = str(os.environ.get(variable) or default) if given is None else f"{given:f}"
    if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", text.strip()):
        raise LedgerError(f"{variable}, or {name}, must be a number of {unit}, such as {default}")
    return float(text)
