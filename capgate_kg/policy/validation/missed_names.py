"""Restrictions that just miss the name of the tool or argument that they are meant for."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeAlias

from rdflib import URIRef

from capgate_kg.policy.validation.literals import text_of
from capgate_kg.policy.validation.nodes import covered_names
from capgate_kg.policy.validation.ontology import SELECTORS
from capgate_kg.policy.validation.parsed import Fault, Parsed
from capgate_kg.policy.validation.stances import CoveredNames, Stance, paths_of
from capgate_kg.syntax.near_misses import Names
from capgate_kg.syntax.paths import Path, Step
from capgate_kg.syntax.patterns import PatternSet, caseless
from capgate_kg.syntax.spelling import as_drawn, singular
from capgate_kg.text import quoted

_Trail: TypeAlias = tuple[Step, ...]

_ONLY_STAR = "only * is special in a name: list each name or pattern in its own quotes"
_LEFT_OUT = "add that name. If it is to stay allowed, list the others in full"
_OTHER_SYNTAXES = (
    (r"^[^(|]*\w\([^|]*\)$", "name the tool alone, and test its arguments with cg:when"),
    (r"[,;|\n]", "put each name in its own quotes, with commas between"),
    (r"^[!^]|\$$|[?\[\\(%]|\.\+|^\.\*|[_-]\.\*|\*\*/", _ONLY_STAR),
)


def faults(graph: Parsed, stances: Sequence[Stance]) -> Iterator[Fault]:
    """Near misses of tools, then of arguments and facts."""
    yield from _tools(graph)
    yield from _arguments(graph, stances)


def _tools(graph: Parsed) -> Iterator[Fault]:
    if not (rules := list(graph.statements("forbids", "guards", "calls"))):
        return
    covered = {
        name for node in graph.instances("Capability") for name in covered_names(graph, node)
    }
    names = Names(covered)
    # A host may really name its calls that way, if the grants do too.
    granted_so = PatternSet(name.casefold() for name in covered if _other_syntax(name))

    server = _whole_server(covered)

    @cache
    def restricted(rule: URIRef, key: str) -> PatternSet:
        return PatternSet(caseless(text) for text in graph.texts(rule, key))

    for rule, key, value in rules:
        pattern = (text_of(value) or "").strip()
        if not pattern:
            continue
        matches = restricted(rule, key).matches
        if names.has_match(pattern):
            for name in names.left_out(pattern):
                if not matches(name.casefold()):
                    message = f"this does not match {quoted(name)}, which a capability covers"
                    yield Fault(message, rule, key, value, _LEFT_OUT)
                    break
            continue
        meant = next((n for n in names.resembling(pattern) if not matches(n.casefold())), None)
        drawn = as_drawn(pattern)
        if (hint := _other_syntax(pattern)) and not granted_so.matches(pattern.casefold()):
            yield Fault("this is read letter for letter, so no call has it", rule, key, value, hint)
        elif meant is not None:
            message = f"this does not match {quoted(meant)}, which a capability covers"
            hint = (
                f"did you mean {quoted(meant)}? If it is another tool, "
                "declare a capability that covers it; nobody need hold that"
            )
            yield Fault(message, rule, key, value, hint)
        elif server and _is_bare_tool(pattern) and not matches(f"{server}{pattern}".casefold()):
            message = "the capabilities name each server's tools with a prefix, and this has none"
            yield Fault(message, rule, key, value, f"did you mean {quoted(server + pattern)}?")
        elif drawn != pattern and drawn.isascii() and not matches(drawn.casefold()):
            message = "this has an invisible or look-alike character"
            yield Fault(message, rule, key, value, f"did you mean {quoted(drawn)}?")


def _whole_server(covered: set[str]) -> str | None:
    """The prefix of a server whose tools are all covered, if the host prefixes every such tool."""
    if any(map(_is_bare_tool, covered)):
        return None
    return min((name[:-1] for name in covered if re.fullmatch(r"mcp__.+__\*", name)), default=None)


def _is_bare_tool(name: str) -> bool:
    """Such a host's own tools start with a capital, or are one word."""
    return re.match(r"[a-z]+[_A-Z-]", name) is not None and not name.startswith(("mcp_", "mcp*"))


