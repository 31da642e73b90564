"""Walking links between nodes without recursion, so that no depth can overflow the stack."""

from collections.abc import Iterator, Sequence

from rdflib import URIRef

from capgate_kg.policy.validation.parsed import Fault, Parsed, Term


def links(graph: Parsed, node: Term, keys: Sequence[str]) -> list[tuple[str, Term]]:
    """A node's values for these properties, each with its property."""
    return [(key, value) for key in keys for value in graph.values(node, key)]


def walk(
    graph: Parsed, keys: Sequence[str], what: str, max_depth: int
) -> tuple[list[URIRef], list[Fault]]:
    """The linked nodes, each after those it leads to; and any cycle or overlong chain."""
    order: list[URIRef] = []
    faults: list[Fault] = []
    depths: dict[Term, int] = {}
    for start in (node for key in keys for node in graph.subjects.get(key, ())):
        if start in depths:
            continue
        path: dict[URIRef, Iterator[tuple[str, Term]]] = {start: iter(links(graph, start, keys))}
        stack = [start]
        while stack:
            node = stack[-1]
            for key, target in path[node]:
                if target in path:
                    faults.append(Fault(f"this closes a cycle of {what}", node, key, target))
                elif target not in depths and isinstance(target, URIRef):
                    path[target] = iter(links(graph, target, keys))
                    stack.append(target)
                    break
            else:
                del path[stack.pop()]
                # The tests in a cg:where belong to the condition that has it.
                below = (depths.get(to, 0) - (k == "where") for k, to in links(graph, node, keys))
                depths[node] = 1 + max([0, *below])
                order.append(node)
                if depths[node] == max_depth + 1:
                    faults.append(Fault(f"{what} may be at most {max_depth:,} deep", node))
    return order, faults
