"""Why a selector came out as it did. Nothing here takes part in a verdict."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from capgate_kg.conditions.context import Context
from capgate_kg.conditions.kinds import KINDS
from capgate_kg.conditions.kinds.nodes import resolved
from capgate_kg.conditions.logic import Predicate
from capgate_kg.conditions.operands import operands_from
from capgate_kg.conditions.selectors import Selector
from capgate_kg.conditions.tree import Anchor, Entity, Rule, Scalar
from capgate_kg.conditions.ways import way_between
from capgate_kg.conditions.wording import (
    describe,
    describe_place,
    describe_subject,
    describe_tests,
    listed,
    show,
)
from capgate_kg.errors import GateError
from capgate_kg.syntax.graph_paths import GraphPath, Node
from capgate_kg.syntax.paths import EACH, UNKNOWN, Path
from capgate_kg.syntax.times import format_instant
from capgate_kg.text import printable, shorten

_OPENINGS = {True: "it is so that", False: "it is not so that", None: "cannot tell whether"}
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


class _Seen(NamedTuple):
    """The value that decided, a statement about it, and other words for an agent if they differ."""

    value: str
    statement: str
    for_agent: str | None = None
    notes: tuple[str, ...] = ()


def evidence_for(
    selector: Selector, words: Words, context: Context, outcome: bool | None
) -> Evidence:
    rule = selector.rule
    try:
        inner = context if rule.about is None else context.about(rule.about)
        if inner is None:
            return without_focus(rule, words.clause, context, outcome)
    except ValueError:
        return without_focus(rule, words.clause, context, outcome)
    try:
        seen = _observe(selector, words, inner)
    except GateError:
        raise
    except Exception as error:  # noqa: BLE001 - The test, too, takes any fault as unknown.
        reason = error if isinstance(error, ValueError) else f"{type(error).__name__} was raised"
        seen = _Seen("unknown", f"cannot tell whether {words.subject} is {words.wanted}: {reason}")
    statement, for_agent = seen.statement, seen.for_agent or seen.statement
    if not _is_the_agents_own(selector, seen):
        for_agent = f"{_OPENINGS[outcome]} {words.clause}"
    if isinstance(path := selector.path, Path) and path.root == "earlier":
        statement += _earlier_call(path, inner)
    statement, for_agent = printable(statement), printable(for_agent)
    return Evidence(statement, for_agent, words.clause, seen.value, words.wanted, seen.notes)


def without_focus(rule: Rule, clause: str, context: Context, outcome: bool | None) -> Evidence:
    """For a condition whose focus is absent or unknown."""
    assert rule.about is not None
    seen, reason = _focus_trouble(rule.about, context)
    for_agent = f"{_OPENINGS[outcome]} {clause}"
    statement = printable(f"{for_agent}: {reason}")
    return Evidence(statement, statement if seen == "absent" else for_agent, clause, seen, clause)


def _focus_trouble(anchor: Anchor, context: Context) -> tuple[str, str]:
    try:
        context.resolve(anchor)
    except ValueError as error:
        return "unknown", str(error)
    return "absent", f"{anchor.path.text if isinstance(anchor, Entity) else anchor.name} is absent"


def _is_the_agents_own(selector: Selector, seen: _Seen) -> bool:
    """Whoever set the focus hides a statement about it, if it is not the agent's own."""
    if selector.rule.about is not None or any(test.nodes for test in selector.rule.tests):
        return False
    root = selector.path.root
    return root in ("args", "focus", "now") or (root == "facts" and seen.value == "absent")


