"""Splitting a JSON Lines stream in constant memory."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import count
from typing import BinaryIO


def numbered_lines(stream: BinaryIO, limit: int) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, as soon as it arrives, with its number in the file.

    A line longer than `limit` is cut, but stays longer than `limit`, for the caller to refuse.
    """
    most = limit + len(b"\r\n")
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
