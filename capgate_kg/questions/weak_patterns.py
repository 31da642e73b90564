"""Uses of `cg:like` on a path, URL, mail address or command, where a safer test exists."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from capgate_kg.conditions import Constraint, Rule
from capgate_kg.rules import Capability, Restriction
from capgate_kg.syntax.paths import Path
from capgate_kg.syntax.subjects import COMMAND, FILE, Subject, is_relative, subject_of
from capgate_kg.text import quoted

_FOLDER = re.compile(r"/[^*]+\*?")


class WeakPattern(NamedTuple):
    owner: Capability | Restriction
    noun: str
    pattern: str
    hint: str


class _Use(NamedTuple):
    path: Path
    test: Constraint
    admits: bool  # Whether passing the test helps a call through.


def weak_patterns(owners: Iterable[Capability | Restriction]) -> Iterator[WeakPattern]:
    """At most one for each owner and kind of text."""
    uses = [(owner, list(_uses_in(owner))) for owner in owners]
    listed = {use.path for _, own in uses for use in own if use.test.name == "command"}
    for owner, own in uses:
        tested = {(use.path, use.test.name) for use in own}
        found: dict[Subject, WeakPattern] = {}
        for use in (use for use in own if use.test.name == "like"):
            patterns = [str(value) for _, value in use.test.constants]
            for pattern in patterns:
                subject = subject_of(use.path, pattern)
                if subject is None or (use.path, subject.test) in tested:
                    continue
                if hint := _hint(subject, pattern, use.admits, use.path in listed, patterns):
                    found.setdefault(subject, WeakPattern(owner, subject.noun, pattern, hint))
        yield from found.values()


def _hint(
    subject: Subject, pattern: str, admits: bool, has_allow_list: bool, siblings: list[str]
) -> str | None:
    """The safer way, if there is one."""
    if admits:
        return f"use cg:{subject.test}" if "*" in pattern else None
    if subject is COMMAND:
        return None if has_allow_list else "list what is allowed with cg:command"
    if subject is FILE and is_relative(pattern):
        anywhere = f"*/{pattern.removeprefix('./')}"
        return None if anywhere in siblings else f"add {quoted(anywhere)}"
    if subject is FILE and not _FOLDER.fullmatch(pattern):
        return None
    return f"use cg:{subject.test}"


def _uses_in(owner: Capability | Restriction) -> Iterator[_Use]:
    conditions = (*owner.when, *owner.checks) if isinstance(owner, Capability) else owner.when
    for condition in conditions:
        yield from _uses(condition.tree, admits=isinstance(owner, Capability))


def _uses(rule: Rule, admits: bool, focus: Path | None = None) -> Iterator[_Use]:
    for part in rule.parts:
        yield from _uses(part, admits != (rule.kind == "not"), focus)
    path = rule.path if isinstance(rule.path, Path) else None
    if path is not None and path.root == "focus":
        path = focus and focus.joined(path)
    for test in rule.tests + rule.where:
        if path is not None:
            yield _Use(path, test, admits)
        for condition in test.conditions:
            yield from _uses(condition.tree, admits, path)
