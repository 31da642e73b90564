import pytest
from playwright.sync_api import expect

from tests.console.steps import AGENT, REFUND, admit, box, go, press
from tests.support import DATA


def test_a_held_refund_is_approved_and_runs_once(support, visit):
    agent = support.client(AGENT)

    def attempt():
        return agent.post("/v1/admit", json=REFUND | {"args": {"order": "A-1042"}}).json()

    assert attempt()["status"] == "held"
    page = visit(support, "finance-lead")
    card = page.get_by_role("article")
    for words in (AGENT, "600 USD", "A-1042", "exceeds limit 500 USD", "Expires in 24 hours"):
        expect(card).to_contain_text(words)
    expect(page).to_have_title("(1) Inbox · capgate-kg")
    card.get_by_label("Reason").fill("The parcel was lost.")
    press(card, "Approve")
    expect(card).to_contain_text("Approved by finance-lead")

    retry = attempt()
    assert (retry["decision"], retry["approver"]) == ("allow", "finance-lead")
    assert retry["reason"] == "The parcel was lost."
    assert attempt()["decision"] == "escalate"
    expect(card).to_have_count(2)
    expect(card.first).to_contain_text("and it has run")
    press(page, "Clear answered")
    expect(card).to_have_count(1)


def test_a_rejection_reaches_the_agent_and_a_colleague(support, visit):
    admit(support)
    page, other = (visit(support, "finance-lead") for _ in range(2))
    other.get_by_label("Reason").fill("Never sent")
    page.get_by_label("Reason").fill("Refunded already.")
    press(page, "Reject")
    expect(other.get_by_role("article")).to_contain_text("Rejected by finance-lead")
    expect(other.get_by_text("Refunded already.")).to_be_visible()
    retry = admit(support)
    assert (retry["status"], retry["reason"]) == ("rejected", "Refunded already.")


@pytest.mark.parametrize("width", [1280, 360])
def test_a_second_tap_does_no_harm_and_a_yes_can_be_taken_back_later(serve, visit, width):
    service = serve(DATA / "refunds")
    gate = service.live.current
    held = gate.admit("refund-agent", "refund", args={"amount": 600}).id
    gate.admit("refund-agent", "refund", args={"amount": 700})
    page = visit(service, "team-lead", width=width, has_touch=True)
    card = page.get_by_role("article").first
    card.get_by_label("Reason").fill("The parcel was lost.")
    approve = card.get_by_role("button", name="Approve")
    approve.tap(trial=True)
    place = approve.bounding_box()
    y, left = place["y"] + place["height"] / 2, place["x"]
    for _ in range(2):
        page.touchscreen.tap(left + 5, y)
    expect(card.get_by_role("button", name="Take back")).to_be_enabled()
    for x in (left + 5, left + place["width"] / 2, left + place["width"] - 5):
        page.touchscreen.tap(x, y)
    page.reload()
    until = card.get_by_text("The approval lasts until").locator("time")
    expect(until).to_have_attribute("datetime", gate.request(held)["expires_at"])
    assert [each["event"] for each in gate.audit()] == ["approval", "admit", "admit"]

    press(card, "Take back")
    expect(approve).to_be_visible()
    (entry,) = gate.audit(event="withdrawal")
    assert (gate.request(held)["status"], entry.get("reason")) == ("held", None)


def test_nobody_overspends_a_budget_without_being_told(serve, visit):
    service = serve(DATA / "refunds")
    gate = service.live.current
    held = gate.admit("refund-agent", "refund", args={"amount": 600}).id
    page = visit(service, "team-lead", at=f"#/inbox/{held}")
    card = page.get_by_role("article")
    expect(card).to_contain_text("Weekly-Approvals (your own) 600 USD, leaving 2400 USD")
    expect(card.get_by_role("button", name="Approve")).to_be_enabled()
    assert gate.admit("refund-agent", "refund", args={"amount": 450.5})
    press(card, "Approve")
    expect(card).to_contain_text("Overspends600 USD, ending 50.50 USD over")
    expect(card.locator(".findings")).to_contain_text("450.50 spent")
    assert gate.request(held)["status"] == "held"
    press(card, "Got it")
    press(card, "Approve")
    expect(card).to_contain_text("The agent may run it once")
    assert gate.admit("refund-agent", "refund", args={"amount": 600})
    expect(card).to_contain_text("and it has run")


