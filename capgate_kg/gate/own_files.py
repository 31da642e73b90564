"""The files that a gate depends on, which no agent may touch."""

import os
import re
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TypedDict

from capgate_kg.syntax.spellings import folded, readings, upwards
from capgate_kg.user_folders import cache_home, default_path, programs_file, state_folder


class OwnFiles(TypedDict):
    """Digests of places, by which a hook can know them without being told where they are."""

    files: list[str]
    ledger: list[str]
    code: list[str]
    reads_folders: bool


def own_files(sources: Iterable[str], ledger: str | None, others: Iterable[str] = ()) -> OwnFiles:
    """The policy, the ledger, the code, the user's table of programs, stamps and ledgers' marks."""
    policy = list(filter(_is_local, sources))
    location = ledger or str(default_path())
    kept = (cache_home() / "capgate-kg", state_folder(), programs_file())
    # A file in a virtual environment can run at Python's next start.
    environment = [] if sys.prefix == sys.base_prefix else [sys.prefix]
    return {
        "files": _listed([*policy, *_links_in(policy), *others, *map(str, kept)]),
        "ledger": _listed([] if "://" in location else [location]),
        "code": _listed([str(Path(__file__).parents[1]), *environment]),
        "reads_folders": any(map(os.path.isdir, policy)),
    }


def gate_parts(own: OwnFiles, paths: Collection[str]) -> tuple[bool, bool]:
    """Whether any of the paths is among the gate's files, and whether any is among its code."""
    around = _marks({each for path in paths for each in upwards(path)})
    ledgers = _marks(stem for path in paths for stem in stems(path))
    is_file = not (around.isdisjoint(own["files"]) and ledgers.isdisjoint(own["ledger"]))
    return is_file, not around.isdisjoint(own["code"])


def is_gate_file(own: OwnFiles, paths: Collection[str]) -> bool:
    return gate_parts(own, paths)[0]


def stems(path: str) -> list[str]:
    """The path, and each file of which it could be a side file, as x.db-wal is of x.db."""
    start = path.rfind("/") + 2
    return [path, *(path[: start + cut.start()] for cut in re.finditer("[-.~]", path[start:]))]


def _is_local(source: str) -> bool:
    from capgate_kg.gate.sources import is_url

    return not is_url(source)


def _listed(places: Iterable[str]) -> list[str]:
    return sorted(_marks(path for place in places for path in readings(place)))


def _marks(paths: Iterable[str]) -> set[str]:
    """By name, and by inode, which stays the same where a container mounts a file elsewhere."""
    marks = set()
    for path in paths:
        marks.add(folded(path))
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116 - Several times quicker.
            marks.add(f"{_kernel()} {status.st_dev} {status.st_ino}")
    return {sha256(os.fsencode(mark)).hexdigest()[:32] for mark in marks}


@cache
def _kernel() -> str:
    """Keeps two machines' inode numbers apart."""
    boot = Path("/proc/sys/kernel/random/boot_id")
    return boot.read_text() if boot.exists() else os.uname().nodename


def _links_in(sources: Iterable[str]) -> Iterator[str]:
    """The policy takes in whatever a link in its folders leads to."""
    pending, seen = list(sources), set()
    while pending:
        if os.path.isdir(folder := os.path.realpath(pending.pop())) and folder not in seen:  # noqa: PTH112
            seen.add(folder)
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_symlink():
                        yield entry.path
                    if entry.is_dir():
                        pending.append(entry.path)
