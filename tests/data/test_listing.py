"""`which`, `filter` and `lookup`, with the data in a store."""

from capgate_kg import Gate
from tests.support.company import GRAPH, POLICY


def test_a_store_gives_what_a_file_does_and_follows_an_update(hosted):
    asking = Gate.load(POLICY, data=hosted.put(GRAPH.read_text()))
    holding = Gate.load(POLICY, data=GRAPH)
    for ask in (
        lambda gate: gate.which("ops-bot", "restart"),
        lambda gate: gate.which("rag-bot", "read_document", "ines"),
        lambda gate: gate.which("refund-bot", "refund", args={"amount": 500}),
        lambda gate: gate.filter("rag-bot", "read_document", ["forecast", "handbook"], None, "sam"),
        lambda gate: gate.lookup("restart the fx service", "ops-bot"),
        lambda gate: gate.what_can_markdown("rag-bot", acting_for="sam"),
    ):
        assert ask(asking) and ask(asking) == ask(holding)
    hosted.update("DELETE", "co:finance co:reader co:payments")
    assert [each["key"] for each in asking.which("rag-bot", "read_document", "ines")] == [
        "handbook"
    ]
