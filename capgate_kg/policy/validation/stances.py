"""Which way each part of a condition counts, what it reads, and for which calls."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from rdflib import Literal, URIRef

from capgate_kg.policy.validation.chains import links
from capgate_kg.policy.validation.graph_paths import GraphPaths
from capgate_kg.policy.validation.nodes import covered_names, names_of
from capgate_kg.policy.validation.ontology import COMBINATORS, COMPARISONS, SELECTORS
from capgate_kg.policy.validation.parsed import Parsed, Term
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.paths import EACH, Path, parse_path
from capgate_kg.syntax.patterns import PatternSet, caseless

_UNREADABLE = Path("@", "focus", (), False)


class Stance(NamedTuple):
    """One part of a rule's or recall's condition. `stops`: its being true holds a call back.

    `focus` is the one that it is given, before its own cg:about. `path` is the whole way to the
    values that it tests. The root "graph" stands for nodes and literals of the graph.
    """

    rule: URIRef
    node: URIRef
    stops: bool
    focus: Path | None
    path: Path | None = None

    def is_blocklist(self, test: str) -> bool:
        """Whether a value gets through by being none of this test's operands."""
        return self.stops != (test == "noneOf")


def stances(graph: Parsed) -> list[Stance]:
    """Every part of every condition in use, once for each way that it counts there."""
    walk = _Walk(graph)
    for rule, _, root in graph.statements("when", "check"):
        if not graph.is_a(rule, "Recall"):
            walk.add(rule, root, graph.has(rule, "forbids", "guards"), None)
    walk.finish()
    # One that only an amount, a limit or an entity reads gives values, as a check's would.
    for recall in walk.recalls.keys() - {name for name, _ in walk.recalled}:
        walk.recall(recall, False)
    walk.finish()
    return list(walk.found)


def focus_of(graph: Parsed, node: Term, outer: Path | None) -> Path | None:
    """The focus within a condition or operand."""
    for about in graph.values(node, "about"):
        origins = [p for p in paths_of(graph, about, "from") if p.root == "focus"]
        within = f" in {outer.text}" if origins and outer else ""
        return Path(f"<{about}>{within}", "graph", (), False)
    return outer


def values_at(graph: Parsed, paths: GraphPaths, node: Term, focus: Path | None) -> Path | None:
    """The whole way to what a selector selects, so that two spellings of it compare equal."""
    for path in paths_of(graph, node, *SELECTORS):
        return focus.joined(path) if focus and path.root == "focus" else path
    for _, value in links(graph, node, SELECTORS):
        if (way := paths.read(value)) is None:
            return _UNREADABLE
        name = local_name(next(way.last_links()).link)
        return Path(f"{focus and focus.text} {way.key}", "graph", (name,), True)
    return None


