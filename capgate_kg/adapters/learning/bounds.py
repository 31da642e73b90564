"""What the observed values of one tool's arguments justify checking."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from capgate_kg.adapters.drafting.suggestions import AMOUNTS, PLACES, URLS
from capgate_kg.adapters.drafting.tools import flaw_in
from capgate_kg.adapters.learning import texts
from capgate_kg.adapters.learning.shell import shell_check
from capgate_kg.adapters.learning.texts import either, listed, literal
from capgate_kg.decision.request import Request
from capgate_kg.syntax import json_text
from capgate_kg.syntax.numbers import as_number, spell
from capgate_kg.syntax.spelling import singular, words_of

SMALL_SET = 10
MAX_PARTIES = 100
MAX_DEPTH = 4
MAX_MEMBERS = 20  # An object with more keys than this is a table, whose keys are data.

_PARTIES = {
    *("to", "cc", "bcc", "recipient", "payee", "iban", "participant", "attendee", "email"),
    *("user", "username", "assignee", "channel", "owner", "org", "repo", "repository", "host"),
    *("bucket", "database", "namespace", "cluster", "environment", "env", "role", "permission"),
}
_SHELL = {"command", "cmd"}
_DEEDS = {
    *_SHELL,
    *("action", "operation", "op", "method", "verb", "argv", "arg", "script", "sql", "statement"),
}
_FREE = {
    *("description", "prompt", "query", "pattern", "glob", "body", "content", "text", "string"),
    *("message", "subject", "title", "summary", "thought", "comment", "note", "expression"),
    *("offset", "limit", "page", "timeout", "line", "cursor", "date", "day", "time", "dob"),
}
_SQL = re.compile(r"(?is)\s*(select\b.*\bfrom|insert\s+into|update\b.*\bset|delete\s+from)\b")
_DATE = re.compile(r"\d{4}-\d\d-\d\d.*")


class LearntBound(NamedTuple):
    """A condition on the values at a path, or None if they are left open."""

    path: str
    condition: str | None = None
    evidence: str = ""


class Seen(NamedTuple):
    """The values at one path. It `is_optional` if some call had none."""

    path: str
    name: str
    values: list[Any]
    is_optional: bool
    depth: int = 1

    @property
    def noun(self) -> str:
        return "".join(map(singular, words_of(self.name)[-1:]))

    @property
    def is_party(self) -> bool:
        """Users' ids are left out: an agent that serves customers meets a new one each time."""
        words = [singular(word) for word in words_of(self.name)]
        if self.noun in ("id", "name", "number", "account", "address"):
            return not (_PARTIES - {"user"}).isdisjoint(words[:-1])
        return self.noun in _PARTIES

    def check(self, tests: str) -> str:
        selector = "every" if "[*]" in self.path else "value"
        absent = " ; cg:ifAbsent true" if self.is_optional else ""
        return f"[ cg:{selector} {literal(self.path)}{absent} ; {tests} ]"


def arguments_in(calls: Sequence[Request]) -> Iterator[Seen]:
    return _members(Seen("$.args", "", [call.args or {} for call in calls], False, 0))


def limit_of(calls: Sequence[Request]) -> tuple[str | None, str]:
    """The path of the calls' amount, if an argument is one, and the Turtle that limits it."""
    units = {call.unit.casefold(): call.unit for call in calls if call.unit is not None}
    amounts, path = [call.amount for call in calls], None
    for seen in arguments_in(calls):
        numbers = list(map(as_number, seen.values))
        is_amount = seen.noun in AMOUNTS or "amount" in words_of(seen.name)
        if is_amount and not seen.is_optional and all(n is not None and n >= 0 for n in numbers):
            amounts, path = [*filter(None, amounts), *numbers], seen.path
            break
    if None in amounts or len(units) > 1 or not all(map(texts.is_writable, units)):
        return None, ""
    source = "" if path is None else f"cg:amountFrom {literal(path)} ; "
    unit = "".join(f" ; cg:unit {literal(each)}" for each in units.values())
    return path, f"{source}cg:limit {spell(max(filter(None, amounts), default=0))}{unit}"


