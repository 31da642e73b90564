"""The drafted guardrail against reading a stranger's text and private data, and then sending."""

import pytest

from capgate_kg import Gate
from capgate_kg.adapters.drafting.drafts import from_tools
from capgate_kg.adapters.drafting.folder import write_draft
from capgate_kg.adapters.drafting.tools import listing_of, read_tools
from capgate_kg.adapters.drafting.traits import traits_of
from tests.support import outside_data


def tool(name, *arguments, **hints):
    schema = {"properties": {each: {"type": "string"} for each in arguments}}
    return {"name": name, "annotations": hints, "inputSchema": schema}


FETCH = tool("fetch", "pageUrl", readOnlyHint=True)
READ = tool("read", readOnlyHint=True, openWorldHint=False)
WRITE = tool("write", openWorldHint=False)
ISSUES = tool("issues", readOnlyHint=True)
POST = tool("post", "url", openWorldHint=True)


def trusted(folder, tools):
    """The draft, once its owner has let the agent call every tool alone."""
    write_draft(folder, from_tools("bot", tools))
    policy = folder / "policy.ttl"
    text = policy.read_text(encoding="utf-8")
    policy.write_text(text.replace("Level cg:Admin ; dct", "Level cg:User ; dct"), encoding="utf-8")
    return Gate.load(folder)


def codes(gate, name, *earlier):
    calls = [{"capability": each} for each in earlier]
    return gate.authorize("bot", name, history={"calls": calls}).codes


def test_each_tool_gets_the_traits_that_its_hints_tell():
    tools = listing_of([FETCH, READ, WRITE, ISSUES, POST, {"name": "bare"}]).tools
    policy = from_tools("bot", tools).policy
    traits = {each.name: ", ".join(traits_of(each)) for each in tools}
    assert traits == {
        "fetch": "cg:ReadsUntrusted, cg:Sends",
        "read": "cg:ReadsPrivate",
        "write": "",
        "issues": "cg:ReadsUntrusted, cg:ReadsPrivate",
        "post": "cg:Sends",
        "bare": "cg:Sends",
    }
    assert all(f"dct:type {each} ;" in policy for each in traits.values() if each)


@pytest.mark.parametrize("sender", ["post", "fetch"])
def test_sending_waits_only_after_both_kinds_of_read(tmp_path, sender):
    gate = trusted(tmp_path, listing_of([FETCH, READ, POST]).tools)
    assert codes(gate, sender) == codes(gate, sender, "fetch") == set()
    assert codes(gate, sender, "read") == codes(gate, "read", "fetch", "read") == set()
    assert codes(gate, sender, "read", "fetch") == {"guardrail"}
    assert gate.authorize("bot", sender).codes == {"guardrail"}
    assert gate.lint() == []


@pytest.mark.parametrize("tools", [[READ, WRITE], [FETCH, POST], [ISSUES, WRITE], [READ, POST]])
def test_a_list_that_lacks_a_part_gets_no_guardrail(tools):
    assert "cg:Guardrail" not in from_tools("bot", listing_of(tools).tools).policy


def test_on_github_reading_stays_free_and_posting_after_it_waits(tmp_path):
    gate = trusted(tmp_path, read_tools(str(outside_data("workloads/mcp-tools-github.json"))).tools)
    assert codes(gate, "get_file_contents", "issue_read") == set()
    assert codes(gate, "add_issue_comment") == set()
    assert codes(gate, "add_issue_comment", "issue_read", "get_file_contents") == {"guardrail"}
