"""Splitting a stream of JSON values: JSON Lines in constant memory, or one list."""

import json
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import count
from typing import BinaryIO

from capgate_kg.syntax import lazy

MAX_LIST_BYTES = 64 * 2**20

_OPENS_A_LIST = lazy.pattern(rb"\s*\[\s*(\{|$)")
_BETWEEN_ITEMS = lazy.pattern(r"\s*,?\s*")


def numbered_values(stream: BinaryIO, limit: int) -> Iterator[tuple[int, bytes]]:
    """The text of each value in a file that people saved, with the line on which it starts.

    What cannot be split comes as one text, which the caller's parser refuses.
    """
    lines = numbered_lines(stream, limit, first_limit=MAX_LIST_BYTES)
    for number, first in lines:
        text = first.removeprefix(BOM_UTF8)
        if not _OPENS_A_LIST.match(text):
            yield number, first
        elif text.rstrip().endswith(b"]") and (items := _items(text, number)) is not None:
            yield from items  # Whoever sent one line may be waiting for its answers.
        else:
            text += b"\n" + stream.read(MAX_LIST_BYTES + 1)
            items = _items(text, number)
            yield from [(number, text)] if items is None else items
            return
        break
    yield from lines


def _items(data: bytes, line: int) -> list[tuple[int, bytes]] | None:
    """None unless this is one list."""
    if len(data) > MAX_LIST_BYTES:
        return None
    items, counted, decoder = [], 0, json.JSONDecoder()
    try:
        text = data.decode().strip()
        decoder.decode(text)
        start, end = len("["), len(text) - len("]")
        while (gap := _BETWEEN_ITEMS.match(text, start)) and (at := gap.end()) < end:
            line, counted = line + text.count("\n", counted, at), at
            _, start = decoder.raw_decode(text, at)
            items.append((line, text[at:start].encode()))
    except (ValueError, RecursionError):
        return None
    return items


def numbered_lines(
    stream: BinaryIO, limit: int, first_limit: int = 0
) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, as soon as it arrives, with its number in the file.

    A line longer than `limit` is cut, but stays longer than `limit`, for the caller to refuse.
    """
    most = max(limit, first_limit) + len(b"\r\n")
    for number in count(1):
        line = stream.readline(most)
        if not line:
            return
        if len(line) == most and not line.endswith(b"\n"):
            yield number, line
            while line and not line.endswith(b"\n"):
                line = stream.readline(most)
        elif line.removeprefix(BOM_UTF8).strip():
            yield number, line.rstrip(b"\r\n")
            most = limit + len(b"\r\n")
