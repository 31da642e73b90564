from itertools import count

import httpx
import pytest

from tests.support import stores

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
