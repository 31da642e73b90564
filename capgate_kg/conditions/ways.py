"""How a graph path gets from one node to another. It is for people, and decides nothing."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from capgate_kg.conditions.context import Graph
from capgate_kg.syntax.graph_paths import GraphPath, Node, combined, in_words
from capgate_kg.text import shorten

_MAX_LOOKS = 200
_MAX_SHOWN = 8

_Rest: TypeAlias = tuple[GraphPath, ...]
_Way: TypeAlias = tuple[str, ...]


def way_between(graph: Graph, start: Node, path: GraphPath, end: Node) -> str:
    """Such as "checkout depends on fx". Empty if no link is taken, or if it is hard to find."""
    ways: dict[tuple[Any, _Rest], _Way] = {(start, (path,)): ()}
    queue, looks = list(ways), 0
    for node, rest in queue:
        way = ways[node, rest]
        for step, after in _first_steps(rest, set()):
            if step is None:
                if node == end:
                    shown = way if len(way) <= _MAX_SHOWN else (*way[:3], "…", *way[-3:])
                    return ", ".join(shown)
                continue
            looks += 1
            if looks > _MAX_LOOKS:
                return ""
            for value in graph.values(node, step):
                if type(value) is Node and (value, after) not in ways:
                    one, other = (node, value) if step.form == "link" else (value, node)
                    said = (
                        f"{shorten(one.name)} {shorten(in_words(step.link))} {shorten(other.name)}"
                    )
                    ways[value, after] = (*way, said)
                    # The end is tried first, so that a wide step does not use up the looks.
                    queue.insert(
                        queue.index((node, rest)) + 1 if value == end else len(queue),
                        (value, after),
                    )
    return ""


def _first_steps(rest: _Rest, seen: set[_Rest]) -> Iterator[tuple[GraphPath | None, _Rest]]:
    """Each link that can come next, with what then remains. None if the path can end here."""
    if rest in seen:
        return
    seen.add(rest)
    if not rest or rest[0].link:
        yield (rest[0], rest[1:]) if rest else (None, ())
        return
    first, after = rest[0], rest[1:]
    again = (*first.parts, combined("*", first.parts[:1]))
    choices: dict[str, list[_Rest]] = {
        "/": [first.parts],
        "|": [(part,) for part in first.parts],
        "?": [(), first.parts],
        "*": [(), again],
        "+": [again],
    }
    for choice in choices[first.form]:
        yield from _first_steps((*choice, *after), seen)
