"""A gate's way to its ledger, which imports nothing until the ledger is needed."""

import os
from collections.abc import Sequence
from functools import cached_property
from math import inf
from threading import Lock
from time import monotonic
from typing import TYPE_CHECKING, TypeAlias

from capgate_kg.decision.budgets import Charge, Pot, Usage
from capgate_kg.decision.roster import REMEMBERED_SECONDS, Roster
from capgate_kg.graph.engine import Engine
from capgate_kg.rules import Budget, Standing
from capgate_kg.user_folders import default_path, is_in_a_closed_home

if TYPE_CHECKING:
    from capgate_kg.conditions.history import History
    from capgate_kg.ledger import Ledger
    from capgate_kg.ledger.gauge import Gauge

LedgerSource: TypeAlias = "str | os.PathLike[str] | Ledger | None"


class LedgerBooks:
    """The ledger as a question sees it. A question never creates one.

    With `at_once`, a method raises LedgerError in place of any wait.
    """

    def __init__(self, source: LedgerSource) -> None:
        if source is None:
            source = os.environ.get("CAPGATE_LEDGER") or None
        if isinstance(source, str | os.PathLike):
            source = os.fspath(source)
            if source.strip() and "://" not in source:  # A later chdir must not move the ledger.
                source = os.path.abspath(os.path.expanduser(source))  # noqa: PTH100, PTH111
        self._source = source
        self._lock = Lock()
        self._remembered: tuple[float, Roster | None] = -inf, None  # Until when, and what.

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

    def roster(
        self, chain: Sequence[Standing] | None = None, at_once: bool = False
    ) -> Roster | None:
        until, roster = self._remembered
        if (now := monotonic()) >= until:
            roster = self._read_roster(now + REMEMBERED_SECONDS, at_once)
        return roster and roster.narrowed(chain)

    def _read_roster(self, until: float, at_once: bool) -> Roster | None:
        roster = None
        if not self._is_absent():
            from capgate_kg.admission.open_books import OpenBooks

            with (ledger := self.ledger()).reading(at_once) as transaction:
                roster = OpenBooks(transaction).roster()
            if roster is not None and roster.loans and ledger.has_own_clock:
                return roster  # That clock can end a loan at any moment.
        self._remembered = until, roster
        return roster

    def _is_absent(self) -> bool:
        """Whether it is a file that nobody has made yet, which takes no import to find out."""
        source = self._source
        if not (source is None or (isinstance(source, str) and "://" not in source)):
            return False
        try:
            os.stat(path := source or default_path())  # noqa: PTH116
        except FileNotFoundError:
            # One that has vanished leaves its mark, and may have held a suspension.
            return not os.path.lexists(f"{os.path.realpath(path)}-mark")
        except (NotADirectoryError, RuntimeError):  # The last is for no home folder.
            return source is None
        except (OSError, ValueError):
            # A container's home is often another user's. Any other closed folder may hide a ledger.
            return source is None and is_in_a_closed_home(path)
        return False

    def history(self, engine: Engine, session: str, capability: str) -> "History":
        from capgate_kg.admission.open_books import OpenBooks

        with self.ledger().reading() as transaction:
            return OpenBooks(transaction).history(engine, session, capability)

    def usage(self, budget: Budget, pot: Pot, at: int, at_once: bool = False) -> Usage:
        return self._gauge.usage(budget, pot, at, at_once)

    def spenders(self, budget: Budget, at: int) -> set[str] | None:
        return self._gauge.spenders(budget, at)

    def room_at(self, charge: Charge, at: int) -> int | None:
        return self._gauge.room_at(charge, at)

    @cached_property
    def _gauge(self) -> "Gauge":
        from capgate_kg.ledger.gauge import Gauge

        return Gauge(self.ledger())
