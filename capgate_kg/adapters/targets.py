"""Where one of Claude Code's own tools would work, as facts. One file has many spellings."""

import os
from collections.abc import Collection, Iterable, Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

from capgate_kg.errors import RequestError
from capgate_kg.syntax.folders import MAX_PATH_LENGTH, FolderSet

_FILE_ARGUMENTS = {
    "Read": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "Write": "file_path",
    "NotebookEdit": "notebook_path",
}
_WILDCARDS = frozenset("*?[{(")


class Places(NamedTuple):
    """The project's folder, and the files and folders of the gate itself."""

    project: str
    gate_files: Collection[str]
    gate_code: Collection[str]

    def describe(self, paths: list[str]) -> dict[str, Any]:
        """`$.facts.target`, for every reading of one path."""
        roots = readings(self.project)
        inside = _in_project(paths, roots)
        around = _folded(str(each) for path in paths for each in (path, *Path(path).parents))
        return {
            "paths": paths,
            "folded": _folded(paths),
            "in_project": inside,
            "within": _folded(_within(path, roots) for path in paths) if inside else [],
            "is_file": all(map(os.path.isfile, paths)),
            "is_gate_file": _has_any(around, self.gate_files),
            "is_gate_code": _has_any(around, self.gate_code),
        }


def paths_of(tool: str, args: Mapping[str, Any], cwd: str) -> list[str]:
    """Empty for a call that names no place. Raises RequestError for a path that cannot be read."""
    if tool in _FILE_ARGUMENTS:
        path = args.get(_FILE_ARGUMENTS[tool])
    elif tool in ("Glob", "Grep"):
        path = cwd if args.get("path") in (None, "") else args["path"]
    else:
        path = cwd if tool == "Bash" else None
    if path is None:
        return []
    paths = readings(_checked(path, tool), cwd)
    if tool == "Glob" and args.get("pattern") is not None:
        start = _fixed_start(_checked(args["pattern"], tool))
        paths = sorted({*paths, *(each for base in paths for each in readings(start, base))})
    return paths


def readings(path: str, cwd: str | None = None) -> list[str]:
    """Each file that a tool might take a path to mean. Usually there is one."""
    spellings = {path, path.strip(), os.path.expanduser(path.strip())}  # noqa: PTH111
    whole = {str(Path(cwd or "", spelling).absolute()) for spelling in spellings}
    tidied = set(map(os.path.normpath, whole))
    return sorted(tidied | set(map(os.path.realpath, whole | tidied)))


def _in_project(paths: list[str], roots: list[str]) -> bool:
    # Starting Claude Code in the home folder, or above it, must not hand over all of that.
    homes = map(Path, readings(str(Path.home())))
    if any(home.is_relative_to(root) for home in homes for root in roots):
        return False
    try:
        return all(map(FolderSet(roots).contains, paths))
    except ValueError:
        return False


def _within(path: str, roots: list[str]) -> str:
    return max((path[len(root) :] for root in roots if Path(path).is_relative_to(root)), key=len)


def _has_any(folded: list[str], places: Collection[str]) -> bool:
    return not set(folded).isdisjoint(_folded(each for path in places for each in readings(path)))


def _folded(paths: Iterable[str]) -> list[str]:
    """One spelling for names that a file system may take to be the same, such as .ENV and .env."""
    return sorted({normalize("NFKC", path).casefold() for path in paths})


def _checked(path: object, tool: str) -> str:
    if not isinstance(path, str) or "\0" in path or not 0 < len(path) <= MAX_PATH_LENGTH:
        limits = f"text of 1 to {MAX_PATH_LENGTH:,} characters, with no NUL"
        raise RequestError(f"{tool} needs a path: {limits}")
    return path


def _fixed_start(pattern: str) -> str:
    """The folders that a pattern names before its first wildcard."""
    return str(Path(*takewhile(_WILDCARDS.isdisjoint, Path(pattern.strip()).parts)))
