from playwright.sync_api import expect

from tests.console.steps import go
from tests.sessions.support import KIM, SHOP, call, look_up, taint
from tests.support import write_policy


def test_a_held_call_shows_its_session_and_a_meter_its_limit(serve, visit, tmp_path):
    service = serve(write_policy(tmp_path, SHOP))
    gate = service.live.current
    gate.tell("s", f"Sum up <b>the page</b> for {KIM}")
    look_up(gate)
    assert call(gate, "refund", order="A-1", amount=30)
    taint(gate)
    assert call(gate, "send", to=KIM).status == "held"
    page = visit(service, "owner")
    for words in ("What the user asked for", "Sum up <b>the page</b>", '{"paid": 40}'):
        expect(page.get_by_role("article")).to_contain_text(words)
    go(page, "Budgets")
    expect(page.locator(".gauges")).to_contain_text("30 spent. The limit is")
