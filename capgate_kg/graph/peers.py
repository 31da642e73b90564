"""The humans who hold a name, sorted by what the policy says of them. Nothing here is a verdict."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Set
from functools import cached_property, lru_cache
from itertools import chain, filterfalse
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, TypeVar

from capgate_kg.conditions.reads import Reads
from capgate_kg.graph.bounds import Bound, bounds_in, without_bounds
from capgate_kg.rules import Capability, Principal
from capgate_kg.syntax.graph_paths import Node, principal_node
from capgate_kg.syntax.numbers import Number

if TYPE_CHECKING:
    from capgate_kg.graph.authority import Authority
    from capgate_kg.graph.engine import Approver

_Item = TypeVar("_Item")
_MEMO_SIZE = 4096

Lists: TypeAlias = "dict[Hashable, Any]"
"""The lists of approvers made for one plan or page, so that they can share their entries."""


def split(items: Iterable[_Item], key: Callable[[_Item], Hashable]) -> list[list[_Item]]:
    """Those with equal keys, together. The first part starts with the first item."""
    parts = defaultdict(list)
    for item in items:
        parts[key(item)].append(item)
    return list(parts.values())


def split_at(names: list[str], some: Set[str]) -> list[list[str]]:
    """As `split`, by whether each is one of `some`, with no step in Python for each name."""
    if not (inside := list(filter(some.__contains__, names))) or len(inside) == len(names):
        return [names]
    outside = list(filterfalse(some.__contains__, names))
    return [inside, outside] if names[0] in some else [outside, inside]


class Humans:
    """Some humans, whatever they are asked to approve."""

    def __init__(self, humans: Iterable[Principal], singled_out: frozenset[str]) -> None:
        ordered = sorted(humans, key=lambda human: (human.level.rank, human.name))
        self.by_name = {human.name: human for human in ordered}

        def kind(it: Principal) -> Hashable:
            if it.acts_for is not None or it.iri in singled_out:
                return it.iri
            return it.means, it.roles, it.capabilities, it.dates, it.must_act_for

        self.kinds = [[human.name for human in part] for part in split(ordered, kind)]
        """Those of a kind hold the same capabilities and are bound by the same restrictions."""
        self.numbers: dict[Hashable, dict[str, Number | None]] = defaultdict(dict)
        """The number that each has at a property or path, as far as it has been read."""
        self._in_order: dict[Hashable, tuple[list[str], list[str], list[Number]]] = {}
        self._answers: dict[Hashable, dict[str, Hashable]] = {}  # The policy's paths bound it.

    def by_own_values(
        self, names: list[str], links: frozenset[str], bounds: list[Bound]
    ) -> list[list[str]]:
        """Alike in their values at `links`, and for each bound alike or all with a number."""
        if not (links or bounds):
            return [names]
        for bound in bounds:
            numbers = self.numbers[bound.link]
            numbers.update(
                {name: bound.of(self.by_name[name]) for name in names if name not in numbers}
            )

        def values(name: str) -> str:
            own = self.by_name[name].own
            unordered = (it.link for it in bounds if self.numbers[it.link][name] is None)
            # By their spelling, since Python takes true for 1.
            return repr([(link, own.get(link)) for link in (*links, *unordered)])

        parts = split(names, values)
        for bound in bounds[:1]:  # A call sorts them so, which is quick where it is done already.
            order: dict[str, Any] = self.numbers[bound.link]
            for part in (each for each in parts if order[each[0]] is not None):
                part.sort(key=order.__getitem__)
        return parts

    def by_number(
        self, names: list[str], source: Hashable, read: Callable[[str], Number | None]
    ) -> tuple[list[str], list[str], list[Number]]:
        """Those with no number at `source`; the others, lowest first; and their numbers."""
        if (found := self._in_order.get(key := (source, *names))) is None:
            numbers = self.numbers[source]
            numbers.update({name: read(name) for name in names if name not in numbers})
            pairs = sorted((it, name) for name in names if (it := numbers[name]) is not None)
            unknown = [name for name in names if numbers[name] is None]
            if len(self._in_order) >= 32:
                self._in_order.clear()
            found = self._in_order[key] = unknown, [it[1] for it in pairs], [it[0] for it in pairs]
        return found

    @cached_property
    def name_at(self) -> dict[str, str]:
        return {human.iri: name for name, human in self.by_name.items()}

    @cached_property
    def _name_of(self) -> dict[Node, str]:
        return {principal_node(iri): name for iri, name in self.name_at.items()}

    def among(self, values: Iterable[object]) -> set[str]:
        """The names of those whose nodes are among some values."""
        names = self._name_of
        return {names[each] for each in values if type(each) is Node and each in names}

    def by_answer(
        self, names: list[str], question: Hashable, ask: Callable[[Node], Hashable]
    ) -> list[list[str]]:
        """Alike in what the graph says of their nodes, where no call bears on the question."""
        answers = self._answers.setdefault(question, {})
        for name in filterfalse(answers.__contains__, names):
            answers[name] = ask(principal_node(self.by_name[name].iri))
        if len(set(map(answers.__getitem__, names))) == 1:
            return [names]
        return split(names, answers.__getitem__)

    @cached_property
    def _listed(self) -> "list[Approver]":
        return [{"name": name, "level": human.level.name} for name, human in self.by_name.items()]

    @cached_property
    def _place_of(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.by_name)}

    def ranked(self, parts: Iterable[list[str]], made: Lists) -> "list[Approver]":
        """Lowest level first, and then by name."""
        names = tuple(map(tuple, parts))
        found: list[Approver] | None = made.get((self, names))
        if found is None:
            entries = made.setdefault(self, {})
            places = sorted(map(self._place_of.__getitem__, chain(*names)))
            for place in filterfalse(entries.__contains__, places):
                entries[place] = self._listed[place].copy()
            found = made[self, names] = list(map(entries.__getitem__, places))
        return found.copy()


class Peers(NamedTuple):
    """Humans whom the policy tells apart only by their `bounds`, when judged for one name."""

    names: list[str]
    rules: list[Capability]
    reads: Reads  # Apart from the bounds and from limits of their own.
    bounds: list[Bound]


class Directory:
    """One authority's humans. A race between threads only repeats work."""

    def __init__(self, authority: "Authority") -> None:
        self._authority = authority
        self._humans = lru_cache(256)(self._read_humans)
        self.humans = lru_cache(_MEMO_SIZE)(self._holding)
        self.peers = lru_cache(_MEMO_SIZE)(self._read_peers)

    def _holding(self, name: str) -> Humans:
        return self._humans(self._authority.holders(name, humans_only=True))

    def _read_humans(self, names: tuple[str, ...]) -> Humans:
        humans = filter(None, map(self._authority.principal, names))
        return Humans(humans, self._singled_out if names else frozenset())

    @cached_property
    def _singled_out(self) -> frozenset[str]:
        """A lent role spares nobody from a restriction, so it is not as good as one's own."""
        authority = self._authority
        return authority.rules.singled_out.union(each.iri for each in authority.borrowers())

    def _read_peers(self, name: str) -> list[Peers]:
        humans, chain_of, found = self.humans(name), self._authority.chain, []

        def judged_by(kind: list[str]) -> Hashable:
            standing, human = chain_of(kind[0], name)[0], humans.by_name[kind[0]]
            if human.acts_for is not None:
                return human.iri
            grants = tuple(
                (it.capability.iri, it.level_suffices, it.missing) for it in standing.grants
            )
            binding = tuple(it.iri for it in standing.prohibitions + standing.guardrails)
            return grants, binding, human.dates, human.must_act_for

        for kinds in split(humans.kinds, judged_by):
            standing = chain_of(kinds[0][0], name)[0]
            names = kinds[0] if len(kinds) == 1 else [each for kind in kinds for each in kind]
            reads, bounds = without_bounds(standing).reads(), list(bounds_in(standing))
            rules = [grant.capability for grant in standing.grants]
            parts = humans.by_own_values(names, reads.own, bounds)
            found += [Peers(part, rules, reads, bounds) for part in parts]
        return found
