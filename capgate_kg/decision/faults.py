"""What the fold can find wrong: a code, the rule behind it, and the thing compared.

They are tagged tuples, which cost the fold nothing to make and which `match` tells apart.
"""

from typing import TYPE_CHECKING, Literal, TypeAlias

from capgate_kg.decision.budgets import Shortfall, UnknownLimit
from capgate_kg.rules import Budget, Capability, Level, Principal, Quorum, Resource, Restriction
from capgate_kg.syntax.numbers import Number
from capgate_kg.syntax.paths import Path

if TYPE_CHECKING:
    from capgate_kg.conditions.condition import Condition

Fault: TypeAlias = (
    tuple[Literal["unknown-agent"], None, None]
    | tuple[Literal["agent-inactive"], Principal, None]
    | tuple[Literal["suspended"], Principal, None]
    | tuple[Literal["no-requester"], Principal, None]
    | tuple[Literal["prohibited"], Restriction, None]
    | tuple[Literal["undeclared"], None, None]
    | tuple[Literal["out-of-scope"], None, None]
    | tuple[Literal["level-too-low"], Capability, Level]
    | tuple[Literal["resource-missing"], Capability, tuple[Resource, ...]]
    | tuple[Literal["amount-missing"], Capability, Path | None]
    | tuple[Literal["amount-invalid"], Capability, object]
    | tuple[Literal["unit-mismatch"], Capability, str | None]  # None if `cg:unitFrom` gives none.
    | tuple[
        Literal["over-limit"], Capability, tuple[Number, Number] | UnknownLimit
    ]  # Amount, limit.
    | tuple[Literal["check-failed"], Capability, "Condition | set[str]"]  # Or unexpected arguments.
    | tuple[Literal["over-budget"], Budget, Shortfall | UnknownLimit | None]  # None: no pot.
    | tuple[Literal["needs-approvals"], Capability, Quorum]
    | tuple[Literal["guardrail"], Restriction, None]
)
