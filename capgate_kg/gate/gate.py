"""`Gate`, put together from its parts."""

from typing import TYPE_CHECKING, Any, Self

from capgate_kg.gate.admitting import Admitting
from capgate_kg.gate.bookkeeping.books import LedgerSource
from capgate_kg.gate.guarding import Guarding
from capgate_kg.gate.presenting import Presenting
from capgate_kg.gate.querying import Querying
from capgate_kg.gate.reviewing import Reviewing
from capgate_kg.gate.sources import fetch
from capgate_kg.policy import Source, load_policy

if TYPE_CHECKING:
    from capgate_kg.gate.remote import RemoteGate


class Gate(Admitting, Reviewing, Querying, Presenting, Guarding):
    """Decides against one policy, which never changes. Safe to share between threads."""

    @classmethod
    def load(
        cls, *sources: "Source | list[Source] | tuple[Source, ...]", ledger: LedgerSource = None
    ) -> Self:
        """Read and validate a policy from files, folders, store URLs or an `rdflib.Graph`.

        Raises PolicyError, with every problem found.
        """
        flat: list[Source] = []
        for source in sources:
            flat.extend(source if isinstance(source, list | tuple) else [source])
        return cls(load_policy(*fetch(flat)), ledger)

    @staticmethod
    def connect(url: str, token: str | None = None, **options: Any) -> "RemoteGate":
        """The gate that `capgate-kg serve` runs at `url`. The options are `RemoteGate`'s."""
        from capgate_kg.gate.remote import RemoteGate

        return RemoteGate(url, token, **options)
