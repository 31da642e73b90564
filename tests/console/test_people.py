"""Votes, suspensions and lent roles."""

import shutil
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.console.steps import box, go, press
from tests.support import DATA
from tests.support.service import reload

REFUND = {"agent": "refund-agent", "capability": "refund", "args": {"amount": 5000}}


@pytest.fixture
def policy(tmp_path):
    return shutil.copy(DATA / "team/policy.ttl", tmp_path / "policy.ttl")


@pytest.mark.parametrize("width", [1280, 360])
def test_a_suspension_stops_an_approved_call_on_another_replica(serve, visit, policy, width):
    here, there = serve(policy), serve(policy)
    agent = there.client("refund-agent")
    held = agent.post("/v1/admit", json=REFUND).json()["id"]
    there.client("finance-1").post(f"/v1/requests/{held}/approve", json={"reason": "Seen it."})
    voter = visit(here, "finance-2", width=width)
    card = voter.get_by_role("article")
    for words in ("1 of 2 approvals", "finance-1 said yes", "Seen it."):
        expect(card).to_contain_text(words)
    press(card, "Approve")
    expect(card).to_contain_text("Approved by finance-1 and finance-2. The agent may run it once.")

    policy.write_text("broken")
    assert not reload(here) and not reload(there)
    page = visit(here, "duty-manager", at="#/people", width=width, failing=["403"])
    expect(page.get_by_role("alert")).to_contain_text("could not be reloaded")
    box(page, "Agent or person").fill("finance-1")
    press(page, "Suspend")
    expect(page.locator(".trouble:visible")).to_contain_text("duty-manager")
    box(page, "Agent or person").fill("refund-agent")
    press(page, "Suspend")
    expect(page.locator(".standing").first).to_contain_text("refund-agent Suspended")
    retry = agent.post("/v1/admit", json=REFUND).json()
    assert (retry["decision"], retry["findings"][0]["code"]) == ("deny", "suspended")
    expect(card).not_to_contain_text("may run it once")

    press(page, "Resume")
    expect(page.get_by_text("Nobody is suspended.")).to_be_visible()
    assert (
        agent.post("/v1/admit", json=REFUND | {"args": {"amount": 5}}).json()["status"] == "allowed"
    )
    go(page, "Audit")
    expect(page.locator(".entry .what").nth(1)).to_have_text("Resumed")


@pytest.mark.parametrize("width", [1280, 360])
def test_a_lent_role_ends_on_time(serve, visit, policy, width):
    service = serve(policy)
    page = visit(service, "duty-manager", at="#/people", width=width)
    loans = page.locator(".standing").last

    def lend(length):
        box(page, "For").select_option(label=length)
        box(page, "Lend to").fill("engineer-1")
        box(page, "Why").fill("An incident")
        press(page, "Lend")
        expect(loans).to_contain_text("engineer-1 has On-Call")
        assert service.live.current.admit("engineer-1", "restart")

    lend("4 hours")
    expect(loans).to_contain_text("Ends in 4 hours")
    press(loans, "End now")
    expect(loans).to_have_text("No role is on loan.")
    assert not service.live.current.admit("engineer-1", "restart")

    policy.write_text(policy.read_text().replace("PT8H", "PT8S"))
    assert reload(service)
    lend("8 seconds")
    end = datetime.fromisoformat(loans.locator("time").get_attribute("datetime"))
    expect(loans).to_have_text("No role is on loan.")
    assert datetime.now(UTC) >= end
    assert not service.live.current.admit("engineer-1", "restart")
