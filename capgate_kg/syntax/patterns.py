"""Patterns in which `*` is any run of characters. The whole text must match, in exact case."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Generic, Literal, TypeAlias, TypeVar

Item = TypeVar("Item")

_Matcher: TypeAlias = Callable[[str], bool]
_Place: TypeAlias = Literal["start", "end", "inside"]
_Anchor: TypeAlias = tuple[_Place, str]
"""A piece of a pattern, and where any text that matches must have it."""

_FEW = 8
"""Up to this many wildcard patterns, trying each is quicker than an index."""
_FEW_ENDINGS = 64
"""The same for those such as `*.pem`, which one `endswith` tries."""


def caseless(name: str) -> str:
    """A name or pattern as prohibitions, guardrails and recalls read it."""
    return name.strip().casefold()


class PatternSet:
    """Answers whether any of its patterns matches."""

    __slots__ = ("_endings", "_exact", "_index", "_matchers")

    def __init__(self, patterns: Iterable[str]) -> None:
        distinct = frozenset(patterns)
        wild = [pattern for pattern in distinct if "*" in pattern]
        self._exact = distinct.difference(wild)
        by_ending = [pattern for pattern in wild if pattern.rfind("*") == 0][:_FEW_ENDINGS]
        self._endings = tuple(pattern[1:] for pattern in by_ending)
        wild = list(set(wild).difference(by_ending))
        self._index = _Wildcards(wild) if len(wild) > _FEW else None
        self._matchers = () if self._index else tuple(map(_matcher, wild))

    def matches(self, text: str) -> bool:
        if text in self._exact or text.endswith(self._endings):
            return True
        for matcher in self._matchers:
            if matcher(text):
                return True
        return self._index is not None and any(self._index.matching(text))


class PatternIndex(Generic[Item]):
    """Finds the items whose patterns match. Items must be hashable."""

    __slots__ = ("_exact", "_items", "_wild", "_wildcards")

    def __init__(self, pairs: Iterable[tuple[str, Item]]) -> None:
        numbers: dict[Item, int] = {}
        self._exact: dict[str, list[int]] = {}
        self._wild: dict[str, list[int]] = {}
        for pattern, item in pairs:
            table = self._wild if "*" in pattern else self._exact
            table.setdefault(pattern, []).append(numbers.setdefault(item, len(numbers)))
        self._items = list(numbers)
        self._wildcards = _Wildcards(self._wild) if self._wild else None

    def find(self, text: str) -> list[Item]:
        """Each matching item once, in the order in which they were first given."""
        numbers = set(self._exact.get(text, ()))
        if self._wildcards is not None:
            for pattern in self._wildcards.matching(text):
                numbers.update(self._wild[pattern])
        return [self._items[number] for number in sorted(numbers)]


class _Wildcards:
    """Files each pattern under its rarest anchor, so that a text meets only likely patterns."""

    __slots__ = ("_filed", "_inner_pieces", "_lengths")

    def __init__(self, patterns: Iterable[str]) -> None:
        anchors = {pattern: _anchors(pattern) for pattern in patterns}
        uses = Counter(anchor for own in anchors.values() for anchor in own)
        self._filed: dict[_Anchor, list[tuple[str, _Matcher]]] = {}
        self._lengths: dict[_Place, set[int]] = {"start": set(), "end": set(), "inside": set()}
        for pattern, own in anchors.items():
            place, piece = min(own, key=uses.__getitem__)
            self._filed.setdefault((place, piece), []).append((pattern, _matcher(pattern)))
            self._lengths[place].add(len(piece))
        self._inner_pieces = [piece for place, piece in self._filed if place == "inside"]

    def matching(self, text: str) -> Iterator[str]:
        for anchor in self._anchors_in(text):
            for pattern, matcher in self._filed.get(anchor, ()):
                if matcher(text):
                    yield pattern

    def _anchors_in(self, text: str) -> Iterator[_Anchor]:
        for length in self._lengths["start"]:
            yield "start", text[:length]
        for length in self._lengths["end"]:
            yield "end", text[-length:]
        lengths = self._lengths["inside"]
        if len(text) * len(lengths) < len(self._inner_pieces):
            pieces = {text[at : at + length] for length in lengths for at in range(len(text))}
        else:  # Cutting up a long text costs more than searching it for each piece.
            pieces = {piece for piece in self._inner_pieces if piece in text}
        for piece in pieces:
            yield "inside", piece


def _anchors(pattern: str) -> list[_Anchor]:
    first, *middle, last = pattern.split("*")
    anchors: list[_Anchor] = [("start", first), ("end", last)]
    anchors += [("inside", piece) for piece in middle]
    return [(place, piece) for place, piece in anchors if piece] or [("start", "")]


def _matcher(pattern: str) -> _Matcher:
    first, *middle, last = pattern.split("*")
    if not middle and not last:
        return lambda text: text.startswith(first)

    def matches(text: str) -> bool:
        start, end = len(first), len(text) - len(last)
        if start > end or not text.startswith(first) or not text.endswith(last):
            return False
        # The leftmost place for a piece leaves the most room, so no choice is ever undone.
        for piece in middle:
            found = text.find(piece, start, end)
            if found < 0:
                return False
            start = found + len(piece)
        return True

    return matches
