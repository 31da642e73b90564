"""`capgate-kg mcp`, with the official client."""

import json
import os
from contextlib import ExitStack

import pytest
from mcp import Client, StdioServerParameters

from capgate_kg import Gate
from capgate_kg.adapters.mcp_server import Questions, build_server
from tests.proxy.support import POLICY
from tests.support import COMMAND, write_policy
from tests.support.service import running

pytestmark = pytest.mark.anyio


async def answer(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content
    return json.loads(result.content[0].text)


def refund(amount):
    return {"capability": "refund", "args": {"amount": amount}}


@pytest.fixture(params=["local", "remote"])
def server(request, policy):
    with ExitStack() as stack:
        source, env = ["-p", str(policy)], dict(os.environ)
        if request.param == "remote":
            service = stack.enter_context(running(policy, None))
            source, env["CAPGATE_TOKEN"] = ["--server", service.url], service.token("bot")
        arguments = [*COMMAND[1:], "mcp", *source, "--agent", "bot"]
        yield StdioServerParameters(command=COMMAND[0], args=arguments, env=env)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_an_agent_asks_about_itself_and_nothing_is_written(server, policy, mode):
    async with Client(server, mode=mode) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["authorize", "plan", "what-can", "which", "lookup"]
        assert (await answer(client, "authorize", **refund(500)))["decision"] == "allow"
        big = await answer(client, "authorize", **refund(2000.5))
        assert (big["decision"], [a["name"] for a in big["approvers"]]) == ("escalate", ["chief"])
        plan = await answer(client, "plan", steps=[refund(5), {"capability": "wipe"}])
        assert [step["decision"] for step in plan["steps"]] == ["allow", "deny"]
        for own in (
            await answer(client, "what-can"),
            await answer(client, "lookup", query="refund"),
        ):
            assert "500" in str(own)
            assert "Any-Refund" not in str(own)
    assert Gate.load(policy).audit() == []


async def test_the_hosts_facts_count_and_the_model_can_bring_none(policy):
    gate = Gate.load(policy)
    async with Client(
        build_server(Questions(lambda: gate, "bot", None, {"frozen": True}))
    ) as client:
        assert (await answer(client, "authorize", **refund(5)))["decision"] == "deny"
        for extra in ({"agent": "chief"}, {"acting_for": "chief"}, {"facts": {}}, {"at": "x"}):
            for tool, arguments in [
                ("authorize", refund(5) | extra),
                ("plan", {"steps": [refund(5) | extra]}),
                ("what-can", extra),
                ("lookup", {"query": "refund", **extra}),
            ]:
                result = await client.call_tool(tool, arguments)
                assert result.is_error
                assert "unknown key" in result.content[0].text
        for tool, arguments in [("approve", {}), ("plan", {}), ("lookup", {"query": "a", "k": 0})]:
            assert (await client.call_tool(tool, arguments)).is_error


def test_an_agent_is_shown_no_more_than_its_user_leaves_it(tmp_path):
    questions = Questions(lambda: Gate.load(write_policy(tmp_path, POLICY)), "bot", "lead")
    held = json.loads(questions.answer("what-can", {}))["capabilities"]
    statuses = {entry["capability"]: entry["status"] for entry in held}
    assert (statuses["refund"], statuses["echo"]) == ("conditional", "denied")
    hits = json.loads(questions.answer("lookup", {"query": "echo refund"}))
    assert [hit["capability"] for hit in hits] == ["refund"]
