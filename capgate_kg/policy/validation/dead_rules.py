"""Restrictions that bind nobody, and blocking conditions that nothing can meet."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations, product

from rdflib import Literal, URIRef

from capgate_kg.policy.validation.graph_paths import GraphPaths
from capgate_kg.policy.validation.holders import Holders
from capgate_kg.policy.validation.literals import is_text, number_of, text_of
from capgate_kg.policy.validation.ontology import COMBINATORS
from capgate_kg.policy.validation.parsed import Fault, Parsed, Term
from capgate_kg.policy.validation.stances import Stance, focus_of, operands, values_at
from capgate_kg.syntax.local_times import read_time, zone_named
from capgate_kg.syntax.numbers import Number
from capgate_kg.syntax.paths import Path
from capgate_kg.syntax.patterns import PatternSet

_TEXT_TESTS = ("like", "under", "host", "mailDomain")
_MAX_PAIRS = 10_000


def faults(graph: Parsed, stances: Sequence[Stance]) -> Iterator[Fault]:
    """Rules that no call can set off."""
    yield from _binding_nobody(graph)
    yield from _contradictions(graph, stances)


def _binding_nobody(graph: Parsed) -> Iterator[Fault]:
    holders, humans = Holders(graph), set(graph.instances("Human"))
    for rule in graph.instances("Prohibition", "Guardrail"):
        targets, spared = graph.values(rule, "appliesTo"), graph.values(rule, "except")
        is_guardrail = graph.has(rule, "guards")
        if not spared and not (is_guardrail and targets):
            continue
        excepted = [holders.of(node) for node in spared]
        groups = [holders.of(node) for node in targets] or [holders.principals]
        reached = (node for group in groups for node in group if node in holders.principals)
        has_anybody = has_humans = False
        for node in reached:
            has_anybody = True
            if not any(node in group for group in excepted):
                if not (is_guardrail and node in humans):
                    break
                has_humans = True
        else:
            # A role that nobody holds yet may wait for its first holder.
            all_spared = all(any(node in group for group in excepted) for node in targets)
            if has_humans:
                message = "a guardrail binds only agents, and this one is left with only humans"
                hint = "apply it to an agent, or use a cg:Prohibition"
                yield Fault(message, rule, "appliesTo" if targets else "except", None, hint)
            elif has_anybody or (targets and all_spared):
                hint = "narrow cg:except, or delete the rule"
                yield Fault("this spares all that the rule applies to", rule, "except", None, hint)


def _contradictions(graph: Parsed, stances: Sequence[Stance]) -> Iterator[Fault]:
    if not stances:
        return  # There are none, or they are too large to follow.
    rules = graph.instances("Prohibition", "Guardrail", "Recall")
    together = [(rule, graph.values(rule, "when")) for rule in rules]
    for node in dict.fromkeys(stance.node for stance in stances if stance.stops):
        together.append((node, [node]))
        if not graph.has(node, "every"):
            together.append((node, graph.values(node, "satisfies")))
    paths = GraphPaths(graph)
    reported: set[URIRef] = set()
    for owner, roots in together:
        for group in _on_one_value(graph, paths, roots):
            if reported.isdisjoint(group) and _cannot_hold(graph, group):
                reported.update(group)
                message = "no value can pass all of these tests at once, so they stop nothing"
                yield Fault(message, owner, hint="for either one or the other, use cg:anyOf")


def _on_one_value(
    graph: Parsed, paths: GraphPaths, roots: Sequence[Term]
) -> Iterator[list[URIRef]]:
    groups: dict[object, list[URIRef]] = defaultdict(list)
    pending: list[tuple[Term, Path | None]] = [(root, None) for root in roots]
    while pending:
        part, outer = pending.pop()
        focus = focus_of(graph, part, outer)
        if not graph.is_true(part, "ifAbsent"):
            pending += ((each, focus) for each in graph.values(part, "allOf"))
        if isinstance(part, URIRef) and not graph.has(part, "every", *COMBINATORS):
            shared = [key for key in ("value", "count", "sum") if graph.has(part, key)]
            is_shared = shared and not graph.has(part, "where")
            path = values_at(graph, paths, part, focus) if is_shared else None
            groups[(shared[0], path) if path else part].append(part)
    for group in groups.values():
        # Tests that nothing passes are a way to say "only if it is absent".
        if not all(graph.is_true(node, "ifAbsent") for node in group):
            yield group


def _cannot_hold(graph: Parsed, nodes: list[URIRef]) -> bool:
    # If one test ignores case, all are read that way, which can only let more values pass.
    folding = [node for node in nodes if graph.is_true(node, "ignoreCase")]

    def listed(test: str) -> list[list[Literal]]:
        """For each node whose operands are all known at load, those operands."""
        known = (
            node
            for node in (folding if folding and test == "noneOf" else nodes)
            if not any(graph.has(value, "from", "own") for value in graph.values(node, test))
        )
        lists = (operands(graph, node, test) for node in known)
        if folding and test in ("oneOf", "noneOf", "like"):
            return [list(map(_folded, values)) for values in lists if values]
        return [values for values in lists if values]

    if sum(len(graph.nodes.get(node, ())) for node in nodes) <= 2 and not graph.has(
        nodes[0], "count"
    ):
        return False  # A selector and one test.
    lows, highs = (
        [pick(numbers) for values in listed(test) if (numbers := _numbers(values))]
        for test, pick in (("atLeast", min), ("atMost", max))
    )
    lows += [0] * graph.has(nodes[0], "count")
    if lows and highs and max(lows) > min(highs):
        return True
    starts, ends = (_instants(graph, nodes, test) for test in ("after", "before"))
    if starts and ends and max(starts) >= min(ends):
        return True
    if choices := listed("oneOf"):
        left = set.intersection(*({_value(each) for each in values} for values in choices))
        left -= {_value(each) for values in listed("noneOf") for each in values if _is_plain(each)}
        for patterns in listed("like"):
            matches = PatternSet(map(str, patterns)).matches
            left = {each for each in left if not isinstance(each, str) or matches(each)}
        return not any(
            isinstance(each, str)
            or (all(each >= n for n in lows) and all(each <= n for n in highs))
            for each in left
        )
    return any(_are_apart(test, listed(test)) for test in _TEXT_TESTS)


def _instants(graph: Parsed, nodes: list[URIRef], test: str) -> list[int]:
    """For each node with one stated time as its bound, that time."""
    found = []
    for node in nodes:
        with suppress(ValueError, OverflowError):
            (bound,) = graph.values(node, test)
            zone = next(map(zone_named, graph.texts(node, "zone")), None)
            found.append(read_time(str(bound), zone))
    return found


def _folded(value: Literal) -> Literal:
    return Literal(value.casefold()) if is_text(value) else value


def _numbers(values: list[Literal]) -> list[Number]:
    return [number for value in values if (number := number_of(value)) is not None]


def _value(literal: Literal) -> Number | str:
    number = number_of(literal)
    return str(literal) if number is None else number


def _is_plain(literal: Literal) -> bool:
    """A number in quotes rules out only that spelling of it."""
    return text_of(literal) is None or number_of(literal) is None


def _are_apart(test: str, lists: list[list[Literal]]) -> bool:
    def pattern(value: Literal) -> str:
        if test == "under":
            return value.rstrip("/") + "/*"
        return str(value) if test == "like" else value.lower().rstrip(".")

    if sum(map(len, lists)) ** 2 > _MAX_PAIRS:
        return False
    return any(
        not any(_overlap(pattern(one), pattern(other)) for one, other in product(*pair))
        for pair in combinations(lists, 2)
    )


def _overlap(one: str, other: str) -> bool:
    """Whether some text matches both patterns."""
    if "*" not in one or "*" not in other:
        return PatternSet([one]).matches(other) or PatternSet([other]).matches(one)
    (start, *_, end), (its_start, *_, its_end) = one.split("*"), other.split("*")
    starts_agree = start.startswith(its_start) or its_start.startswith(start)
    return starts_agree and (end.endswith(its_end) or its_end.endswith(end))
