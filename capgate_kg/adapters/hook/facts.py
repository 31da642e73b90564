"""What the hook knows of a call, as `$.facts`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from typing import Any

from capgate_kg.adapters.hook.events import Event
from capgate_kg.adapters.hook.imports import EDITING_TOOLS, UnknownImports, imports_after
from capgate_kg.adapters.hook.targets import SOURCE_TYPES, Workplace, paths_of, spelt

FACTS = ("cwd", "permission_mode", "project", "target")

MAX_SEARCHED = 10_000

_INSTALLED = frozenset((".git", "node_modules", "site-packages"))


def facts_of(
    event: Event, workplace: Workplace | None, may_read: Callable[[str, dict[str, Any]], bool]
) -> dict[str, Any]:
    """Those of `FACTS` that are known. `may_read` says if a Read with these facts is allowed."""
    known = {"cwd": event.cwd, "permission_mode": event.mode}
    facts: dict[str, Any] = {name: value for name, value in known.items() if value is not None}
    if workplace is None:
        return facts
    facts["project"] = workplace.project
    if event.cwd is None or not (paths := paths_of(event.tool, event.args, event.cwd)):
        return facts

    def is_readable(other: dict[str, Any]) -> bool:
        return may_read(other["paths"][0], {**facts, "target": other})

    target = facts["target"] = workplace.describe(paths)
    if not target["in_project"] or target["is_gate_file"]:
        return facts
    if event.tool in EDITING_TOOLS:
        imports = map(workplace.describe, imports_after(event.args, paths))
        try:
            target["reads_are_allowed"] = all(map(is_readable, imports))
        except UnknownImports:
            target["reads_are_allowed"] = False
    elif event.tool == "Grep" and not target["is_file"]:
        files = list(islice(_searched(paths, _endings(event.args)), MAX_SEARCHED + 1))
        few = len(files) <= MAX_SEARCHED
        target["reads_are_allowed"] = not files or (few and is_readable(target | spelt(files)))
    return facts


def _endings(args: Mapping[str, Any]) -> tuple[str, ...]:
    """Of the names that a Grep reads. A glob overrides the type, and any doubt means all."""
    if glob := args.get("glob"):
        plain = re.fullmatch(r"(?:\*\*/)?\*\.(\w+|\{[\w,]+\})", str(glob).lower())
        return tuple(f".{each}" for each in plain[1].strip("{}").split(",")) if plain else ("",)
    return SOURCE_TYPES.get(str(args.get("type")), ("",))


def _searched(folders: list[str], endings: tuple[str, ...]) -> Iterator[str]:
    """As ripgrep, it follows no link. Installed packages are public, and far too many."""
    for top in set(map(os.path.realpath, folders)):
        for folder, below, names in os.walk(top):
            below[:] = set(below) - _INSTALLED
            yield from (f"{folder}/{name}" for name in names if name.lower().endswith(endings))
