"""Try, budgets and the audit log."""

from playwright.sync_api import expect

from tests.console.steps import AGENT, admit, ask, box, go, press
from tests.support import DATA


def test_try_explains_each_verdict_and_logs_nothing(support, visit):
    page = visit(support, "finance-lead", at="#/try")
    result = ask(page, Agent=AGENT, Capability="Process-Refund", Amount="500")
    expect(result.locator("h2")).to_have_text("Allow")
    chain = [AGENT, "Senior-Support", "Support", "Process-Refund"]
    expect(result.locator(".chain li")).to_have_text(chain)

    ask(page, Amount="600")
    expect(result.locator("h2")).to_have_text("Escalate")
    failed = result.get_by_role("listitem").filter(has=page.get_by_label("Failed"))
    expect(failed).to_contain_text("amount 600 exceeds limit 500 USD")
    expect(result.locator(".chips")).to_have_text("finance-lead Admin")
    expect(result).to_contain_text("What would allow it")

    ask(page, Capability="Proces-Refund")
    expect(result.locator("h2")).to_have_text("Deny")
    expect(result).to_contain_text("Did you mean Process-Refund?")
    expect(result).not_to_contain_text("Add this to the policy")
    assert support.live.current.audit() == []


def test_try_names_what_is_wrong_with_a_request(support, visit):
    page = visit(support, "finance-lead", at=f"#/try?agent={AGENT}&capability=x", failing=["400"])
    for fields, words in [
        ({"Arguments": "{order: 1}"}, "Arguments must be valid JSON"),
        ({"Arguments": '{}, "amount": 1'}, "Arguments must be valid JSON"),
        ({"Arguments": "[1]"}, "must be a JSON object"),
        ({"Arguments": '{"a": 1, "a": 2}'}, "appears twice"),
        ({"Arguments": "", "Amount": "1,000"}, "is not a number"),
    ]:
        expect(ask(page, **fields).get_by_role("alert")).to_contain_text(words)


def test_try_keeps_its_form_and_marks_a_late_answer(support, visit):
    page = visit(support, "finance-lead", at=f"#/try?agent={AGENT}")
    page.set_viewport_size({"width": 1280, "height": 600})
    result = ask(page, Capability="Process-Refund", Amount="600", Arguments='{"order": 1}')
    expect(result.locator("h2")).to_be_in_viewport()
    go(page, "Budgets")
    page.go_back()
    page.reload()
    expect(box(page, "Arguments")).to_have_value('{"order": 1}')

    delayed = []
    page.route("**/v1/explain", lambda route: delayed.append(route))
    with page.expect_request("**/v1/explain"):
        press(page, "Ask")
    box(page, "Amount").fill("5")
    delayed[0].continue_()
    expect(result.locator("h2")).to_have_text("Escalate")
    expect(result.get_by_text("The form has changed")).to_be_visible()


def test_budgets_show_what_is_spent_and_left(serve, visit):
    service = serve(DATA / "refunds")
    gate = service.live.current
    for amount in ("450", "400.5"):
        assert gate.admit("refund-agent", "refund", args={"amount": amount})
    for customer in ("c-1", "c-2", "c-2"):
        assert gate.admit("refund-agent", "send_voucher", args={"customer": customer})
    page = visit(service, "team-lead", at="#/budgets")
    meter = page.get_by_role("progressbar", name="850.50 of 1000 USD")
    expect(meter).to_have_attribute("value", "0.8505")
    expect(page.get_by_text("149.50 USD left")).to_be_visible()
    page.get_by_label("Find a budget").fill("C-")
    expect(page.locator(".owner strong")).to_have_text(["c-2", "c-1"])
    expect(page.locator(".pots li").first).to_contain_text("Used up")


def test_empty_pages_say_so(support, visit):
    page = visit(support, "finance-lead")
    for name, words in {"Budgets": "has no budgets", "Audit": "The log is empty"}.items():
        go(page, name)
        expect(page.locator(".empty:visible")).to_contain_text(words)


def test_the_log_pages_and_filters(support, visit):
    for amount in range(1, 61):
        support.live.current.admit(AGENT, "Process-Refund", amount)
    admit(support, capability="Reveal-Card-Number")
    page = visit(support, "finance-lead", at="#/audit", timezone_id="Pacific/Kiritimati")
    for turn, span in [("Older", "36 to 12"), ("Older", "11 to 1"), ("Newer", "36 to 12")]:
        press(page, turn)
        expect(page.locator(".paging")).to_contain_text(f"Entries {span}")
    press(page, "Newer")
    expect(page.locator(".paging")).to_contain_text("Entries 61 to 37")
    expect(page.get_by_role("button", name="Newer")).to_be_disabled()

    page.locator(".filters summary").click()
    box(page, "Decision").select_option("deny")
    stamp = page.locator(".entry time").first.get_attribute("datetime")
    day = page.evaluate("stamp => new Date(stamp).toLocaleDateString('sv')", stamp)
    box(page, "From").fill(day)
    box(page, "To").fill(day)
    press(page, "Apply")
    expect(page.locator(".entry .call")).to_have_text([f"Reveal-Card-Number by {AGENT}"])
    page.reload()
    expect(page.locator(".totals")).to_contain_text("1 entry found")
    for label, lines in {"Download CSV": 2, "Download JSON Lines": 1}.items():
        with page.expect_download() as download:
            press(page, label)
        text = download.value.path().read_text()
        assert (len(text.splitlines()), text.count("Reveal-Card-Number") > 0) == (lines, True)
    box(page, "Agent").fill("senior")
    expect(page.locator(f'.page:visible option[value="{AGENT}"]')).to_have_count(1)
    box(page, "Agent").fill("nobody")
    press(page, "Apply")
    expect(page.get_by_text("No entry matches")).to_be_visible()
    press(page, "Reset")
    expect(page.locator(".entry")).to_have_count(25)
