from urllib.parse import parse_qs

import pyoxigraph as ox
import pytest

from tests.support import stores
from tests.support.company import GRAPH
from tests.support.hosted import Hosted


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
