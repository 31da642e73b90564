"""How far a ledger is known to have got, kept outside it, so that an older copy is noticed.

A gate remembers its mark. For processes that make one call and end, it is also in a file of the
user's state folder, which outlasts the restore of a whole folder or server, and in one beside a
SQLite ledger, which outlasts a container. A mark is written after its commit, so it is never ahead.
"""

import os
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from capgate_kg.ledger.database import Database
from capgate_kg.user_folders import state_folder


class Mark(NamedTuple):
    restored: int = 0
    """When an operator last accepted a restore. That voids every earlier mark."""
    seq: int = 0
    hash: str = ""

    def meets(self, earlier: "Mark", hash_there: str | None) -> bool:
        """Whether the ledger that is at this mark still has an earlier mark's entry."""
        if self.restored != earlier.restored:
            return self.restored > earlier.restored
        return not earlier.seq or (self.seq >= earlier.seq and hash_there == earlier.hash)


class Marks:
    def __init__(self, database: Database) -> None:
        self._files = self._beside = [] if database.mark_file is None else [database.mark_file]
        self._own = self._others = Mark()

    def follow(self, salt: str, place: str) -> None:
        """Name the ledger that is in this place, so that a new one starts with no mark."""
        name = sha256(os.fsencode(f"{salt} {place}")).hexdigest()[:32]
        with suppress(RuntimeError):  # There may be no home folder.
            self._files = [*self._beside, str(state_folder() / "marks" / name)]

    def recall(self) -> None:
        """Learn what other processes have written."""
        self._others = max([self._others, *map(_read, self._files)])

    def known(self) -> tuple[Mark, Mark]:
        """Both count: another process may have carried an older copy past this one's mark."""
        return self._own, self._others

    def note(self, mark: Mark, for_others: bool) -> None:
        self._own = max(self._own, mark)
        if for_others:
            text = b"%020d %020d %s" % (mark.restored, mark.seq, mark.hash.encode())
            for file in self._files:
                with suppress(OSError):  # The transaction is durable, and a home can be read-only.
                    _write(file, b"%s %010d\n" % (text, crc32(text)))


def _read(file: str) -> Mark:
    with suppress(OSError, ValueError), open(file, "rb", buffering=0) as opened:  # noqa: PTH123
        text, _, check = opened.read(256).rpartition(b" ")
        restored, seq, digest = text.split()
        if int(check) == crc32(text):  # Another process may be writing it.
            return Mark(int(restored), int(seq), digest.decode())
    return Mark()


def _write(file: str, line: bytes) -> None:
    """In place and at one width, so that the file is never empty."""
    try:
        descriptor = os.open(file, os.O_WRONLY)
    except FileNotFoundError:
        Path(file).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor = os.open(file, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        os.write(descriptor, line)
    finally:
        os.close(descriptor)
