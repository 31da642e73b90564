"""Rules that need more humans than the policy has for them."""

from collections import Counter
from collections.abc import Iterator

from capgate_kg.graph.lending import lent_to_all
from capgate_kg.questions.holdings import Holdings
from capgate_kg.questions.reach import is_usable
from capgate_kg.rules import Capability
from capgate_kg.text import shorten


def understaffed(
    capabilities: list[Capability], holdings: Holdings
) -> Iterator[tuple[str, str, str, str]]:
    """The fields of a `Lint`."""
    joint = {rule.iri: rule for rule in capabilities if rule.quorum and rule.quorum.approvals > 1}
    able: Counter[str] = Counter()
    for group, held in holdings.among(set(joint)) if joint else ():
        for grant in holdings.grants(group, held) if group.principal.is_human else ():
            able[grant.capability.iri] += len(group.names) * is_usable(grant)
    by_group = [it.iri for it in holdings.authority.rules.lendable.values() if it.groups]
    if joint and by_group:  # The policy does not say how many a group has.
        own, lent = holdings.authority, lent_to_all(holdings.authority, by_group)
        for each in (group.principal for group in holdings.groups):
            gained = set(lent.capabilities_of(lent.principal_at(each.iri)))
            for iri in gained.difference(own.capabilities_of(each)):
                joint.pop(iri, None)
    for iri, rule in joint.items():
        if rule.quorum and able[iri] < rule.quorum.approvals:
            needs = f"{shorten(rule.name)} needs {rule.quorum.approvals} approvals"
            message = f"{needs}, and the humans who can give one number {able[iri]}"
            yield "too-few-approvers", message, iri, "give it to more humans"
    humans = [group.principal for group in holdings.groups if group.principal.is_human]
    for role in holdings.authority.rules.lendable.values():
        if role.lenders and all(role.lenders.isdisjoint(human.roles) for human in humans):
            message = f"no human holds a role that may lend {shorten(role.name)}"
            yield "no-lender", message, role.iri, "give a human the role at cg:grantableBy"
