"""What the graph says, in the form that the fold reads. Times are in nanoseconds."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from capgate_kg.conditions import Constraint
from capgate_kg.conditions.reads import Reads, of_source, of_test
from capgate_kg.rules.record import Record
from capgate_kg.rules.scopes import ScopeIndex
from capgate_kg.syntax.numbers import Number
from capgate_kg.syntax.paths import Path

if TYPE_CHECKING:
    from capgate_kg.conditions.condition import Condition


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
    limit_from: Constraint | None = None  # In place of `limit`: the operand that gives it.

    @property
    def limited(self) -> bool:
        return self.limit is not None or self.limit_from is not None


class Quorum(NamedTuple):
    """How many of a capability's human holders must say yes to a call, which nobody makes alone."""

    capability: str  # Its IRI.
    approvals: int
    independent: bool  # Whether those with a part in the call are left out.


ALONE = Quorum("", 1, False)
"""The yes of one human who could make the call outright."""


class Capability(Record):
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
    when: tuple["Condition", ...]
    checks: tuple["Condition", ...]
    only_args: frozenset[str] | None
    budgets: tuple[Budget, ...]
    limit_from: Constraint | None = None  # In place of `limit`: the operand that gives it.
    amount_scale: Number | None = None
    unit_from: Path | None = None
    quorum: Quorum | None = None
    kept_in_log: tuple[Path, ...] = ()

    @property
    def operands(self) -> list[Constraint]:
        """Those of its own limit and of its budgets' limits."""
        return list(filter(None, [self.limit_from, *(each.limit_from for each in self.budgets)]))

    @property
    def reads(self) -> Reads:
        paths = (self.amount_from, self.unit_from, *(budget.per for budget in self.budgets))
        return Reads.of_all(
            [
                *(condition.reads for condition in (*self.when, *self.checks)),
                *(of_source(path) for path in paths if path is not None),
                *map(of_test, self.operands),
            ]
        )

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
    when: tuple["Condition", ...]
    message: str | None

    @property
    def reads(self) -> Reads:
        return Reads.of_all(condition.reads for condition in self.when)


class Means(NamedTuple):
    """What a principal brings to any capability, by IRI."""

    levels_met: frozenset[str]
    resources: frozenset[str]


class Principal(Record):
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
    must_act_for: bool = False


SIGN_IN_SECONDS = 8 * 3600
"""How long a sign-in lasts, and the longest that its groups bring a role for."""


class Lendable(NamedTuple):
    """A role that can be lent, and on what terms."""

    iri: str
    name: str
    lenders: frozenset[str]  # The IRIs of roles.
    longest: int
    groups: frozenset[str] = frozenset()  # Whose members are lent it when they sign in.


class Grant(Record):
    """A capability in the hands of one principal."""

    capability: Capability
    level_suffices: bool
    missing: tuple[Resource, ...]


class Standing(Record):
    """All that bears on one principal calling one name."""

    name: str  # Of the principal.
    principal: Principal | None  # None if the policy does not know it.
    grants: tuple[Grant, ...] = ()  # In IRI order.
    scopes: ScopeIndex[Grant] | None = None  # A shortcut through many grants.
    prohibitions: tuple[Restriction, ...] = ()
    guardrails: tuple[Restriction, ...] = ()

    def reads(self) -> Reads:
        """All that these rules can read."""
        granted = (grant.capability.reads for grant in self.grants)
        return Reads.of_all([*granted, *(r.reads for r in self.prohibitions + self.guardrails)])

    def paths(self) -> set[Path]:
        """Every path into `args` and `facts` that these rules can read."""
        return {path for path in self.reads().paths if path.root in ("args", "facts")}
