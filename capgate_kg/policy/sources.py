"""Turning files, folders and graphs into documents, without dropping or doubling a rule."""

import os
import re
import stat
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from capgate_kg.errors import PolicyError, Problem
from capgate_kg.policy.documents import RELATIVE_ROOT, Document, digest_of
from capgate_kg.policy.file_names import (
    ANY_RDF,
    HISTORIES,
    MISNAMED,
    OTHER_SYNTAX,
    SUFFIXES,
    is_rdf_in_disguise,
    is_set_aside,
    policy_document,
)
from capgate_kg.policy.stamp import is_stamped, write_stamp
from capgate_kg.policy.stillness import Look, when_still
from capgate_kg.policy.vocabulary import CG

if TYPE_CHECKING:
    import rdflib

Source: TypeAlias = "str | os.PathLike[str] | rdflib.Graph | Document"

MAX_BYTES = 512 * 2**20
MAX_FILES = 10_000

_SETTLED = 2.5  # Seconds, after which another write cannot leave a file's times as they are.

Remembered: TypeAlias = dict[tuple[object, ...], Document]
"""What the last reading of some paths found, so that the next can pass over unchanged files."""


def read_documents(
    sources: Iterable[Source], remembered: Remembered | None = None, *, as_data: bool = False
) -> list[Document]:
    """The bytes of every source, each file once, at a moment when none of them is changing.

    A policy's documents are all Turtle. Raises PolicyError for what cannot be read.
    """
    remembered = {} if remembered is None else remembered
    documents: list[Document] = []
    paths = []
    for source in sources:
        if isinstance(source, Document):
            documents.append(source)
        elif isinstance(source, str | os.PathLike):
            paths.append(os.fspath(source))
        elif "rdflib" in sys.modules and isinstance(source, sys.modules["rdflib"].Graph):
            from capgate_kg.policy.from_rdflib import graph_document

            documents.append(graph_document(source))
        else:
            kind = type(source).__name__
            raise PolicyError(f"a policy, or its data, is a path or an rdflib.Graph, not a {kind}")
    hidden: list[Document] = []
    if paths:
        files = when_still(lambda look: _Files(sorted(paths), look, remembered, as_data))
        remembered.clear()
        remembered.update(files.settled)
        if files.problems:
            raise PolicyError(files.problems)
        documents += files.documents
        hidden = files.hidden
    if not (documents or as_data):
        raise PolicyError("no policy was given")
    if sum(len(document.data) for document in documents) > MAX_BYTES:
        raise _too_large()
    if hidden:
        _refuse_missed_restrictions(hidden, documents)
    return list(dict.fromkeys(documents))


def _refuse_missed_restrictions(hidden: list[Document], rest: list[Document]) -> None:
    # An editor's history can hold hundreds of versions, which should be parsed only once.
    checked = f"{digest_of(rest)} lacks nothing of {digest_of(hidden)}"
    if not is_stamped(checked):
        from capgate_kg.policy.hidden import missed_restrictions

        if problems := list(missed_restrictions(hidden, rest)):
            raise PolicyError(problems)
        write_stamp(checked)


