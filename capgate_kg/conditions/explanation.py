"""Why a selector came out as it did. Nothing here takes part in a verdict."""

from typing import Any, NamedTuple

from capgate_kg.conditions.context import Context, read
from capgate_kg.conditions.kinds import KINDS
from capgate_kg.conditions.logic import Predicate
from capgate_kg.conditions.operands import operands_from
from capgate_kg.conditions.selectors import Selector
from capgate_kg.conditions.tree import Rule
from capgate_kg.conditions.wording import (
    describe,
    describe_subject,
    describe_tests,
    listed,
    show,
)
from capgate_kg.syntax.paths import UNKNOWN
from capgate_kg.text import printable, shorten

OUTCOMES = {True: "true", False: "false", None: "unknown"}


class Failure(NamedTuple):
    """What decided a condition. Only `message` and `seen` hold values of the request."""

    message: str
    clause: str
    outcome: str
    """One of "true", "false" and "unknown"."""
    seen: str
    wanted: str
    for_agent: str
    """`message`, less every value that is neither in the arguments nor in the policy."""


class Evidence(NamedTuple):
    """A statement of fact about the request, which stays true under any `cg:not`."""

    statement: str
    for_agent: str
    clause: str
    seen: str
    wanted: str
    notes: tuple[str, ...] = ()
    """The author's messages, outermost first."""


class Words(NamedTuple):
    """The parts of an explanation that no request changes."""

    clause: str
    subject: str
    wanted: str

    @classmethod
    def of(cls, rule: Rule) -> "Words":
        return cls(describe(rule), describe_subject(rule), describe_tests(rule.tests))


def evidence_for(selector: Selector, words: Words, context: Context) -> Evidence:
    seen, statement = _stated(selector, words, context, _bounds_met(selector, context))
    for_agent = statement
    if seen != "absent" and selector.path.root != "args":
        outcome = selector.compile()(context)
        opening = {True: "it is so that", False: "it is not so that", None: "cannot tell whether"}
        for_agent = f"{opening[outcome]} {words.clause}"
    elif any(path.root != "args" for test in selector.rule.tests for path in test.paths):
        _, for_agent = _stated(selector, words, context, bounds="")
    return Evidence(printable(statement), printable(for_agent), words.clause, seen, words.wanted)


def _stated(selector: Selector, words: Words, context: Context, bounds: str) -> tuple[str, str]:
    try:
        return _observe(selector, words, context, bounds)
    except Exception as error:  # noqa: BLE001 - The test, too, takes any fault as unknown.
        reason = error if isinstance(error, ValueError) else f"{type(error).__name__} was raised"
        return "unknown", f"cannot tell whether {words.subject} is {words.wanted}: {reason}"


def _observe(selector: Selector, words: Words, context: Context, bounds: str) -> tuple[str, str]:
    """The value seen, and a statement about it."""
    clause, subject, wanted = words
    kind, path = selector.rule.kind, shorten(selector.path.text, 200)
    values = read(selector.path, context)
    if values is None:
        if selector.rule.if_absent is not None:
            return "absent", f"{path} is absent"
        return "absent", f"cannot tell whether {clause}: {path} is absent"
    subjects = selector.subjects(values, context)
    if not subjects:
        return "no values", f"{path} has no values, so none is {wanted}"
    holds = selector.tests.bind(context)
    position, outcome, reason = _deciding(subjects, holds, settles=kind == "some")
    seen = show(subjects[position])
    wanted += bounds
    if kind in ("every", "some"):
        if len(subjects) > 1 and outcome is (kind == "every"):
            seen = listed(map(show, subjects), len(subjects), ", ")
            return seen, f"{'every' if outcome else 'no'} value at {path} ({seen}) is {wanted}"
        subject = f"value {position + 1:,} at {path}"
    if subjects[position] is UNKNOWN:
        return "unknown", f"cannot tell whether {subject} is {wanted}: it is {seen}"
    if outcome is None:
        return seen, f"cannot tell whether {subject} ({seen}) is {wanted}: {reason}"
    return seen, f"{subject} is {seen}, which is {'' if outcome else 'not '}{wanted}"


def _deciding(values: list[Any], holds: Predicate, settles: bool) -> tuple[int, bool | None, str]:
    """The first value that settles the matter, or else the first unknown one, or else the first."""
    doubt = None
    for position, value in enumerate(values):
        try:
            if holds(value) is settles:
                return position, settles, ""
        except ValueError as error:
            doubt = doubt or (position, None, str(error))
    return doubt or (0, not settles, "")


def _bounds_met(selector: Selector, context: Context) -> str:
    """The bounds that vary by request. Other operands stay unsaid: they may be secrets."""
    tests = [test for test in selector.rule.tests if KINDS[test.name].takes == "numbers"]
    if not tests:
        return ""
    try:
        bounds = [bound for test in tests for bound in operands_from(test, context)]
    except Exception:  # noqa: BLE001 - The statement says why the test is unknown.
        return ""
    return f" (here {listed(map(show, bounds), len(bounds), ', ')})" if bounds else ""
