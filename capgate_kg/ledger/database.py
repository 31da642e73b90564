"""What the ledger needs from a database, and one safely shared connection to it."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from threading import Lock
from typing import Any, TypeAlias
from weakref import WeakSet

from capgate_kg.errors import LedgerError

Row: TypeAlias = tuple[Any, ...]
Parameters: TypeAlias = Sequence[str | int | None]
PAGE = 200


class Overtaken(Exception):
    """A tentative transaction was undone. Do the work again, with the lock."""

    def __init__(self, by_a_writer: bool) -> None:
        self.by_a_writer = by_a_writer


class Database(ABC):
    """One connection, opened on demand. Hold `lock` to use it.

    Statements are in the SQL that both databases share, with `?` for each parameter. Text
    parameters must be ASCII, as JSON with escapes is. Every failure is a LedgerError.
    """

    name: str
    """How messages refer to it. Never holds a password."""
    place: str
    """Tells it from every other database that this user reaches."""
    is_distant = False
    """Whether each answer is a round trip, during which other writers should not have to wait."""
    mark_file: str | None = None
    location: str  # By which another process opens it. It can hold a password.
    time_sql: str
    """The server's time in nanoseconds, or NULL if this machine's clock is the one to read."""
    row_key: str
    """The type of a whole-number primary key."""
    clustered: str
    """What follows CREATE TABLE to keep rows in the order of their key."""

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.lock = Lock()
        with _REGISTRY:
            _DATABASES.add(self)

    @abstractmethod
    def is_open(self) -> bool:
        """Whether there is a connection, and it still leads to the ledger."""

    @abstractmethod
    def open(self, create: bool) -> bool:
        """Connect. False if there is no database, and `create` is not set."""

    @abstractmethod
    def close(self) -> None:
        """Disconnect, which drops a transaction that was not committed."""

    @abstractmethod
    def has_schema(self) -> bool:
        """Whether the ledger's tables exist. Refuses a database that cannot be a ledger."""

    @abstractmethod
    def begin(self, write: bool) -> None:
        """Start a reader on a snapshot, or a writer that excludes every other writer."""

    @abstractmethod
    def query(self, sql: str, parameters: Parameters = ()) -> list[Row]: ...

    @abstractmethod
    def pages(self, table: str) -> Iterator[list[Row]]:
        """Every row of a table, a few at a time."""

    @abstractmethod
    def execute(self, sql: str, parameters: Parameters = ()) -> None:
        """Run a statement that gives no rows, at the latest with the next query or commit."""

    @abstractmethod
    def commit(self, erased: bool = False) -> None:
        """Make the transaction durable. `erased` says that it deleted something secret."""

    def version(self) -> object:
        """It differs once another connection has written. None if reading again is as quick."""
        return None

    def expect_more(self) -> None:  # noqa: B027 - Only SQLite tidies up after a commit.
        """Several commits are about to come, so what follows each may wait for the last."""

    def abandon(self) -> None:
        """Undo a transaction that was overtaken."""
        self.close()

    def failure(self, cause: object) -> LedgerError:
        return LedgerError(f"{self.name}: {cause}")


_DATABASES: WeakSet[Database] = WeakSet()
_REGISTRY = Lock()
_paused: list[Database] = []


def _before_fork() -> None:
    # Reconnecting in the child is not enough: SQLite would believe it held its parent's locks.
    _REGISTRY.acquire()
    for database in list(_DATABASES):
        database.lock.acquire()
        _paused.append(database)
        database.close()


def _after_fork() -> None:
    while _paused:
        _paused.pop().lock.release()
    _REGISTRY.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
