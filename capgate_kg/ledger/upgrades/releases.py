"""Upgrades of the tables of released charges."""

from decimal import Decimal

from capgate_kg.ledger import returns
from capgate_kg.ledger.database import Database
from capgate_kg.syntax.numbers import EXACT


def to_format_2(database: Database) -> None:
    """Format 1 kept running totals, all of which a release of an older charge rewrote."""
    database.execute(
        "CREATE TABLE capgate_returned (pot TEXT NOT NULL, number BIGINT NOT NULL, total TEXT "
        f"NOT NULL, calls BIGINT NOT NULL, PRIMARY KEY (pot, number)) {database.clustered}"
    )
    rows = database.query("SELECT pot, at, total FROM capgate_released ORDER BY pot, at")
    database.execute("DROP TABLE capgate_released")
    database.execute(
        "CREATE TABLE capgate_released (pot TEXT NOT NULL, at BIGINT NOT NULL, "
        f"PRIMARY KEY (pot, at)) {database.clustered}"
    )
    so_far: dict[str, Decimal] = {}
    for pot, at, running in rows:
        database.execute("INSERT INTO capgate_released VALUES (?, ?)", (pot, at))
        returns.add(database, pot, at, EXACT.subtract(Decimal(running), so_far.get(pot, 0)))
        so_far[pot] = Decimal(running)
