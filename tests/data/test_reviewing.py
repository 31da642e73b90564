"""`diff` with data at an endpoint."""

from capgate_kg import Gate
from tests.support.company import GRAPH, POLICY


def test_one_endpoint_is_the_same_data_and_is_like_no_other(hosted):
    url = hosted.put(GRAPH.read_text())
    gate = Gate.load(POLICY, data=url)
    assert gate.diff(Gate.load(POLICY, data=url))["changes"] == []
    report = gate.diff(Gate.load(POLICY, data=GRAPH))
    assert report["may_widen"]
    assert all("cannot be compared" in change["text"] for change in report["changes"])