class _Files:
    """One reading of some paths. Each file has a path to show and a path to open."""

    def __init__(self, sources: list[str], look: Look, before: Remembered, as_data: bool) -> None:
        self.settled: Remembered = {}
        self._before, self._as_data = before, as_data
        self.problems: list[Problem] = []
        self.documents: list[Document] = []
        self.hidden: list[Document] = []
        self._look = look
        self._found: dict[tuple[int, int], tuple[Path, Path]] = {}
        self._visited: set[tuple[int, int]] = set()
        self._set_aside: list[tuple[Path, Path]] = []
        self._bytes = 0
        for source in sources:
            self._add(source)
        if self._found:
            self._read()
        look.failed = bool(self.problems)

    def _add(self, source: str) -> None:
        if not source or "\0" in source or "\n" in source:
            # An empty path would mean the working directory, as from an unset shell variable.
            self.problems.append(Problem("a path is empty, or is text and not a path"))
            return
        path = Path(source)
        try:
            self._look.repositories_around(path)
            status = path.stat()
        except OSError as error:
            self._unreadable(path, error)
            return
        if stat.S_ISDIR(status.st_mode):
            self._add_folder(path)
        else:
            self._add_file(path, path, status)

    def _read(self) -> None:
        files = sorted(self._found.values())
        places = [os.path.abspath(shown) for shown, _ in files]  # noqa: PTH100 (keeps symlinks)
        common = os.path.commonpath([Path(place).parent for place in places])
        for (shown, real), place in zip(files, places, strict=True):
            try:
                base = _base(Path(place).relative_to(common))
                self.documents.append(self._document(shown, real, base))
            except OSError as error:
                self._unreadable(shown, error)
            except PolicyError as error:
                self.problems += error.problems
        # These come last, because one that is also named or linked to is part of the policy.
        while self._set_aside and not self._as_data:
            self._read_hidden(*self._set_aside.pop(), common)

    def _document(self, shown: Path, real: Path, base: str) -> Document:
        with real.open("rb", buffering=0) as file:
            status = os.fstat(file.fileno())
            times = status.st_mtime_ns, status.st_ctime_ns
            key = (shown, base, status.st_dev, status.st_ino, status.st_size, times)
            document = self._before.get(key)
            data = file.readall() if document is None else b""
            self._look.file(shown, os.fstat(file.fileno()))
        if document is None:
            document = Document(str(shown), data, base)
            document = document if self._as_data else policy_document(document)
        if self._look.began - max(times) / 1e9 > _SETTLED:
            self.settled[key] = document
        return document

    def _add_folder(self, top: Path) -> None:
        visited = set()
        any_policy = False
        problems_before = len(self.problems)
        pending = [(top, top)]
        while pending:
            shown, real = pending.pop()
            try:
                status = real.lstat()
                self._look.entry(status)
                if shown is not top and is_set_aside(shown.name):
                    self._set_aside.append((shown, real))
                    continue
                if stat.S_ISLNK(status.st_mode):
                    self._look.repositories_around(real)
                    status = real.stat()
                if not stat.S_ISDIR(status.st_mode):
                    if shown.name.lower().endswith(ANY_RDF):
                        any_policy = True
                        self._add_file(shown, real, status, in_folder=True)
                    elif stat.S_ISREG(status.st_mode) and is_rdf_in_disguise(real, self._as_data):
                        self._refuse_name(shown)
                elif (status.st_dev, status.st_ino) not in visited:
                    visited.add((status.st_dev, status.st_ino))
                    entries = _entries(real)
                    self._look.folder(real, entries)
                    pending += [(shown / entry.name, entry) for entry in entries]
            except OSError as error:
                # A broken link counts too: it may have led to a folder of prohibitions.
                self._unreadable(shown, error)
        self._visited |= visited
        if not any_policy and len(self.problems) == problems_before:
            hint = "hidden files and backups do not count" if self._set_aside else None
            message = f"the folder holds no {SUFFIXES} file"
            self.problems.append(Problem(message, str(top), hint=hint))

    def _read_hidden(self, shown: Path, real: Path, common: str) -> None:
        try:
            status = real.stat()
            identity = status.st_dev, status.st_ino
            if identity in self._found or identity in self._visited or shown.name in HISTORIES:
                return
            self._visited.add(identity)
            if stat.S_ISDIR(status.st_mode):
                self._set_aside += [(shown / entry.name, entry) for entry in _entries(real)]
            elif stat.S_ISREG(status.st_mode) and (
                shown.name.lower().endswith(ANY_RDF) or is_rdf_in_disguise(real)
            ):
                self._bytes += status.st_size
                if self._bytes > MAX_BYTES:
                    raise _too_large()
                if CG.encode() in (data := real.read_bytes()):
                    base = _base(Path(os.path.relpath(shown, common)))
                    document = Document(str(shown), data, base)
                    with suppress(PolicyError):
                        document = policy_document(document)
                    self.hidden.append(document)
        except FileNotFoundError:
            pass  # Emacs locks a file with a hidden link to nowhere.
        except OSError as error:
            self._unreadable(shown, error)

    def _add_file(
        self, shown: Path, real: Path, status: os.stat_result, in_folder: bool = False
    ) -> None:
        name = shown.name.lower()
        if name.endswith(OTHER_SYNTAX):
            message = "only Turtle, N-Triples, TriG, N-Quads, JSON-LD and RDF/XML are read"
            self.problems.append(Problem(message, str(shown), hint="convert it to a .ttl file"))
        elif in_folder and name.endswith(MISNAMED):
            self._refuse_name(shown)
        elif not stat.S_ISREG(status.st_mode):
            self.problems.append(Problem("not a regular file", str(shown)))
        elif (status.st_dev, status.st_ino) not in self._found:
            self._found[status.st_dev, status.st_ino] = shown, real
            self._bytes += status.st_size
            if self._bytes > MAX_BYTES or len(self._found) > MAX_FILES:
                raise _too_large()

    def _refuse_name(self, path: Path) -> None:
        message = f"in a folder, a file is read only if its name ends in {SUFFIXES}"
        self.problems.append(Problem(message, str(path), hint="rename it"))

    def _unreadable(self, path: Path, error: OSError) -> None:
        cause = (error.strerror or "unknown error").lower()
        self.problems.append(Problem(f"cannot be read: {cause}", str(path)))


def _entries(folder: Path) -> list[Path]:
    """In reverse order of name, for a stack."""
    entries = list(folder.iterdir())
    if (current := folder / "..data").is_symlink():
        # A Kubernetes volume holds old and new versions during an update. Following its link
        # once gives all the files of one version.
        others = [entry for entry in entries if not _is_volume_plumbing(entry)]
        entries = [*(folder / current.readlink()).iterdir(), *others]
    return sorted(entries, key=lambda entry: entry.name, reverse=True)


def _is_volume_plumbing(entry: Path) -> bool:
    return entry.name.startswith("..") or (
        entry.is_symlink() and entry.readlink().parts[:1] == ("..data",)
    )


def _base(relative: Path) -> str:
    path = os.fsencode(relative.as_posix())
    escaped = re.sub(rb"[^\w./~-]", lambda match: b"%%%02X" % match[0][0], path)
    return RELATIVE_ROOT + escaped.decode()


def _too_large() -> PolicyError:
    return PolicyError(
        f"a policy, or its data, may have at most {MAX_BYTES >> 20} MiB in {MAX_FILES:,} files"
    )
