"""The client of `capgate-kg serve`."""

from typing import TYPE_CHECKING

__all__ = ["RemoteGate"]

if TYPE_CHECKING:
    from capgate_kg.gate.remote.client import RemoteGate
else:

    def __getattr__(name: str) -> type:
        """Imported on first use: `hook --server` needs this package, and no `RemoteGate`."""
        if name != "RemoteGate":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from capgate_kg.gate.remote.client import RemoteGate

        return RemoteGate
