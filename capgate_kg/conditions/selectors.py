"""From the values at a path to the outcome of a condition."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

from capgate_kg.conditions.context import Context, read
from capgate_kg.conditions.kinds import compile_tests
from capgate_kg.conditions.kinds.nodes import resolved
from capgate_kg.conditions.logic import Predicate, every, some
from capgate_kg.conditions.operands import unreached
from capgate_kg.conditions.tree import CALLER, Entity, Rule
from capgate_kg.errors import GateError
from capgate_kg.syntax.graph_paths import GraphPath, Node, principal_node
from capgate_kg.syntax.numbers import Number, as_number, total
from capgate_kg.syntax.paths import UNKNOWN, Path

Test: TypeAlias = Callable[[Context], bool | None]


class Selector:
    """One selector with its tests, compiled."""

    __slots__ = ("path", "rule", "tests", "where")

    def __init__(self, rule: Rule) -> None:
        """Raises ValueError if the rule is not a well-formed selector."""
        if rule.path is None or not rule.tests:
            raise ValueError(f"cg:{rule.kind} needs a path and a test")
        if isinstance(rule.path, GraphPath):
            if rule.kind == "sum":
                raise ValueError("cg:sum takes no graph path, since RDF keeps equal literals once")
        elif rule.path.plural == (rule.kind == "value"):
            needs = "no" if rule.path.plural else "a"
            raise ValueError(f"cg:{rule.kind} needs a path with {needs} [*]")
        if rule.where and rule.kind != "count":
            raise ValueError("cg:where belongs with cg:count")
        self.rule = rule
        self.path: Path | GraphPath = rule.path
        self.tests = compile_tests(rule.tests)
        self.where = compile_tests(rule.where)

    @property
    def asks_for_a_node(self) -> bool:
        """Whether it only asks if a graph path reaches some node, which needs no list of them."""
        rule = self.rule
        return (
            rule.kind == "some"
            and self.path.root == "graph"
            and rule.tests[0].name == "is"
            and len(rule.tests) == 1
        )

    def values(self, context: Context) -> Sequence[Any] | None:
        """None if absent. Raises ValueError if they are unknown."""
        values = read(self.path, context)
        if self.rule.kind == "value" and values is not None and len(values) > 1:
            raise ValueError("there are several values")
        return values if values or self.rule.kind != "value" else None

    def reaches(self, context: Context, start: Node | None = None) -> bool:
        """The outcome, where it `asks_for_a_node`. Raises ValueError if that is unknown."""
        assert isinstance(self.path, GraphPath)
        graph, start = context.graph, start or context.node
        ends, doubt = resolved(self.rule.tests[0].nodes, context)
        for end in ends:
            outcome = graph.connects(start, self.path, end)
            if outcome:
                return True
            if outcome is None:
                doubt = doubt or "a value there is not a node"
        if doubt is not None and graph.values(start, self.path):
            raise ValueError(doubt)
        return False

    def subjects(self, values: Sequence[Any], context: Context) -> Sequence[Any]:
        """What the tests are applied to. Raises ValueError if a count or sum is unknown."""
        if self.rule.kind == "sum":
            return [total(map(_term, values))]
        if self.rule.kind != "count":
            return values
        if UNKNOWN in values:
            raise ValueError(f"the path {unreached(self.path)}")
        if self.rule.where:
            return [sum(map(self.where.bind(context), values))]
        return [len(values)]

    def compile(self) -> Test:
        """Any fault is unknown, but for a store or ledger that fails: then there is no answer."""
        rule, subjects, (bind, fixed) = self.rule, self.subjects, self.tests
        about, if_absent, plural = rule.about, rule.if_absent, rule.kind != "value"
        quantify, path = some if rule.kind == "some" else every, self.path
        reaches = self.reaches if self.asks_for_a_node else None
        # Only an entity among the nodes sought could read it, through `@`.
        needs_no_focus = not any(isinstance(each, Entity) for each in rule.tests[0].nodes)
        through_graph = self.values if path.root == "graph" else None

        def test(context: Context) -> bool | None:
            try:
                if about is not None:
                    if reaches is not None and needs_no_focus:
                        start = context.resolve(about)
                        return if_absent if start is None else reaches(context, start)
                    if (inner := context.about(about)) is None:
                        return if_absent
                    context = inner
                if reaches is not None:
                    return reaches(context)
                values = through_graph(context) if through_graph else read(path, context)
                if values is None:
                    return if_absent
                holds = fixed or bind(context)
                if plural:
                    return quantify(subjects(values, context), holds)
                return holds(values[0])
            except GateError:
                raise
            except Exception:  # noqa: BLE001 - A rule that broke must neither pass nor be skipped.
                return None

        # The two commonest rules have nothing left to find out about themselves at each call.
        if about is None and fixed and (name := _argument(path)):
            return _on_an_argument(name, fixed, test)
        is_caller = reaches is not None and rule.tests[0].nodes == (CALLER,)
        if is_caller and isinstance(about, Entity) and (name := _argument(about.path)):
            return _leads_to_caller(name, about, cast(GraphPath, path), test)
        return test


def _argument(path: Path | GraphPath) -> str | None:
    """The name in `$.args.NAME`, if that is the whole path."""
    if type(path) is Path and path.root == "args" and len(path.steps) == 1:
        return name if type(name := path.steps[0]) is str else None
    return None


def _on_an_argument(name: str, holds: Predicate, otherwise: Test) -> Test:
    def test(context: Context) -> bool | None:
        args = context.args
        if args is None or (value := args.get(name)) is None:
            return otherwise(context)
        try:
            return holds(value)
        except Exception:  # noqa: BLE001 - As for any other selector. This one reads no store.
            return None

    return test


def _leads_to_caller(name: str, entity: Entity, path: GraphPath, otherwise: Test) -> Test:
    def test(context: Context) -> bool | None:
        args, graph, caller = context.args, context.setting.graph, context.caller
        if args is None or (value := args.get(name)) is None or graph is None or caller is None:
            return otherwise(context)
        try:
            return graph.connects(graph.find(entity, value), path, principal_node(caller))
        except GateError:
            raise
        except Exception:  # noqa: BLE001 - As for any other selector.
            return None

    return test


def _term(value: object) -> Number:
    number = as_number(value)
    if number is None:
        raise ValueError("a term is not a number")
    if number < 0:
        raise ValueError("a term is negative")
    return number
