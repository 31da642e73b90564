"""Upgrades of the tables of the audit log."""

import json

from capgate_kg.ledger.database import Database
from capgate_kg.ledger.entries import COLUMNS, columns_of

_PAGE = 500


def to_format_2(database: Database) -> None:
    """Runs inside the writer's transaction, for a new ledger too. No entry's body changes."""
    database.execute("ALTER TABLE capgate_head ADD COLUMN restored BIGINT NOT NULL DEFAULT 0")
    database.execute(
        f"CREATE TABLE capgate_details (seq {database.row_key} PRIMARY KEY, expires BIGINT, "
        "body TEXT NOT NULL)"
    )
    database.execute(
        "CREATE INDEX capgate_details_by_expiry ON capgate_details (expires) "
        "WHERE expires IS NOT NULL"
    )
    for column in COLUMNS:
        database.execute(f"ALTER TABLE capgate_audit ADD COLUMN {column} TEXT")
    # Each index costs every admit a page, and the other columns have few values or rise with seq.
    for column in ("id", "agent", "capability", "approver"):
        database.query(
            f"CREATE INDEX capgate_audit_by_{column} ON capgate_audit ({column}, seq) "
            f"WHERE {column} IS NOT NULL"
        )
    _fill_columns(database)


def _fill_columns(database: Database) -> None:
    select = f"SELECT seq, body FROM capgate_audit WHERE seq > ? ORDER BY seq LIMIT {_PAGE}"
    update = f"UPDATE capgate_audit SET {' = ?, '.join(COLUMNS)} = ? WHERE seq = ?"
    seq = 0
    while rows := database.query(select, (seq,)):
        for seq, body in rows:
            try:
                columns = columns_of(json.loads(body))
            except (ValueError, TypeError, LookupError, AttributeError):
                continue  # The ledger must still open, for `audit verify` to name this entry.
            database.execute(update, (*columns, seq))
