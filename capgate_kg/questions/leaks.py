"""Agents that can read a stranger's text, read private data and send, with no rule in between."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from capgate_kg.conditions.claims import Claimant, tests_in
from capgate_kg.conditions.condition import Condition
from capgate_kg.graph.authority import Authority
from capgate_kg.graph.sparql import select
from capgate_kg.questions.definitions import recalls_in
from capgate_kg.questions.profiles import Profiles
from capgate_kg.questions.reach import Reach, chain_of, is_usable
from capgate_kg.rules import Capability, Restriction
from capgate_kg.syntax.iris import local_name

_TRAITS = ("ReadsUntrusted", "ReadsPrivate", "Sends")
_ON_DESTINATIONS = {"host", "mailDomain", "mentionedIn"}


class Leak(NamedTuple):
    agents: list[str]
    untrusted: str
    private: str
    send: str


def leaks(authority: Authority, profiles: Profiles) -> Iterator[Leak]:
    """One way for each group of alike agents."""
    names = defaultdict(set)
    for trait, pattern in select(authority.store, "traits"):
        names[local_name(trait.value)].add(pattern.value)
    groups = defaultdict(list)
    for name in sorted(profiles.number) if len(names) == len(_TRAITS) else ():
        if profiles.iri(name) not in profiles.humans:
            groups[tuple(map(profiles.number.get, profiles.chain(name)))].append(name)
    for agents in groups.values():
        chain = [Reach(authority, link) for link in chain_of(authority, agents[0])]
        untrusted, private, sends = (
            [
                name
                for name in sorted(names[trait])
                if all(_runs_alone(each, name) for each in chain)
            ]
            for trait in _TRAITS
        )
        ways = (way for send in sends for way in _open_ways(chain, untrusted, private, send))
        if way := next(ways, None):
            yield Leak(agents, *way)


def _runs_alone(link: Reach, name: str) -> bool:
    stop = link.restrictions.always_stop
    is_held = any(map(is_usable, link.grants.overlapping(name)))
    return is_held and not stop(name) and not stop(name, by_guardrail=True)


def _open_ways(
    chain: Sequence[Reach], untrusted: list[str], private: list[str], send: str
) -> Iterator[tuple[str, str, str]]:
    # A barrier is one restriction, or else all of a link's grants, since grants add up.
    barriers: list[list[_Rule]] = []
    for link in chain:
        barriers += ([_Rule(rule, link)] for rule in link.restrictions.on_some(send))
        usable = filter(is_usable, link.grants.overlapping(send))
        barriers.append([_Rule(grant.capability, link) for grant in usable])
    for reads in product(untrusted, private):
        if not any(all(rule.stands_after(reads) for rule in each) for each in barriers):
            yield *reads, send


class _Rule:
    def __init__(self, rule: Capability | Restriction, link: Reach) -> None:
        checks: tuple[Condition, ...] = rule.checks if isinstance(rule, Capability) else ()
        claims = (Claimant(link.principal.own).claim(c.tree, True) for c in rule.when + checks)
        tests = {test.name for claim in claims for test in tests_in(claim)}
        self._bounds_destination = not tests.isdisjoint(_ON_DESTINATIONS)
        self._recalls = recalls_in(rule.reads).values()
        self._needs = any if isinstance(rule, Capability) else all

    def stands_after(self, reads: tuple[str, str]) -> bool:
        """Whether it bounds where a send goes, or heeds these two calls."""
        heeds = [any(map(recall.names, reads)) for recall in self._recalls]
        return self._bounds_destination or (bool(heeds) and self._needs(heeds))
