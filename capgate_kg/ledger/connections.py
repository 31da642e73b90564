"""The connections to one ledger, and the transactions that run on them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Self

from capgate_kg.errors import GateError, LedgerError
from capgate_kg.ledger import schema
from capgate_kg.ledger.database import Database
from capgate_kg.ledger.location import Location, database_at
from capgate_kg.ledger.transaction import Transaction

TIMEOUT = 5.0

# What reading rows that were tampered with can raise.
_DAMAGE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError)


class Connections:
    """Connects when first used, and again after a failure. Threads and gates can share one."""

    def __init__(
        self, location: Location, timeout: float = TIMEOUT, clock: Callable[[], int] | None = None
    ) -> None:
        # Two connections, so that a question never queues behind a writer that is waiting.
        self._reader = database_at(location, timeout)
        self._writer = database_at(location, timeout)
        self._clock = clock
        self._has_existed = False
        self.name = self._writer.name

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reading(self) -> AbstractContextManager[Transaction]:
        """A snapshot. It creates nothing: a ledger that does not exist reads as empty."""
        return self._transaction(self._reader, write=False)

    def writing(self) -> AbstractContextManager[Transaction]:
        """The only writer until the block ends. It is durable then, or undone if that raises."""
        return self._transaction(self._writer, write=True)

    def exists(self) -> bool:
        with self.reading() as transaction:
            return transaction.exists

    def check(self) -> None:
        """Raise LedgerError unless a writer could start now. Creates the ledger if need be."""
        with self.writing():
            pass

    def close(self) -> None:
        """Disconnect. Using the ledger again connects again."""
        for database in (self._reader, self._writer):
            with database.lock:
                database.close()

    @contextmanager
    def _transaction(self, database: Database, write: bool) -> Iterator[Transaction]:
        if not database.lock.acquire(timeout=database.timeout):
            raise database.failure(f"still busy with other threads after {database.timeout:g} s")
        try:
            if database.is_open() or self._open(database, write):
                database.begin(write)
                transaction = Transaction(database, self._clock)
            else:
                database.close()
                transaction = Transaction(None, self._clock)
            yield transaction
            transaction.commit()
        except BaseException as error:
            database.close()  # The one rollback that works whatever state the connection is in.
            if isinstance(error, _DAMAGE) and not isinstance(error, GateError):
                raise LedgerError(f"{self.name}: it is damaged ({type(error).__name__})") from error
            raise
        finally:
            database.lock.release()

    def _open(self, database: Database, write: bool) -> bool:
        """False if a reader finds that there is no ledger yet."""
        # To start afresh once a ledger is lost would give every budget back, unnoticed.
        known = self._has_existed
        found = not (known and write) or _connect(database, create=False)
        if found and _connect(database, create=write):
            self._has_existed = True
            return True
        if known or write:
            raise database.failure("it has vanished: restore it, or restart to begin a new one")
        return False


def _connect(database: Database, create: bool) -> bool:
    return database.open(create) and schema.prepare(database, create)
