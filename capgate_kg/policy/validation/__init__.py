"""Everything that loading refuses. Importing this imports rdflib and pyshacl.

The shapes judge each node's own structure. The other checks do what SHACL Core cannot, or cannot
do in linear time: namespaces, untyped nodes, small languages, cycles and rules that do nothing.
"""

from collections.abc import Sequence

from capgate_kg.policy.data import Data
from capgate_kg.policy.documents import Document
from capgate_kg.policy.validation import (
    accounts,
    blocklists,
    conditions,
    dead_rules,
    foci,
    graph_paths,
    graph_terms,
    idle_rules,
    imports,
    mapped,
    missed_names,
    modifiers,
    nodes,
    shacl,
    terms,
    unread,
    values,
)
from capgate_kg.policy.validation.explaining import explain
from capgate_kg.policy.validation.parsed import TYPE, Fault, Parsed
from capgate_kg.policy.validation.report import Violation, report_turtle
from capgate_kg.policy.validation.stances import stances

__all__ = ["Violation", "report_turtle", "validate"]


def validate(documents: Sequence[Document], data: Data | None = None) -> list[Violation]:
    """Every violation, in file and line order. Raises PolicyError if a document does not parse."""
    graph = Parsed(documents)
    # Of two faults in one triple only the first is shown, so the most specific come first.
    faults = [*imports.faults(graph), *terms.faults(graph), *mapped.faults(graph, data)]
    for check in (nodes, graph_paths, shacl, values, modifiers, accounts):
        faults += check.faults(graph)
    in_trees = list(conditions.faults(graph))
    faults += [*in_trees, *idle_rules.faults(graph)]
    # Conditions past the limits on depth and size could take very long to follow.
    parts = [] if in_trees else stances(graph)
    faults += graph_terms.faults(graph, parts, data)
    for later in (foci, missed_names, blocklists, dead_rules, unread):
        faults += later.faults(graph, parts)
    return explain(graph, _without_echoes(faults), data is not None) if faults else []


def _without_echoes(faults: list[Fault]) -> list[Fault]:
    """A node whose type is missing or wrong is reported once, and not again for each property."""
    mistyped = {fault.node for fault in faults if fault.key == TYPE or fault.lacks_type}
    return [fault for fault in faults if not (fault.on_wrong_kind and fault.node in mistyped)]
