"""Upgrades of the tables of held calls and spending."""

from capgate_kg.ledger.database import Database


def to_format_2(database: Database) -> None:
    """Runs inside the writer's transaction, for a new ledger too."""
