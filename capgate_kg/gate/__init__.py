"""The gate: one policy and one ledger behind the methods that every door calls."""

from capgate_kg.gate.gate import Gate

__all__ = ["Gate"]
