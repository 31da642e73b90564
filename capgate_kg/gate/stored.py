"""The part of a live gate's policy that is kept in stores."""

from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple

from capgate_kg.gate.sources import store_revisions
from capgate_kg.policy import Document

_REST_PER_DOWNLOAD = 10


class Stored(NamedTuple):
    """`edited` is `documents`, with each graph that has drifted in place of its files.

    It is None where no policy can be made of such a graph.
    """

    documents: Sequence[Document] = ()
    drift: str = ""
    edited: Sequence[Document] | None = ()


class Stores:
    """A push shows in one small request. An edit shows only when the whole graph is read."""

    def __init__(self, urls: Sequence[str]) -> None:
        self._urls = urls
        self._revisions: tuple[str, ...] = ()
        self._last, self._due = Stored(), 0.0

    def read(self, may_rest: bool) -> Stored:
        if not self._urls:
            return self._last
        revisions = store_revisions(self._urls)
        if not may_rest or revisions != self._revisions or monotonic() >= self._due:
            self._due, started = 0, monotonic()
            stored = self._download()
            if stored == self._last:  # A change is read again at once: two looks must agree.
                self._due = monotonic() + _REST_PER_DOWNLOAD * (monotonic() - started)
            self._revisions, self._last = revisions, stored
        return self._last

    def _download(self) -> Stored:
        from capgate_kg.stores.reading import download

        documents: list[Document] = []
        edited: list[Document | None] = []
        problems = []
        for files, drift in map(download, self._urls):
            documents += files
            edited += files if drift is None else [drift.edited]
            if drift is not None:
                problems.append(str(drift.problem))
        usable = None if None in edited else list(filter(None, edited))
        return Stored(documents, "\n".join(problems), usable)