def _other_syntax(pattern: str) -> str | None:
    return next((hint for shape, hint in _OTHER_SYNTAXES if re.search(shape, pattern[:1024])), None)


def _arguments(graph: Parsed, stances: Sequence[Stance]) -> Iterator[Fault]:
    """Elsewhere a misspelt path is unknown, which holds the call back. Under cg:ifAbsent, not."""
    lenient = {stance: None for stance in stances if _passes_if_absent(graph, stance)}
    if not lenient:
        return
    readers: dict[_Trail, set[URIRef]] = defaultdict(set)
    sure_readers: dict[_Trail, set[URIRef]] = defaultdict(set)
    for rule, trail, is_sure in _readings(graph, stances):
        readers[trail].add(rule)
        if is_sure:
            sure_readers[trail].add(rule)
    steps: dict[_Trail, list[str]] = defaultdict(list)
    for trail in readers:
        steps[trail[:-1]].append(str(trail[-1]))
    tested = {(stance.rule, trail) for stance in stances for trail in _read(graph, stance)}
    names = cache(lambda parent: Names(steps[parent], exact_case=True))
    resembling = cache(lambda trail: list(dict.fromkeys(names(trail[:-1]).resembling(trail[-1]))))
    read_in = cache(lambda trail: CoveredNames(graph, readers[trail]))
    surely_in = cache(lambda trail: CoveredNames(graph, sure_readers[trail]))

    def misses(rule: URIRef, trail: _Trail, other: _Trail) -> bool:
        calls = CoveredNames(graph, [rule])
        if (rule, other) in tested or calls.meet(surely_in(trail)):
            return False
        # A rule that allows for absence too says less: "path" and "paths" may each have one.
        is_respelt = singular(str(other[-1])) != singular(str(trail[-1]))
        return calls.meet(surely_in(other)) or (is_respelt and calls.share_a_name(read_in(other)))

    for stance in lenient:
        rule, node = stance.rule, stance.node
        for trail in _read(graph, stance):
            for name in resembling(trail):
                if misses(rule, trail, (*trail[:-1], name)):
                    message = (
                        f"elsewhere this call has {quoted(name)}, not {quoted(str(trail[-1]))}, "
                        "and cg:ifAbsent would let it through"
                    )
                    hint = f"did you mean {quoted(name)}?"
                    if trail[:-1] == ("args",):
                        hint += " If it has both, list them in a capability's cg:onlyArgs"
                    key = next(key for key in ("about", *SELECTORS) if graph.has(node, key))
                    yield Fault(message, node, key, None, hint)


def _passes_if_absent(graph: Parsed, stance: Stance) -> bool:
    outcomes = (str(value) in ("true", "1") for value in graph.values(stance.node, "ifAbsent"))
    is_selection = graph.has(stance.node, "about", *SELECTORS)
    return is_selection and any(outcome != stance.stops for outcome in outcomes)


def _readings(graph: Parsed, stances: Sequence[Stance]) -> Iterator[tuple[URIRef, _Trail, bool]]:
    """Each name that a rule reads, and whether a slip in it would have been noticed."""
    for stance in stances:
        if graph.has(stance.node, "about", *SELECTORS):
            is_sure = not _passes_if_absent(graph, stance)
            yield from ((stance.rule, trail, is_sure) for trail in _read(graph, stance))
    for rule in graph.instances("Capability"):
        yield from ((rule, ("args", name), True) for name in graph.texts(rule, "onlyArgs"))
        paths = [*paths_of(graph, rule, "amountFrom", "unitFrom")]
        paths += (p for pot in graph.values(rule, "budget") for p in paths_of(graph, pot, "per"))
        yield from ((rule, trail, True) for path in paths for trail in _trails(path))


def _read(graph: Parsed, stance: Stance) -> Iterator[_Trail]:
    """The names in a condition's own path, and in that of the entity which it is about."""
    entities = graph.values(stance.node, "about")
    for path in (stance.path, *(p for each in entities for p in paths_of(graph, each, "from"))):
        yield from _trails(path)


def _trails(path: Path | None) -> Iterator[_Trail]:
    """The way to each name in a path."""
    if path is not None and path.root not in ("graph", "focus"):
        for at, step in enumerate(path.steps):
            if isinstance(step, str):
                yield (path.root, *path.steps[: at + 1])
