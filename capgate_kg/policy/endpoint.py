"""What the gate asks of data that stays in a store."""

from collections.abc import Callable, Collection
from typing import Any, Protocol, TypeAlias

from pyoxigraph import BlankNode, NamedNode

MAX_WAITING = 32
"""The most questions that wait for one endpoint at a time."""

SOME_BLANK = BlankNode("blank")
"""Any blank node in an answer. Its label would mean nothing in the next one."""
UNKNOWN_NODE = BlankNode("unknown")
"""A value that cannot be asked about, or that the store cannot give back as it was."""

Triple: TypeAlias = tuple[Any, NamedNode, Any]
Nodes: TypeAlias = Collection[NamedNode]


class Endpoint(Protocol):
    """Each answer is whole and fresh, or else a RemoteError. None has a cg: term."""

    identity: str

    def triples(self, subjects: Nodes | None, links: Nodes, objects: Nodes | None) -> list[Triple]:
        """None matches anything."""

    def around(self, nodes: Nodes, links: Nodes, backward: bool) -> list[Triple]:
        """All the triples of the blank nodes that one step reaches, with labels that last."""

    def keyed(self, links: Nodes, value: object) -> list[Triple]:
        """At least the triples whose literal equals the value, as `cg:oneOf` compares."""

    def key_index(self, links: Nodes) -> Callable[[object], list[Triple]]:
        """A quicker `keyed` for many values. It knows only the spellings that are there now."""

    def has_literals(self, links: Nodes) -> bool: ...

    def mentions(self, term: NamedNode) -> bool: ...
