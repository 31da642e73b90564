"""The ledger in a SQLite file.

A commit goes to the write-ahead log, and a checkpoint then moves it into the file and empties the
log. So a plain copy of the file is whole, erased text is gone, and no stale log is laid over an
older file that takes this one's place. Under load, that waits for a pause.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from threading import Lock, Timer
from time import monotonic, sleep

from capgate_kg.ledger.database import PAGE, Database, Parameters, Row
from capgate_kg.ledger.turns import Turn
from capgate_kg.text import printable

_POLL = 0.001  # SQLite's own wait backs off so far that a busy neighbour can starve it.
_CHECKPOINT_SHARE = 0.05  # Of the time, beyond a first _CHECKPOINT_DELAY.
_CHECKPOINT_DELAY = 0.1
_CREATING = Lock()  # Closing any descriptor of a file drops this process's locks on it.


class Sqlite(Database):
    time_sql = "NULL"
    row_key = "INTEGER"  # Only this spelling is SQLite's own row key.
    clustered = "WITHOUT ROWID"

    def __init__(self, path: str, timeout: float) -> None:
        self.location = path
        self.name = f"ledger {printable(path)}"
        self._path, self._path_text = Path(path), path
        self._connection: sqlite3.Connection | None = None
        self._file: tuple[int, int] | None = None
        self._contents: object = None
        self.place = os.path.realpath(path) if "\0" not in path else path
        self.mark_file = f"{self.place}-mark"
        self._turn = Turn(self.mark_file, self._path)
        self._is_writing = self._log_holds_secrets = False
        self._committed_at = self._checkpoints_paid_at = self._busy_until = 0.0
        self._late_checkpoint: Timer | None = None
        super().__init__(timeout)

    def is_open(self) -> bool:
        # Writes to a file that was moved or deleted would be seen by nobody else.
        status = self._status()
        if self._connection is None or status is None or _identity(status) != self._file:
            return False
        if (contents := (status.st_ctime_ns, status.st_size)) != self._contents:
            self._contents = contents
            self.execute("PRAGMA shrink_memory")  # Cached pages would hide a file copied over it.
        return True

    def open(self, create: bool) -> bool:
        self.close()
        with _CREATING:
            if create and self._status() is None:
                self._create()
            status = self._status()
        if status is None:
            return False
        self._file = _identity(status)
        if not self._path.is_file():
            raise self.failure("this is not a file: name one, such as ledger.db")
        with suppress(OSError):
            if create and status.st_size == 0:  # Somebody else may have touched it.
                self._path.chmod(0o600)
        try:
            self._connection = sqlite3.connect(
                f"{self._path.as_uri()}?mode=rw",
                uri=True,
                timeout=0,
                isolation_level=None,
                check_same_thread=False,
            )
        except sqlite3.Error as error:
            raise self.failure(error) from None
        self.has_schema()  # Before anything is changed.
        if create and self.query("PRAGMA journal_mode = WAL") != [("wal",)]:
            raise self.failure("this file system cannot keep a write-ahead log")
        self.execute("PRAGMA synchronous = FULL")
        self.execute("PRAGMA fullfsync = ON")  # On macOS, fsync alone stops at the drive's cache.
        self.execute("PRAGMA secure_delete = ON")
        return True

    def close(self) -> None:
        late, self._late_checkpoint = self._late_checkpoint, None
        if late is not None and self._connection is not None:
            late.cancel()
            if not self._connection.in_transaction:
                self._checkpoint_in_turn()
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()
        self._turn.end()

    def has_schema(self) -> bool:
        names = self.query("SELECT name FROM sqlite_master")
        if names and ("capgate_head",) not in names:
            raise self.failure("this is another program's database, so it was left alone")
        return bool(names)

    def begin(self, write: bool) -> None:
        self._is_writing, started = write, monotonic()
        try:
            while write and not self._turn.take():
                self._pause(started)
        except OSError as error:
            raise self.failure(f"its -mark file: {error.strerror}") from None
        self.query("BEGIN IMMEDIATE" if write else "BEGIN")

    def query(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        assert self._connection is not None
        started = 0.0
        while True:
            try:
                return self._connection.execute(sql, parameters).fetchall()
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                    raise self.failure(error) from None
            self._pause(started := started or monotonic())

    def pages(self, table: str) -> Iterator[list[Row]]:
        assert self._connection is not None
        try:
            cursor = self._connection.execute(f"SELECT * FROM {table}")
            while rows := cursor.fetchmany(PAGE):
                yield rows
        except sqlite3.Error as error:
            raise self.failure(error) from None

    def execute(self, sql: str, parameters: Parameters = ()) -> None:
        self.query(sql, parameters)

    def commit(self, erased: bool = False) -> None:
        self.query("COMMIT")
        if self._is_writing:
            self._committed_at = monotonic()
            owed = (self._checkpoints_paid_at - self._committed_at) * _CHECKPOINT_SHARE
            is_quiet = self._late_checkpoint is None and self._committed_at > self._busy_until
            can_afford = owed < _CHECKPOINT_DELAY and is_quiet
            self._log_holds_secrets |= erased
            if not ((self._log_holds_secrets or can_afford) and self._checkpoint()):
                self._checkpoint_later()
            self._turn.end()

    def version(self) -> object:
        if not self.is_open():
            return None
        # SQLite's counter compares only within one connection, and misses a file copied over.
        return self._connection, self._contents, self.query("PRAGMA data_version")

    def expect_more(self) -> None:
        self._busy_until = monotonic() + _CHECKPOINT_DELAY

    def _checkpoint(self) -> bool:
        """False if a reader is in the way. Never raises, since the transaction is durable."""
        assert self._connection is not None
        started, is_done = monotonic(), False
        with suppress(sqlite3.Error):
            ((is_busy, _, _),) = self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            is_done = not is_busy
        cost = (monotonic() - started) / _CHECKPOINT_SHARE
        self._checkpoints_paid_at = max(self._checkpoints_paid_at, started) + cost
        self._contents = None
        self._log_holds_secrets &= not is_done
        return is_done

    def _checkpoint_in_turn(self) -> bool:
        try:
            return self._turn.take() and self._checkpoint()
        except OSError:
            return False
        finally:
            self._turn.end()

    def _checkpoint_later(self) -> None:
        if self._late_checkpoint is None:
            self._late_checkpoint = Timer(_CHECKPOINT_DELAY, self._catch_up)
            self._late_checkpoint.daemon = True
            with suppress(RuntimeError):  # With no thread, it falls to SQLite and to `close`.
                self._late_checkpoint.start()

    def _catch_up(self) -> None:
        with self.lock:
            self._late_checkpoint = None
            is_busy = monotonic() < self._committed_at + _CHECKPOINT_DELAY
            if self._connection is not None and (is_busy or not self._checkpoint_in_turn()):
                self._checkpoint_later()

    def _pause(self, since: float) -> None:
        if monotonic() > since + self.timeout:
            raise self.failure(f"still locked by another process after {self.timeout:g} s")
        sleep(_POLL)

    def _status(self) -> os.stat_result | None:
        try:
            return os.stat(self._path_text)  # noqa: PTH116 - quicker, and run for every call.
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            raise self.failure(getattr(error, "strerror", error)) from None

    def _create(self) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise self.failure(error.strerror) from None


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino
