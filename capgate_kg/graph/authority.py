"""Who holds what: each principal's standing for each name, asked once and then remembered."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import islice
from sys import intern
from typing import TYPE_CHECKING, Any

from pyoxigraph import Literal, NamedNode, Store

from capgate_kg.graph.rules import Rulebook, dates_of
from capgate_kg.graph.sparql import scalar, select, solutions
from capgate_kg.policy import Policy
from capgate_kg.policy.vocabulary import CG
from capgate_kg.rules import Grant, Level, Means, Principal, Standing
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

_MET_BEFORE_READING_AHEAD, _BATCH = 16, 128
_MISSES_PER_BATCH = 4  # A batch takes as long as 30 single reads, so most calls are spared one.
_MOST_READ_AHEAD = 50_000  # In a larger policy, most would be read for nothing.
_FEW_GRANTS = 4  # Up to here, trying each is quicker than an index.
_HUMAN = NamedNode(f"{CG}Human")
_AGENT = NamedNode(f"{CG}Agent")
_LEVEL, _RESOURCE, _ROLE = f"{CG}grantedLevel", f"{CG}grantedResource", f"{CG}hasRole"
_CAPABILITY, _ACTS_FOR = f"{CG}hasCapability", f"{CG}actsFor"
_MUST_ACT_FOR = f"{CG}mustActFor"
_FROM, _UNTIL = f"{CG}validFrom", f"{CG}validUntil"

_Profile = tuple[Level, Means, tuple[str, ...]]
"""A principal's highest level, its means, and its roles at any depth."""


class Authority:
    """One policy's answers, memoised. Safe to share between threads: a race only repeats work."""

    def __init__(self, policy: Policy) -> None:
        self._start(policy.store, Rulebook(policy.store))

    def _start(self, store: Store, rules: Rulebook) -> None:
        self.store, self.rules = store, rules
        self.lent: dict[object, Authority] = {}  # The memos of `lending`.
        self.lent_to_chains: dict[object, Authority] = {}
        self._chains: dict[str, dict[str, Chain]] = {}  # By name, and then by agent.
        self._chains_kept = 0
        self._other_chains: dict[tuple[str, str], Chain] = {}
        self._principals: dict[str, Principal] = {}
        self._misses = 0
        self._strangers: dict[str, None] = {}
        self._profiles: dict[tuple[frozenset[str], ...], _Profile] = {}
        self.principal_at = lru_cache(MEMO_SIZE)(self._read_principal_at)
        self._grants = lru_cache(MEMO_SIZE)(self._read_grants)
        self._binding = lru_cache(MEMO_SIZE)(self._read_binding)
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
        if principal := self._read_ahead(name):
            return principal
        try:
            term = Literal(name)
        except ValueError:  # Half a surrogate pair, which no policy can hold.
            return None
        rows = solutions(self.store, "principal", name=term)
        if not rows:
            _remember(self._strangers, name, None, SMALL_MEMO_SIZE)
            return None
        principal = self._principal_from(rows)
        _remember(self._principals, name, principal, MEMO_SIZE)
        return principal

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
        return self._binding(principal.iri)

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

    def _read_ahead(self, name: str) -> Principal | None:
        """Once a gate has met several principals it will meet more, and a batch costs less each."""
        self._misses += 1
        if self._misses < _MET_BEFORE_READING_AHEAD or self._misses % _MISSES_PER_BATCH:
            return None
        if batch := list(islice(self._unread, _BATCH)):
            self._take_in(solutions(self.store, "principals-in-full", principal=batch))
        return self._principals.get(name)

    @cached_property
    def _unread(self) -> Iterator[NamedNode]:
        nodes = [node for (node,) in select(self.store, "first-principals")]
        return iter(nodes if len(nodes) <= _MOST_READ_AHEAD else ())

    def _take_in(self, rows: list[Any]) -> list[str]:
        """Remember the principals that some rows describe, and give their names."""
        by_name = defaultdict(list)
        for row in rows:
            by_name[row[0].value].append(row)
        for name, said in by_name.items():
            if name not in self._principals:
                _remember(self._principals, name, self._principal_from(said), MEMO_SIZE)
        return list(by_name)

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
        rows = solutions(self.store, "holders", capability=capabilities, kind=kinds)
        return tuple(sorted(self._take_in(rows)))

    def _read_principal_at(self, iri: str) -> Principal:
        return self._principal_from(solutions(self.store, "principal", principal=NamedNode(iri)))

    def _principal_from(self, rows: list[Any]) -> Principal:
        name, node, kind, _, _ = rows[0]
        links = defaultdict(list)
        own: dict[str, list[Any]] = {}
        for row in rows:
            key, value = row[3].value, row[4]
            if type(value) is Literal:
                own.setdefault(key, []).append(scalar(value))
            else:
                links[key].append(intern(value.value))
        # Nothing else about a principal bears on its profile, so alike ones share the answer.
        granted = tuple(frozenset(links[key]) for key in (_LEVEL, _RESOURCE, _ROLE))
        profile = self._profiles.get(granted)
        if profile is None:
            profile = self._read_profile(node, links[_LEVEL], has_roles=bool(links[_ROLE]))
            _remember(self._profiles, granted, profile, MEMO_SIZE)
        level, means, roles = profile
        return Principal(
            iri=node.value,
            name=name.value,
            is_human=kind == _HUMAN,
            level=level,
            means=means,
            dates=dates_of(own.get(_FROM, ()), own.get(_UNTIL, ())),
            acts_for=min(links[_ACTS_FOR], default=None),
            roles=roles,
            capabilities=tuple(sorted(links[_CAPABILITY])),
            own={key: tuple(values) for key, values in own.items()},
            must_act_for=True in own.get(_MUST_ACT_FOR, ()),
        )

    def _read_profile(self, node: NamedNode, levels: list[str], has_roles: bool) -> _Profile:
        roles = select(self.store, "roles", principal=node) if has_roles else []
        levels = [*levels, *(level.value for _, level in roles if level is not None)]
        proved = select(self.store, "standing", principal=node)
        return (
            max(self.rules.levels[iri] for iri in levels),
            Means(
                levels_met=frozenset(level.value for _, level in proved if level is not None),
                resources=frozenset(held.value for held, _ in proved if held is not None),
            ),
            tuple(sorted({role.value for role, _ in roles})),
        )


def _remember(memo: dict[Any, Any], key: object, value: object, size: int) -> None:
    # Emptying is cruder than evicting, but leaves a hit as cheap as one dict lookup.
    if len(memo) >= size:
        memo.clear()
    memo[key] = value
