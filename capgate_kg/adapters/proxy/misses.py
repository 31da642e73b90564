"""Rules that nearly name a server's tool or argument, and so would let a call slip past.

A call's own name and keys count as well as the server's list, which the client may never ask for.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from capgate_kg.adapters.proxy.methods import JUDGED
from capgate_kg.adapters.proxy.schemas import NO_SHAPE, Shape
from capgate_kg.adapters.proxy.vetting import folded
from capgate_kg.decision.values import MAX_NAME_LENGTH
from capgate_kg.syntax.near_misses import Names, near_miss
from capgate_kg.syntax.paths import Step, parse_path
from capgate_kg.syntax.patterns import PatternIndex, caseless
from capgate_kg.text import quoted


class Miss(NamedTuple):
    """`is_the_callers` if it is the call that is misspelt, and not the rule."""

    words: str
    is_the_callers: bool = False


class _Naming(NamedTuple):
    """The names of tools and arguments in one rule."""

    title: str
    restricts: bool
    patterns: tuple[str, ...]
    paths: tuple[tuple[Step, ...], ...]

    def reads(self, start: tuple[Step, ...]) -> bool:
        return any(path[: len(start)] == start for path in self.paths)


class Misses:
    """For one policy, as `Gate.what_can` gives it for each caller, and one list of tools."""

    def __init__(self, callers: Iterable[Mapping[str, Any]], tools: Mapping[str, Shape]) -> None:
        rules = dict.fromkeys(rule for caller in callers for rule in _namings(caller))
        self._tools = tools
        self._real = Names(tools)
        self._restrictions = [rule for rule in rules if rule.restricts]
        self._index = PatternIndex(
            (caseless(pattern), rule) for rule in rules for pattern in rule.patterns
        )
        self._rules_on = lru_cache(1024)(self._find_rules)
        self._name_miss = lru_cache(1024)(self._find_name_miss)

    def find(self, tool: str, args: object = None) -> Miss | None:
        """Why this call must not run, whatever the gate would say."""
        if len(tool) > MAX_NAME_LENGTH:
            return None  # The gate refuses such a name.
        shape = self._tools.get(tool, NO_SHAPE)
        in_arguments = (
            miss
            for rule in self._rules_on(tool)
            for path in rule.paths
            for miss in self._along(rule, path, shape, [args])
        )
        return self._name_miss(tool) or next(in_arguments, None)

    def _find_rules(self, tool: str) -> Sequence[_Naming]:
        return self._index.find(caseless(tool))

    def _find_name_miss(self, tool: str) -> Miss | None:
        # With exact_case, "read" is not taken for "resources/read" less the name of a server.
        called = Names([tool], exact_case=tool in JUDGED)
        # A pattern that fits one real tool is no slip for another real one.
        real = self._real if tool in self._tools else called
        for rule in self._restrictions:
            for pattern in () if rule in self._rules_on(tool) else rule.patterns:
                near = called.left_out if real.has_match(pattern) else called.resembling
                if tool in near(pattern):
                    named = f"{rule.title} names {quoted(pattern)}"
                    return Miss(f"{named}, which does not match {quoted(tool)}")
        return None

    def _along(
        self, rule: _Naming, path: tuple[Step, ...], shape: Shape, values: list[Any]
    ) -> Iterator[Miss]:
        for depth, step in enumerate(path):
            if not isinstance(step, str):
                values = [item for value in values if isinstance(value, list) for item in value]
                shape = shape.items
                continue
            objects = [value for value in values if isinstance(value, dict)]
            for key in sorted(shape.names.union(*objects) - {step}):
                is_real, meant = key in shape.names, (*path[:depth], key)
                if not _resembles(step, key, rule.restricts) or rule.reads(meant):
                    continue
                is_confusable = folded(key) == folded(step) and any(key in x for x in objects)
                if is_real and step in shape.names and not is_confusable:
                    continue  # The tool takes both.
                whose = "the tool's argument is" if is_real else "the call has"
                words = f"{rule.title} reads {quoted(step)}, but {whose} {quoted(key)}"
                yield Miss(words, not is_real or step in shape.names)
            values, shape = [each.get(step) for each in objects], shape.member(step)


def _resembles(name: str, key: str, loosely: bool) -> bool:
    if folded(name) == folded(key):
        return True
    return loosely and len(key) <= MAX_NAME_LENGTH and _is_near(name, key)


@lru_cache(4096)
def _is_near(name: str, key: str) -> bool:
    return near_miss(name, [key], exact_case=True) is not None


def _namings(caller: Mapping[str, Any]) -> Iterator[_Naming]:
    kinds = {"prohibitions": "prohibition", "guardrails": "guardrail", "capabilities": "capability"}
    for group, kind in kinds.items():
        restricts = group != "capabilities"
        for rule in caller[group]:
            title = f"the {kind} {rule['name' if restricts else 'capability']}"
            paths = tuple(parse_path(text).steps for text in rule.get("arguments", ()))
            yield _Naming(title, restricts, tuple(rule["names"]), paths)
