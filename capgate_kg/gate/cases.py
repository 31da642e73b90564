"""Case files: JSON Lines of requests, each with the verdict that the policy's author expects."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from capgate_kg.decision.budgets import UNSPENT
from capgate_kg.decision.checks import CHECK_OF_CODE
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import SEVERITY
from capgate_kg.decision.request import (
    KEYS,
    MAX_REQUEST_BYTES,
    Request,
    checked_fields,
    parse_fields,
)
from capgate_kg.errors import RequestError
from capgate_kg.gate.gate import Gate
from capgate_kg.syntax.json_lines import numbered_values
from capgate_kg.text import did_you_mean, quoted

CASE_KEYS = (*KEYS, "expect", "codes", "approvers", "note")


class Case(NamedTuple):
    request: Request
    expect: tuple[str, ...]  # Any one of these verdicts passes.
    codes: frozenset[str] | None
    note: str | None
    approvers: frozenset[str] | None = None

    def mismatch(self, gate: Gate, decision: Decision) -> str | None:
        """How the decision differs from what is expected, if it does."""
        if decision.verdict not in self.expect:
            return f"expected {' or '.join(self.expect)}, got {decision.verdict}"
        if self.codes is not None and self.codes != decision.codes:
            return f"expected codes {_listed(self.codes)}, got {_listed(decision.codes)}"
        if self.approvers is not None:
            able = frozenset(human["name"] for human in gate.approvers(decision, UNSPENT))
            if able != self.approvers:
                return f"expected approvers {_listed(self.approvers)}, got {_listed(able)}"
        return None


class Result(NamedTuple):
    """How one line fared. A line that is not a case fails, with no `case` and no `decision`."""

    file: str
    line: int
    failure: str | None
    case: Case | None = None
    decision: Decision | None = None


def parse_case(text: str | bytes) -> Case:
    """One line of a case file. Raises RequestError."""
    fields = dict(checked_fields(parse_fields(text), CASE_KEYS))
    expect, codes, note = (fields.pop(key, None) for key in ("expect", "codes", "note"))
    if not expect:
        raise RequestError('a case needs "expect": allow, escalate or deny, or a list of them')
    if not isinstance(note, str | None):
        raise RequestError('"note" must be text')
    verdicts = _words("expect", expect if isinstance(expect, list) else [expect], tuple(SEVERITY))
    exact = None if codes is None else frozenset(_words("codes", codes, tuple(CHECK_OF_CODE)))
    if (names := fields.pop("approvers", None)) is not None:
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise RequestError('"approvers" must be a list of names')
        names = frozenset(names)
    return Case(Request(**fields), verdicts, exact, note, names)


def read_cases(path: str | os.PathLike[str]) -> Iterator[tuple[int, Case | RequestError]]:
    """Each line's number, with its case or why it is not one.

    Raises OSError, and RequestError for a file with no lines, which would otherwise pass.
    """
    number = 0
    with Path(path).open("rb") as file:
        for number, line in numbered_values(file, MAX_REQUEST_BYTES):
            try:
                yield number, parse_case(line)
            except RequestError as error:
                yield number, error
    if not number:
        raise RequestError(f"{os.fspath(path)}: the file holds no case")


def run_cases(gate: Gate, path: str | os.PathLike[str]) -> Iterator[Result]:
    """Judge each case alone, against budgets of which nothing is spent."""
    file, books = os.fspath(path), UNSPENT
    for number, case in read_cases(path):
        if isinstance(case, RequestError):
            yield Result(file, number, str(case))
        else:
            decision = gate.decide(case.request, books)
            yield Result(file, number, case.mismatch(gate, decision), case, decision)


def _words(key: str, words: object, known: tuple[str, ...]) -> tuple[str, ...]:
    if not isinstance(words, list):
        raise RequestError(f'"{key}" must be a list')
    for word in words:
        if word not in known:
            hint = did_you_mean(str(word), known) or f"choose from {', '.join(known)}"
            raise RequestError(f'"{key}" cannot be {quoted(str(word))} ({hint})')
    return tuple(words)


def _listed(codes: frozenset[str]) -> str:
    return f"[{', '.join(sorted(codes))}]"
