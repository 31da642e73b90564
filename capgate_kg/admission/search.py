"""Finding held calls by what is in them."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from capgate_kg.ledger import Ledger
from capgate_kg.ledger.waiting import Shelf, Waiting

_BYTES_AT_ONCE = 2**20  # Read in one transaction, so that a search holds nobody up.
_NAMES = ("id", "agent", "capability", "acting_for", "target", "amount", "unit")


class Search(NamedTuple):
    """It reads calls as they are stored, so it cannot find a credential that was masked."""

    words: str = ""  # Each must be in some value, in any letter case.
    capability: str | None = None

    def seqs(self, ledger: Ledger, shelf: Shelf) -> set[int]:
        with ledger.reading() as transaction:
            waiting = list(shelf.calls(transaction))
        words, found = self.words.casefold().split(), set()
        for first, last in _runs(waiting):
            with ledger.reading() as transaction:
                rows = shelf.stored(transaction, first, last)
            for seq, subject, body in rows:
                if self.capability in (None, subject["capability"]):
                    text = _text_of(subject, body) if words else ""
                    if all(word in text for word in words):
                        found.add(seq)
        return found


def _runs(waiting: list[Waiting]) -> Iterator[tuple[int, int]]:
    first, size = 0, 0
    for each in waiting:
        first, size = first or each.seq, size + each.size
        if size >= _BYTES_AT_ONCE or each is waiting[-1]:
            yield first, each.seq
            first, size = 0, 0


_parsed = json.JSONDecoder(parse_float=str, parse_int=str).decode  # Numbers, as they are spelt.


def _text_of(subject: dict[str, str], body: str) -> str:
    stored = _parsed(body)
    codes = [finding["code"] for finding in stored["findings"]]
    values: list[Any] = [*map(subject.get, _NAMES), stored["request"], *codes]
    texts = []
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        elif value is not None:
            texts.append(str(value))
    return "\n".join(texts).casefold()
