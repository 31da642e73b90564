"""The record of observed calls: JSON Lines that any number of processes append to.

Each line's first member, `observed`, says what it tells of. docs/rollout.md has the format.
"""

import fcntl
import os
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from capgate_kg.decision.request import KEYS, MAX_REQUEST_BYTES, checked_fields, parse_fields
from capgate_kg.errors import LedgerError, RequestError
from capgate_kg.syntax import json_text
from capgate_kg.syntax.json_lines import numbered_values
from capgate_kg.text import printable

_START = b'{"observed":'
_BESIDE_A_REQUEST = (
    *("observed", "id", "would", "blocked", "followed"),
    *("expect", "codes", "approvers", "note"),
)
_SEQUELS = {"said": "session", "closed": "session", "ending": "id", "release": "id"}
"""The kinds of line that are no call, each with the member that says where it belongs."""


class Record:
    """The file is opened for each line, so it can be moved away while calls go on."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    def check(self) -> None:
        """Make the file. Raises LedgerError if lines cannot be added to it."""
        with self._locked():
            pass

    def append(self, kind: str, fields: Mapping[str, Any]) -> None:
        """`fields` must be masked already. Raises LedgerError, or RequestError if too large."""
        line = json_text.dumps({"observed": kind, **fields}, compact=True).encode() + b"\n"
        if len(line) > MAX_REQUEST_BYTES:
            raise RequestError(f"it is too large to record: over {MAX_REQUEST_BYTES >> 20} MiB")
        with self._locked() as file:
            size = os.fstat(file.fileno()).st_size
            is_torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            file.write(b"\n" + line if is_torn else line)

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        try:
            with open(self.path, "a+b", opener=private) as file:
                mode = os.fstat(file.fileno()).st_mode
                if not stat.S_ISREG(mode):
                    raise OSError("it is not a plain file")
                fcntl.flock(file, fcntl.LOCK_EX)
                if not _is_ours(os.pread(file.fileno(), len(_START), 0).split(b"\n")[0]):
                    raise OSError("it holds something other than a record")
                if mode & 0o077:
                    os.fchmod(file.fileno(), 0o600)
                yield file
        except OSError as error:
            why = error.strerror or error
            raise LedgerError(printable(f"cannot record calls in {self.path}: {why}")) from None


def private(path: str, flags: int) -> int:
    """An opener for files that hold customers' data."""
    return os.open(path, flags, 0o600)


class Line(NamedTuple):
    """`kind` is "call" for a plain request or a case too, "torn", or "error" with the `error`."""

    number: int
    kind: str
    fields: Mapping[str, Any]

    @property
    def request(self) -> dict[str, Any]:
        return {key: value for key, value in self.fields.items() if key in KEYS}


def read_lines(stream: BinaryIO) -> Iterator[Line]:
    """The lines of a record, or of a file of requests or cases."""
    for number, text in numbered_values(stream, MAX_REQUEST_BYTES):
        try:
            fields = parse_fields(text)
        except RequestError as error:
            yield Line(number, "torn" if _is_ours(text) else "error", {"error": str(error)})
            continue
        try:
            yield line_of(number, fields)
        except RequestError as error:
            yield Line(number, "error", {"error": str(error)})


def line_of(number: int, fields: Any) -> Line:
    """Raises RequestError."""
    kind = fields.get("observed", "call") if isinstance(fields, Mapping) else "call"
    if kind == "call":
        checked_fields(fields, (*KEYS, *_BESIDE_A_REQUEST))
    elif not isinstance(kind, str) or kind not in _SEQUELS:
        raise RequestError(f'"observed" must be one of call, {", ".join(_SEQUELS)}')
    elif not isinstance(fields.get(_SEQUELS[kind]), str):
        raise RequestError(f'this line needs its "{_SEQUELS[kind]}", as text')
    return Line(number, kind, fields)


def _is_ours(start: bytes) -> bool:
    """Whether a line, whole or cut short, begins as a record's do."""
    return _START.startswith(start[: len(_START)])
