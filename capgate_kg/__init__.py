"""An authority gate for AI agents: allow, escalate or deny, from an RDF graph."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from capgate_kg.errors import (
    AlreadyEnded,
    ApprovalError,
    GateError,
    LedgerError,
    NotAnApprover,
    PolicyError,
    QueryError,
    RemoteError,
    RequestError,
    SetupError,
    UnknownId,
)
from capgate_kg.version import VERSION as __version__  # noqa: N811

if TYPE_CHECKING:
    from capgate_kg.decision.admission import Admission
    from capgate_kg.decision.decision import Decision
    from capgate_kg.decision.findings import Finding
    from capgate_kg.enforce.guard import Denied, Escalated
    from capgate_kg.enforce.scope import in_session
    from capgate_kg.gate import Gate
    from capgate_kg.gate.one_agent import agent_from_spec, authorize, can_do

__all__ = [
    "Admission",
    "AlreadyEnded",
    "ApprovalError",
    "Decision",
    "Denied",
    "Escalated",
    "Finding",
    "Gate",
    "GateError",
    "LedgerError",
    "NotAnApprover",
    "PolicyError",
    "QueryError",
    "RemoteError",
    "RequestError",
    "SetupError",
    "UnknownId",
    "__version__",
    "agent_from_spec",
    "authorize",
    "can_do",
    "in_session",
]

# Imported on first use, so that the hook is already catching errors when an import fails.
_HOMES = {
    "Admission": "decision.admission",
    "Decision": "decision.decision",
    "Denied": "enforce.guard",
    "Escalated": "enforce.guard",
    "Finding": "decision.findings",
    "Gate": "gate",
    "agent_from_spec": "gate.one_agent",
    "authorize": "gate.one_agent",
    "can_do": "gate.one_agent",
    "in_session": "enforce.scope",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return value
