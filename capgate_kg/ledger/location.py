"""From what the operator wrote to a database."""

import os
import re
from pathlib import Path
from typing import TypeAlias

from capgate_kg.errors import LedgerError
from capgate_kg.ledger.database import Database
from capgate_kg.user_folders import default_path

Location: TypeAlias = str | os.PathLike[str] | None

_MISTAKES = r"(?i)://|postgres(ql)?:|password\s*=|:memory:|:[^/\\]*@"


def database_at(location: Location, timeout: float) -> Database:
    """An unopened connection. None means CAPGATE_LEDGER, or else the default file."""
    if location is None:
        location = os.environ.get("CAPGATE_LEDGER") or default_path()
    text = os.fspath(location)
    if text.startswith(("postgresql://", "postgres://")):
        from capgate_kg.ledger.postgres import Postgres

        return Postgres(text, timeout)
    from capgate_kg.ledger.sqlite import Sqlite

    path = file_at(text, "a ledger is the path of a SQLite file, or a postgresql:// URL")
    return Sqlite(str(path), timeout)


def file_at(location: str | os.PathLike[str], refusal: str = "a backup is a file") -> Path:
    text = os.fspath(location)
    # A mistyped URL must not become a file name, and is not repeated: it may hold a password.
    if not text.strip() or re.search(_MISTAKES, text):
        raise LedgerError(refusal)
    return Path(text).expanduser().absolute()
