"""Finding the name that a pattern was meant to match, and does not."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from capgate_kg.syntax.patterns import PatternIndex, PatternSet, caseless
from capgate_kg.syntax.spelling import Vocabulary, singular, words_of

_SERVER = re.compile(r"__|[.:/]")
_CHOICE = re.compile(r"[{(]([^{}()]*[,|][^{}()]*)[})]")
_OTHER_WILDCARD = re.compile(r"(?:\[[^][]*\]|\\[dwS])[+*]?|\.[+*]|[?%]")
_MAX_LENGTH = 1024


def near_miss(pattern: str, names: Iterable[str], *, exact_case: bool = False) -> str | None:
    """The name that a restricting pattern was evidently meant to match and does not.

    A pattern that matches any of the names misses none. Restrictions match tools in any case;
    pass `exact_case` for the names of arguments. For many patterns, make one `Names`.
    """
    known = Names(names, exact_case=exact_case)
    return None if known.has_match(pattern) else next(known.resembling(pattern), None)


class Names:
    """The names of tools or arguments, indexed by how they read. They may be patterns too."""

    def __init__(self, names: Iterable[str], *, exact_case: bool = False) -> None:
        self._names = sorted(set(names))
        self._exact_case = exact_case
        self._folded = {self._fold(name) for name in self._names}

    def has_match(self, pattern: str) -> bool:
        """Whether the pattern spells out one of the names, or matches it."""
        folded = self._fold(pattern)
        if folded in self._folded or "*" not in folded:
            return folded in self._folded
        return any(_matching(folded, self._folded))

    def resembling(self, pattern: str) -> Iterator[str]:
        """The names that the pattern looks meant for and does not match, likeliest first."""
        folded = self._fold(pattern)
        matches = PatternSet([folded]).matches
        # Within a family that is named on purpose, only a name in full shows a slip.
        in_family = bool(self._families.find(folded))
        for name in self._candidates(pattern.strip()[:_MAX_LENGTH]):
            if not matches(self._fold(name)) and not (in_family and "*" in name):
                yield name

    def left_out(self, pattern: str) -> Iterator[str]:
        """The names that a wildcard would match as well, but for how their words are joined."""
        if _is_family(pattern):
            words = words_of(pattern)
            found = self._in_full.find(words) if len(words) > 1 else ()
            matches = PatternSet([self._fold(pattern)]).matches
            yield from (name for name in found if "*" not in name and not matches(self._fold(name)))

    def _fold(self, name: str) -> str:
        return name if self._exact_case else caseless(name)

    def _candidates(self, pattern: str) -> Iterator[str]:
        words = words_of(pattern)
        yield from self._in_full.find(words)
        for reading in self._readings(pattern):
            yield from self._in_full.find(words_of(reading))
        yield from self._in_full.find_but_for_a_slip(words)
        if self._exact_case:
            return
        yield from self._without_server.find(words)
        yield from self._without_server.find_but_for_a_slip(words)
        for tool in _tails(pattern):
            # "secrets.read" is no slip for "read".
            if "*" not in tool[:1] and ("__" in pattern or len(words_of(tool)) > 1):
                yield from self._in_full.find(words_of(tool))
        if pattern.startswith("mcp__") and pattern.count("__") == 1:
            yield from self._without_server.find(words[1:])

    def _readings(self, pattern: str) -> Iterator[str]:
        """What the pattern would mean in the syntax of another program."""
        if choice := _CHOICE.search(pattern):
            start, end = pattern[: choice.start()], pattern[choice.end() :]
            options = [start + option + end for option in re.split("[,|]", choice[1])]
        else:
            options = re.split(r"[,|;\n]" if self._has_spaces else r"[,|;\s]", pattern)
        for option in options:
            reading = _OTHER_WILDCARD.sub("*", option) if option[-2:] != ".*" else option
            if reading != pattern and any(map(str.isalnum, reading)):
                yield reading
        yield re.sub(r"\(.*|[ :.]\*$", "", pattern)
        is_server = pattern.startswith("mcp__") and pattern.count("__") == 1
        if not self._exact_case and (is_server or pattern.endswith(("_", "-", ":", ".", "/"))):
            yield f"{pattern}_*"
        if len(words := words_of(pattern)) == 2 and "*" not in pattern:
            yield "_".join(reversed(words))

    @cached_property
    def _has_spaces(self) -> bool:
        return any(" " in name for name in self._folded)

    @cached_property
    def _families(self) -> PatternIndex[str]:
        return PatternIndex((name, name) for name in self._folded if _is_family(name))

    @cached_property
    def _in_full(self) -> "_Spellings":
        return _Spellings((name, name) for name in self._names)

    @cached_property
    def _without_server(self) -> "_Spellings":
        tails = ((tail, name) for name in self._names for tail in _tails(name))
        return _Spellings(tails)


class _Spellings:
    """Names by their words, whatever stands between those."""

    def __init__(self, spellings: Iterable[tuple[str, str]]) -> None:
        self._by_words: dict[str, list[str]] = defaultdict(list)
        self._by_letters: dict[str, list[str]] = defaultdict(list)
        for spelling, name in spellings:
            if any(map(str.isalnum, spelling)):
                words = words_of(spelling)
                self._by_words["_".join(words)].append(name)
                self._by_letters["".join(words)].append(name)
        self._families = PatternIndex((key, key) for key in self._by_words if "*" in key)

    def find(self, words: list[str]) -> Iterator[str]:
        joined = "_".join(words)
        yield from self._by_letters.get("".join(words), ())
        keys = _matching(joined, self._by_words) if _is_family(joined) else ()
        for key in (*keys, *self._families.find(joined)):
            yield from self._by_words[key]

    def find_but_for_a_slip(self, words: list[str]) -> Iterator[str]:
        for at, word in enumerate(words):
            written = word.strip("*")
            for meant in self._vocabulary.meant_by(written):
                yield from self.find([*words[:at], word.replace(written, meant), *words[at + 1 :]])
        if words:  # A name whose words were run together may still differ in number.
            yield from self._by_letters.get(singular("".join(words)), ())
            yield from self._by_letters.get("".join(words) + "s", ()) if words[-1][2:] else ()

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(word for key in self._by_words for word in re.split("[_*]", key) if word)


def _is_family(pattern: str) -> bool:
    return "*" in pattern and any(map(str.isalnum, pattern))


def _tails(name: str) -> list[str]:
    """The name without each server or service that leads it."""
    return [name[found.end() :] for found in _SERVER.finditer(name, 1)][-3:]


def _matching(pattern: str, texts: Iterable[str]) -> Iterator[str]:
    piece = max(pattern.split("*"), key=len)
    return filter(PatternSet([pattern]).matches, [text for text in texts if piece in text])
