"""Data: a graph that rules read, and that cannot grant."""

import os
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import pyoxigraph as ox

from capgate_kg.errors import PolicyError, Problem


class Data(NamedTuple):
    """`store` has every triple in its default graph."""

    store: ox.Store
    digest: str

    def mentions(self, iri: str) -> bool:
        """Whether some triple uses or declares a class or property."""
        term = ox.NamedNode(iri)
        places = ((term, None, None), (None, term, None), (None, None, term))
        return any(next(self.store.quads_for_pattern(*each), None) for each in places)


def read_data(sources: Iterable[Any]) -> Data | None:
    """None if there are no sources. Raises PolicyError."""
    store, digests = ox.Store(), []
    for source in sources:
        name = os.fspath(source)
        try:
            content = Path(name).read_bytes()
            store.load(content, ox.RdfFormat.TURTLE)
        except (OSError, SyntaxError) as error:
            raise PolicyError([Problem(f"cannot be read: {error}", name)]) from None
        digests.append(sha256(content).hexdigest())
    return Data(store, " ".join(sorted(digests))) if digests else None
