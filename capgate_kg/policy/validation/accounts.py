"""Accounts and groups that are kept elsewhere."""

from collections.abc import Iterator

from rdflib import URIRef

from capgate_kg.policy.validation.holders import reachable
from capgate_kg.policy.validation.nodes import names_of
from capgate_kg.policy.validation.parsed import Fault, Parsed
from capgate_kg.text import quoted


def faults(graph: Parsed) -> Iterator[Fault]:
    yield from _shared_accounts(graph)
    yield from _groups_that_only_restrict(graph)


def _groups_that_only_restrict(graph: Parsed) -> Iterator[Fault]:
    """A member who does not sign in would lose nothing by it, and be free of the restriction."""
    for role, _, group in graph.statements("group"):
        roles = {role} | reachable(lambda node: graph.values(node, "hasRole"), role)
        grants = ("hasCapability", "grantedLevel", "grantedResource")
        if not roles.isdisjoint(graph.uses("appliesTo")) and not any(
            graph.has(each, *grants) for each in roles
        ):
            message = "this role only restricts, and a group brings it only to those who sign in"
            yield Fault(message, role, "group", group, "give it to each member with cg:hasRole")


def _shared_accounts(graph: Parsed) -> Iterator[Fault]:
    """One person could answer as another."""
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
