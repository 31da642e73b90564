"""Reading a policy from wherever it is kept."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias, cast

from capgate_kg.errors import PolicyError
from capgate_kg.policy import Document, Source, read_documents
from capgate_kg.policy.sources import Remembered

if TYPE_CHECKING:
    from capgate_kg.policy.data import Data
    from capgate_kg.policy.endpoint import Endpoint

Sources: TypeAlias = "Source | Sequence[Source]"


def listed(sources: Sources) -> list[Source]:
    return list(sources) if isinstance(sources, list | tuple) else [cast(Source, sources)]


def is_url(source: Source) -> bool:
    """Whether a source is a triple store. Only text can be: a `Path` is always a file."""
    if not isinstance(source, str):
        return False
    # Any scheme counts: a mistyped URL that was taken for a file would be quoted, password and all.
    scheme, marker, _ = source.partition("://")
    return bool(marker) and scheme.strip().isalpha() and len(scheme) > 1


def fetch(sources: Iterable[Source], remembered: Remembered | None = None) -> list[Document]:
    """The bytes of a policy, as they are now. Raises PolicyError, or RemoteError for a store."""
    found: list[Source] = []
    for source in sources:
        if is_url(source):
            from capgate_kg.stores.reading import download

            documents, drift = download(str(source))
            if drift is not None:  # Somebody may believe that they have revoked something.
                raise PolicyError([drift.problem])
            found += documents
        else:
            found.append(source)
    return read_documents(found, remembered)


def fetch_data(sources: Iterable[Source]) -> "Data | None":
    """None if there are no sources. Raises PolicyError, or RemoteError for an endpoint."""
    sources = list(sources)
    files = [source for source in sources if not is_url(source)]
    return data_from(read_documents(files, as_data=True), endpoints_among(sources))


def data_from(documents: Sequence[Document], endpoints: "Sequence[Endpoint]") -> "Data | None":
    """None if there are neither. Raises PolicyError."""
    if not (documents or endpoints):
        return None
    from capgate_kg.policy.data import Data

    data = Data(documents, endpoints)
    data.store  # noqa: B018 - A bad file is refused even if no rule reads it.
    return data


def endpoints_among(sources: Iterable[Source]) -> "list[Endpoint]":
    """Raises RemoteError if one does not answer."""
    found: list[Endpoint] = []
    for url in dict.fromkeys(str(source) for source in sources if is_url(source)):
        from capgate_kg.stores.endpoint import SparqlEndpoint

        found.append(endpoint := SparqlEndpoint(url))
        endpoint.check()
    return found


def store_revisions(sources: Iterable[Source]) -> tuple[str, ...]:
    """A text for each store among the sources, which changes when other files are pushed.

    It costs one small request a store. Take it before `fetch`, so that a push in between is seen
    the next time. Raises RemoteError.
    """
    urls = [str(source) for source in sources if is_url(source)]
    if not urls:
        return ()
    from capgate_kg.stores.reading import revision

    return tuple(map(revision, urls))
