"""What the console's tests do again and again."""

from playwright.sync_api import expect

AGENT = "Senior-Support-Agent"
REFUND = {"agent": AGENT, "capability": "Process-Refund", "amount": 600}


def admit(service, **changes):
    reply = service.client(host="shop").post("/v1/admit", json=REFUND | changes)
    return reply.raise_for_status().json()


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def go(page, name):
    page.get_by_role("navigation", name="Pages", exact=True).get_by_role("link", name=name).click()
    expect(page.locator("nav [aria-current]")).to_contain_text(name)
    settle(page)


def settle(page):
    expect(page.locator("[aria-busy]")).to_have_count(0)


def box(page, label):
    return page.locator(".page:visible").get_by_label(label, exact=True)


def ask(page, **fields):
    for label, text in fields.items():
        box(page, label).fill(text)
    press(page, "Ask")
    settle(page)
    return page.locator(".result")


def node(page, name):
    return page.locator(f'.node[aria-label^="{name},"]')


def overflow(page):
    """How many pixels the page scrolls sideways."""
    return page.locator("html").evaluate("root => root.scrollWidth - root.clientWidth")
