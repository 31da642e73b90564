"""Writing to a real store, as its owners would."""

from itertools import count

import httpx

_GRAPHS = count()


class Hosted:
    """One graph in a real store. `url` is a query endpoint that sees that graph alone."""

    def __init__(self, server, graph=None):
        self.graph = graph or f"urn:test:graph:{next(_GRAPHS)}"
        self.url = f"{server.sparql}?default-graph-uri={self.graph}"
        self.is_virtuoso = bool(server.environment)
        self._server = server
        self._auth = httpx.DigestAuth("dba", "dba") if self.is_virtuoso else None

    def put(self, turtle):
        sent = {"content": turtle, "headers": {"Content-Type": "text/turtle"}, "auth": self._auth}
        httpx.put(self._server.url, params={"graph": self.graph}, **sent).raise_for_status()
        return self.url

    def update(self, verb, turtle):
        self.run(f"{verb} DATA {{ GRAPH <{self.graph}> {{ {turtle} }} }}")

    def replace(self, old, new=""):
        """`old` is a pattern, so it can reach a blank node."""
        self.run(f"WITH <{self.graph}> DELETE {{ {old} }} INSERT {{ {new} }} WHERE {{ {old} }}")

    def run(self, update):
        prefixes = (
            "PREFIX co: <https://example.org/company#> PREFIX org: <http://www.w3.org/ns/org#> "
            "PREFIX cg: <https://w3id.org/capgate#> PREFIX ex: <https://example.org/test#>"
        )
        text = f"{prefixes} {update}"
        url = self._server.sparql.replace("/query", "/update").replace("/sparql", "/sparql-auth")
        httpx.post(url, data={"update": text}, auth=self._auth).raise_for_status()
