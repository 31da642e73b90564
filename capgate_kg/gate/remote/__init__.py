"""The client of `capgate-kg serve`."""

from capgate_kg.gate.remote.client import RemoteGate

__all__ = ["RemoteGate"]
