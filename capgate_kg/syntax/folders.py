"""Whether a POSIX path lies in a folder, however a tool might read that path."""

import errno
import os
from collections.abc import Collection, Iterable
from typing import TypeAlias

from capgate_kg.syntax import lazy
from capgate_kg.text import quoted

MAX_PATH_LENGTH = 4096
MAX_LINKS = 40

_Parts: TypeAlias = tuple[str, ...]

_CONTROL = lazy.pattern(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class FolderSet:
    """Absolute folders. Links are read at each call, as they can change at any time."""

    __slots__ = ("_folders",)

    def __init__(self, folders: Iterable[str]) -> None:
        """Raises ValueError for a folder that `check_folder` refuses."""
        self._folders = {_parts(check_folder(folder)) for folder in folders}

    def contains(self, path: str) -> bool:
        """Whether a path is at or below a folder. Raises ValueError where that is in doubt."""
        written = _parts(path)
        tidied = _without_dots(written)
        real_folders = set(map(_follow_links, self._folders))
        # After a link, `..` leads elsewhere for a tool that tidies the path before it opens it.
        real_paths = set(map(_follow_links, {written, tidied}))
        readings = {_inside(real, real_folders) for real in real_paths}
        readings.add(_inside(tidied, self._folders))
        if len(readings) > 1:
            raise ValueError("following its symbolic links gives another answer")
        return readings.pop()


def check_folder(folder: str) -> str:
    """The normal form of an operand of `cg:under`. Raises ValueError, naming the cause."""
    try:
        parts = _parts(folder)
        if ".." in parts or "*" in folder:
            raise ValueError("it has .. or *, and a folder is named in full")
    except ValueError as error:
        raise ValueError(f"{quoted(folder)} is not a folder such as /srv/work: {error}") from None
    return _join(parts)


def _parts(path: str) -> _Parts:
    if not path.startswith("/"):
        raise ValueError("it is not an absolute path")
    if len(path) > MAX_PATH_LENGTH:
        raise ValueError(f"it is longer than {MAX_PATH_LENGTH:,} characters")
    # Tools disagree on these: they stop at NUL, trim the end, or split at a backslash.
    if "\\" in path or path[-1].isspace() or (not path.isprintable() and _CONTROL.search(path)):
        raise ValueError("it has a control character, a backslash or trailing space")
    return _split(path)


def _split(path: str) -> _Parts:
    return tuple([part for part in path.split("/") if part not in ("", ".")])


def _join(parts: Iterable[str]) -> str:
    return "/" + "/".join(parts)


def _without_dots(parts: _Parts) -> _Parts:
    kept: list[str] = []
    for part in parts:
        if part == "..":
            del kept[-1:]
        else:
            kept.append(part)
    return tuple(kept)


def _follow_links(parts: _Parts) -> _Parts:
    # `os.path.realpath` either refuses a file that is yet to be made, or passes over loops and
    # links that it cannot read.
    real: list[str] = []
    unmade: list[str] = []  # Below a name that does not exist, there is no link to look for.
    pending = list(reversed(parts))
    links = 0
    while pending:
        part = pending.pop()
        if part == "..":
            del (unmade or real)[-1:]
        elif unmade or (target := _link_target(_join([*real, part]))) is None:
            unmade.append(part)
        elif not target:
            real.append(part)
        else:
            links += 1
            if links > MAX_LINKS:
                raise ValueError("it leads through too many symbolic links")
            if target.startswith("/"):
                real.clear()
            pending += reversed(_split(target))
    return (*real, *unmade)


def _link_target(path: str) -> str | None:
    """Where a link points. Empty for any other file, and None if there is no such file."""
    try:
        target = os.readlink(path)  # noqa: PTH115 - pathlib is slow to import and to call.
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        if error.errno == errno.EINVAL:
            return ""
        raise ValueError(f"its symbolic links cannot be read ({error.strerror})") from None
    if path.startswith("/proc/"):
        raise ValueError("it leads through a link in /proc, which each process reads differently")
    return target


def _inside(path: _Parts, folders: Collection[_Parts]) -> bool:
    if any(path[: len(folder)] == folder for folder in folders):
        return True
    for folder in folders:
        shared = min(len(path), len(folder))
        if path[:shared] == folder[:shared]:
            raise ValueError("it is above the folder")
        if _same_but_for_case(_join(path[:shared]), _join(folder[:shared])):
            raise ValueError("this file system reads it as the folder, spelt another way")
    return False


def _same_but_for_case(one: str, other: str) -> bool:
    """True on a file system that ignores case or the encoding of accents, as macOS does."""
    from unicodedata import normalize

    if normalize("NFD", one).casefold() != normalize("NFD", other).casefold():
        return False
    try:
        return os.path.samefile(one, other)  # noqa: PTH121
    except (FileNotFoundError, NotADirectoryError):
        return False
