"""Where one of Claude Code's own tools would work, as facts."""

import os
from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from capgate_kg.errors import RequestError
from capgate_kg.gate.own_files import OwnFiles, gate_parts
from capgate_kg.syntax import lazy
from capgate_kg.syntax.file_names import all_folded, spelt
from capgate_kg.syntax.folders import MAX_PATH_LENGTH, FolderSet
from capgate_kg.syntax.spellings import lies_in, readings

FILE_ARGUMENTS = {
    "Read": "file_path",
    "Edit": "file_path",
    "MultiEdit": "file_path",
    "Write": "file_path",
    "NotebookEdit": "notebook_path",
}
EDITING_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
SHELL_TOOLS = ("Bash", "Monitor")

_UNUSABLE = lazy.pattern("[\0\ud800-\udfff]")  # What no file's name holds.
_WILDCARDS = frozenset("*?[{(")


class Workplace(NamedTuple):
    """The project's folder, and the files of the gate itself."""

    project: str
    own: OwnFiles

    def describe(self, paths: list[str]) -> dict[str, Any]:
        """`$.facts.target`, for every reading of one path."""
        roots = readings(self.project)
        within = [_within(path, roots) for path in paths]
        inside = None not in within and _in_project(paths, roots)
        is_gate_file, is_gate_code = gate_parts(self.own, paths)
        return {
            **spelt(paths),
            # What the project's own folder is called says nothing of what it holds.
            **({"names": [""]} if set(paths) <= set(roots) else {}),
            "in_project": inside,
            "within": all_folded(path or "" for path in within) if inside else [],
            "is_file": all(map(os.path.isfile, paths)),
            "is_gate_file": is_gate_file,
            "is_gate_code": is_gate_code,
        }


def paths_of(tool: str, args: Mapping[str, Any], cwd: str) -> list[str]:
    """Empty for a call that names no place. Raises RequestError for a path that cannot be read."""
    # Copilot gives its tools Claude Code's names, but takes their places from other arguments.
    if tool in FILE_ARGUMENTS:
        path = None if "path" in args else args.get(FILE_ARGUMENTS[tool])
    elif tool in ("Glob", "Grep") and "paths" not in args:
        path = cwd if args.get("path") in (None, "") else args["path"]
    else:
        path = cwd if tool in SHELL_TOOLS else None
    if path is None:
        return []
    paths = readings(checked_path(path, tool), cwd)
    if tool == "Glob" and args.get("pattern") is not None:
        start = _fixed_start(checked_path(args["pattern"], tool))
        paths = sorted({*paths, *(each for base in paths for each in readings(start, base))})
    return paths


def is_path(text: str) -> bool:
    return 0 < len(text) <= MAX_PATH_LENGTH and (text.isprintable() or not _UNUSABLE.search(text))


def checked_path(path: object, owner: str) -> str:
    if not isinstance(path, str) or not is_path(path):
        limits = f"Unicode text of 1 to {MAX_PATH_LENGTH:,} characters, with no NUL"
        raise RequestError(f"{owner} needs a path: {limits}")
    return path


def _in_project(paths: list[str], roots: list[str]) -> bool:
    # Starting Claude Code in the home folder, or above it, must not hand over all of that.
    homes = readings(str(Path.home()))
    if any(lies_in(home, root) for home in homes for root in roots):
        return False
    try:
        return all(map(FolderSet(roots).contains, paths))
    except ValueError:
        return False


def _within(path: str, roots: list[str]) -> str | None:
    tails = (path[len(root) :] for root in roots if lies_in(path, root))
    return max(tails, key=len, default=None)


def _fixed_start(pattern: str) -> str:
    """The folders that a pattern names before its first wildcard."""
    return str(Path(*takewhile(_WILDCARDS.isdisjoint, Path(pattern.strip()).parts)))
