"""By keyboard, and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.console.steps import AGENT, admit, ask, box, go, node, overflow, settle
from tests.support import DATA

PAGES = ("Inbox", "People", "Graph", "Try", "Budgets", "Audit")


def tab_to(page, target, key="Tab"):
    expect(target).to_be_enabled()
    for _ in range(25):
        page.keyboard.press(key)
        if target.evaluate("element => element === document.activeElement"):
            return
    pytest.fail(f"{key} never reached {target}")


def open_page(page, name):
    tab_to(page, page.locator(".bar").get_by_role("link", name=name), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("nav [aria-current]")).to_contain_text(name)
    expect(page.get_by_role("heading", level=1)).to_be_focused()
    settle(page)


def test_everything_works_without_a_pointer(support, visit):
    held = admit(support)
    page = visit(support)
    keys = page.keyboard
    expect(page.get_by_label("Your token")).to_be_focused()
    keys.insert_text(support.token("finance-lead"))
    keys.press("Enter")

    tab_to(page, page.get_by_label("Reason"))
    keys.type("Fine\n")
    approve = page.get_by_role("button", name="Approve")
    tab_to(page, approve)
    expect(approve).to_have_css("outline-style", "solid")
    assert support.live.current.request(held["id"])["status"] == "held", "Enter in the reason"
    keys.press("Enter")
    expect(page.locator(".outcome")).to_be_focused()
    expect(page.locator("#announcer")).to_contain_text("Approved by finance-lead")

    open_page(page, "Graph")
    tab_to(page, page.locator(".node").first)
    keys.press("ArrowDown")
    keys.press("ArrowRight")
    second_role = page.locator(".node.role").nth(1)
    expect(second_role).to_be_focused()
    expect(second_role.locator(".ring")).not_to_have_css("stroke", "none")
    keys.press("Enter")
    expect(page.locator(".details h2")).to_have_text(second_role.locator("title").text_content())
    keys.press("Tab")
    expect(page.get_by_role("link", name="Focus")).to_be_focused()

    open_page(page, "Try")
    keys.press("Tab")
    keys.type(AGENT)
    tab_to(page, box(page, "Capability"))
    keys.type("Answer-Product-Question\n")
    expect(page.locator("#announcer")).to_contain_text("Allow.")

    open_page(page, "Audit")
    tab_to(page, page.locator(".entry > summary").first)
    keys.press("Enter")
    expect(page.locator(".entry .facts").first.get_by_text("Fine")).to_be_visible()
    tab_to(page, page.get_by_role("button", name="Sign out"), "Shift+Tab")
    keys.press("Enter")
    expect(page.get_by_label("Your token")).to_be_focused()


@pytest.mark.parametrize(("width", "scheme"), [(320, "dark"), (768, "light")])
def test_no_page_scrolls_sideways_and_every_field_has_a_label(serve, visit, width, scheme):
    service, long = serve(DATA / "refunds"), "W" * 200
    call = {"agent": "chat-agent", "amount": None}
    admit(service, **call, capability="refund", args={"amount": 10**30, long: [long]})
    admit(service, **call, capability="send_voucher", args={"customer": long})
    admit(service, agent=long, capability=long, unit=long)
    assert overflow(visit(service, width=width)) == 0
    page = visit(service, "finance-lead", width=width, color_scheme=scheme)
    red = page.locator("html").evaluate("e => getComputedStyle(e).backgroundColor.match(/\\d+/)[0]")
    assert (int(red) < 128) == (scheme == "dark")
    for name in PAGES:
        go(page, name)
        if name == "Graph":
            node(page, "chat-agent").click()
        elif name == "Try":
            ask(page, Agent="chat-agent", Capability=long)
        settle(page)
        page.locator("details").evaluate_all("all => all.forEach((each) => (each.open = true))")
        assert overflow(page) == 0, name
    fields = page.locator("input, select, textarea")
    assert set(fields.evaluate_all("all => all.map((each) => each.labels.length)")) == {1}
