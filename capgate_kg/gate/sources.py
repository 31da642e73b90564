"""Reading a policy from wherever it is kept."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias, Union, cast

from capgate_kg.policy import Document, Source, read_documents

if TYPE_CHECKING:
    from capgate_kg.policy.data import Data


Sources: TypeAlias = Union[Source, Sequence[Source]]  # noqa: UP007


def listed(sources: Sources) -> list[Source]:
    return list(sources) if isinstance(sources, list | tuple) else [cast(Source, sources)]


def is_url(source: Source) -> bool:
    """Whether a source is a triple store. Only text can be: a `Path` is always a file."""
    if not isinstance(source, str):
        return False
    # Any scheme counts: a mistyped URL that was taken for a file would be quoted, password and all.
    scheme, marker, _ = source.partition("://")
    return bool(marker) and scheme.strip().isalpha() and len(scheme) > 1


def fetch(sources: Iterable[Source]) -> list[Document]:
    """The bytes of a policy, as they are now. Raises PolicyError, or RemoteError for a store."""
    found: list[Source] = []
    for source in sources:
        if is_url(source):
            from capgate_kg.stores.reading import download

            found += download(str(source))
        else:
            found.append(source)
    return read_documents(found)


def fetch_data(sources: Iterable[Source]) -> "Data | None":
    """None if there are no sources. Raises PolicyError."""
    if not (sources := list(sources)):
        return None
    from capgate_kg.policy.data import read_data

    return read_data(sources)


def store_revisions(sources: Iterable[Source]) -> tuple[str, ...]:
    """A text for each store among the sources, which changes when its policy does.

    It costs one small request a store. Take it before `fetch`, so that a push in between is seen
    the next time. Raises RemoteError.
    """
    urls = [str(source) for source in sources if is_url(source)]
    if not urls:
        return ()
    from capgate_kg.stores.reading import revision

    return tuple(map(revision, urls))
