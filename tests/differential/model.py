"""A policy as plain Python values. Nodes are known by their local names."""

from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

NAMESPACE = "https://example.org/test#"
BUILT_IN_LEVELS = {"Public": 0, "User": 10, "Supervisor": 20, "Admin": 30}
ABSENT = object()
UNKNOWN = object()


@dataclass(frozen=True)
class InSet:
    id: str


class Node(NamedTuple):
    """A node of the graph, an entity or a party, as Turtle spells it."""

    spelt: str


class Group(NamedTuple):
    """The lender of a role that a sign-in brought."""

    name: str


def ex(name):
    return Node(f"ex:{name}")


CALLER, REQUESTER = Node("cg:Caller"), Node("cg:Requester")
TYPE, SUBCLASS, SUBPROPERTY = Node("a"), Node("rdfs:subClassOf"), Node("rdfs:subPropertyOf")


class Walk(NamedTuple):
    """A graph path of more than a property. `form` is "sequence" or a name of SHACL's."""

    form: str
    parts: tuple


@dataclass(frozen=True)
class From:
    path: str | Node | Walk
    about: Node | None = None


@dataclass(frozen=True)
class Own:
    property: str


@dataclass
class Selection:
    """`tests` and `where` map the name of a test to its operands, and hold its modifiers too."""

    selector: str
    path: str | Node | Walk
    tests: dict
    where: dict | None = None
    if_absent: bool | None = None
    message: str | None = None
    about: Node | None = None


@dataclass
class Combination:
    combinator: str
    parts: list
    if_absent: bool | None = None
    about: Node | None = None


@dataclass
class Entity:
    id: str
    path: str
    of_class: Node
    key: Node | None = None


@dataclass
class Recall:
    id: str
    patterns: list
    name: str | None = None
    when: list = field(default_factory=list)
    window_seconds: int | None = None

    @property
    def called(self):
        return self.name or self.id


@dataclass
class Holder:
    """An Agent, a Human or a Role. If it is `mapped`, the data gives its type, name and roles."""

    id: str
    kind: str
    name: str | None = None
    level: str | None = None
    resources: list = field(default_factory=list)
    capabilities: list = field(default_factory=list)
    roles: list = field(default_factory=list)
    acts_for: str | None = None
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    own: dict = field(default_factory=dict)
    must_act_for: bool | None = None
    grantable_by: list = field(default_factory=list)
    max_hours: int | None = None
    groups: list = field(default_factory=list)
    mapped: Node | None = None  # The user's own class.

    @property
    def called(self):
        return self.name or self.id


@dataclass
class Capability:
    id: str
    level: str
    covers: list = field(default_factory=list)
    requires: list = field(default_factory=list)
    limit: int | Decimal | From | None = None
    unit: str | None = None
    amount_from: str | None = None
    only_args: list = field(default_factory=list)
    when: list = field(default_factory=list)
    checks: list = field(default_factory=list)
    budgets: list = field(default_factory=list)
    valid_from: datetime | None = None
    valid_until: datetime | None = None
    amount_scale: Decimal | None = None
    unit_from: str | None = None
    approvals: int | None = None
    independent: bool | None = None

    @property
    def patterns(self):
        return self.covers or [self.id]


@dataclass
class Restriction:
    """A Prohibition or a Guardrail."""

    id: str
    kind: str
    patterns: list
    applies_to: list = field(default_factory=list)
    excepted: list = field(default_factory=list)
    when: list = field(default_factory=list)
    message: str | None = None


@dataclass
class Budget:
    id: str
    limit: int | Decimal | From | None = None
    unit: str | None = None
    max_calls: int | None = None
    window_seconds: int | None = None
    shared: bool | None = None
    per: str | None = None


@dataclass
class Policy:
    """Each field maps local names to nodes; `levels` to ranks, and `sets` to members.

    `stated` and `data` list plain triples: those in the policy's file, and those beside it.
    """

    levels: dict = field(default_factory=dict)
    resources: dict = field(default_factory=dict)
    sets: dict = field(default_factory=dict)
    budgets: dict = field(default_factory=dict)
    capabilities: dict = field(default_factory=dict)
    holders: dict = field(default_factory=dict)
    restrictions: dict = field(default_factory=dict)
    entities: dict = field(default_factory=dict)
    recalls: dict = field(default_factory=dict)
    stated: list = field(default_factory=list)
    data: list = field(default_factory=list)
    has_shell: bool = False

    @property
    def all_data(self):
        triples = list(self.data)
        for holder in (holder for holder in self.holders.values() if holder.mapped):
            node = ex(holder.id)
            triples.append((node, TYPE, holder.mapped))
            triples += [(node, ex("memberOf"), ex(role)) for role in holder.roles]
            triples += [(node, ex("login"), holder.name)] if holder.name else []
        return triples

    @property
    def principals(self):
        return [holder for holder in self.holders.values() if holder.kind != "Role"]

    def rank(self, level):
        return (BUILT_IN_LEVELS | self.levels)[level]
