"""A patch in the format of `apply_patch`, as the Writes and Edits that it amounts to."""

import re
from collections.abc import Iterator
from typing import Any

from capgate_kg.errors import RequestError
from capgate_kg.text import quoted

_HEADER = re.compile(r"\*\*\* (Add File|Delete File|Update File|Move to): (.+)")
_MARKERS = ("*** Begin Patch", "*** End Patch", "*** End of File")
_STARTS = ("*** Add", "*** Delete", "*** Update", "*** Move")


def calls_in(patch: object) -> Iterator[tuple[str, dict[str, Any]]]:
    """Raises RequestError for a patch that its host might read in another way."""
    for verb, path, lines in _sections(patch):
        if verb == "Update File":
            yield "Edit", {"file_path": path, **_edit(lines)}
        elif verb == "Move to":  # What it will hold is unknown here.
            yield "Write", {"file_path": path, "content": None, **_edit(lines)}
        else:  # To delete a file is to write nothing in its place.
            yield "Write", {"file_path": path, "content": _side(lines, "+")}


def _sections(patch: object) -> list[tuple[str, str, list[str]]]:
    sections: list[tuple[str, str, list[str]]] = []
    for line in re.split(r"\r?\n", patch.strip()) if isinstance(patch, str) else ():
        if (header := _HEADER.fullmatch(line)) and header[2].isprintable():
            sections.append((header[1], header[2].strip(), []))
        elif line.rstrip() in _MARKERS:
            continue
        elif sections and line[:1] in "+- @" and not line.strip().startswith(_STARTS):
            sections[-1][2].append(line)
        else:
            raise RequestError(f"the patch has a line that cannot be judged: {quoted(line)}")
    if not sections:
        raise RequestError("the patch names no file")
    return sections


def _edit(lines: list[str]) -> dict[str, Any]:
    hunks: list[list[str]] = [[]]
    for line in lines:
        if line.startswith("@"):
            hunks.append([])
        else:
            hunks[-1].append(line or " ")
    edits = [_strings(hunk) for hunk in hunks if hunk]
    whole = _strings([line for hunk in hunks for line in hunk])
    return {**whole, "edits": edits} if len(edits) > 1 else whole


def _strings(lines: list[str]) -> dict[str, Any]:
    return {"old_string": _side(lines, " -"), "new_string": _side(lines, " +")}


def _side(lines: list[str], marks: str) -> str:
    return "".join(f"{line[1:]}\n" for line in lines if line and line[0] in marks)
