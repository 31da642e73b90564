"""Waiting for a change to the policy's files to end. Half of a change can be a valid policy."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from capgate_kg.errors import PolicyError, Problem

PATIENCE = 10.0

# The seconds for which nothing must change, by what was last seen to happen.
_AFTER_A_WRITE = 0.02
_AFTER_A_WRITE_IN_A_FOLDER = 0.1
_AFTER_A_REMOVAL = 0.3
_AFTER_A_RUN_OF_CHANGES = 1.0

_PATIENCE_WITH_OTHER_FILES = 2.0

_Result = TypeVar("_Result")


class Look:
    """The signs of change that one reading met.

    Each thing is noted after it was read. So if all were last changed well before the reading
    began, it saw the tree as it was at that moment, and no second reading is needed.
    """

    def __init__(self) -> None:
        self.began = time.time()
        self.files: set[tuple[object, ...]] = set()
        self.names: set[tuple[Path, ...]] = set()
        self.failed = False
        self._last_write = self._last_in_folder = self._last_entry = 0.0
        self._locks: dict[Path, float] = {}
        self._searched: set[str] = set()

    def file(self, path: Path, status: os.stat_result) -> None:
        self.files.add((path, status.st_ino, status.st_size, _changed(status)))
        self._last_write = max(self._last_write, _changed(status))

    def entry(self, status: os.stat_result) -> None:
        """Note anything that lies in a folder."""
        self._last_entry = max(self._last_entry, _changed(status))

    def folder(self, path: Path, entries: list[Path]) -> None:
        self._note_lock(str(path))
        self.names.add(tuple(entries))
        self._last_in_folder = max(self._last_in_folder, _changed(path.stat()))

    def repositories_around(self, path: Path) -> None:
        """Call this before reading a source, or whatever a link leads to."""
        place = os.path.realpath(path)
        while place != (place := os.path.dirname(place)):  # noqa: PTH120 (Path is slower)
            self._note_lock(place)

    @property
    def last_change(self) -> float:
        return max(self._last_write, self._last_in_folder)

    @property
    def lock(self) -> Path | None:
        """The lock of a git that has begun to change the policy, and may be busy elsewhere."""
        return next((path for path, at in self._locks.items() if at <= self.last_change), None)

    @property
    def quiet_needed(self) -> float:
        if not self.names:
            return _AFTER_A_WRITE
        only_removed = self._last_in_folder > max(self._last_entry, self._last_write) + 0.02
        return _AFTER_A_REMOVAL if only_removed else _AFTER_A_WRITE_IN_A_FOLDER

    def _note_lock(self, folder: str) -> None:
        if folder in self._searched:
            return
        self._searched.add(folder)
        if not os.access(f"{folder}/.git", os.F_OK):
            return
        with suppress(OSError, ValueError):
            git = Path(folder, ".git")
            if git.is_file():  # In a worktree or a submodule, it names the real folder.
                git = Path(folder, os.fsdecode(git.read_bytes().removeprefix(b"gitdir:").strip()))
            status = (lock := git / "index.lock").stat()
            # Git fills the lock once the files are in place, and may then wait for an editor.
            if not status.st_size:
                self._locks[lock] = status.st_mtime


def when_still(read: Callable[[Look], _Result]) -> _Result:
    """What `read` gives while nothing is changing. Raises PolicyError if that never happens."""
    started = time.monotonic()
    before: Look | None = None
    quiet = 0.0
    while True:
        look = Look()
        result = read(look)
        waited = time.monotonic() - started
        if before is not None:
            # Comparing needs no clock, so a file from the future costs only one wait.
            same_names = look.names == before.names or waited > _PATIENCE_WITH_OTHER_FILES
            if look.files == before.files and same_names and not (look.lock or before.lock):
                return result
            if waited > PATIENCE and quiet == _AFTER_A_RUN_OF_CHANGES:
                raise PolicyError([_still_changing(look)])
            quiet = _AFTER_A_RUN_OF_CHANGES
        quiet = max(quiet, look.quiet_needed)
        if look.began - look.last_change >= quiet and not (look.lock or look.failed):
            return result
        remaining = quiet if look.lock else look.last_change + quiet - time.time()
        time.sleep(min(max(remaining, 0), quiet))
        before = look


def _changed(status: os.stat_result) -> float:
    # Copying can set the time of modification back, but not this one. Windows lacks it.
    at = status.st_mtime if sys.platform == "win32" else status.st_ctime
    return at + 2 if at.is_integer() else at  # Some file systems round down, by up to 2 s.


def _still_changing(look: Look) -> Problem:
    if look.lock is None:
        return Problem("the policy kept changing while it was being read")
    hint = "if no git is running, delete this file and check the policy with git status"
    return Problem("git has not finished changing the policy", str(look.lock), hint=hint)
