from playwright.sync_api import expect

from tests.console.steps import AGENT, box, node, press, settle
from tests.support import DATA, write_policy


def test_a_click_shows_what_a_node_may_do_and_why(support, visit):
    page = visit(support, "finance-lead", at="#/graph")
    path = (AGENT, "Support", "Process-Refund", "Financial-System-Access")
    lefts = [node(page, name).bounding_box()["x"] for name in path]
    assert lefts == sorted(set(lefts))
    panel = page.get_by_role("complementary")
    for name, shown in {
        "Customer-Support-Agent": ["Escalates", "through Support", "lacks level Supervisor"],
        "Senior-Support": ["Gives the capabilities", "up to 500 USD", "Held by 1 principal"],
        "Process-Refund": ["RequiresFinancial-System-Access", "Must ask a person: 1 principal"],
        "Keep-Card-Numbers-Secret": ["forbids Export-Card-*", "binds everyone"],
    }.items():
        node(page, name).click()
        for words in shown:
            expect(panel).to_contain_text(words)
    node(page, "finance-lead").click()
    lit = ["finance-lead", "Finance", "Large-Refund", "Financial-System-Access"]
    lit.append("Keep-Card-Numbers-Secret")  # It binds everyone.
    expect(page.locator(".node.lit > title")).to_have_text(lit)
    page.reload()
    expect(page.locator(".node.lit > title")).to_have_text(lit)
    panel.get_by_role("link", name="Try a request").click()
    expect(box(page, "Agent")).to_have_value("finance-lead")


def test_every_kind_of_node_has_a_description(serve, visit):
    page = visit(serve(DATA / "office"), "dana", at="#/graph")
    settle(page)
    for kind in ("agent", "human", "role", "capability", "resource", "prohibition", "guardrail"):
        page.locator(f".node.{kind}").first.click()
        expect(page.locator(".details .sort")).to_have_text(kind.capitalize())


def test_a_thousand_agents_are_reached_by_search_and_focus(serve, visit, tmp_path):
    lines = ["ex:lead a cg:Human ."]
    for team in range(20):
        lines.append(f"ex:team-{team} a cg:Role ; cg:hasCapability ex:tool-{team} .")
        lines.append(f"ex:tool-{team} a cg:Capability ; cg:authorizationLevel cg:Public .")
    lines += [f"ex:agent-{n:04} a cg:Agent ; cg:hasRole ex:team-{n % 20} ." for n in range(1000)]
    page = visit(serve(write_policy(tmp_path, "\n".join(lines))), "lead", at="#/graph")
    expect(page.locator(".caption")).to_contain_text("48 of 1,041 nodes")
    press(page, "Show more")
    expect(page.locator(".node")).to_have_count(96)

    page.get_by_label("Search by name").fill("0987")
    expect(page.locator(".node > title")).to_have_text(["agent-0987", "team-7"])
    node(page, "agent-0987").click()
    panel = page.get_by_role("complementary")
    expect(panel).to_contain_text("tool-7Allowed")
    panel.get_by_role("link", name="Focus").click()
    expect(page.locator(".node > title")).to_have_text(["agent-0987", "team-7", "tool-7"])
    node(page, "tool-7").click()
    expect(panel).to_contain_text("Allowed: 50 principals")
    press(panel, "Show more (42 left)")
    expect(panel.locator(".pick.agent")).to_have_count(50)

    page.get_by_label("Search by name").fill("tool-1")
    expect(panel.locator("h2")).to_have_text("tool-1")
    expect(page.locator(".node.capability > title").first).to_have_text("tool-1")

    page.get_by_label("Search by name").fill("nobody")
    expect(page.get_by_text("Nothing has that name")).to_be_visible()
