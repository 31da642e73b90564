import shutil

import pytest
from playwright.sync_api import expect

from tests.console.steps import AGENT, REFUND, admit, go, press
from tests.support import DATA
from tests.support.service import reload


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


@pytest.mark.parametrize("presses", [["Reject"], ["Approve", "Take back"]])
def test_a_rejection_reaches_the_agent(support, visit, presses):
    admit(support)
    page = visit(support, "finance-lead")
    page.get_by_label("Reason").fill("Refunded already.")
    for name in presses:
        press(page, name)
    expect(page.get_by_role("article")).to_contain_text("Rejected by finance-lead")
    retry = admit(support)
    assert (retry["status"], retry["reason"]) == ("rejected", "Refunded already.")


def test_a_call_that_is_not_mine_names_who_can(serve, visit):
    service = serve(DATA / "refunds")
    call = {"agent": "chat-agent", "capability": "refund", "amount": None}
    admit(service, **call, args={"amount": 2500}, acting_for="team-lead", facts={"tier": "gold"})
    page = visit(service, "team-lead")
    card = page.get_by_role("article")
    for words in ("Not yours", "2500 USD", "Acting forteam-lead", "tiergold", "finance-lead Admin"):
        expect(card).to_contain_text(words)
    expect(card.get_by_role("button")).to_have_count(0)
    page.get_by_label("Only mine").check()
    expect(page.get_by_text("Nothing is waiting for you")).to_be_visible()


@pytest.mark.parametrize("width", [1280, 360])
def test_news_moves_no_button_and_loses_no_reason(support, visit, width):
    page = visit(support, "finance-lead", width=width)
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    first = admit(support)
    admit(support, amount=700)
    cards = page.get_by_role("article")
    reason, approve = cards.nth(1).get_by_label("Reason"), cards.nth(1).get_by_text("Approve")
    reason.press_sequentially("Half a")
    approve.hover()
    place = approve.bounding_box()

    support.client("finance-lead").post(f"/v1/requests/{first['id']}/approve").raise_for_status()
    admit(support, amount=800)
    expect(cards.first).to_contain_text("Approved by")
    expect(cards).to_have_count(3)
    expect(page.locator("#announcer")).to_have_text("1 new call held.")
    assert approve.bounding_box() == place
    page.keyboard.type(" thought")
    go(page, "Budgets")
    go(page, "Inbox")
    expect(reason).to_have_value("Half a thought")


def test_an_edit_to_the_policy_changes_who_can_answer(serve, visit, tmp_path):
    policy = tmp_path / "policy.ttl"
    shutil.copy(DATA / "support/policy.ttl", policy)
    service = serve(policy)
    admit(service, amount=6000)
    page = visit(service, "finance-lead")
    expect(page.get_by_role("article")).to_contain_text("Nobody in this policy")
    policy.write_text(policy.read_text().replace("cg:limit 5000", "cg:limit 50000"))
    assert reload(service)
    press(page, "Update")
    press(page, "Approve")
    expect(page.get_by_role("article")).to_contain_text("Approved by")

    policy.write_text("broken")
    assert not reload(service)
    go(page, "Budgets")
    expect(page.get_by_role("alert")).to_contain_text("could not be reloaded")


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
    press(card, "Approve")
    expect(card).to_contain_text("Approved by")
    assert admit(support)["reason"] == "Kept"


def test_a_long_inbox_says_how_many_more_there_are(support, visit):
    for number in range(53):
        support.live.current.admit(AGENT, "Process-Refund", 600 + number)
    page = visit(support, "finance-lead")
    expect(page.get_by_role("article")).to_have_count(50)
    press(page, "Show more (3 calls left)")
    expect(page.get_by_role("article").last).to_contain_text("652 USD")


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
