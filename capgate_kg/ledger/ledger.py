"""A ledger, with its settings."""

import os
from collections.abc import Callable

from capgate_kg.ledger.connections import TIMEOUT, Connections
from capgate_kg.ledger.location import Location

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
        webhook: str | None = None,
        clock: Callable[[], int] | None = None,
    ) -> None:
        """`clock` gives nanoseconds since 1970, in place of the database's own clock."""
        super().__init__(location, timeout, clock)
        self.hold_seconds = hold_seconds
        self.approval_seconds = approval_seconds
        self.max_held = max_held
        self.webhook = webhook or os.environ.get("CAPGATE_WEBHOOK") or None
