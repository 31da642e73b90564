"""A compiled condition: one selector, or a combination of conditions.

What puts one into words is imported when it is first needed, which for an allowed call is never.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from capgate_kg.conditions.context import Context
from capgate_kg.conditions.reads import Reads, of_selector
from capgate_kg.conditions.selectors import Selector, Test
from capgate_kg.conditions.tree import Anchor, Rule, selector_key
from capgate_kg.text import printable

if TYPE_CHECKING:
    from capgate_kg.conditions.explanation import Evidence, Failure, Words


class Condition(ABC):
    """Never changes once made, so threads may share it."""

    __slots__ = ("message", "reads", "rule_key", "test", "tree")

    test: Test
    """True, False, or None for unknown. It raises only if a store or the ledger fails."""
    tree: Rule
    message: str | None
    reads: Reads
    rule_key: str

    @property
    def sort_key(self) -> str:
        """Orders sibling conditions, whatever the order of their triples."""
        return f"{self.rule_key} {self._all_messages()}"

    def describe(self) -> str:
        """The rule in plain words."""
        from capgate_kg.conditions.wording import describe

        return describe(self.tree)

    def explain(self, context: Context) -> "Failure":
        """What decides this condition for a request, whichever way it comes out."""
        from capgate_kg.conditions.explanation import OUTCOMES, Failure

        outcome, found = OUTCOMES[self.test(context)], self.summary(context)
        opening = " ".join([*map(_sentence, found.notes), f"Condition {outcome}: "])
        if found.notes and self.reads.shell:  # The clause would be a list of all that may run.
            words = " ".join(map(_sentence, found.notes))
            return Failure(words, found.clause, outcome, found.seen, found.wanted, words)
        return Failure(
            message=opening + found.statement,
            clause=found.clause,
            outcome=outcome,
            seen=found.seen,
            wanted=found.wanted,
            for_agent=opening + found.for_agent,
        )

    def summary(self, context: Context) -> "Evidence":
        """All the evidence, as one."""
        from capgate_kg.conditions.explanation import Evidence

        found = self._evidence(context)
        hides_parts = self.reads.graph and len(self.tree.parts) > 0
        return Evidence(
            statement=_joined([one.statement for one in found]),
            # Which part decided would tell an agent what the graph holds.
            for_agent=self.describe() if hides_parts else _joined([o.for_agent for o in found]),
            clause=found[0].clause if len(found) == 1 else self.describe(),
            seen=_joined([one.seen for one in found]),
            wanted=_joined([one.wanted for one in found]),
            notes=tuple(dict.fromkeys(note for one in found for note in one.notes)),
        )

    def _evidence(self, context: Context) -> "list[Evidence]":
        found = self._observe(context)
        if not self.message:
            return found
        return [one._replace(notes=(self.message, *one.notes)) for one in found]

    @abstractmethod
    def _observe(self, context: Context) -> "list[Evidence]": ...

    def _all_messages(self) -> str:
        return repr(self.message)


class Selection(Condition):
    __slots__ = ("_words", "selector")

    def __init__(self, rule: Rule, message: str | None = None) -> None:
        """Raises ValueError if the rule is not a well-formed selector."""
        self.selector = Selector(rule)
        self._words: Words | None = None
        self.test = self.selector.compile()
        self.tree, self.message, self.rule_key = rule, message, selector_key(rule)
        self.reads = of_selector(rule)

    def _observe(self, context: Context) -> "list[Evidence]":
        from capgate_kg.conditions.explanation import Words, evidence_for

        self._words = self._words or Words.of(self.tree)
        return [evidence_for(self.selector, self._words, context, self.test(context))]


class Combination(Condition):
    __slots__ = ("parts",)

    def __init__(
        self,
        kind: str,
        parts: Iterable[Condition],
        message: str | None = None,
        about: Anchor | None = None,
        if_absent: bool | None = None,
    ) -> None:
        """`kind` is "allOf", "anyOf" or "not". Raises ValueError for a wrong number of parts."""
        self.parts = sorted(parts, key=lambda part: part.sort_key)
        if not self.parts or (kind == "not" and len(self.parts) > 1):
            raise ValueError(f"cg:{kind} cannot combine {len(self.parts)} conditions")
        trees = {part.rule_key: part.tree for part in self.parts}
        self.tree = Rule(kind, tuple(trees.values()), if_absent=if_absent, about=about)
        self.message, self.rule_key = message, f"{kind}({' '.join(trees)})"
        self.reads = Reads.of_all(part.reads for part in self.parts).about(about)
        self.test = _combined(kind, [part.test for part in self.parts])
        if about is not None:
            self.test = _focused(self.test, about, outcome_if_absent(self.tree))
            self.rule_key += f" {about!r} {if_absent}"

    def _observe(self, context: Context) -> "list[Evidence]":
        if self.tree.about is not None:
            inner = None
            with suppress(ValueError):
                inner = context.about(self.tree.about)
            if inner is None:
                from capgate_kg.conditions.explanation import without_focus

                return [without_focus(self.tree, self.describe(), context, self.test(context))]
            context = inner
        if self.tree.kind == "not":
            found = self.parts[0]._evidence(context)
            return [
                one._replace(clause=f"not ({one.clause})", wanted=f"not ({one.wanted})")
                for one in found
            ]
        # One part that settles it says all; failing that, the parts in doubt; failing that, all.
        outcomes = [(part, part.test(context)) for part in self.parts]
        settling = [part for part, outcome in outcomes if outcome is _SETTLES[self.tree.kind]]
        in_doubt = [part for part, outcome in outcomes if outcome is None]
        deciding = settling[:1] or in_doubt or self.parts
        return [one for part in deciding for one in part._evidence(context)]

    def _all_messages(self) -> str:
        return f"{self.message!r}({' '.join(part._all_messages() for part in self.parts)})"


_SETTLES = {"allOf": False, "anyOf": True}


def outcome_if_absent(rule: Rule) -> bool | None:
    """With its focus absent, a combination takes its own `cg:ifAbsent`, or else its parts do."""
    if rule.if_absent is not None or not rule.parts:
        return rule.if_absent
    outcomes = list(map(outcome_if_absent, rule.parts))
    if rule.kind == "not":
        return None if outcomes[0] is None else not outcomes[0]
    settles = _SETTLES[rule.kind]
    return settles if settles in outcomes else None if None in outcomes else not settles


def _combined(kind: str, tests: Sequence[Test]) -> Test:
    return _negation(tests[0]) if kind == "not" else junction(tests, _SETTLES[kind])


def junction(tests: Sequence[Test], settles: bool) -> Test:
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


def _focused(inner: Test, about: Anchor, if_absent: bool | None) -> Test:
    def test(context: Context) -> bool | None:
        try:
            focused = context.about(about)
        except ValueError:
            return None
        return if_absent if focused is None else inner(focused)

    return test


def _joined(texts: list[str]) -> str:
    if len(texts) == 1:
        return texts[0]
    from capgate_kg.conditions.wording import listed

    return listed(texts, len(texts), "; ")


def _sentence(note: str) -> str:
    text = printable(" ".join(note.split()))
    return f"{text}." if text[-1:].isalnum() else text
