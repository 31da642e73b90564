"""A real browser on a real service. A script error, or a breach of the CSP, fails any test."""

import shutil
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import DATA
from tests.support.service import running

PATIENCE_MS = 30_000


# Not for the session: while Playwright runs, no other test can start an event loop.
@pytest.fixture(scope="module")
def browser():
    if (program := shutil.which("chromium")) is None:
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:
        yield lambda policy: stack.enter_context(running(policy, str(tmp_path / "ledger.db")))


@pytest.fixture
def support(serve):
    return serve(DATA / "support")


@pytest.fixture
def visit(browser, serve):
    """Opens the console, signed in if given a name. `failing` lists the expected failed calls."""
    contexts, faults = [], []

    def visit(service, name=None, *, at="", width=1280, failing=(), **options):
        def note(message):
            expected = "Failed to load" in message.text and any(f in message.text for f in failing)
            if message.type in ("error", "warning") and not expected:
                faults.append(message.text)

        def check_origin(request):
            if not request.url.startswith((service.url, "data:")):
                faults.append(f"a request to {request.url}")

        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", note)
        page.on("request", check_origin)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(f"{service.url}/{at}")
        if name is not None:
            page.get_by_label("Your token").fill(service.token(name))
            page.get_by_role("button", name="Sign in").click()
            expect(page.locator(".connection")).to_have_text("Live")
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
