"""Where a selector may come out otherwise in the other policy's graph, and for which callers."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

from capgate_kg.conditions import Constant, Constraint, Context, Rule
from capgate_kg.conditions.claims import Focus
from capgate_kg.conditions.condition import Selection
from capgate_kg.conditions.context import Setting
from capgate_kg.conditions.kinds import KINDS, Operands
from capgate_kg.conditions.tree import CALLER, Anchor, Anchored, Entity
from capgate_kg.decision.request import Request
from capgate_kg.graph.knowledge import Knowledge
from capgate_kg.graph.sparql import scalar
from capgate_kg.questions.diff.triples import Fact, Surplus, ends_through
from capgate_kg.syntax.graph_paths import GraphPath, Node, inverse, link
from capgate_kg.syntax.numbers import as_number

ANYWHERE = Node("_:anywhere")
"""Stands for nodes that were not listed. Like any blank node, it cannot be looked at."""

_MAX_STARTS = 20_000
_MAX_ENDS = 500_000
_MAX_PROBES = 200_000  # Nodes times callers, for one selector.


class Shift:
    """One selector's outcome here, which it may not have in the other graph."""

    def __init__(self) -> None:
        self.gained: set[Fact] = set()
        self.lost: set[Fact] = set()
        self.for_all: set[Node] = set()
        self.callers: set[Node] = set()  # Those who are the focus, and whose values changed.
        self.probe: Callable[[Node], Iterable[Node]] = lambda caller: ()

    def nodes(self, caller: Node) -> Iterator[Node]:
        """The nodes at which it may not hold for a caller."""
        yield from self.for_all
        if caller in self.callers:
            yield caller
        yield from self.probe(caller)


class GraphChange:
    """From the graph `here` to the graph `there`. With no `surplus`, they cannot be compared."""

    def __init__(
        self, here: Knowledge, there: Knowledge, surplus: tuple[Surplus, Surplus] | None
    ) -> None:
        self._here, self._there, self._surplus = here, there, surplus
        self._gained, self._lost = surplus or ({}, {})
        self.shift = cache(self._shift)

    def _shift(self, rule: Rule, outcome: bool, focus: Focus) -> Shift | None:
        """None is a proof that the outcome carries over. Nested conditions have their own."""
        shift, anchors = Shift(), anchors_of(rule, focus)
        about = rule.about or (focus[-1] if focus else None)
        operands = [
            (test, each.about if isinstance(each, Anchored) else about, path)
            for test in rule.tests + rule.where
            for each in test.paths
            if isinstance(path := each.path if isinstance(each, Anchored) else each, GraphPath)
        ]
        if self._surplus is None:
            has_entity = any(isinstance(each, Entity) for each in anchors)
            shift.for_all.add(ANYWHERE)
            return shift if operands or has_entity or isinstance(rule.path, GraphPath) else None
        for test, anchor, path in operands:
            is_alone = len(test.paths) == 1 and test in rule.tests
            moved = self._starts(path, anchor, shift)
            keeps = _operand_keeps(test, outcome if is_alone else None)
            _note(shift, anchor, (each for each in moved if not self._keeps(each, path, keeps)))
        if isinstance(rule.path, GraphPath) and _is_closed(rule, about):
            if about is not None:
                anchors.remove(about)
            self._evaluate(rule, outcome, about, shift)
        elif isinstance(rule.path, GraphPath):
            path = rule.path
            moved, keeps = self._starts(path, about, shift), _selector_keeps(rule.kind, outcome)
            _note(shift, about, (each for each in moved if not self._keeps(each, path, keeps)))
        for anchor in anchors:
            shift.for_all |= self._newly_named(anchor, shift)
        return shift if shift.gained or shift.lost else None

    def _evaluate(self, rule: Rule, outcome: bool, about: Anchor | None, shift: Shift) -> None:
        """For a selector that reads nothing but the graph, asks it at each node that changed."""
        assert isinstance(rule.path, GraphPath)
        named, test = self._newly_named(about, shift), Selection(rule._replace(about=None)).test
        starts = sorted(named | self._starts(rule.path, about, shift))
        here, there = (
            Request("-", "-").within(Setting(each)) for each in (self._here, self._there)
        )

        def differs(start: Node, caller: str | None = None) -> bool:
            if start.iri is None:
                return True
            if test(Context(here, {}, caller, start)) is not outcome:
                return False
            return start in named or test(Context(there, {}, caller, start)) is not outcome

        if CALLER not in rule.tests[0].nodes:
            _note(shift, about, filter(differs, starts))
        elif starts:
            ends, probes = self._ends(rule.path, outcome, named), iter(range(1, _MAX_PROBES))
            shift.probe = lambda caller: (
                start
                for start in (starts if ends is None or caller in ends else ())
                if not next(probes, 0) or differs(start, caller.iri)
            )

    def _ends(self, path: GraphPath, reached: bool, named: set[Node]) -> set[Any] | None:
        """The callers whom a path may newly reach, or else newly miss. None for any."""
        if named and (not reached or len(named) > _MAX_STARTS):
            return None
        graph, surplus = (self._here, self._gained) if reached else (self._there, self._lost)
        ends = {end for start in named for end in graph.triples.reach(start, path)}
        for _, found in ends_through(path, surplus, graph.triples, _MAX_ENDS):
            if found is None:
                return None
            ends.update(found)
        # A literal among the values leaves it unknown whether any caller is missed.
        return ends if reached or all(isinstance(end, Node) for end in ends) else None

    def _starts(self, path: GraphPath, about: Anchor | None, shift: Shift) -> set[Node]:
        """The nodes that can be the focus, and from which a path may take a changed triple."""
        starts: set[Node] = set()
        sides = (self._here, self._gained, shift.gained), (self._there, self._lost, shift.lost)
        for graph, surplus, causes in sides:
            for fact, found in ends_through(inverse(path), surplus, graph.triples, _MAX_STARTS):
                nodes = [ANYWHERE] if found is None else found
                if fitting := [n for n in nodes if isinstance(n, Node) and self._can_be(about, n)]:
                    starts.update(fitting)
                    causes.add(fact)
        return starts

    def _can_be(self, about: Anchor | None, node: Node) -> bool:
        if node.iri is not None and isinstance(about, Entity):
            return self._here.triples.is_a(node.iri, about.of_class)
        return not isinstance(about, Node) or node in (about, ANYWHERE)

    def _keeps(self, start: Node, path: GraphPath, keeps: "_Keeps") -> bool:
        if start.iri is None:
            return False
        here, there = (graph.values(start, path) for graph in (self._here, self._there))
        if any(isinstance(value, Node) and value.iri is None for value in here):
            return False
        return keeps(frozenset(map(_typed, here)), frozenset(map(_typed, there)))

    def _newly_named(self, entity: Anchor | None, shift: Shift) -> set[Node]:
        """The nodes that some value may name here, and not there."""
        if not isinstance(entity, Entity):
            return set()
        topics = [(entity.of_class, True), *([(entity.key, False)] if entity.key else [])]
        named = set()
        for fact in (fact for topic in topics for fact in self._gained.get(topic, ())):
            if self._can_be(entity, fact.subject):
                named.add(fact.subject)
                shift.gained.add(fact)
        # A key that several nodes had may now name one.
        for fact in (fact for topic in topics for fact in self._lost.get(topic, ())):
            keys = self._there.triples.reach(fact.subject, link(entity.key)) if entity.key else ()
            for key in (scalar(each) for each in keys if not isinstance(each, Node)):
                for node, _ in self._here.triples.keyed(entity.of_class, str(entity.key), key):
                    named.add(node)
                    shift.lost.add(fact)
        return named


