"""Which files both git and ripgrep are sure to pass over, by the project's .gitignore files.

The two differ on braces, escapes and case, and the agent can edit those files. So only the plainest
patterns count, and whatever might bring a file back wins, wherever it stands.
"""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

_PLAIN = re.compile(r"(?:\*\*/)?([\w.-]*\*?[\w.-]*)(/?)|/([\w.-]+)(/?)", re.ASCII)
_PLAIN_EXCEPTION = re.compile(r"![\w.*/-]+", re.ASCII)
_MAX_BYTES = 2**16


class Ignored(NamedTuple):
    """What holds in one folder. Each pattern is for a name, and ends in / if for folders alone."""

    anywhere: tuple[str, ...] = ()
    here: tuple[str, ...] = ()
    exceptions: tuple[str, ...] = ()

    def covers(self, name: str, is_folder: bool) -> bool:
        spellings = (name, f"{name}/") if is_folder else (name,)
        patterns = (*self.anywhere, *self.here)
        return any(fnmatchcase(each, p) for p in patterns for each in spellings) and not any(
            fnmatchcase(name.lower(), exception) for exception in self.exceptions
        )

    def entering(self, folder: Path) -> "Ignored":
        """What holds in a folder directly below this one."""
        anywhere = [] if os.path.lexists(folder / ".git") else list(self.anywhere)
        here: list[str] = []
        exceptions = list(self.exceptions)
        if any(os.path.lexists(folder / name) for name in (".ignore", ".rgignore")):
            exceptions.append("*")  # For ripgrep, these outrank every .gitignore.
        for line in _lines(folder / ".gitignore"):
            if "!" in line and not line.startswith("#"):
                name = line[1:].rstrip("/").rpartition("/")[2].lower()
                exceptions.append(name if _PLAIN_EXCEPTION.fullmatch(line) and name else "*")
            elif plain := _PLAIN.fullmatch(line):
                (here if plain[3] else anywhere).append("".join(plain.groups("")))
        return Ignored(tuple(anywhere), tuple(here), tuple(exceptions))


def ignored_around(folder: Path) -> Ignored | None:
    """What holds in the folder above. None outside a repository, where .gitignore is not read."""
    if not any(os.path.lexists(each / ".git") for each in (folder, *folder.parents)):
        return None
    found = Ignored()
    for each in reversed(folder.parents):
        found = found.entering(each)
    return found


def _lines(file: Path) -> list[str]:
    """A file that cannot be read as both programs read it might bring anything back."""
    if not os.path.lexists(file):
        return []
    try:
        if file.is_symlink() or not file.is_file() or file.stat().st_size > _MAX_BYTES:
            return ["!*"]
        return file.read_bytes().decode().replace("\r\n", "\n").split("\n")
    except (OSError, ValueError):
        return ["!*"]
