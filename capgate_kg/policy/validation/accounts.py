"""An account elsewhere belongs to one principal, or one person could answer as another."""

from collections.abc import Iterator

from rdflib import URIRef

from capgate_kg.policy.validation.nodes import names_of
from capgate_kg.policy.validation.parsed import Fault, Parsed
from capgate_kg.text import quoted


def faults(graph: Parsed) -> Iterator[Fault]:
    for key in ("login", "slackUser"):
        owners = _by_name(graph) if key == "login" and graph.uses(key) else {}
        for node, _, account in graph.statements(key):
            if owners.setdefault(str(account), node) != node:
                message = f"another principal has the account {quoted(str(account))}"
                yield Fault(message, node, key, account)


def _by_name(graph: Parsed) -> dict[str, URIRef]:
    """The principals that sign in by their names."""
    principals = (*graph.instances("Agent"), *graph.instances("Human"))
    plain = (node for node in principals if not graph.has(node, "login"))
    return {name: node for node in plain for name in names_of(graph, node)}
