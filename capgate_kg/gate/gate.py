"""`Gate`, put together from its parts."""

from typing import Self

from capgate_kg.gate.admitting import Admitting, LedgerSource
from capgate_kg.gate.guarding import Guarding
from capgate_kg.gate.presenting import Presenting
from capgate_kg.gate.querying import Querying
from capgate_kg.gate.reviewing import Reviewing
from capgate_kg.gate.sources import fetch
from capgate_kg.policy import Source, load_policy


class Gate(Admitting, Reviewing, Querying, Presenting, Guarding):
    """Decides against one policy, which never changes. Safe to share between threads."""

    @classmethod
    def load(cls, *sources: "Source | list[Source]", ledger: LedgerSource = None) -> Self:
        """Read and validate a policy from files, folders or an `rdflib.Graph`.

        Raises PolicyError, with every problem found.
        """
        flat = [
            each
            for source in sources
            for each in (source if type(source) in (list, tuple) else [source])
        ]
        return cls(load_policy(*fetch(flat)), ledger)
