"""Long paths, asked a stage at a time.

A SPARQL engine follows each route of a path apart. Where routes part and meet again, as they do
when folders have two parents, 25 steps make millions of them. Between stages they are merged.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import Any

from capgate_kg.syntax.graph_paths import GraphPath

_MOST_STEPS = 5  # Enough for folders above a document, a reader, and the groups below that.


class _TooManyError(Exception):
    pass


def is_long(path: GraphPath) -> bool:
    return _steps(path) > _MOST_STEPS


def _steps(path: GraphPath) -> int:
    """How many times over its routes can multiply."""
    parts = list(map(_steps, path.parts)) or [1]
    return sum(parts) if path.form == "/" else max(parts) + (path.form in ("*", "+"))


def in_stages(
    ask: Callable[[Any, GraphPath, int | None], Collection[Any]],
    start: Any,
    path: GraphPath,
    most: int | None = None,
) -> set[Any]:
    """What a path reaches. No value is taken through the same place in it twice.

    If one stage reaches more than `most` values, it gives up and returns those.
    """
    passed: dict[tuple[int, ...], set[Any]] = defaultdict(set)

    def through(values: set[Any], part: GraphPath, place: tuple[int, ...]) -> set[Any]:
        values = values - passed[place]
        passed[place] |= values
        if part.link or not values:
            ends = {end for value in values for end in ask(value, part, most)}
            if most is not None and len(ends) > most:
                raise _TooManyError(ends)
            return ends
        inner = [(each, (*place, number)) for number, each in enumerate(part.parts)]
        if part.form == "/":
            for stage in inner:
                values = through(values, *stage)
            return values
        found = set(values) if part.form in ("*", "?") else set()
        while values := {end for stage in inner for end in through(values, *stage)}:
            found |= values
            if part.form in ("|", "?"):
                break
        return found

    try:
        return through({start}, path, ())
    except _TooManyError as stop:
        return set(stop.args[0])