def _observe(selector: Selector, words: Words, context: Context) -> _Seen:
    clause, subject, wanted = words
    if selector.path.text == "@":
        subject = "it"
    rule, kind, path = selector.rule, selector.rule.kind, describe_place(selector.rule)
    if isinstance(selector.path, GraphPath):
        path = describe_place(rule := rule._replace(about=context.node))
        subject = describe_subject(rule)
        if selector.asks_for_a_node:
            return _reached(selector, selector.path, path, wanted, context)
    values = selector.values(context)
    if values is None:
        doubt = f"cannot tell whether {clause}: " if rule.if_absent is None else ""
        return _Seen("absent", f"{doubt}{path} is absent")
    subjects = selector.subjects(values, context)
    if not subjects:
        return _Seen("no values", f"{path} has no values, so none is {wanted}")
    holds = selector.tests.bind(context)
    position, outcome, reason = _deciding(subjects, holds, settles=kind == "some")
    value, seen = subjects[position], show(subjects[position])
    if kind in ("every", "some"):
        subject = f"value {position + 1:,} at {path}"
        if len(subjects) > 1 and outcome is (kind == "every"):
            seen = listed(map(show, subjects), len(subjects), ", ")
            statement = f"{'every' if outcome else 'no'} value at {path} ({seen}) is {wanted}"
            return _Seen(seen, statement + _bounds_met(selector, context), statement)
    if value is UNKNOWN:
        return _Seen("unknown", f"cannot tell whether {subject} is {wanted}: it is {seen}")
    way = _way(selector.path, value, context)
    if nested := _nested(selector, value, outcome, context):
        opening = f"for {seen if type(value) is Node else subject}{way}, "
        statement, for_agent = opening + nested.statement, opening + nested.for_agent
        return _Seen(nested.seen, statement, for_agent, nested.notes)
    before, after = f"{subject} is {seen}{way}, which is {'' if outcome else 'not '}{wanted}", ""
    if outcome is None:
        before, after = f"cannot tell whether {subject} ({seen}) is {wanted}", f": {reason}"
    # Why a test is unknown can tell what the graph or the session holds.
    is_plain = all(each.root in ("args", "facts") for test in rule.tests for each in test.paths)
    for_agent = before + after if is_plain else before
    return _Seen(seen, before + _bounds_met(selector, context) + after, for_agent)


def _reached(
    selector: Selector, path: GraphPath, place: str, wanted: str, context: Context
) -> _Seen:
    if not selector.reaches(context):
        return _Seen("no such value", f"no value at {place} is {wanted}")
    ends, _ = resolved(selector.rule.tests[0].nodes, context)
    end = next(end for end in ends if context.graph.connects(context.node, path, end))
    return _Seen(show(end), f"a value at {place} is {show(end)}{_way(path, end, context)}")


def _way(path: Path | GraphPath, value: object, context: Context) -> str:
    if not isinstance(path, GraphPath) or type(value) is not Node:
        return ""
    way = way_between(context.graph, context.node, path, value)
    return f" ({way})" if way else ""


def _nested(
    selector: Selector, value: Any, outcome: bool | None, context: Context
) -> Evidence | None:
    """The condition of a `cg:satisfies` that gives one value its outcome."""
    inner = context.focused(value)
    conditions = (each for test in selector.rule.tests for each in test.conditions)
    deciding = next((each for each in conditions if each.test(inner) is outcome), None)
    return None if deciding is None else deciding.summary(inner)


def _earlier_call(path: Path, context: Context) -> str:
    """Names the latest call that the path selects."""
    history = context.setting.history
    if history is None or not history.is_whole:
        return " (the call has no session)" if history is None else " (the session is not known)"
    latest = path._replace(steps=(path.steps[0], -1)) if path.steps[1] is EACH else path
    for call, is_sure in history.selected(latest, context):
        known = call.args.items() if isinstance(call.args, dict) else ()
        values = [
            f"{shorten(name)} {show(value)}" for name, value in known if isinstance(value, Scalar)
        ]
        what = shorten(call.capability) + (
            f" with {listed(values, len(values), ', ')}" if values else ""
        )
        which = f"call {call.id}" if call.id else "earlier call"
        doubt = "" if is_sure else ", which may or may not count"
        return f" ({which}: {what} at {format_instant(call.at)}{doubt})"
    return ""


def _deciding(
    values: Sequence[Any], holds: Predicate, settles: bool
) -> tuple[int, bool | None, str]:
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
    """The bounds that vary by request. Other operands stay unsaid: they may be many."""
    tests = [test for test in selector.rule.tests if KINDS[test.name].takes in ("numbers", "times")]
    try:
        bounds = [bound for test in tests for bound in operands_from(test, context)]
    except ValueError:
        return ""
    return f" (here {listed(map(show, bounds), len(bounds), ', ')})" if bounds else ""
