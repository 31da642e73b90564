"""The part of `Gate` that opens the policy to SPARQL and to other stores."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from capgate_kg.errors import QueryError
from capgate_kg.gate.deciding import Deciding

if TYPE_CHECKING:
    import rdflib

    from capgate_kg.stores.publishing import Published
    from capgate_kg.stores.results import QueryResult
    from capgate_kg.stores.runner import Runner


class Querying(Deciding):
    """Each method imports what it needs, so that a gate that only decides starts without it."""

    def query(
        self,
        sparql: str | None = None,
        *,
        named: str | None = None,
        timeout: float | None = None,
        max_rows: int | None = None,
        max_memory: int | None = None,
    ) -> "QueryResult":
        """Run a SPARQL query, or a named review query, over the policy and the ontology.

        The text may come from anyone: it runs in a confined process, within `timeout` seconds and
        `max_memory` MiB, or raises QueryError. Past `max_rows`, the result has `cut_off` set.
        """
        from capgate_kg.stores.named import named_query
        from capgate_kg.stores.runner import DEFAULT_LIMITS, Limits

        if named is not None and sparql is None:
            sparql = named_query(named)
        elif named is not None or not isinstance(sparql, str):
            raise QueryError("give either the text of a query or the name of one")
        limits = Limits(
            DEFAULT_LIMITS.seconds if timeout is None else timeout,
            DEFAULT_LIMITS.rows if max_rows is None else max_rows,
            DEFAULT_LIMITS.memory_mib if max_memory is None else max_memory,
        )
        return self._runner.run(sparql, limits)

    def graph(self) -> "rdflib.Graph":
        """A copy of what `query` reads: the policy with its defaults, and the ontology."""
        from capgate_kg.stores.export import rdflib_graph

        return rdflib_graph(self.policy)

    def export(self, format: str = "turtle", parts: Iterable[str] = ("policy",)) -> str:
        """Any of "policy", "ontology" and "shapes", as turtle, ntriples, jsonld or rdfxml."""
        from capgate_kg.stores.export import export

        return export(self.policy, format, parts)

    def push(self, url: str) -> "Published":
        """Publish the policy at a store's graph endpoint, for `Gate.load(url)` to read.

        Raises RemoteError. A push that fails leaves a whole version in use.
        """
        from capgate_kg.stores.publishing import publish

        return publish(self.policy, url)

    @cached_property
    def _runner(self) -> "Runner":
        from capgate_kg.stores.runner import Runner

        return Runner(self.policy)
