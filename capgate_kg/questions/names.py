"""How name patterns relate: which include another, and which share a name with it."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Generic, TypeVar

from capgate_kg.rules import Restriction
from capgate_kg.syntax.patterns import PatternIndex, PatternSet, caseless

Item = TypeVar("Item")


def common_name(one: str, other: str) -> str | None:
    """A name that both patterns match, if there is one."""
    if "*" not in one:
        return one if PatternSet([other]).matches(one) else None
    if "*" not in other:
        return other if PatternSet([one]).matches(other) else None
    (first, *middle, last), (start, *inside, end) = one.split("*"), other.split("*")
    first, start = sorted((first, start), key=len)
    last, end = sorted((last, end), key=len)
    if start.startswith(first) and end.endswith(last):
        return "".join([start, *middle, *inside, "x", end])
    return None


def loosely(pattern: str) -> str:
    """A pattern that matches the folded form of every name that `pattern` matches."""
    # Where a `*` stands for nothing, a space beside it ends up outside and is trimmed.
    return re.sub(r"\s", "*", caseless(pattern)) if "*" in pattern else caseless(pattern)


class Named(Generic[Item]):
    """Items, found by their patterns. Answers keep the order in which items were given."""

    def __init__(self, items: Iterable[Item], patterns_of: Callable[[Item], Iterable[str]]) -> None:
        self.items: Sequence[Item] = list(items)
        self._patterns_of = patterns_of

    @cached_property
    def _pairs(self) -> list[tuple[str, int]]:
        numbered = enumerate(map(self._patterns_of, self.items))
        return [(pattern, number) for number, patterns in numbered for pattern in patterns]

    @cached_property
    def _index(self) -> PatternIndex[int]:
        return PatternIndex(self._pairs)

    def including(self, pattern: str) -> list[Item]:
        """Those that match every name that `pattern` does."""
        # Only a `*` can match a `*`, so matching the pattern as if it were a name is exact.
        return [self.items[number] for number in self._index.find(pattern)]

    def overlapping(self, pattern: str) -> list[Item]:
        """Those that match some name that `pattern` does."""
        if "*" not in pattern:
            return self.including(pattern)
        start = pattern.partition("*")[0]
        numbers = {
            number
            for own, number in self._pairs
            if ("*" in own or own.startswith(start)) and common_name(own, pattern) is not None
        }
        return [self.items[number] for number in sorted(numbers)]


class Restrictions:
    """Prohibitions and guardrails, found by a capability's pattern."""

    def __init__(self, rules: Iterable[Restriction]) -> None:
        self.by_folded = Named(rules, lambda rule: map(caseless, rule.patterns))
        self.items = self.by_folded.items
        self._stopped: dict[tuple[str, bool], bool] = {}

    def on_some(self, pattern: str) -> list[Restriction]:
        """Those that may name one of the calls. None that does is left out."""
        return self.by_folded.overlapping(loosely(pattern))

    def always_stop(self, pattern: str, *, by_guardrail: bool = False) -> bool:
        """Whether a prohibition (or else a guardrail) with no condition names all these calls."""
        key = (pattern, by_guardrail)
        if key not in self._stopped:
            rules = self._on_all(pattern)
            self._stopped[key] = any(r.is_guardrail == by_guardrail and not r.when for r in rules)
        return self._stopped[key]

    def _on_all(self, pattern: str) -> list[Restriction]:
        """Those that are sure to name every one of the calls."""
        found = self.by_folded.including(caseless(pattern))
        if "*" not in pattern:
            return found
        widest = self.by_folded.including(loosely(pattern))
        return [rule for rule in found if rule in widest]
