"""Who holds what: each principal's standing for each name, asked once and then remembered."""

from collections import defaultdict
from collections.abc import Hashable
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from pyoxigraph import NamedNode, Store

from capgate_kg.graph.principals import PrincipalReader
from capgate_kg.graph.rules import Rulebook
from capgate_kg.graph.sparql import select
from capgate_kg.policy import Policy
from capgate_kg.policy.vocabulary import CG
from capgate_kg.rules import Grant, Means, Principal, Standing
from capgate_kg.rules.scopes import ScopeIndex
from capgate_kg.syntax.iris import local_name

if TYPE_CHECKING:
    from capgate_kg.graph.peers import Directory

Chain = tuple[Standing, ...]
"""A principal's standing, then that of each one it acts for."""

MEMO_SIZE = 1 << 18
# Callers can make up names without end. Those get a small memo of their own, so that they neither
# grow the process nor push out the pairs that the policy spells out.
SMALL_MEMO_SIZE = 1 << 15

_FEW_GRANTS = 4  # Up to here, trying each is quicker than an index.
_HUMAN = NamedNode(f"{CG}Human")
_AGENT = NamedNode(f"{CG}Agent")


class Authority:
    """One policy's answers, memoised. Safe to share between threads: a race only repeats work."""

    def __init__(self, policy: Policy) -> None:
        rules = Rulebook(policy.store)
        self._start(policy.store, rules, PrincipalReader(policy.store, rules))

    def _start(self, store: Store, rules: Rulebook, reader: PrincipalReader) -> None:
        self.store, self.rules, self.reader = store, rules, reader
        self.lent: dict[object, Authority] = {}  # The memos of `lending`.
        self.lent_to_chains: dict[object, Authority] = {}
        self._chains: dict[str, dict[str, Chain]] = {}  # By name, and then by agent.
        self._chains_kept = 0
        self._other_chains: dict[tuple[str, str], Chain] = {}
        self._principals: dict[str, Principal] = {}
        self._strangers: dict[str, None] = {}
        self.principal_at = lru_cache(MEMO_SIZE)(self._read_principal_at)
        self._grants = lru_cache(MEMO_SIZE)(self._read_grants)
        self._binding: dict[Hashable, frozenset[str]] = {}
        self._holders = lru_cache(256)(self._read_holders)
        self._humans_below: dict[frozenset[Any], tuple[str, ...]] = {}

    @cached_property
    def directory(self) -> "Directory":
        from capgate_kg.graph.peers import Directory

        return Directory(self)

    def chain(self, agent: str, name: str) -> Chain:
        """What bears on `agent` calling `name`."""
        by_agent = self._chains.get(name)
        chain = by_agent and by_agent.get(agent)
        return chain or self._other_chains.get((agent, name)) or self._read_chain(agent, name)

    def principal(self, name: str) -> Principal | None:
        principal = self._principals.get(name)
        if principal is not None or name in self._strangers:
            return principal
        for node in self.reader.called(name):
            if (principal := self._read_principal(node)) is not None:
                _remember(self._principals, name, principal, MEMO_SIZE)
                return principal
        _remember(self._strangers, name, None, SMALL_MEMO_SIZE)
        return None

    def principal_names(self) -> list[str]:
        return sorted(name.value for (name,) in select(self.store, "principals"))

    def borrowers(self) -> list[Principal]:
        """Those who hold a role on loan."""
        return []

    def capabilities_of(self, principal: Principal) -> list[str]:
        """The IRIs of all that a principal holds, directly or through roles."""
        return sorted(
            set(principal.capabilities).union(*map(self.rules.held_by_role, principal.roles))
        )

    def grants(self, principal: Principal, capabilities: tuple[str, ...]) -> tuple[Grant, ...]:
        """How a principal stands against capabilities that it holds."""
        return self._grants(principal.means, capabilities)[0]

    def restrictions_of(self, principal: Principal) -> frozenset[str]:
        """The IRIs of the prohibitions and guardrails that bind a principal."""
        if (binding := self._binding.get(kind := self._bound_as(principal))) is None:
            binding = self._read_binding(principal.iri)
            _remember(self._binding, kind, binding, MEMO_SIZE)
        return binding

    def holders(self, name: str, *, humans_only: bool = False) -> tuple[str, ...]:
        """The names of the principals that hold some capability covering `name`."""
        covering = tuple(sorted(self.rules.all_names.find(name)))
        return self._holders(covering, humans_only) if covering else ()

    def route(self, principal: Principal, capability: str) -> list[str]:
        """The shortest run of roles, by IRI, from a principal to a capability that it holds."""
        if capability in principal.capabilities:
            return []
        below = defaultdict(list)
        for holder, role in select(self.store, "role-edges", principal=NamedNode(principal.iri)):
            below[holder.value].append(role.value)
        routes: dict[str, list[str]] = {principal.iri: []}
        queue = [principal.iri]
        for holder in queue:
            for role in sorted(set(below[holder]) - routes.keys()):
                routes[role] = [*routes[holder], role]
                queue.append(role)
                if capability in self.rules.held_by_role(role):
                    return routes[role]
        raise LookupError(f"{principal.name} does not hold {local_name(capability)}")

    def _bound_as(self, principal: Principal) -> Hashable:
        """Those for whom this is equal are bound alike."""
        if principal.iri in self.rules.singled_out:
            return principal.iri
        return principal.roles, principal.is_human

    def _read_chain(self, agent: str, name: str) -> Chain:
        principal = self.principal(agent)
        if principal is None:
            chain: Chain = (Standing(agent, None),)
        else:
            chain = (self._standing(principal, name),)
            while principal.acts_for is not None:
                principal = self.principal_at(principal.acts_for)
                chain += (self._standing(principal, name),)
        if any(name in grant.capability.covers for grant in chain[0].grants):
            if self._chains_kept >= MEMO_SIZE:
                self._chains, self._chains_kept = {}, 0
            self._chains_kept += 1
            self._chains.setdefault(name, {})[chain[0].name] = chain
        else:
            _remember(self._other_chains, (agent, name), chain, SMALL_MEMO_SIZE)
        return chain

    def _standing(self, principal: Principal, name: str) -> Standing:
        rules = self.rules
        covering = set(rules.covering(principal.capabilities, name))
        for role in principal.roles:
            covering.update(rules.names_of_role(role).find(name))
        grants, scopes = self._grants(principal.means, tuple(sorted(covering)))
        named = rules.restrictions_on(name)
        if not named:
            return Standing(principal.name, principal, grants, scopes)
        binding = sorted(self.restrictions_of(principal).intersection(named))
        restrictions = [rules.restriction(iri) for iri in binding]
        prohibitions = tuple(each for each in restrictions if not each.is_guardrail)
        guardrails = tuple(each for each in restrictions if each.is_guardrail)
        return Standing(principal.name, principal, grants, scopes, prohibitions, guardrails)

    def _read_grants(
        self, means: Means, capabilities: tuple[str, ...]
    ) -> tuple[tuple[Grant, ...], ScopeIndex[Grant] | None]:
        grants = tuple(
            Grant(
                rule,
                level_suffices=rule.level.iri in means.levels_met,
                missing=tuple(each for each in rule.requires if each.iri not in means.resources),
            )
            for rule in map(self.rules.capability, capabilities)
        )
        if len(grants) <= _FEW_GRANTS:
            return grants, None
        return grants, ScopeIndex(grants, lambda grant: grant.capability.when)

    def _read_binding(self, principal: str) -> frozenset[str]:
        rows = select(self.store, "binding", principal=NamedNode(principal))
        return frozenset(restriction.value for (restriction,) in rows)

    def _read_holders(self, capabilities: tuple[str, ...], humans_only: bool) -> tuple[str, ...]:
        nodes = list(map(NamedNode, capabilities))
        if not humans_only:
            return self._read_holders_of_kinds(nodes, [_HUMAN, _AGENT])
        # Many tools are held through the same few roles, whose humans are then read once.
        direct = frozenset(select(self.store, "direct-holders", capability=nodes))
        if (names := self._humans_below.get(direct)) is None:
            names = self._read_holders_of_kinds(nodes, [_HUMAN])
            _remember(self._humans_below, direct, names, 256)
        return names

    def _read_holders_of_kinds(
        self, capabilities: list[NamedNode], kinds: list[NamedNode]
    ) -> tuple[str, ...]:
        rows = select(self.store, "holders", capability=capabilities, kind=kinds)
        return tuple(sorted(name.value for (name,) in rows))

    def _read_principal_at(self, iri: str) -> Principal:
        if (principal := self._read_principal(NamedNode(iri))) is None:
            raise LookupError(f"{iri} is no principal")
        return principal

    def _read_principal(self, node: NamedNode) -> Principal | None:
        return self.reader.read(node)


def _remember(memo: dict[Any, Any], key: object, value: object, size: int) -> None:
    # Emptying is cruder than evicting, but leaves a hit as cheap as one dict lookup.
    if len(memo) >= size:
        memo.clear()
    memo[key] = value
