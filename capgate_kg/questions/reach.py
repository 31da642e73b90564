"""All that bears on one principal, whatever the call."""

from collections.abc import Callable, Collection

from capgate_kg.errors import RequestError
from capgate_kg.graph.authority import Authority
from capgate_kg.questions.names import Named, Restrictions
from capgate_kg.rules import Grant, Principal, Restriction
from capgate_kg.text import quoted


class Reach:
    """The grants and restrictions of one principal, as if it acted for nobody."""

    def __init__(
        self,
        authority: Authority,
        principal: Principal,
        indexed: Callable[[tuple[Restriction, ...]], Restrictions] = Restrictions,
        among: Collection[str] | None = None,
    ) -> None:
        """Give a cached `indexed` to share work between principals whom the same rules bind.

        With `among`, the capabilities with any other IRI are left out.
        """
        self.principal = principal
        iris = authority.capabilities_of(principal)
        held = authority.grants(principal, tuple(i for i in iris if among is None or i in among))
        self.grants = Named(held, lambda grant: grant.capability.covers)
        binding = sorted(authority.restrictions_of(principal))
        rules = map(authority.rules.restriction, binding)
        self.restrictions = indexed(tuple(rules))


def chain_of(authority: Authority, name: str) -> list[Principal]:
    """A principal, then each one that it acts for. Raises RequestError for an unknown name."""
    principal = authority.principal(name)
    if principal is None:
        raise RequestError(f"the policy has no principal named {quoted(name)}")
    chain = [principal]
    while (above := chain[-1].acts_for) is not None:
        chain.append(authority.principal_at(above))
    return chain


def held_in_role(authority: Authority, principal: Principal, role: str) -> list[str]:
    """The IRIs of the capabilities that one of a principal's roles holds directly."""
    return authority.capabilities_of(principal._replace(roles=(role,), capabilities=()))


def is_usable(grant: Grant) -> bool:
    """Whether the holder has the level and the resources."""
    return grant.level_suffices and not grant.missing


def kind_of(principal: Principal) -> str:
    return "human" if principal.is_human else "agent"
