"""Each open page follows the policy in force, and says which that is."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.console.steps import ask, go, node, press
from tests.support import DATA
from tests.support.service import reload


@pytest.mark.parametrize("width", [1280, 360])
def test_each_page_follows_an_edit(serve, visit, tmp_path, width):
    policy = shutil.copy(DATA / "refunds/policy.ttl", tmp_path / "policy.ttl")
    service = serve(policy)
    service.live.current.admit("refund-agent", "refund", args={"amount": 2500})
    page = visit(service, "team-lead", width=width, failing=["400"])

    def edit(old, new):
        assert old in policy.read_text()
        policy.write_text(policy.read_text().replace(old, new))
        assert reload(service)
        digest = service.live.current.policy.digest
        expect(page.locator(".in-force")).to_have_text(f"Policy {digest[7:15]} is in force")

    card = page.get_by_role("article")
    expect(card).to_contain_text("Not yours")
    edit("cg:limit 2000 ", "cg:limit 2600 ")
    press(card, "Approve")
    expect(card).to_contain_text("Approved by")

    go(page, "Graph")
    node(page, "Lead-Refund").click()
    panel = page.get_by_role("complementary")
    expect(panel).to_contain_text("up to 2600 USD")
    edit("cg:limit 2600 ", "cg:limit 2700 ")
    expect(panel).to_contain_text("up to 2700 USD")
    edit("ex:Lead-Refund", "ex:Big-Refund")
    expect(node(page, "Big-Refund")).to_have_count(1)
    expect(panel).to_contain_text("That node is gone")

    go(page, "Budgets")
    edit("cg:limit 1000 ", "cg:limit 1500 ")
    expect(page.get_by_text("0 of 1500 USD")).to_be_visible()

    go(page, "Audit")
    edit("cg:limit 1500 ", "cg:limit 1600 ")

    go(page, "Try")
    result = ask(page, Agent="refund-agent", Capability="refund", Arguments='{"amount": 600}')
    expect(result.locator("h2")).to_have_text("Escalate")
    policy.write_text(policy.read_text() + "oops")
    assert not reload(service)
    expect(page.get_by_role("alert")).to_contain_text("could not be reloaded")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(result).to_contain_text("not by the files as they are now")
    policy.write_text(policy.read_text().removesuffix("oops"))
    edit("cg:limit 500 ", "cg:limit 700 ")
    expect(result.locator("h2")).to_have_text("Allow")
    expect(page.get_by_role("alert")).to_have_count(0)
    expect(result).not_to_contain_text("not by the files")
