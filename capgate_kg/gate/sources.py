"""Reading a policy from wherever it is kept."""

from collections.abc import Iterable

from capgate_kg.policy import Document, Source, read_documents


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
