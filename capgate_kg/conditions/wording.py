"""Rules and values in plain words: short, and safe to print."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice

from capgate_kg.conditions.tree import Constant, Constraint, Rule, ValueSet
from capgate_kg.syntax.graph_paths import GraphPath, Node
from capgate_kg.syntax.iris import local_name
from capgate_kg.syntax.numbers import as_number, spell
from capgate_kg.syntax.paths import UNKNOWN
from capgate_kg.syntax.times import describe_duration
from capgate_kg.text import quoted, shorten

MAX_LISTED = 8

_SUBJECTS = {
    "value": "{}",
    "every": "every value at {}",
    "some": "some value at {}",
    "count": "the number of values at {}",
    "sum": "the sum of {}",
}


def describe(rule: Rule) -> str:
    if rule.about is not None and (rule.path is None or rule.path.root != "graph"):
        return f"for {shorten(rule.about.name)}, {describe(rule._replace(about=None))}"
    if rule.kind == "not":
        return f"not ({describe(rule.parts[0])})"
    if len(rule.parts) == 1:
        return describe(rule.parts[0])
    if rule.parts:
        parts = (f"({describe(part)})" for part in rule.parts)
        return listed(parts, len(rule.parts), " and " if rule.kind == "allOf" else " or ")
    absent = "" if rule.if_absent is None else f" ({show(rule.if_absent)} if absent)"
    return f"{describe_subject(rule)} is {describe_tests(rule.tests)}{absent}"


def describe_subject(rule: Rule) -> str:
    subject = _SUBJECTS[rule.kind].format(describe_place(rule))
    return f"{subject} that are {describe_tests(rule.where)}" if rule.where else subject


def describe_place(rule: Rule) -> str:
    """Where a selector reads."""
    if not isinstance(rule.path, GraphPath):
        return shorten(rule.path.text, 200) if rule.path else ""
    path = shorten(rule.path.text, 200)
    return f"its {path}" if rule.about is None else f"{path} of {shorten(rule.about.name)}"


def describe_operands(test: Constraint) -> list[str]:
    return [
        *map(_describe_set, test.sets),
        *(shorten(path.text, 200) for path in test.paths),
        *(f"the principal's own {_local_name(iri)}" for iri in test.own),
        *(shorten(anchor.name) for anchor in test.nodes),
        *(f"({condition.describe()})" for condition in test.conditions[:MAX_LISTED]),
        *map(_describe_constant, test.constants[:MAX_LISTED]),
    ]


def describe_tests(tests: Sequence[Constraint]) -> str:
    return " and ".join(describe_test(test, describe_operands(test)) for test in tests)


def describe_test(test: Constraint, operands: Iterable[str]) -> str:
    count = sum(map(len, (test.sets, test.paths, test.own, test.nodes, test.conditions)))
    count += len(test.constants)
    from capgate_kg.conditions.kinds import KINDS  # A policy with no tests never loads them.

    kind = KINDS[test.name]
    is_one = count == 1 and not test.sets and not any(path.plural for path in test.paths)
    words = kind.words_for_one if is_one and kind.words_for_one else kind.words
    manner = ", in any case" if test.ignore_case else f" in {test.zone}" if test.zone else ""
    return words.format(listed(operands, count, kind.joint)) + manner


def _describe_set(values: ValueSet) -> str:
    count = len(values.members)
    name = f"the set {_local_name(values.iri)}" if values.iri else "a set"
    return f"{name} ({_counted(count, 'member')})"


def _describe_constant(constant: Constant) -> str:
    if constant.type == "duration":
        return describe_duration(int(constant.value))
    return show(constant.value)


def _local_name(iri: str) -> str:
    return shorten(local_name(iri) or iri)


def listed(texts: Iterable[str], count: int, joint: str) -> str:
    """The first few of `count` texts, and how many more there are."""
    shown = joint.join(islice(texts, MAX_LISTED))
    return shown if count <= MAX_LISTED else f"{shown}{joint}{count - MAX_LISTED:,} more"


def show(value: object) -> str:
    """A value of a request or a policy."""
    if isinstance(value, Node):
        return shorten(value.name)
    if isinstance(value, str):
        return quoted(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float | Decimal):
        number = as_number(value)
        return shorten(str(value) if number is None else spell(number))
    if isinstance(value, list):
        return f"a list of {_counted(len(value), 'item')}"
    return "missing or inside the wrong type" if value is UNKNOWN else "an object"


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
