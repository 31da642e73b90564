"""The one way from sources to a `Policy`. It always validates, or has proof that it did."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING

import pyoxigraph as ox

from capgate_kg.errors import PolicyError
from capgate_kg.policy.documents import Document, digest_of, prefixes_of
from capgate_kg.policy.sources import Source, read_documents
from capgate_kg.policy.stamp import is_stamped, write_stamp
from capgate_kg.policy.store import build_store

if TYPE_CHECKING:
    from capgate_kg.policy.data import Data


class Policy:
    """A validated policy.

    `documents` are its source bytes. `store` also holds the ontology and the defaults, and must
    not be changed.
    """

    def __init__(
        self,
        documents: Iterable[Document],
        digest: str,
        data: "Data | None" = None,
        derived: Iterable[Document] = (),
    ) -> None:
        self.documents = tuple(documents)
        self.digest, self.data = digest, data
        self.store = build_store([*self.documents, *derived])

    @cached_property
    def whole_graph(self) -> ox.Store:
        """The policy and the data's files as one, for graph paths. Nothing in it grants."""
        if self.data is None or not self.data.documents:
            return self.store
        return self.data.merged_with(self.store)

    def without_data(self) -> "Policy":
        """What its own files say, with nobody whom the data's mappings gave."""
        if self.data is None:
            return self
        documents = list(self.documents)
        return Policy(documents, digest_of(documents), None, _derived(documents, None))

    @cached_property
    def prefixes(self) -> dict[str, str]:
        """The prefixes that the policy's files declare."""
        return prefixes_of(self.documents)

    def triples(self) -> Iterator[ox.Triple]:
        """The policy's own triples, each once and spelt as written: no ontology, no defaults."""
        seen = set()
        for document in self.documents:
            for quad in document.parse():
                if (triple := quad.triple) not in seen:
                    seen.add(triple)
                    yield triple


def load_policy(*sources: Source, data: "Data | None" = None, use_stamp: bool = True) -> Policy:
    """Merge the sources into one policy. Raises PolicyError, with every problem found.

    With `use_stamp=False`, validation runs even if these bytes have passed it before.
    """
    documents = read_documents(sources)
    digest = digest_of(documents)
    derived = _derived(documents, data)
    if data is not None:
        digest = f"sha256:{sha256(f'{digest} {data.digest}'.encode()).hexdigest()}"
    # The digest leaves out the files' names, but an import may go by one.
    checked = " ".join([digest, *sorted({document.base for document in documents})])
    if data is not None and data.endpoints:
        checked += digest_of(derived)
    if not (use_stamp and is_stamped(checked)):
        from capgate_kg.policy.validation import validate

        if violations := validate([*documents, *derived], data):
            raise PolicyError(violation.problem for violation in violations)
        if not (data and data.has_fitted):
            write_stamp(checked)
    return Policy(documents, digest, data, derived)


def _derived(documents: list[Document], data: "Data | None") -> list[Document]:
    """What the policy's mappings give. Were one overlooked here, validation would refuse it."""
    names = (b"subClassOf", b"subPropertyOf")
    if data is None and not any(name in each.data for each in documents for name in names):
        return []
    from capgate_kg.policy.mappings import mapped

    return list(filter(None, [mapped(documents, data.pairs if data else None)]))


def shacl_report(*sources: Source, data: "Data | None" = None) -> tuple[bool, str]:
    """Whether the policy would load, and a SHACL validation report in Turtle.

    The report has a result for every problem, found by a shape or not. Stamps play no part.
    """
    from capgate_kg.policy.validation import Violation, report_turtle, validate

    try:
        documents = read_documents(sources)
        violations = validate([*documents, *_derived(documents, data)], data)
    except PolicyError as error:
        violations = [Violation(problem) for problem in error.problems]
    return not violations, report_turtle(violations)
