import re

import pytest
from playwright.sync_api import expect

from capgate_kg.ledger import tokens
from tests.console.steps import AGENT, admit, press


def stored(page):
    return page.evaluate("() => [Object.values(sessionStorage), localStorage.length]")


def test_the_token_lasts_for_the_tab_until_sign_out(support, visit):
    admit(support)
    page, token = visit(support), support.token("finance-lead")
    page.get_by_label("Your token").fill(f"  {token} ")
    press(page, "Sign in")
    expect(page.get_by_role("article")).to_be_visible()
    page.reload()
    expect(page.get_by_role("article")).to_be_visible()
    assert stored(page) == [[token], 0]
    assert page.context.cookies() == []
    assert token not in page.url
    press(page, "Sign out")
    expect(page.get_by_label("Your token")).to_be_focused()
    assert stored(page) == [[], 0]
    assert AGENT not in page.content()


def test_only_a_humans_token_signs_in(support, visit):
    page = visit(support, failing=["401"])
    for token, words in {
        "wrong": "no such token",
        "“pasted in quotes”": "not a token",
        support.token(AGENT): "takes a human's",
        support.token(host="shop"): "for the host shop",
    }.items():
        page.get_by_label("Your token").fill(token)
        press(page, "Sign in")
        expect(page.get_by_role("alert")).to_contain_text(words)
        assert stored(page) == [[], 0]


@pytest.mark.parametrize("then", ["news", "reload"])
def test_a_revoked_token_returns_to_sign_in(support, visit, then):
    page = visit(support, "finance-lead", failing=["401"])
    (token,) = stored(page)[0]
    if then == "reload":
        page.goto("about:blank")  # An open console would notice first.
    tokens.end(support.ledger, token)
    if then == "news":
        admit(support)
    else:
        page.goto(support.url)
    expect(page.get_by_role("alert")).to_have_text("You were signed out: this token is revoked")
    assert stored(page) == [[], 0]


def test_the_files_need_no_token_and_come_with_a_strict_policy(support):
    client = support.client()
    index = client.get("/")
    assert "default-src 'none'; script-src 'self'" in index.headers["content-security-policy"]
    paths = re.findall(r'"(/console/[^"]+)"', index.text)
    assert {client.get(path).status_code for path in paths} == {200}
    assert client.get("/console/main.js").headers["content-type"].startswith("text/javascript")
    for path in ("/console/absent.js", "/console/..%2F__init__.py"):
        assert client.get(path).status_code == 404


def test_a_pasted_token_serves_every_open_tab_and_outlives_sign_out(support, visit):
    page = visit(support, "finance-lead")
    tab, (token,) = page.context.new_page(), stored(page)[0]
    tab.goto(support.url)
    press(tab, "Sign out")
    expect(page.get_by_label("Your token")).to_be_visible()
    assert stored(page) == stored(tab) == [[], 0]
    assert support.client(token=token).get("/v1/me").status_code == 200
