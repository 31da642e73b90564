"""Everything that loading refuses. Importing this imports rdflib and pyshacl.

The shapes judge each node's own structure. The other checks do what SHACL Core cannot, or cannot
do in linear time: namespaces, untyped nodes, small languages, cycles and rules that do nothing.
"""

from collections.abc import Sequence

from capgate_kg.policy.documents import Document
from capgate_kg.policy.validation import conditions, idle_rules, nodes, shacl, terms, values
from capgate_kg.policy.validation.explaining import explain
from capgate_kg.policy.validation.parsed import Parsed
from capgate_kg.policy.validation.report import Violation, report_turtle

__all__ = ["Violation", "report_turtle", "validate"]


def validate(documents: Sequence[Document]) -> list[Violation]:
    """Every violation, in file and line order. Raises PolicyError if a document does not parse."""
    graph = Parsed(documents)
    # Of two faults in one triple only the first is shown, so the most specific come first.
    checks = (terms, nodes, shacl, values, conditions, idle_rules)
    faults = [fault for check in checks for fault in check.faults(graph)]
    return explain(graph, faults) if faults else []