class _Walk:
    def __init__(self, graph: Parsed) -> None:
        self._graph, self._paths = graph, GraphPaths(graph)
        self._pending: list[Stance] = []
        self.found: dict[Stance, None] = {}
        self.recalled: set[tuple[str, bool]] = set()
        self.recalls = {
            name: node for node in graph.instances("Recall") for name in names_of(graph, node)
        }

    def add(
        self, rule: URIRef, node: Term, stops: bool, focus: Path | None, path: Path | None = None
    ) -> None:
        if isinstance(node, URIRef):
            self._pending.append(Stance(rule, node, stops, focus, path))

    def recall(self, name: str, stops: bool) -> None:
        """`stops`: one more call in its list holds the present call back."""
        if name in self.recalls and (name, stops) not in self.recalled:
            self.recalled.add((name, stops))
            call = Path(f"$.earlier.{name}[*]", "earlier", (name, EACH), True)
            for root in self._graph.values(self.recalls[name], "when"):
                self.add(self.recalls[name], root, stops, call)

    def finish(self) -> None:
        while self._pending:
            self._visit(*self._pending.pop())

    def _visit(
        self, rule: URIRef, node: URIRef, stops: bool, outer: Path | None, path: Path | None
    ) -> None:
        graph = self._graph
        focus = focus_of(graph, node, outer)
        path = path or values_at(graph, self._paths, node, focus)
        seen = _as_argument(path) if path and graph.has(rule, "calls") else path
        stance = Stance(rule, node, stops, outer, seen)
        if stance in self.found:
            return
        self.found[stance] = None
        for key, part in links(graph, node, COMBINATORS):
            self.add(rule, part, stops != (key == "not"), focus)
        for part in graph.values(node, "satisfies"):
            self.add(rule, part, stops, path or _UNREADABLE)
        for tests in graph.values(node, "where"):
            for way in self._ways_of_more(node, stops):
                self.add(rule, tests, way, focus, path)
        if self.recalls:
            self._follow_recalls(stance)

    def _ways_of_more(self, node: URIRef, stops: bool) -> list[bool]:
        """Whether one more value under this selector holds a call back. It may go either way."""
        graph = self._graph
        if graph.has(node, "count", "sum"):
            # A count that must be 0 can only be too high.
            is_zero = [str(value) for value in graph.values(node, "oneOf")] == ["0"]
            is_any = [str(value) for value in graph.values(node, "noneOf")] == ["0"]
            either = graph.has(node, "oneOf", "noneOf") and not is_zero and not is_any
            passes = either or is_any or graph.has(node, "atLeast")
            fails = either or is_zero or graph.has(node, "atMost")
            return [stops] * passes + [not stops] * fails
        if graph.has(node, "value") and graph.has(node, "ifAbsent"):
            return [graph.is_true(node, "ifAbsent") != stops]
        return [stops != graph.has(node, "every")]

    def _follow_recalls(self, stance: Stance) -> None:
        graph, node = self._graph, stance.node
        ways = self._ways_of_more(node, stance.stops)
        read = [(path, way) for path in paths_of(graph, node, *SELECTORS) for way in ways]
        for test, operand in links(graph, node, COMPARISONS):
            read += ((path, stance.is_blocklist(test)) for path in paths_of(graph, operand, "from"))
        for path, stops in read:
            if path.root == "earlier":
                self.recall(str(path.steps[0]), stops)


def _as_argument(path: Path) -> Path:
    """Within a recall, `@.args.url` is what a rule on those calls knows as `$.args.url`."""
    if path.root != "earlier" or path.steps[1:3] != (EACH, "args"):
        return path
    return Path(f"${path.text.partition('[*]')[2]}", "args", path.steps[3:], EACH in path.steps[3:])


def own_in_blocklists(graph: Parsed, parts: Sequence[Stance]) -> set[Term]:
    """The properties of cg:own where a value that is missed lets a call through."""
    return {
        predicate
        for stance in parts
        for test in COMPARISONS
        if test not in ("oneOf", "noneOf") or stance.is_blocklist(test)
        for operand in graph.values(stance.node, test)
        for predicate in graph.values(operand, "own")
    }


def paths_of(graph: Parsed, node: Term, *keys: str) -> Iterator[Path]:
    """The node's paths under these properties. A malformed one is reported elsewhere."""
    for key in keys:
        for text in graph.texts(node, key):
            try:
                yield parse_path(text)
            except ValueError:
                continue


def operands(graph: Parsed, node: URIRef, test: str) -> list[Literal]:
    """A test's literals, whether given directly or through a set."""
    given = graph.values(node, test)
    values = (each for value in given for each in graph.values(value, "member") or [value])
    return [value for value in values if isinstance(value, Literal)]


class CoveredNames:
    """The names that some rules are about."""

    def __init__(self, graph: Parsed, rules: Iterable[URIRef]) -> None:
        self._names = {
            caseless(name)
            for rule in rules
            for name in graph.texts(rule, "forbids")
            or graph.texts(rule, "guards")
            or graph.texts(rule, "calls")
            or covered_names(graph, rule)
        }
        self._matches = PatternSet(self._names).matches
        self._is_wild = any("*" in name for name in self._names)

    def meet(self, other: "CoveredNames") -> bool:
        """Whether some name is among both. Call it on the smaller of the two."""
        if any(map(other._matches, self._names)):
            return True
        return self._is_wild and any(map(self._matches, other._names))

    def share_a_name(self, other: "CoveredNames") -> bool:
        """Whether both spell out the same name or pattern."""
        return not self._names.isdisjoint(other._names)
