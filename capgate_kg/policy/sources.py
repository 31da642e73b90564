"""Turning files, folders and graphs into documents, without dropping or doubling a rule."""

import os
import re
import stat
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

from capgate_kg.errors import PolicyError, Problem
from capgate_kg.policy.documents import RELATIVE_ROOT, Document
from capgate_kg.policy.spec import spec_file_document
from capgate_kg.policy.vocabulary import CG

if TYPE_CHECKING:
    import rdflib

Source: TypeAlias = Union[str, os.PathLike[str], "rdflib.Graph", Document]

MAX_BYTES = 512 * 2**20
MAX_FILES = 10_000

_TURTLE = (".ttl", ".nt")
_OTHER_SYNTAX = (
    *(".rdf", ".rdfs", ".rdfxml", ".owl", ".owx", ".jsonld", ".json-ld", ".yamlld", ".rj"),
    *(".n3", ".trig", ".trix", ".nq", ".nquads", ".hdt", ".hext", ".jelly", ".ttls"),
    *(turtle + packed for turtle in _TURTLE for packed in (".gz", ".bz2", ".xz", ".zst", ".zip")),
)
_MISNAMED = (".turtle", ".ntriples", ".ttl.txt", ".nt.txt")


def read_documents(sources: Iterable[Source]) -> list[Document]:
    """The bytes of every source, each file once. Raises PolicyError for what cannot be read."""
    documents: list[Document] = []
    files = _Files()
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
            raise PolicyError(f"a policy is a path or an rdflib.Graph, not a {kind}")
    for path in sorted(paths):
        files.add(path)
    documents += files.read()
    if files.problems:
        raise PolicyError(files.problems)
    if not documents:
        raise PolicyError("no policy was given")
    if sum(len(document.data) for document in documents) > MAX_BYTES:
        raise _too_large()
    return list(dict.fromkeys(documents))


class _Files:
    """The policy files found so far. Each has a path to show and a path to open."""

    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._found: dict[tuple[int, int], tuple[Path, Path]] = {}
        self._bytes = 0

    def add(self, source: str) -> None:
        if not source or "\0" in source or "\n" in source:
            # An empty path would mean the working directory, as from an unset shell variable.
            self.problems.append(Problem("a policy path is empty, or is text and not a path"))
            return
        path = Path(source)
        try:
            status = path.stat()
        except OSError as error:
            self._unreadable(path, error)
            return
        if stat.S_ISDIR(status.st_mode):
            self._add_folder(path)
        else:
            self._add_file(path, path, status)

    def read(self) -> list[Document]:
        if not self._found:
            return []
        files = sorted(self._found.values())
        places = [os.path.abspath(shown) for shown, _ in files]  # noqa: PTH100 (keeps symlinks)
        common = os.path.commonpath([Path(place).parent for place in places])
        documents = []
        for (shown, real), place in zip(files, places, strict=True):
            try:
                data = real.read_bytes()
                if shown.suffix.lower() == ".json":
                    documents.append(spec_file_document(str(shown), data))
                else:
                    base = _base(Path(place).relative_to(common))
                    documents.append(Document(str(shown), data, base))
            except OSError as error:
                self._unreadable(shown, error)
            except PolicyError as error:
                self.problems += error.problems
        return documents

    def _add_folder(self, top: Path) -> None:
        visited = set()
        any_policy = False
        problems_before = len(self.problems)
        pending = [(top, top)]
        while pending:
            shown, real = pending.pop()
            try:
                status = real.stat()
                if not stat.S_ISDIR(status.st_mode):
                    if shown.name.lower().endswith(_TURTLE + _OTHER_SYNTAX + _MISNAMED):
                        any_policy = True
                        self._add_file(shown, real, status, in_folder=True)
                    elif stat.S_ISREG(status.st_mode) and _is_rdf_in_disguise(real):
                        self._refuse_syntax(shown)
                elif (status.st_dev, status.st_ino) not in visited:
                    visited.add((status.st_dev, status.st_ino))
                    entries = sorted(_entries(real), key=lambda entry: entry.name, reverse=True)
                    pending += [(shown / entry.name, entry) for entry in entries]
            except OSError as error:
                # A broken link counts too: it may have led to a folder of prohibitions.
                self._unreadable(shown, error)
        if not any_policy and len(self.problems) == problems_before:
            self.problems.append(Problem("the folder holds no .ttl or .nt file", str(top)))

    def _add_file(
        self, shown: Path, real: Path, status: os.stat_result, in_folder: bool = False
    ) -> None:
        name = shown.name.lower()
        if name.endswith(_OTHER_SYNTAX):
            self._refuse_syntax(shown)
        elif in_folder and name.endswith(_MISNAMED):
            message = "in a folder, only .ttl and .nt files are read"
            self.problems.append(Problem(message, str(shown), hint="rename it"))
        elif not stat.S_ISREG(status.st_mode):
            self.problems.append(Problem("not a regular file", str(shown)))
        elif (status.st_dev, status.st_ino) not in self._found:
            self._found[status.st_dev, status.st_ino] = shown, real
            self._bytes += status.st_size
            if self._bytes > MAX_BYTES or len(self._found) > MAX_FILES:
                raise _too_large()

    def _refuse_syntax(self, path: Path) -> None:
        message = "only Turtle and N-Triples are read"
        self.problems.append(Problem(message, str(path), hint="convert it to a .ttl file"))

    def _unreadable(self, path: Path, error: OSError) -> None:
        cause = (error.strerror or "unknown error").lower()
        self.problems.append(Problem(f"cannot be read: {cause}", str(path)))


def _is_rdf_in_disguise(path: Path) -> bool:
    """RDF/XML and JSON-LD are often saved under names that other files share."""
    if path.suffix.lower() not in (".xml", ".json"):
        return False
    with path.open("rb") as file:
        start = file.read(1 << 16)
    return CG.encode() in start and (b"xmlns" in start or b'"@' in start)


def _entries(folder: Path) -> list[Path]:
    entries = list(folder.iterdir())
    current = folder / "..data"
    if current not in entries or not current.is_symlink():
        return entries
    # A Kubernetes volume holds old and new versions during an update. Following its link
    # once gives all the files of one version.
    version = folder / current.readlink()
    return [*version.iterdir(), *(entry for entry in entries if not _is_volume_plumbing(entry))]


def _is_volume_plumbing(entry: Path) -> bool:
    return entry.name.startswith("..") or (
        entry.is_symlink() and entry.readlink().parts[:1] == ("..data",)
    )


def _base(relative: Path) -> str:
    path = os.fsencode(relative.as_posix())
    escaped = re.sub(rb"[^\w./~-]", lambda match: b"%%%02X" % match[0][0], path)
    return RELATIVE_ROOT + escaped.decode()


def _too_large() -> PolicyError:
    return PolicyError(f"a policy may have at most {MAX_BYTES >> 20} MiB in {MAX_FILES:,} files")
