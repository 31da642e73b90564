"""The connections to one ledger, and the transactions that run on them."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Self

from capgate_kg.errors import GateError, LedgerError
from capgate_kg.ledger import erasure, schema
from capgate_kg.ledger.database import Database, Overtaken
from capgate_kg.ledger.location import Location, database_at
from capgate_kg.ledger.marks import Marks
from capgate_kg.ledger.transaction import Transaction

TIMEOUT = 5.0
_LOCKED_AFTER_A_CLASH = 8  # Gates that share a budget would only go on undoing each other.

_BACKWARDS = (
    "it has gone backwards: it lacks entry {seq} as that was written, so spending and used "
    "approvals may be forgotten. Put the newer ledger back, or run `capgate-kg restore --accept`"
)
_VANISHED = (
    "it has vanished. Put it back, run `capgate-kg restore BACKUP`, or begin an empty one with "
    "`capgate-kg restore --accept`"
)

# What reading rows that were tampered with can raise.
_DAMAGE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError)


class Connections:
    """Connects when first used, and again after a failure. Threads and gates can share one."""

    def __init__(
        self,
        location: Location,
        timeout: float = TIMEOUT,
        clock: Callable[[], int] | None = None,
        keep_seconds: float = 0,
    ) -> None:
        # Two connections, so that a question never queues behind a writer that is waiting.
        self._reader = database_at(location, timeout)
        self._writer = database_at(location, timeout)
        self._impatient = database_at(location, 0)
        self._clock = clock
        self.has_own_clock = clock is not None
        self._has_existed = False
        self._locked_ahead = 0
        self._marks = Marks(self._writer)
        self.name, self.location = self._writer.name, self._writer.location
        self.place = self._writer.mark_file or self._writer.name  # However its path is spelt.
        self.timeout = timeout
        self.keep_seconds = keep_seconds

    def __repr__(self) -> str:
        return f"<{self.name}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reading(self, at_once: bool = False) -> AbstractContextManager[Transaction]:
        """A snapshot. It creates nothing: a ledger that does not exist reads as empty.

        `at_once` raises LedgerError in place of any wait, whether for a lock or for a server.
        """
        if at_once and self._reader.is_distant:
            raise self._reader.failure("it cannot answer at once")
        return self._transaction(self._impatient if at_once else self._reader, write=False)

    def version(self, at_once: bool = False) -> object:
        """While this stays equal, `reading` finds the same rows. None if there is no telling."""
        database = self._impatient if at_once else self._reader
        if self.has_own_clock or not database.lock.acquire(blocking=False):
            return None
        try:
            return database.version()
        finally:
            database.lock.release()

    def writing(self, tentative: bool = False) -> AbstractContextManager[Transaction]:
        """The only writer until the block ends. It is durable then, or undone if that raises.

        A `tentative` one may let others write meanwhile, and raises Overtaken if that mattered.
        """
        if tentative := tentative and self._writer.is_distant:
            tentative = self._locked_ahead <= 0
            self._locked_ahead -= 1
        return self._transaction(self._writer, write=True, tentative=tentative)

    def expect_writes(self) -> None:
        """Say that several are about to come. Each is durable, and they share one tidying up."""
        self._writer.expect_more()

    def inspecting(self) -> AbstractContextManager[Transaction]:
        """As `reading`, even if the ledger has gone backwards. No verdict may rest on it."""
        return self._transaction(self._reader, write=False, trusting=False)

    def restoring(self) -> AbstractContextManager[Transaction]:
        """As `writing`, even if the ledger has gone backwards or has vanished."""
        return self._transaction(self._writer, write=True, trusting=False)

    def exists(self) -> bool:
        with self.inspecting() as transaction:
            return transaction.exists

    def has_history(self) -> bool:
        """Whether there is a ledger here, or is known to have been one."""
        return self._has_been() or self.exists()

    def check(self) -> None:
        """Raise LedgerError unless a writer could start now. Creates the ledger if need be."""
        with self.writing():
            pass

    def close(self) -> None:
        """Disconnect. Using the ledger again connects again."""
        for database in (self._reader, self._writer, self._impatient):
            with database.lock:
                database.close()

    @contextmanager
    def _transaction(
        self, database: Database, write: bool, trusting: bool = True, tentative: bool = False
    ) -> Iterator[Transaction]:
        if not database.lock.acquire(timeout=database.timeout):
            raise database.failure(f"still busy with other threads after {database.timeout:g} s")
        try:
            exists = database.is_open() or self._open(database, write, write and not trusting)
            if write or not trusting:
                self._marks.recall()
            marks = self._marks.known()  # Before the snapshot, which cannot then be older.
            if exists:
                database.begin(write and not tentative)
            else:
                database.close()
            transaction = (_tentative() if tentative else Transaction)(
                database if exists else None, self._clock, marks, self.keep_seconds
            )
            if transaction.went_backwards and trusting:
                raise database.failure(_BACKWARDS.format(seq=transaction.expected.seq))
            yield transaction
            if transaction.appended:
                erasure.erase_overdue(transaction)
            transaction.commit()
            if transaction.appended or not transaction.went_backwards:
                self._marks.note(transaction.mark(), for_others=transaction.appended)
        except Overtaken as overtaken:
            if overtaken.by_a_writer:
                self._locked_ahead = _LOCKED_AFTER_A_CLASH
            _abandon(database)
            raise
        except BaseException as error:
            database.close()  # The one rollback that works whatever state the connection is in.
            if isinstance(error, _DAMAGE) and not isinstance(error, GateError):
                raise LedgerError(f"{self.name}: it is damaged ({type(error).__name__})") from error
            raise
        finally:
            database.lock.release()

    def _open(self, database: Database, write: bool, afresh: bool) -> bool:
        """False if a reader finds that there is no ledger yet."""
        # To start afresh once a ledger is lost would give every budget back, unnoticed.
        must_be_there = self._has_been() and not afresh
        found = not (must_be_there and write) or _connect(database, create=False)
        if found and _connect(database, create=write):
            self._has_existed = True
            salt = database.query("SELECT salt FROM capgate_head")[0][0]
            self._marks.follow(salt, database.place)
            self._marks.recall()
            return True
        if must_be_there or write:
            raise database.failure(_VANISHED)
        return False

    def _has_been(self) -> bool:
        self._marks.recall()
        return self._has_existed or any(mark.seq for mark in self._marks.known())


def _tentative() -> type[Transaction]:
    from capgate_kg.ledger.tentative import Tentative  # It needs PostgreSQL's driver.

    return Tentative


def _abandon(database: Database) -> None:
    try:
        database.abandon()
    except BaseException:
        database.close()
        raise


def _connect(database: Database, create: bool) -> bool:
    return database.open(create) and schema.prepare(database, create)
