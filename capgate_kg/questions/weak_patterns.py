"""Uses of `cg:like` on a path, URL, mail address or command, where a safer test exists."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from capgate_kg.conditions import Constraint, Rule
from capgate_kg.rules import Capability, Restriction
from capgate_kg.syntax.paths import Path


class Subject(NamedTuple):
    """A kind of text, known by a pattern's shape or else by the name of the value tested."""

    noun: str
    test: str
    shape: str
    names: str


_URL = Subject("a URL", "host", r"\w+://|https?\*", "url|uri|host|hostname|endpoint")
_PATH = Subject("a path", "under", r"~?/", "path|file|filename|dir|directory|folder|cwd")
_MAIL = Subject("a mail address", "mailDomain", r"\*@[\w-]+\.", "email|recipient")
_COMMAND = Subject("a command", "command", r"(?!)", "command|cmd")
_SUBJECTS = (_URL, _PATH, _MAIL, _COMMAND)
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
            for pattern in (str(value) for _, value in use.test.constants):
                subject = _subject(use.path, pattern)
                if subject is None or (use.path, subject.test) in tested:
                    continue
                if hint := _hint(subject, pattern, use.admits, use.path in listed):
                    found.setdefault(subject, WeakPattern(owner, subject.noun, pattern, hint))
        yield from found.values()


def _hint(subject: Subject, pattern: str, admits: bool, has_allow_list: bool) -> str | None:
    """The safer way, if there is one."""
    if admits:
        return f"use cg:{subject.test}" if "*" in pattern else None
    if subject is _COMMAND:
        return None if has_allow_list else "list what is allowed with cg:command"
    if subject is _PATH and not _FOLDER.fullmatch(pattern):
        return None
    return f"use cg:{subject.test}"


def _subject(path: Path, pattern: str) -> Subject | None:
    name = next((step for step in reversed(path.steps) if isinstance(step, str)), "")
    last_word = re.split(r"[_-]|(?<=[a-z])(?=[A-Z])", name)[-1].lower()
    by_shape = (each for each in _SUBJECTS if re.match(each.shape, pattern))
    by_name = (each for each in _SUBJECTS if re.fullmatch(f"(?:{each.names})s?", last_word))
    return next(by_shape, None) or next(by_name, None)


def _uses_in(owner: Capability | Restriction) -> Iterator[_Use]:
    conditions = (*owner.when, *owner.checks) if isinstance(owner, Capability) else owner.when
    for condition in conditions:
        yield from _uses(condition.tree, admits=isinstance(owner, Capability))


def _uses(rule: Rule, admits: bool) -> Iterator[_Use]:
    for part in rule.parts:
        yield from _uses(part, admits != (rule.kind == "not"))
    if rule.path is not None:
        yield from (_Use(rule.path, test, admits) for test in (*rule.tests, *rule.where))
