"""The gate: one policy and one ledger behind the methods that every door calls."""

from typing import TYPE_CHECKING

__all__ = ["Gate"]

if TYPE_CHECKING:
    from capgate_kg.gate.gate import Gate
else:

    def __getattr__(name: str) -> type:
        """Imported on first use: `hook --server` needs this package, and no `Gate`."""
        if name != "Gate":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from capgate_kg.gate.gate import Gate

        return Gate
