"""Signing in through a real OpenID provider, with two replicas of the service."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from capgate_kg.service.company.provider import Settings
from tests.console.steps import overflow, press
from tests.support import write_policy
from tests.support.provider import real_provider
from tests.support.team import REFUND, TEAM

ACCOUNTS = {
    name: {"email": f"{name}@example.com", "email_verified": True, "groups": ["finance"]}
    for name in ("owner", "first", "second")
} | {"impostor": {"email": "first@example.com", "email_verified": False}}
CONTINUE = "Continue with company account"


@pytest.fixture
def replicas(serve, tmp_path, monkeypatch):
    """One is a client with a secret, and the other a public one."""
    monkeypatch.setenv("no_proxy", "*")
    policy = write_policy(tmp_path, TEAM)
    one, other = serve(policy), serve(policy)
    with real_provider([f"{one.url}/", f"{other.url}/"], ACCOUNTS) as issuer:
        for service, client, secret in ((one, "console", "s3:cr+et"), (other, "public", None)):
            settings = Settings(issuer, client, claim="email", client_secret=secret)
            service.app.state.service.trust(settings)
        yield one, other


@pytest.fixture
def sign_in(browser):
    def sign_in(service, account, at="", width=1280):
        context = stack.enter_context(browser.new_context(viewport={"width": width, "height": 800}))
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(f"{service.url}/{at}")
        expect(page.get_by_role("button", name=CONTINUE)).to_be_focused()
        assert overflow(page) == 0
        press(page, CONTINUE)
        page.get_by_label("Account", exact=True).fill(account)
        press(page, "Log in")
        return page

    with ExitStack() as stack:
        faults = []
        yield sign_in
    assert faults == []


def token_of(page):
    return page.evaluate("localStorage['capgate-kg.token']")


@pytest.mark.parametrize("width", [1280, 390])
def test_two_people_approve_one_call_which_runs_once(replicas, sign_in, width):
    one, other = replicas
    host = one.client(host="shop")
    held = host.post("/v1/admit", json=REFUND).json()["id"]
    address, request = f"#/inbox/{held}", f"/v1/requests/{held}"

    page = sign_in(one, "owner", address, width)
    expect(page.locator(".connection")).to_have_text("Live")
    assert page.url == f"{one.url}/{address}"
    expect(page.get_by_role("article")).to_be_visible()
    expect(page.get_by_role("button", name="Approve", exact=True, disabled=False)).to_have_count(0)
    assert other.client(token=token_of(page)).post(f"{request}/approve").status_code == 403

    for service, account, status in ((one, "first", "held"), (other, "second", "approved")):
        assert host.post("/v1/admit", json=REFUND).json()["status"] == "held"
        page = sign_in(service, account, address, width)
        with page.expect_response("**/approve") as answer:
            press(page.get_by_role("article"), "Approve")
        assert answer.value.json()["status"] == status
        assert overflow(page) == 0

    assert [vote["approver"] for vote in host.get(request).json()["votes"]] == ["first", "second"]
    runs = [host.post("/v1/admit", json=REFUND).json()["decision"] for _ in range(2)]
    assert runs == ["allow", "escalate"]


def test_a_sign_in_lasts_across_tabs_and_replicas_until_sign_out(replicas, sign_in):
    one, other = replicas
    page = sign_in(one, "first")
    expect(page.locator(".who")).to_contain_text("first")
    tab, elsewhere = page.context.new_page(), other.client(token=token_of(page))
    page.close()
    tab.goto(one.url)
    expect(tab.locator(".who")).to_contain_text("first")
    assert elsewhere.get("/v1/me").json()["name"] == "first"
    assert tab.context.cookies(one.url) == []

    page = tab.context.new_page()
    page.goto(one.url)
    with page.expect_response("**/v1/sign-out"):
        press(page, "Sign out")
    expect(tab.get_by_role("button", name=CONTINUE)).to_be_visible()
    assert (token_of(tab), elsewhere.get("/v1/me").status_code) == (None, 401)
    press(page, CONTINUE)
    page.get_by_label("Account", exact=True).fill("first")  # The provider asks again.
    press(page, "Log in")
    expect(tab.locator(".who")).to_contain_text("first")


def test_a_refusal_says_why(replicas, sign_in):
    for account, words in (("impostor", "has not verified"), ("unknown", "no such account")):
        page = sign_in(replicas[0], account)
        expect(page.get_by_role("alert")).to_contain_text(words)
        assert token_of(page) is None
    page.goto(f"{replicas[0].url}/?code=planted&state=planted")
    expect(page.get_by_role("alert")).to_contain_text("not begun in this tab")
