"""A compiled condition: one selector, or a combination of conditions."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from capgate_kg.conditions import wording
from capgate_kg.conditions.context import Context
from capgate_kg.conditions.explanation import (
    OUTCOMES,
    Evidence,
    Failure,
    Words,
    evidence_for,
)
from capgate_kg.conditions.selectors import Selector, Test
from capgate_kg.conditions.tree import Rule, selector_key
from capgate_kg.syntax.paths import Path
from capgate_kg.text import printable


class Condition(ABC):
    """Never changes once made, so threads may share it."""

    __slots__ = ("message", "own_properties", "paths", "rule_key", "test", "tree")

    test: Test
    """`test(context)` is True, False or None for unknown. It never raises."""
    tree: Rule
    message: str | None
    paths: frozenset[Path]
    """Every path that it reads, those of `cg:from` too."""
    own_properties: frozenset[str]
    rule_key: str

    @property
    def sort_key(self) -> str:
        """Orders sibling conditions, whatever the order of their triples."""
        return f"{self.rule_key} {self._all_messages()}"

    def describe(self) -> str:
        """The rule in plain words."""
        return wording.describe(self.tree)

    def explain(self, context: Context) -> Failure:
        """What decides this condition for a request, whichever way it comes out."""
        outcome = self.test(context)
        found = self._evidence(context)
        notes = dict.fromkeys(note for one in found for note in one.notes)
        opening = " ".join([*map(_sentence, notes), f"Condition {OUTCOMES[outcome]}: "])
        return Failure(
            message=opening + _joined([one.statement for one in found]),
            for_agent=opening + _joined([one.for_agent for one in found]),
            clause=found[0].clause if len(found) == 1 else self.describe(),
            outcome=OUTCOMES[outcome],
            seen=_joined([one.seen for one in found]),
            wanted=_joined([one.wanted for one in found]),
        )

    def _evidence(self, context: Context) -> list[Evidence]:
        found = self._observe(context)
        if not self.message:
            return found
        return [one._replace(notes=(self.message, *one.notes)) for one in found]

    @abstractmethod
    def _observe(self, context: Context) -> list[Evidence]: ...

    def _all_messages(self) -> str:
        return repr(self.message)


class Selection(Condition):
    __slots__ = ("_selector", "_words")

    def __init__(self, rule: Rule, message: str | None = None) -> None:
        """Raises ValueError if the rule is not a well-formed selector."""
        self._selector = Selector(rule)
        self._words: Words | None = None
        self.test = self._selector.compile()
        self.tree, self.message, self.rule_key = rule, message, selector_key(rule)
        tests = rule.tests + rule.where
        self.paths = frozenset([self._selector.path]).union(*(test.paths for test in tests))
        self.own_properties = frozenset(iri for test in tests for iri in test.own)

    def _observe(self, context: Context) -> list[Evidence]:
        self._words = self._words or Words.of(self.tree)
        return [evidence_for(self._selector, self._words, context)]


class Combination(Condition):
    __slots__ = ("_parts",)

    def __init__(self, kind: str, parts: Iterable[Condition], message: str | None = None) -> None:
        """`kind` is "allOf", "anyOf" or "not". Raises ValueError for a wrong number of parts."""
        self._parts = sorted(parts, key=lambda part: part.sort_key)
        if not self._parts or (kind == "not" and len(self._parts) > 1):
            raise ValueError(f"cg:{kind} cannot combine {len(self._parts)} conditions")
        tests = [part.test for part in self._parts]
        self.test = _negation(tests[0]) if kind == "not" else _junction(tests, _SETTLES[kind])
        trees = {part.rule_key: part.tree for part in self._parts}
        self.tree, self.message = Rule(kind, tuple(trees.values())), message
        self.rule_key = f"{kind}({' '.join(trees)})"
        self.paths = frozenset(path for part in self._parts for path in part.paths)
        self.own_properties = frozenset(iri for part in self._parts for iri in part.own_properties)

    def _observe(self, context: Context) -> list[Evidence]:
        if self.tree.kind == "not":
            found = self._parts[0]._evidence(context)
            return [
                one._replace(clause=f"not ({one.clause})", wanted=f"not ({one.wanted})")
                for one in found
            ]
        # One part that settles it says all; failing that, the parts in doubt; failing that, all.
        outcomes = [(part, part.test(context)) for part in self._parts]
        settling = [part for part, outcome in outcomes if outcome is _SETTLES[self.tree.kind]]
        in_doubt = [part for part, outcome in outcomes if outcome is None]
        deciding = settling[:1] or in_doubt or self._parts
        return [one for part in deciding for one in part._evidence(context)]

    def _all_messages(self) -> str:
        return f"{self.message!r}({' '.join(part._all_messages() for part in self._parts)})"


_SETTLES = {"allOf": False, "anyOf": True}


def _junction(tests: Sequence[Test], settles: bool) -> Test:
    def test(context: Context) -> bool | None:
        result: bool | None = not settles
        for part in tests:
            outcome = part(context)
            if outcome is settles:
                return settles
            if outcome is None:
                result = None
        return result

    return test


def _negation(inner: Test) -> Test:
    def test(context: Context) -> bool | None:
        outcome = inner(context)
        return None if outcome is None else not outcome

    return test


def _joined(texts: list[str]) -> str:
    return texts[0] if len(texts) == 1 else wording.listed(texts, len(texts), "; ")


def _sentence(note: str) -> str:
    text = printable(" ".join(note.split()))
    return f"{text}." if text[-1:].isalnum() else text
