"""The files that a call would read without naming them: in a search, or through an import."""

import os
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby, islice
from pathlib import Path
from typing import Any, NamedTuple

from capgate_kg.adapters.hook.imports import UnknownImports, imports_after
from capgate_kg.adapters.hook.targets import Workplace
from capgate_kg.gate.own_files import is_gate_file
from capgate_kg.syntax import lazy
from capgate_kg.syntax.file_names import SOURCE_TYPES, spelt

MAX_SEARCHED = 10_000
ANY_ENDING = ("",)

_ONE_ENDING = lazy.pattern(r"[\w*/.-]*\*[\w-]*\.(\w+|\{\w+(?:,\w+)*\})")
_INSTALLED = frozenset((".git", "node_modules", "site-packages"))
_CREDENTIAL = lazy.pattern(rb"(?i)https?://[^/\s]*@|extraheader|pass|token|secret|helper")


class Inspector(NamedTuple):
    workplace: Workplace
    is_readable: Callable[[dict[str, Any]], bool]
    """Whether the policy would allow a Read of this target."""

    def allows_imports(self, args: Mapping[str, Any], paths: list[str]) -> bool:
        imports = map(self.workplace.describe, imports_after(args, paths))
        try:
            return all(map(self.is_readable, imports))
        except UnknownImports:
            return False

    def allows_search(
        self, target: dict[str, Any], endings: tuple[str, ...], ignoring: bool
    ) -> bool:
        """`ignoring` says that the search obeys .gitignore."""
        if not target["in_project"] or target["is_gate_file"]:
            return False
        files = list(islice(_searched(target["paths"], endings, ignoring), MAX_SEARCHED + 1))
        if len(files) > MAX_SEARCHED or is_gate_file(self.workplace.own, files):
            return False

        def allows(some: list[str]) -> bool:
            return self.is_readable({**target, **spelt(some), "is_file": True})

        # An exception, such as for *.example, holds only if it holds for each file in the question.
        kinds = (list(each) for _, each in groupby(sorted(files, key=_ending), _ending))
        return not files or allows(files) or all(map(allows, kinds))


def endings_of(role: str, value: str) -> tuple[str, ...]:
    """Of the names that a search reads, given "only" a glob or a "type". Any doubt means all."""
    if role == "only" and (plain := _ONE_ENDING.fullmatch(value.lower())):
        return tuple(f".{each}" for each in plain[1].strip("{}").split(","))
    return SOURCE_TYPES.get(value, ANY_ENDING) if role == "type" else ANY_ENDING


def holds_credential(config: Path) -> bool:
    """Whether a repository's settings seem to have a password or a token in them."""
    return os.path.isfile(config) and bool(_CREDENTIAL.search(config.read_bytes()))  # noqa: PTH113


def _ending(path: str) -> str:
    return Path(path).suffix


def _searched(folders: list[str], endings: tuple[str, ...], ignoring: bool) -> Iterator[str]:
    """As ripgrep, it follows no link. Installed packages are public, and far too many."""
    from capgate_kg.adapters.hook.ignored import ignored_around

    for top in map(Path, set(map(os.path.realpath, folders))):
        rules = {top.parent: ignored_around(top) if ignoring else None}
        for folder, below, names in os.walk(top):
            if (above := rules.get(Path(folder).parent)) is not None:
                here = rules[Path(folder)] = above.entering(Path(folder))
                below[:] = [name for name in below if not here.covers(name, is_folder=True)]
                names[:] = [name for name in names if not here.covers(name, is_folder=False)]
            if holds_credential(Path(folder, ".git/config")):
                names.append(".git/config")
            below[:] = set(below) - _INSTALLED
            yield from (f"{folder}/{name}" for name in names if name.lower().endswith(endings))
