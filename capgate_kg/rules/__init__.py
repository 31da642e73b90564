"""What the graph says, in the form that the fold reads. Times are in nanoseconds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from capgate_kg.conditions import Condition
from capgate_kg.rules.scopes import ScopeIndex
from capgate_kg.syntax.numbers import Number
from capgate_kg.syntax.paths import Path


class Level(NamedTuple):
    rank: int
    name: str
    iri: str


class Resource(NamedTuple):
    name: str
    iri: str


class Dates(NamedTuple):
    """When something holds: from `start`, up to but not including `end`."""

    start: int | None
    end: int | None

    def include(self, at: int) -> bool:
        return (self.start is None or self.start <= at) and (self.end is None or at < self.end)


class Budget(NamedTuple):
    iri: str
    name: str
    limit: Number | None
    unit: str | None
    max_calls: int | None
    window: int | None
    shared: bool
    per: Path | None


class Capability(NamedTuple):
    iri: str
    name: str
    covers: frozenset[str]
    level: Level
    requires: tuple[Resource, ...]
    limit: Number | None
    unit: str | None
    limited: bool  # By its own limit, or by a budget's.
    amount_from: Path | None
    dates: Dates | None
    when: tuple[Condition, ...]
    checks: tuple[Condition, ...]
    only_args: frozenset[str] | None
    budgets: tuple[Budget, ...]

    @property
    def hides_amount(self) -> bool:
        """Whether the amount is the host's word, which the agent must not learn."""
        return self.amount_from is not None and self.amount_from.root != "args"


class Restriction(NamedTuple):
    """A prohibition or a guardrail."""

    iri: str
    name: str
    is_guardrail: bool
    patterns: frozenset[str]
    when: tuple[Condition, ...]
    message: str | None


class Means(NamedTuple):
    """What a principal brings to any capability, by IRI."""

    levels_met: frozenset[str]
    resources: frozenset[str]


class Principal(NamedTuple):
    iri: str
    name: str
    is_human: bool
    level: Level  # The highest among its own and its roles'.
    means: Means
    dates: Dates | None
    acts_for: str | None  # An IRI, as are the roles and capabilities.
    roles: tuple[str, ...]  # At any depth.
    capabilities: tuple[str, ...]  # Those held directly.
    own: Mapping[str, tuple[Any, ...]]  # Its literals, by property, for `cg:own`.


class Grant(NamedTuple):
    """A capability in the hands of one principal."""

    capability: Capability
    level_suffices: bool
    missing: tuple[Resource, ...]


class Standing(NamedTuple):
    """All that bears on one principal calling one name."""

    name: str  # Of the principal.
    principal: Principal | None  # None if the policy does not know it.
    grants: tuple[Grant, ...] = ()  # In IRI order.
    scopes: "ScopeIndex[Grant] | None" = None  # A shortcut through many grants.
    prohibitions: tuple[Restriction, ...] = ()
    guardrails: tuple[Restriction, ...] = ()

    def paths(self) -> set[Path]:
        """Every path into `args` and `facts` that these rules can read."""
        capabilities = [grant.capability for grant in self.grants]
        conditions = [
            *(each for rule in (*self.prohibitions, *self.guardrails) for each in rule.when),
            *(each for rule in capabilities for each in (*rule.when, *rule.checks)),
        ]
        paths = {
            *(path for condition in conditions for path in condition.paths),
            *(rule.amount_from for rule in capabilities),
            *(budget.per for rule in capabilities for budget in rule.budgets),
        }
        return {path for path in paths if path is not None}
