from itertools import count
from urllib.parse import parse_qs

import httpx
import pyoxigraph as ox
import pytest

from tests.support import stores
from tests.support.company import GRAPH

_GRAPHS = count()


class Hosted:
    """One graph in a real store. `url` is a query endpoint that sees that graph alone."""

    def __init__(self, server):
        self.graph = f"urn:test:graph:{next(_GRAPHS)}"
        self.url = f"{server.sparql}?default-graph-uri={self.graph}"
        self.is_virtuoso = bool(server.environment)
        self._server = server
        self._auth = httpx.DigestAuth("dba", "dba") if self.is_virtuoso else None

    def put(self, turtle):
        sent = {"content": turtle, "headers": {"Content-Type": "text/turtle"}, "auth": self._auth}
        httpx.put(self._server.url, params={"graph": self.graph}, **sent).raise_for_status()
        return self.url

    def update(self, verb, turtle):
        prefixes = (
            "PREFIX co: <https://example.org/company#> PREFIX org: <http://www.w3.org/ns/org#>"
        )
        text = f"{prefixes} {verb} DATA {{ GRAPH <{self.graph}> {{ {turtle} }} }}"
        url = self._server.sparql.replace("/query", "/update").replace("/sparql", "/sparql-auth")
        httpx.post(url, data={"update": text}, auth=self._auth).raise_for_status()


@pytest.fixture(scope="module", params=["oxigraph", "virtuoso"])
def _server(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with stores.oxigraph() if request.param == "oxigraph" else stores.virtuoso(folder) as server:
        yield server


@pytest.fixture
def hosted(_server):
    return Hosted(_server)


@pytest.fixture
def scripted():
    """An endpoint over `graph`. `fault(call, answer)` is true if it has answered in its place."""
    with stores.scripted_store() as store:
        store.graph, store.fault = ox.Store(), lambda call, answer: False
        store.graph.load(path=GRAPH)

        def intercept(call):
            rows = store.graph.query(parse_qs(call.body.decode())["query"][0])
            answer = rows.serialize(format=ox.QueryResultsFormat.JSON)
            del rows
            return store.fault(call, answer) or call.answer(200, answer)

        store.intercept = intercept
        store.socket.listen(64)
        yield store
