"""The gate as a pydantic-ai plug-in, which pauses with `ApprovalRequired`."""

from capgate_kg.errors import MissingExtra

try:
    from capgate_kg.adapters.pydantic_ai.capability import GateCapability
except ImportError as error:
    raise MissingExtra("pydantic-ai") from error

__all__ = ["GateCapability"]
