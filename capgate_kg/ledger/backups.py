"""Backing up and restoring. A backup of any ledger is itself a ledger, in a SQLite file."""

import os
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from capgate_kg.errors import LedgerError
from capgate_kg.ledger import held, schema, sessions
from capgate_kg.ledger.connections import Connections
from capgate_kg.ledger.location import file_at
from capgate_kg.ledger.sqlite import Sqlite
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.text import printable

if TYPE_CHECKING:
    from capgate_kg.ledger.records import Head

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'capgate_*'"


def backup(ledger: Connections, to: str | os.PathLike[str]) -> "Head":
    path = file_at(to)
    if os.path.lexists(path):
        raise LedgerError(f"{printable(str(path))} exists already: a backup replaces no file")
    try:
        # It takes its name only when it is whole.
        with TemporaryDirectory(prefix=".capgate-backup-", dir=path.parent) as folder:
            head = _write_backup(ledger, Path(folder, "ledger.db"))
            Path(folder, "ledger.db").rename(path)
    except OSError as error:
        raise LedgerError(f"{printable(str(path))}: {error.strerror}") from None
    return head


def _write_backup(ledger: Connections, path: Path) -> "Head":
    with closing(Sqlite(str(path), ledger.timeout)) as copy, ledger.inspecting() as source:
        source.must_exist(ledger.name)
        with copy.lock:
            copy.open(create=True)
            schema.prepare(copy, create=True)
            copy.begin(write=True)
            _copy(source, Transaction(copy), [name for (name,) in copy.query(_TABLES)])
            copy.commit()
        return {"entries": source.seq, "head": source.hash}


def restore(ledger: Connections, backup: str | os.PathLike[str]) -> "Head":
    with Connections(file_at(backup), ledger.timeout) as stored, stored.inspecting() as source:
        source.must_exist(stored.name)
        with ledger.restoring() as transaction:
            if transaction.seq:
                raise LedgerError(
                    f"{ledger.name}: it has entries, which a restore would lose: move it aside "
                    "first, or restore to a new place"
                )
            _copy(source, transaction, [name for (name,) in source.query(_TABLES)])
            transaction.read_head()
            _accept(transaction)
    return {"entries": transaction.seq, "head": transaction.hash}


def accept_restore(ledger: Connections) -> "Head":
    if not ledger.has_history():
        raise LedgerError(f"{ledger.name}: it does not exist")
    with ledger.restoring() as transaction:
        _accept(transaction)
    return {"entries": transaction.seq, "head": transaction.hash}


def _accept(transaction: Transaction) -> None:
    """Void the marks, and the approvals too, which may have been used in what was lost."""
    reached = transaction.expected.seq
    transaction.restored = max(
        transaction.clock.wall, transaction.restored + 1, transaction.expected.restored + 1
    )
    transaction.execute("UPDATE capgate_head SET restored = ?", (transaction.restored,))
    reason = f"the log had reached entry {reached}" if reached > transaction.seq else None
    transaction.append_command("restore", "restore", reason)
    held.void_approvals(transaction)
    transaction.execute("DELETE FROM capgate_loans")  # Any of them may have been revoked since.
    transaction.execute("DELETE FROM capgate_notes")  # Some may have been taken since.
    for session in sessions.live(transaction):  # Each may lack its latest calls.
        sessions.end(transaction, session.name)


def _copy(source: Transaction, target: Transaction, tables: list[str]) -> None:
    for table in tables:
        target.execute(f"DELETE FROM {table}")
        for rows in source.pages(table):
            for row in rows:
                target.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
            target.query("SELECT 1")  # Sends what PostgreSQL's connection has queued.
