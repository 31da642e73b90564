"""The durable record: spending, held calls and the audit log, in SQLite or PostgreSQL."""

from capgate_kg.ledger.ledger import Ledger

__all__ = ["Ledger"]
