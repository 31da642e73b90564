"""A lock on the file beside a SQLite ledger, which each writer and each checkpoint holds.

Before 3.51.3, SQLite can corrupt a database when one connection commits while another starts a
checkpoint: https://sqlite.org/wal.html#walresetbug. Its own locks do not prevent that, since a
checkpoint that cannot have the writer's lock goes on without it.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl


class Turn:
    def __init__(self, file: str, ledger: Path) -> None:
        self._file, self._ledger = file, ledger
        self._descriptor: int | None = None

    def take(self) -> bool:
        """False if another has the turn. Raises OSError."""
        if sys.platform == "win32" or self._descriptor is not None:
            return True
        try:
            self._descriptor = os.open(self._file, os.O_RDONLY)
        except FileNotFoundError:
            # As SQLite does for its own files, lest a command run as root lock the owner out.
            status = self._ledger.stat()
            self._descriptor = os.open(self._file, os.O_CREAT, 0o600)
            with suppress(PermissionError):
                os.fchmod(self._descriptor, status.st_mode & 0o666)
                os.fchown(self._descriptor, status.st_uid, status.st_gid)
        try:
            fcntl.flock(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.end()
        return self._descriptor is not None

    def end(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)
