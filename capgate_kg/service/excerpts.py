"""A part of the authority graph that is small enough to draw."""

from collections import Counter
from weakref import WeakKeyDictionary

from capgate_kg.errors import RequestError
from capgate_kg.gate import Gate
from capgate_kg.questions.drawing import View
from capgate_kg.questions.drawing.bearing import PRINCIPALS, Bearing, Bearings
from capgate_kg.questions.drawing.view import DrawnEdge, DrawnNode
from capgate_kg.service.records import DrawnGraph
from capgate_kg.text import quoted

_views: WeakKeyDictionary[Gate, View] = WeakKeyDictionary()


def excerpt(gate: Gate, search: str, focus: str | None, tool: str | None, limit: int) -> DrawnGraph:
    """With `focus`, all that bears on one node. With `search`, the matches and their neighbours."""
    if gate not in _views:
        _views[gate] = gate.graph_view()
    whole = _views[gate]
    view, bearing = (whole, None) if focus is None else _focused(gate, whole, focus, tool)
    nodes, search = view["nodes"], search.strip()
    exact, partial = _matches(gate, nodes, search) if search else ([], [])
    best, first = {*exact, focus}, {*exact, *partial, focus}
    ends = [(edge["source"], edge["target"]) for edge in view["edges"]]
    near = {end for pair in ends if not first.isdisjoint(pair) for end in pair}
    if search:
        nodes = [node for node in nodes if node["id"] in first or node["id"] in near]

    # Kinds take turns, so that a thousand agents do not crowd out their ten roles.
    turns: Counter[tuple[object, ...]] = Counter()
    rank = {}
    for node in nodes:
        group = (node["id"] not in best, node["id"] not in first, node["id"] not in near)
        turns[group, node["kind"]] += 1
        rank[node["id"]] = (group[:2], turns[group, node["kind"]])
    kept = set(sorted(rank, key=rank.__getitem__)[:limit])
    shown = _only(view, kept)
    return {
        **shown,
        "matches": [iri for iri in (*exact, *partial) if iri in kept],
        "exact": [iri for iri in exact if iri in kept],
        "tools": sorted({name for node in shown["nodes"] for name in _tools(gate, node)}),
        "bearing": bearing,
        "policy": gate.policy.digest,
        "left_out": len(nodes) - len(kept),
        "total": len(whole["nodes"]),
    }


def _matches(gate: Gate, nodes: list[DrawnNode], search: str) -> tuple[list[str], list[str]]:
    """The nodes with this very name or tool, and the others that hold the text or name the call."""
    wanted, rules = search.casefold(), gate.authority.rules
    naming = {*rules.all_names.find(search), *rules.restrictions_on(search)}
    exact, partial = [], []
    for node in sorted(nodes, key=lambda node: node["name"] != search):
        names = [name.casefold() for name in (node["name"], *_tools(gate, node))]
        if wanted in names:
            exact.append(node["id"])
        elif node["id"] in naming or any(wanted in name for name in names):
            partial.append(node["id"])
    return exact, partial


def _tools(gate: Gate, node: DrawnNode) -> frozenset[str]:
    if node["kind"] != "capability":
        return frozenset()
    return gate.authority.rules.capability(node["id"]).covers


def _focused(gate: Gate, whole: View, focus: str, tool: str | None) -> tuple[View, Bearing]:
    node = next((node for node in whole["nodes"] if node["id"] == focus), None)
    if node is None:
        raise RequestError(f"the graph has no node {quoted(focus)}")
    bearing, shown = Bearings(gate.authority, whole, gate.who_can, gate.authorize).of(node, tool)
    if node["kind"] in PRINCIPALS:
        return gate.graph_view(node["name"]), bearing
    view = _only(whole, shown)
    if not any(edge["source"] == focus and edge["kind"] == "appliesTo" for edge in view["edges"]):
        view["edges"] += [
            DrawnEdge(source=focus, target=each["id"], kind="appliesTo", label="applies to")
            for each in bearing["principals"]
            if each["status"] == "bound"
        ]
    return view, bearing


def _only(view: View, kept: set[str]) -> View:
    return {
        "nodes": [node for node in view["nodes"] if node["id"] in kept],
        "edges": [e for e in view["edges"] if e["source"] in kept and e["target"] in kept],
    }
