"""The ledger in a SQLite file."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path
from threading import Lock
from time import monotonic, sleep

from capgate_kg.ledger.database import Database, Parameters, Row
from capgate_kg.text import printable

_POLL = 0.001  # SQLite's own wait backs off so far that a busy neighbour can starve it.
_SCRUB_PATIENCE = 0.25
_CREATING = Lock()  # Closing any descriptor of a file drops this process's locks on it.


class Sqlite(Database):
    time_sql = "NULL"
    row_key = "INTEGER"  # Only this spelling is SQLite's own row key.
    clustered = "WITHOUT ROWID"

    def __init__(self, path: str, timeout: float) -> None:
        self.name = f"ledger {printable(path)}"
        self._path, self._path_text = Path(path), path
        self._connection: sqlite3.Connection | None = None
        self._file: tuple[int, int] | None = None
        self._log_holds_secrets = False
        super().__init__(timeout)

    def is_open(self) -> bool:
        # Writes to a file that was moved or deleted would be seen by nobody else.
        return self._connection is not None and self._identify() == self._file

    def open(self, create: bool) -> bool:
        self.close()
        with _CREATING:
            if create and self._identify() is None:
                self._create()
            self._file = self._identify()
        if self._file is None:
            return False
        if not self._path.is_file():
            raise self.failure("this is not a file: name one, such as ledger.db")
        with suppress(OSError):
            if create and self._path.stat().st_size == 0:  # Somebody else may have touched it.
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
        self.execute("PRAGMA secure_delete = ON")
        return True

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            connection.close()

    def has_schema(self) -> bool:
        names = self.query("SELECT name FROM sqlite_master")
        if names and ("capgate_head",) not in names:
            raise self.failure("this is another program's database, so it was left alone")
        return bool(names)

    def begin(self, write: bool) -> None:
        self.query("BEGIN IMMEDIATE" if write else "BEGIN")

    def query(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        assert self._connection is not None
        deadline = None
        while True:
            try:
                return self._connection.execute(sql, parameters).fetchall()
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF != sqlite3.SQLITE_BUSY:
                    raise self.failure(error) from None
            deadline = deadline or monotonic() + self.timeout
            if monotonic() > deadline:
                raise self.failure(f"still locked by another process after {self.timeout:g} s")
            sleep(_POLL)

    def execute(self, sql: str, parameters: Parameters = ()) -> None:
        self.query(sql, parameters)

    def commit(self, erased: bool = False) -> None:
        self.query("COMMIT")
        if erased or self._log_holds_secrets:
            self._log_holds_secrets = not self._empty_log(_SCRUB_PATIENCE if erased else 0)

    def _empty_log(self, patience: float) -> bool:
        """The write-ahead log keeps old pages. A reader can put this off to a later commit."""
        assert self._connection is not None
        deadline = monotonic() + patience
        try:
            while self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()[0][0]:
                if monotonic() >= deadline:
                    return False
                sleep(_POLL)
        except sqlite3.Error:
            return False  # The transaction is durable, so its caller must hear of success.
        return True

    def _identify(self) -> tuple[int, int] | None:
        try:
            status = os.stat(self._path_text)  # noqa: PTH116 - quicker, and run for every call.
        except FileNotFoundError:
            return None
        except (OSError, ValueError) as error:
            raise self.failure(getattr(error, "strerror", error)) from None
        return status.st_dev, status.st_ino

    def _create(self) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            os.close(os.open(self._path, os.O_CREAT | os.O_WRONLY, 0o600))
        except OSError as error:
            raise self.failure(error.strerror) from None
