"""Reading a policy from wherever it is kept."""

from collections.abc import Iterable

from capgate_kg.policy import Document, Source, read_documents


def fetch(sources: Iterable[Source]) -> list[Document]:
    """The bytes of a policy, as they are now. Raises PolicyError."""
    return read_documents(list(sources))