def test_a_long_inbox_is_searched_and_answered_together(support, visit):
    gate = support.live.current
    gate.ledger.max_held = 200
    for number in range(150):
        gate.admit(AGENT, "Process-Refund", 600, args={"order": f"Order-{number:03}"})
    gate.admit(AGENT, "Process-Refund", 6000, args={"order": "Order-14x"})
    page = visit(support, "finance-lead")
    cards = page.get_by_role("article")
    expect(cards).to_have_count(50)
    assert cards.first.bounding_box()["height"] < 70
    press(page, "Show more (101 calls left)")
    expect(cards).to_have_count(100)
    press(cards.nth(70), "Process-Refund")
    cards.nth(70).get_by_role("link").first.click()
    expect(cards).to_have_count(1)
    page.go_back()
    expect(cards.nth(70)).to_be_in_viewport()

    box(page, "Search").fill("order-14")
    expect(cards).to_have_count(11)
    page.reload()
    page.get_by_label("Select all shown").check()
    cards.first.get_by_role("checkbox").uncheck()
    press(page, "Answer 10…")
    dialog = page.get_by_role("dialog")
    expect(dialog.locator(".tree dd")).to_have_text([f"Order-14{end}" for end in "123456789x"])
    press(dialog, "Approve 9")
    expect(page.locator("#announcer")).to_have_text("Approved 9 of 10 calls.")
    approved = [each["args"]["order"] for each in gate.requests(status="approved")]
    assert approved == [f"Order-14{end}" for end in "123456789"]
    press(page, "Answer 1…")
    press(dialog, "Reject 1")
    expect(cards.last).to_contain_text("Rejected")


def test_a_call_that_is_not_mine_names_who_can(serve, visit):
    service = serve(DATA / "refunds")
    call = {"agent": "chat-agent", "capability": "refund", "amount": None}
    admit(service, **call, args={"amount": 2500}, acting_for="team-lead", facts={"tier": "gold"})
    page = visit(service, "team-lead")
    card = page.get_by_role("article")
    for words in ("Not yours", "2500 USD", "Acting forteam-lead", "tiergold", "finance-lead Admin"):
        expect(card).to_contain_text(words)
    expect(card.get_by_role("button", name="Approve")).to_have_count(0)
    page.get_by_label("Only mine").check()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


@pytest.mark.parametrize("width", [1280, 360])
def test_news_moves_no_button_and_loses_no_reason(support, visit, width):
    page = visit(support, "finance-lead", width=width)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    first = admit(support)
    admit(support, amount=700)
    cards = page.get_by_role("article")
    reason, approve = cards.nth(1).get_by_label("Reason"), cards.nth(1).locator(".primary")
    reason.press_sequentially("Half a")
    approve.hover()
    place = approve.bounding_box()

    support.client("finance-lead").post(f"/v1/requests/{first['id']}/approve").raise_for_status()
    admit(support, amount=800)
    expect(cards.first).to_contain_text("Approved by")
    expect(cards).to_have_count(3)
    expect(page.locator("#announcer")).to_have_text("1 new call held.")
    assert approve.bounding_box() == pytest.approx(place, abs=1)
    page.keyboard.type(" thought")
    go(page, "Budgets")
    go(page, "Inbox")
    expect(reason).to_have_value("Half a thought")


def test_an_outage_is_shown_and_outlived(support, visit):
    admit(support)
    page = visit(support, "finance-lead", failing=["ERR_FAILED"])
    page.get_by_label("Reason").fill("Kept")
    page.route("**/v1/**", lambda route: route.abort())
    admit(support, amount=700)
    expect(page.locator(".connection")).to_have_text("Offline, retrying")
    card = page.get_by_role("article").first
    press(card, "Approve")
    expect(card.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/v1/**")
    expect(page.locator(".connection")).to_have_text("Live")
    expect(card.get_by_role("alert")).to_have_count(0)
    press(card, "Approve")
    expect(card).to_contain_text("Approved by")
    assert admit(support)["reason"] == "Kept"


def test_more_is_fetched_when_a_page_is_not_the_whole_list(support, visit, monkeypatch):
    monkeypatch.setattr("capgate_kg.admission.inbox.PAGE_BYTES", 8000)
    for number in range(99):
        support.live.current.admit(AGENT, "Process-Refund", 600 + number)
    page = visit(support, "finance-lead")
    expect(page.get_by_role("article")).to_have_count(50)
    press(page, "Show more (49 calls left)")
    expect(page.get_by_role("article").last).to_contain_text("698 USD")
    expect(page.get_by_role("button", name="Show more")).to_be_hidden()


def test_an_approver_sees_the_target_and_states_the_amount(serve, visit):
    service = serve(DATA / "refunds")
    call = {"agent": "refund-agent", "capability": "refund", "amount": None, "target": "prod"}
    call["args"] = {"amount": "$1,200.00", "password": "hunter2"}
    admit(service, **call)
    page = visit(service, "finance-lead", failing=["403"])
    card = page.get_by_role("article")
    for words in ("Targetprod", "Credentials are shown as [masked]"):
        expect(card).to_contain_text(words)
    press(card, "Approve")
    expect(card.get_by_role("alert")).to_contain_text("without an amount in USD")
    card.get_by_label("Amount to charge (USD)").fill("1200.00")
    press(card, "Approve")
    expect(card).to_contain_text("Approved by finance-lead")
    assert admit(service, **call)["status"] == "approved"
    assert service.live.current.budgets()[0]["spent"] == "1200"
