"""A part of the authority graph that is small enough to draw."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any
from weakref import WeakKeyDictionary

from capgate_kg.errors import RequestError
from capgate_kg.gate import Gate
from capgate_kg.questions.drawing import View
from capgate_kg.text import quoted

_views: WeakKeyDictionary[Gate, View] = WeakKeyDictionary()


def excerpt(gate: Gate, search: str, focus: str | None, limit: int) -> dict[str, Any]:
    """With `focus`, all that bears on one node. With `search`, the matches and their neighbours."""
    if gate not in _views:
        _views[gate] = gate.graph_view()
    whole = _views[gate]
    view = whole if focus is None else _focused(gate, whole, focus)
    nodes, matches = view["nodes"], []
    if wanted := search.strip().casefold():
        matches = [node["id"] for node in nodes if wanted in node["name"].casefold()]
    first = {*matches, focus}
    ends = [(edge["source"], edge["target"]) for edge in view["edges"]]
    near = {end for pair in ends if not first.isdisjoint(pair) for end in pair}
    if wanted:
        nodes = [node for node in nodes if node["id"] in first or node["id"] in near]

    # Kinds take turns, so that a thousand agents do not crowd out their ten roles.
    turns: Counter[tuple[object, ...]] = Counter()
    rank = {}
    for node in nodes:
        group = (node["id"] != focus, node["id"] not in first, node["id"] not in near, node["kind"])
        turns[group] += 1
        rank[node["id"]] = (group[:2], turns[group])
    kept = set(sorted(rank, key=rank.__getitem__)[:limit])
    return {
        **_only(view, kept),
        "matches": [iri for iri in matches if iri in kept],
        "left_out": len(nodes) - len(kept),
        "total": len(whole["nodes"]),
    }


def _focused(gate: Gate, whole: View, focus: str) -> View:
    node = next((node for node in whole["nodes"] if node["id"] == focus), None)
    if node is None:
        raise RequestError(f"the graph has no node {quoted(focus)}")
    if node["kind"] in ("agent", "human"):
        return gate.graph_view(node["name"])
    # Acting for someone grants nothing, so it is no way to reach a capability.
    ends = [(e["source"], e["target"]) for e in whole["edges"] if e["kind"] != "actsFor"]
    return _only(whole, _reached(focus, ends) | _reached(focus, ((b, a) for a, b in ends)))


def _reached(start: str, ends: Iterable[tuple[str, str]]) -> set[str]:
    onward = defaultdict(list)
    for source, target in ends:
        onward[source].append(target)
    queue = [start]
    for iri in queue:
        queue += onward.pop(iri, ())
    return set(queue)


def _only(view: View, kept: set[str]) -> View:
    return {
        "nodes": [node for node in view["nodes"] if node["id"] in kept],
        "edges": [e for e in view["edges"] if e["source"] in kept and e["target"] in kept],
    }
