"""The one way from sources to a `Policy`. It always validates, or has proof that it did."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import pyoxigraph as ox

from capgate_kg.errors import PolicyError
from capgate_kg.policy.documents import Document, digest_of, prefixes_of, unparsable
from capgate_kg.policy.sources import Source, read_documents
from capgate_kg.policy.store import build_store


class Policy:
    """A validated policy. `store` also holds the ontology and defaults, and must not be changed."""

    def __init__(self, documents: Iterable[Document], digest: str) -> None:
        self._documents = tuple(documents)
        self.digest = digest
        self.store = build_store(self._documents)

    @cached_property
    def prefixes(self) -> dict[str, str]:
        """The prefixes that the policy's files declare."""
        return prefixes_of(self._documents)

    def triples(self) -> Iterator[ox.Triple]:
        """The policy's own triples, each once and spelt as written: no ontology, no defaults."""
        seen = set()
        for document in self._documents:
            for quad in document.parse():
                if (triple := quad.triple) not in seen:
                    seen.add(triple)
                    yield triple


def load_policy(*sources: Source, use_stamp: bool = True) -> Policy:
    """Merge the sources into one policy. Raises PolicyError, with every problem found."""
    documents = read_documents(sources)
    if problems := [problem for problem in map(unparsable, documents) if problem]:
        raise PolicyError(problems)
    try:
        return Policy(documents, digest_of(documents))
    except SyntaxError as error:
        raise PolicyError(str(error)) from None


def shacl_report(*sources: Source) -> tuple[bool, str]:
    """Whether the policy would load, and the standard SHACL report as Turtle."""
    raise NotImplementedError
