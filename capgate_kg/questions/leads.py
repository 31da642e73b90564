"""The keys for which a call may be allowed, found by walking its rules backwards.

Each answer is a superset, and None stands for "any". Only a real decision confirms a key.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar

from capgate_kg.conditions import Constraint, Context
from capgate_kg.conditions.condition import Combination, Condition, Selection, outcome_if_absent
from capgate_kg.conditions.context import Graph
from capgate_kg.conditions.kinds.nodes import resolved
from capgate_kg.conditions.members import equal_key
from capgate_kg.conditions.tree import Anchor, Entity
from capgate_kg.decision.fault_words import context_of
from capgate_kg.decision.request import Request
from capgate_kg.policy.vocabulary import RDF, RDFS
from capgate_kg.questions.reach import is_usable
from capgate_kg.rules import Standing
from capgate_kg.syntax.graph_paths import GraphPath, Node, combined, inverse, link
from capgate_kg.syntax.paths import Path

Keys: TypeAlias = list[Any]
Walk: TypeAlias = tuple[Node, tuple[GraphPath, ...]]
"""The nodes that these paths, one after another, reach from a node."""

_T = TypeVar("_T")
_MEMBERS = (combined("*", [link(RDFS + "subClassOf", True)]), link(RDF + "type", True))


def every_key(graph: Graph, entity: Entity) -> Keys:
    return keys_along(graph, entity, [(Node.of(entity.of_class), _MEMBERS)])


def keys_along(graph: Graph, entity: Entity, walks: Iterable[Walk]) -> Keys:
    """The keys that the nodes would have as this entity, whatever their class."""
    found: Keys = []
    for start, paths in walks:
        steps = paths if entity.key is None else (*paths, link(entity.key))
        values = graph.values(start, combined("/", steps)) if steps else [start]
        if entity.key is None:
            found += (each.iri for each in values if type(each) is Node)
        else:
            found += (each for each in values if type(each) is not Node)
    return [key for key in found if equal_key(key) is not None]


class Leads:
    """For a call that is settled but for one key, which will stand at each of `places`."""

    def __init__(self, call: Request, places: Sequence[Path]) -> None:
        self._call, self._places = call, places

    def keys(self, chain: Iterable[Standing]) -> Keys | None:
        return _common(each for standing in chain for each in self._bounds(standing))

    def _bounds(self, standing: Standing) -> Iterator[Keys | None]:
        context = context_of(standing, self._call)
        held = (grant.capability for grant in standing.grants if is_usable(grant))
        yield _either(
            _common(self._keys(each, True, context) for each in rule.when + rule.checks)
            for rule in held
        )
        for rule in standing.prohibitions + standing.guardrails:
            yield _either(self._keys(each, False, context) for each in rule.when)

    def _keys(self, condition: Condition, outcome: bool, context: Context) -> Keys | None:
        """The keys that may give a condition this outcome, where its focus does not vary."""
        if not self._reads_the_key(condition):
            return None if condition.test(context) is outcome else []
        about = condition.tree.about
        if isinstance(about, Entity) and self._is_the_key(about):
            return self._keys_as(about, condition, outcome, context)
        if about is not None:
            if self._varies(about):
                return None
            try:
                inner = context.about(about)
            except ValueError:
                return []
            if inner is None:
                return None if outcome_if_absent(condition.tree) is outcome else []
            context = inner
        if isinstance(condition, Combination):
            return _combine(condition, outcome, _common, lambda c, o: self._keys(c, o, context))
        assert isinstance(condition, Selection)
        witness, path = _witnessed(condition, outcome), condition.selector.path
        if witness is None or not isinstance(path, GraphPath) or type(context.focus) is not Node:
            return None
        tests, passes = witness
        join = _common if passes else _either
        return _either(
            join(self._keys_for(test, value, passes, context) for test in tests)
            for value in context.graph.values(context.focus, path)
        )

    def _keys_as(
        self, entity: Entity, condition: Condition, outcome: bool, context: Context
    ) -> Keys | None:
        """As `_keys`, where the focus is the node that the key names."""

        def of_part(part: Condition, outcome: bool) -> Keys | None:
            if _needs_a_focus(part):
                is_ours = part.tree.about is None
                return self._keys_as(entity, part, outcome, context) if is_ours else None
            return self._keys(part, outcome, context)

        if isinstance(condition, Combination):
            return _combine(condition, outcome, _common, of_part)
        walks = self._foci(condition, outcome, context)
        return None if walks is None else keys_along(context.graph, entity, walks)

    def _keys_for(
        self, test: Constraint, value: object, outcome: bool, context: Context
    ) -> Keys | None:
        """The keys that may give a test this outcome on a value that does not vary."""
        if test.name == "satisfies":
            inner, join = context.focused(value), _common if outcome else _either
            return join(self._keys(each, outcome, inner) for each in test.conditions)
        if test.name != "is" or not outcome:
            return None
        if type(value) is not Node:
            return []
        found: Keys = []
        for anchor in test.nodes:
            if isinstance(anchor, Entity) and self._is_the_key(anchor):
                found += keys_along(context.graph, anchor, [(value, ())])
            elif self._varies(anchor) or value in resolved([anchor], context)[0]:
                return None
        return found

    def _foci(self, condition: Condition, outcome: bool, context: Context) -> list[Walk] | None:
        """The nodes that, as its focus, may give a condition this outcome."""
        if isinstance(condition, Combination):
            return _combine(condition, outcome, _any_one, lambda c, o: self._part(c, o, context))
        assert isinstance(condition, Selection)
        witness, path = _witnessed(condition, outcome), condition.selector.path
        if witness is None or not isinstance(path, GraphPath):
            return None
        tests, passes = witness
        join = _any_one if passes else _either
        ends = join(self._values(test, passes, context) for test in tests)
        return None if ends is None else [(end, (*way, inverse(path))) for end, way in ends]

    def _part(self, condition: Condition, outcome: bool, context: Context) -> list[Walk] | None:
        """As `_foci`, for a nested condition, which may have a focus of its own."""
        if _needs_a_focus(condition):
            return self._foci(condition, outcome, context) if condition.tree.about is None else None
        if self._reads_the_key(condition):
            return None
        return None if condition.test(context) is outcome else []

    def _values(self, test: Constraint, outcome: bool, context: Context) -> list[Walk] | None:
        """The nodes that may give a test this outcome."""
        if test.name == "satisfies":
            join = _any_one if outcome else _either
            return join(self._part(each, outcome, context) for each in test.conditions)
        if test.name != "is" or not outcome or any(map(self._varies, test.nodes)):
            return None
        return [(node, ()) for node in resolved(test.nodes, context)[0]]

    def _is_the_key(self, entity: Entity) -> bool:
        return entity.path in self._places

    def _varies(self, anchor: Anchor) -> bool:
        return isinstance(anchor, Entity) and (
            anchor.path.root not in ("args", "facts") or self._overlaps(anchor.path)
        )

    def _reads_the_key(self, condition: Condition) -> bool:
        return any(map(self._overlaps, condition.reads.paths))

    def _overlaps(self, path: Path) -> bool:
        return any(
            path.root == place.root
            and all(
                one == other or type(one) is not str or type(other) is not str
                for one, other in zip(path.steps, place.steps, strict=False)
            )
            for place in self._places
        )


def _needs_a_focus(condition: Condition) -> bool:
    """Whether it may read a focus that is set further out."""
    reads = condition.reads
    is_walked = condition.tree.about is None and bool(reads.links)
    return is_walked or any(path.root == "focus" for path in reads.paths)


def _witnessed(condition: Selection, outcome: bool) -> tuple[Sequence[Constraint], bool] | None:
    """If the outcome takes a value to witness it: the tests, and how they come out on that one."""
    rule = condition.tree
    if rule.kind == "count":
        on_none = outcome
        with suppress(ValueError):
            if (holds := condition.selector.tests.fixed) is not None:
                on_none = holds(0)
        return None if on_none is outcome or not rule.where else (rule.where, True)
    if rule.kind == "value":
        return None if rule.if_absent is outcome else (rule.tests, outcome)
    return (rule.tests, outcome) if rule.kind == ("some" if outcome else "every") else None


def _combine(
    condition: Combination,
    outcome: bool,
    narrowest: Callable[[Iterable[list[_T] | None]], list[_T] | None],
    of_part: Callable[[Condition, bool], list[_T] | None],
) -> list[_T] | None:
    if condition.tree.kind == "not":
        return of_part(condition.parts[0], not outcome)
    takes_all = (condition.tree.kind == "allOf") is outcome
    return (narrowest if takes_all else _either)(of_part(part, outcome) for part in condition.parts)


def _either(bounds: Iterable[list[_T] | None]) -> list[_T] | None:
    found: list[_T] = []
    for bound in bounds:
        if bound is None:
            return None
        found += bound
    return found


def _common(bounds: Iterable[Keys | None]) -> Keys | None:
    found = None
    for bound in (each for each in bounds if each is not None):
        if found is not None:
            shared = set(map(equal_key, found)).intersection(map(equal_key, bound))
            bound = [key for key in (*found, *bound) if equal_key(key) in shared]
        if not (found := bound):
            break
    return found


def _any_one(bounds: Iterable[list[Walk] | None]) -> list[Walk] | None:
    """Each holds all that they have in common, so one will do."""
    return min((each for each in bounds if each is not None), key=len, default=None)
