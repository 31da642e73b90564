"""The calls that a draft is learnt from."""

import sys
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from capgate_kg.decision.request import Request
from capgate_kg.errors import RequestError
from capgate_kg.ledger.observations import read_lines
from capgate_kg.text import printable


class SeenCall(NamedTuple):
    place: str  # Its file and line.
    request: Request


class Traffic(NamedTuple):
    """`blocked` counts the calls that did not go ahead, which teach nothing."""

    calls: list[SeenCall]
    blocked: int
    torn: list[str]


def read_traffic(paths: Iterable[str]) -> Traffic:
    """From records, or files of requests or cases. Raises RequestError and OSError."""
    calls, blocked, torn = [], 0, []
    for path in paths:
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).open("rb") as stream:
            for line in read_lines(stream):
                place = printable(f"{path}:{line.number}")
                try:
                    if line.kind == "error":
                        raise RequestError(line.fields["error"])
                    if line.kind == "torn":
                        torn.append(place)
                    elif line.fields.get("blocked") or not _is_wanted(line.fields.get("expect")):
                        blocked += 1
                    elif line.kind == "call":
                        calls.append(SeenCall(place, Request(**line.request)))
                except RequestError as error:
                    raise RequestError(f"{place}: {error}") from None
    if not calls:
        raise RequestError("there is nothing to learn from: no call went ahead")
    return Traffic(calls, blocked, torn)


def _is_wanted(expect: object) -> bool:
    """A case that expects a refusal is no example to follow."""
    return expect in (None, "allow") or (isinstance(expect, list) and "allow" in expect)
