"""The approver sees what will run."""

import json

from playwright.sync_api import expect

from tests.console.steps import AGENT, admit, ask, go, overflow, press

MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script>&amp;'
SHOWN = {
    MARKUP: MARKUP,
    "invoice\u202efdp.exe": "invoiceU+202Efdp.exe",
    "a\u200b\u2066\ufeff\u00ad\u00a0b": "aU+200BU+2066U+FEFFU+00ADU+00A0b",
    "a\x00\x1b\x7f\x85\u2028b": "aU+0000U+001BU+007FU+0085U+2028b",
    "a\r\n\tb": r"a\r\n\tb",
    "a\U000e0041\ufe0f\u3164\u2800\ue000b": "aU+E0041U+FE0FU+3164U+2800U+E000b",
    "p\u0430ypal": "pU+0430ypal",
    "e" + "\u0301" * 5: "e" + "\u0301" * 3 + "U+0301" * 2,
    "Zoë, 東京, Москва, שלום": "Zoë, 東京, Москва, שלום",
    "  two  spaces ": "  two  spaces ",
    "__proto__": "__proto__",
    "": "",
}
NUMBERS = ["9007199254740993", "0.1000000000000000000001", "123456789012345678901234567890", "1.50"]


def hold_text(service, members):
    call = f'{{"capability": "Process-Refund", {members}}}'
    assert service.client(AGENT).post("/v1/admit", content=call).json()["status"] == "held"


def test_keys_and_values_stay_text_with_every_character_visible(support, visit):
    admit(support, args={text: text for text in SHOWN})
    card = visit(support, "finance-lead").get_by_role("article")
    assert card.locator(".tree dt").all_text_contents() == list(SHOWN.values())
    assert card.locator(".tree dd").all_text_contents() == list(SHOWN.values())
    expect(card.locator("img, script")).to_have_count(0)


def test_typed_text_cannot_pass_for_a_marked_character_or_a_number(support, visit):
    admit(support, args={"typed": "U+202E", "real": "\u202e", "text": "5", "number": 5})
    values = visit(support, "finance-lead").locator(".tree dd")
    assert [each.locator(".character").count() for each in values.all()] == [0, 1, 0, 0]
    assert [each.locator(".number").count() for each in values.all()] == [0, 0, 0, 1]


def test_a_right_to_left_word_does_not_reorder_numbers(support, visit):
    admit(support, args={"note": "\u05d0 100 200"})
    value = visit(support, "finance-lead").locator(".tree .value")
    places = value.evaluate("""value => {
        const text = [...value.childNodes].find((node) => node.data?.includes("100"));
        return ["100", "200"].map((digits) => {
            const range = new Range();
            range.setStart(text, text.data.indexOf(digits));
            range.setEnd(text, text.data.indexOf(digits) + 3);
            return range.getBoundingClientRect().x;
        });
    }""")
    assert places[0] < places[1]


def test_names_and_reasons_stay_text_in_the_log_and_in_try(support, visit):
    hostile, shown = f"{MARKUP}\u202e", f"{MARKUP}U+202E"
    held = admit(support, unit=hostile)
    admit(support, agent=hostile, capability=hostile)
    lead = support.client("finance-lead")
    lead.post(f"/v1/requests/{admit(support)['id']}/reject", json={"reason": hostile})
    page = visit(support, "finance-lead")
    expect(page.get_by_role("article").filter(has_text=held["id"])).to_contain_text(f"600 {shown}")
    go(page, "Audit")
    expect(page.locator(".entry").first).to_contain_text(f"Reason{shown}")
    expect(page.locator(".entry .call").nth(2)).to_have_text(f"{shown} by {shown}")
    go(page, "Try")
    expect(ask(page, Agent=hostile, Capability="x")).to_contain_text("<img src=x")
    expect(page.locator("main img, main script")).to_have_count(0)
    assert "\u202e" not in page.locator("body").text_content()


def test_numbers_keep_every_digit(support, visit):
    amount = "600.000000000000000000001"
    hold_text(support, f'"amount": {amount}, "args": {{"n": [{", ".join(NUMBERS)}]}}')
    card = visit(support, "finance-lead").get_by_role("article")
    expect(card.locator(".amount")).to_have_text(f"{amount} USD")
    assert card.locator(".number").all_text_contents() == NUMBERS


def test_a_browser_that_would_round_gets_the_json_text(support, visit):
    hold_text(support, f'"amount": 600, "args": {{"n": {NUMBERS[0]}}}')
    page = visit(support, "finance-lead")
    page.add_init_script("""const parse = JSON.parse;
        JSON.parse = (text, revive) => parse(text, revive && ((k, v) => revive(k, v)));""")
    page.reload()
    expect(page.locator(".held .box")).to_contain_text(f'{{"n": {NUMBERS[0]}}}')


def test_try_sends_every_digit(support, visit):
    page = visit(support, "finance-lead", at="#/try")
    args = f'{{"n": [{", ".join(NUMBERS)}]}}'
    amount = "500.00000000000000000001"
    with page.expect_request("**/v1/explain") as sent:
        result = ask(page, Agent=AGENT, Capability="Process-Refund", Amount=amount, Arguments=args)
    assert args in sent.value.post_data
    expect(result).to_contain_text(f"amount {amount} exceeds limit 500")


def test_a_long_call_is_approved_only_once_all_of_it_is_shown(support, visit):
    text = "x" * 100_000 + "the end"
    admit(support, args={"body": text})
    page = visit(support, "finance-lead")
    expect(page.get_by_role("button", name="Reject")).to_be_enabled()
    expect(page.get_by_role("button", name="Approve")).to_be_disabled()
    press(page, "Show the whole call")
    assert page.locator(".tree dd").text_content() == text
    press(page, "Approve")
    expect(page.get_by_role("article")).to_contain_text("Approved by")


def test_deep_arguments_stay_readable_on_a_phone(support, visit):
    depth = 60
    admit(support, args=json.loads('{"key": ' * depth + '"bottom"' + "}" * depth))
    page = visit(support, "finance-lead", width=320)
    innermost = page.locator("dd > .value")
    assert innermost.text_content() == "{key: " * 55 + "bottom" + "}" * 55
    assert innermost.bounding_box()["width"] > 80
    assert overflow(page) == 0