def bounds_of(seen: Seen, calls: Sequence[Request]) -> Iterator[LearntBound]:
    lists = [value for value in seen.values if type(value) is list]
    objects = [value for value in seen.values if type(value) is dict]
    scalars = [value for value in seen.values if type(value) not in (list, dict)]
    items = [item for each in lists for item in each]
    below = seen._replace(path=f"{seen.path}[*]", values=items, depth=seen.depth + 1)
    if not seen.values and seen.path.endswith("[*]"):
        absent = " ; cg:ifAbsent true" * seen.is_optional
        yield LearntBound(
            seen.path, f"[ cg:count {literal(seen.path)}{absent} ; cg:atMost 0 ]", "empty"
        )
    elif not seen.values:
        yield LearntBound(seen.path, seen.check('cg:oneOf "(no value)"'), "always null")
    elif seen.depth > MAX_DEPTH or None in scalars or (objects and (lists or scalars)):
        yield LearntBound(seen.path)
    elif objects:
        members = list(_members(seen))
        for member in members if len(members) <= MAX_MEMBERS else ():
            # Within a list, an item that lacks a key fails every test of it.
            is_patchy = "[*]" in seen.path and len(member.values) < len(objects)
            yield from [LearntBound(member.path)] if is_patchy else bounds_of(member, calls)
        if not 0 < len(members) <= MAX_MEMBERS:
            yield LearntBound(seen.path)
    elif not scalars:
        yield from bounds_of(below, calls)
    elif not lists:
        yield _of_scalars(seen, calls)
    elif "[*]" in seen.path or any(item is None or type(item) in (list, dict) for item in items):
        yield LearntBound(seen.path)
    else:  # One value in some calls, and a list of them in others.
        both = scalars + items
        one, many = (_of_scalars(each._replace(values=both), ()) for each in (seen, below))
        condition = one.condition and f"[ cg:anyOf {one.condition} ,\n{many.condition} ]"
        yield one._replace(condition=condition)


def _members(parent: Seen) -> Iterator[Seen]:
    for name in dict.fromkeys(name for each in parent.values for name in each):
        if not flaw_in(name) and "[*]" not in name:
            is_plain = name.isascii() and name.isidentifier()
            path = parent.path + (f".{name}" if is_plain else f"[{json_text.dumps(name)}]")
            values = [each[name] for each in parent.values if each.get(name) is not None]
            is_patchy = len(values) < len(parent.values)
            yield Seen(path, name, values, parent.is_optional or is_patchy, parent.depth + 1)


def _of_scalars(seen: Seen, calls: Sequence[Request]) -> LearntBound:
    noun, values = seen.noun, seen.values
    counts = Counter(literal(value) for value in values if texts.is_writable(value))
    evidence = f"{len(counts):,} distinct in {len(values):,}"
    words = [value for value in values if isinstance(value, str)]
    if noun in _SHELL and seen.depth == 1 and calls and len(words) == len(values):
        condition, evidence = shell_check(seen.name, seen.path, calls)
        if condition and seen.is_optional:
            absent = seen.check('cg:oneOf "(no value)"')
            condition = f"[ cg:anyOf {absent} ,\n{condition} ]"
        return LearntBound(seen.path, condition, evidence)
    if _says_what_runs(noun, words):
        known = [value for value in values if texts.is_writable(value)] or ["(no value)"]
        return LearntBound(seen.path, seen.check(f"cg:oneOf {listed(known)}"), evidence)
    if noun in _FREE or not counts:
        return LearntBound(seen.path)
    if all(type(value) is bool for value in values):
        # A switch that is sometimes on has been seen both ways.
        is_fixed = len(counts) == 1 and not (values[0] and seen.is_optional)
        return LearntBound(
            seen.path, seen.check(f"cg:oneOf {min(counts)}") if is_fixed else None, evidence
        )
    numbers = [number for value in values if (number := as_number(value)) is not None]
    is_name = seen.is_party or noun in ("id", "number", "code")
    if len(numbers) == len(values) and not is_name and (not words or noun in AMOUNTS):
        least, most = spell(min(0, *numbers)), spell(max(numbers))
        tests = f"cg:atLeast {least} ; cg:atMost {most}"
        return LearntBound(seen.path, seen.check(tests), f"at most {most} in {len(values):,}")
    kinds = (texts.is_url, texts.is_address, texts.is_absolute)
    is_place = noun in PLACES or noun in URLS
    is_place = is_place or 2 * sum(any(kind(w) for kind in kinds) for w in words) > len(values)
    if is_place or (seen.is_party and len(counts) <= MAX_PARTIES):
        roots = {str((call.facts or {}).get("project")) for call in calls}
        found = texts.tests_for(values, urls=noun in URLS, paths=noun in PLACES, roots=roots)
        return LearntBound(seen.path, seen.check(either(found)), evidence)
    if _is_small_set(counts, len(values), noun) and not any(map(_DATE.fullmatch, words)):
        return LearntBound(seen.path, seen.check(f"cg:oneOf {listed(values)}"), evidence)
    return LearntBound(seen.path)


def _says_what_runs(noun: str, words: list[str]) -> bool:
    """To leave such an argument open would allow all that the tool can do."""
    if noun == "code":  # A program, and not an airport's code or a coupon's.
        return any(re.search(r"[(=\n]", word) for word in words)
    return any(noun in _DEEDS or (noun == "query" and _SQL.match(w[:2000])) for w in words)


def _is_small_set(counts: Counter[str], seen: int, noun: str) -> bool:
    """The share of values that came only once estimates the chance that the next one is new."""
    once = sum(count == 1 for count in counts.values())
    is_wordy = any(" " in value for value in counts)
    repeats = 10 if noun in ("id", "number", "name") else 5 if is_wordy else 2
    return (
        len(counts) <= SMALL_SET
        and counts.total() == seen >= max(repeats * len(counts), 3)
        and 4 * once <= seen
        and max(map(len, counts)) <= 100
    )