_Keeps = Callable[[frozenset[Constant], frozenset[Constant]], bool]
"""Whether an outcome with the first values is sure to stay with the second."""


def anchors_of(rule: Rule, focus: Focus) -> list[Anchor]:
    """Each mention of a node that a selector needs, apart from those in nested conditions."""
    tests = rule.tests + rule.where
    operands = (path.about for test in tests for path in test.paths if isinstance(path, Anchored))
    nodes = (node for test in tests for node in test.nodes)
    return list(filter(None, [*focus, rule.about, *operands, *nodes]))


def _is_closed(rule: Rule, about: Anchor | None) -> bool:
    """Whether its outcome follows from the focus and the graph, and at most who the caller is."""
    tests = rule.tests + rule.where
    if [test.nodes for test in tests] == [(CALLER,)]:
        return rule.kind == "some" and about != CALLER
    return not any(
        test.paths or test.own or test.conditions or KINDS[test.name].varies for test in tests
    ) and all(isinstance(node, Node) for test in tests for node in test.nodes)


def _note(shift: Shift, about: Anchor | None, nodes: Iterable[Node]) -> None:
    for node in nodes:
        (shift.callers if about == CALLER and node != ANYWHERE else shift.for_all).add(node)


def _typed(value: Any) -> Constant:
    return Constant("node", value) if isinstance(value, Node) else Constant.of(value)


def _is_scalar(constant: Constant) -> bool:
    return constant.type in ("text", "boolean") or (
        constant.type == "number" and as_number(constant.value) is not None
    )


def _selector_keeps(kind: str, outcome: bool) -> _Keeps:
    if kind not in ("some", "every"):
        return lambda here, there: False  # A count sees literals that are equal as values.
    needs_one = (kind == "some") is outcome
    return lambda here, there: here <= there if needs_one else there <= here


def _operand_keeps(test: Constraint, outcome: bool | None) -> _Keeps:
    def keeps(here: frozenset[Constant], there: frozenset[Constant]) -> bool:
        if not here or here == there:  # With no operand, the test is unknown.
            return True
        has_more = test.constants or test.sets or test.own
        if outcome is None or has_more or not there or not all(map(_is_scalar, here | there)):
            return False
        return KINDS[test.name].implies(Operands(here, ()), Operands(there, ()), outcome)

    return keeps
