"""All that a condition can read, and the one function that reads a path."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from capgate_kg.conditions.tree import Scalar
from capgate_kg.syntax.paths import Path

Own: TypeAlias = Mapping[str, Sequence[Scalar]]
"""The literals that the principal being judged has, by property IRI."""


class Roots(Protocol):
    """A request or a context: it has an attribute for each root that a path can have."""

    args: dict[str, Any] | None
    facts: dict[str, Any] | None
    at: int


class Context:
    """One call, as one principal would make it. `at` is in nanoseconds."""

    __slots__ = ("args", "at", "facts", "own")

    def __init__(self, request: Roots, own: Own) -> None:
        self.args, self.facts, self.at, self.own = request.args, request.facts, request.at, own


def read(path: Path, roots: Roots) -> list[Any] | None:
    """The values at a path, with UNKNOWN for each that is out of reach. None if it is absent."""
    return path.select(getattr(roots, path.root))
