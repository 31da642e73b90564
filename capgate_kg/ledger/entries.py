"""What a row of the audit log holds: a chained body, and columns to find it by."""

import json
from collections.abc import Mapping
from typing import Any

FILTERS = ("id", "event", "agent", "capability", "decision", "approver")
"""The fields that have a column of the same name."""
COLUMNS = ("at", *FILTERS)

LAST_ENTRY = "(SELECT max(seq) FROM capgate_audit)"

OPERATOR = "(operator)"
"""The agent of an entry for a command, which is run by whoever can write the ledger."""

_INDEXED_LENGTH = 200  # PostgreSQL limits an index's rows.


def columns_of(entry: Mapping[str, Any]) -> tuple[str | None, ...]:
    names = map(entry.get, FILTERS)
    return entry["at"], *[None if name is None else cell(name) for name in names]


def cell(name: str) -> str:
    """A name in its column. Long names can share one, so a reader checks the body too."""
    return json.dumps(name)[:_INDEXED_LENGTH]


def fits_its_cell(name: str) -> bool:
    return len(cell(name)) < _INDEXED_LENGTH
