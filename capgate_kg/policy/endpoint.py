"""What the gate asks of data that stays in a store."""

from collections.abc import Collection
from typing import Any, Protocol, TypeAlias

from pyoxigraph import BlankNode, NamedNode

MAX_WAITING = 32
"""The most questions that wait for one endpoint at a time."""

UNKNOWN_NODE = BlankNode("unknown")
"""Any blank node in an answer, and any value that the store cannot give back as it was."""

Triple: TypeAlias = tuple[Any, NamedNode, Any]
Nodes: TypeAlias = Collection[NamedNode]


class Endpoint(Protocol):
    """Each answer is whole and fresh, or else a RemoteError. None has a cg: term."""

    identity: str

    def triples(self, subjects: Nodes | None, links: Nodes, objects: Nodes | None) -> list[Triple]:
        """None matches anything."""

    def keyed(self, links: Nodes, value: object) -> list[Triple]:
        """At least the triples whose literal equals the value, as `cg:oneOf` compares."""

    def has_literals(self, links: Nodes) -> bool: ...

    def mentions(self, term: NamedNode) -> bool: ...
