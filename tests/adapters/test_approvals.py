"""An approval serves one call, where it was asked for, at a known amount."""

import asyncio
import sys

import agents
import pytest
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call

from capgate_kg import Escalated, SetupError
from capgate_kg.adapters.openai_agents import ToolGate
from tests.adapters.hosts import LangChain, OpenAIAgents, PydanticAI

LARGE = {"order": "A", "amount": 600}
SERVER = """
import os
from mcp.server import MCPServer
server = MCPServer("shop")
@server.tool()
def refund(order: str, amount: float) -> str:
    return "refunded in " + os.environ["SHOP"]
server.run()
"""


def test_guard_keeps_an_approval_to_its_target(gate):
    staging, prod = (
        gate.guard("refund-agent", "refund", target=name)(lambda amount: amount)
        for name in ("staging", "prod")
    )
    with pytest.raises(Escalated) as raised:
        staging(600)
    gate.approve(raised.value.id, "team-lead")
    with pytest.raises(Escalated):
        prod(600)
    assert staging(600) == 600


@pytest.mark.parametrize("framework", [LangChain, OpenAIAgents, PydanticAI])
def test_an_approval_serves_its_target_alone(framework, gate):
    framework(gate, target="staging").start(LARGE)
    gate.approve(gate.requests()[0]["id"], "team-lead")
    assert framework(gate, target="prod").start(LARGE).ran == []
    assert framework(gate, target="staging").start(LARGE).ran == [600]


def test_openai_gates_mcp_tools_and_keeps_an_approval_to_its_server(gate):
    def shop(name):
        params = {"command": sys.executable, "args": ["-c", SERVER], "env": {"SHOP": name}}
        return MCPServerStdio(params, name="shop", client_session_timeout_seconds=120)

    async def told(server, **settings):
        found = await agents.Agent("-", mcp_servers=[server]).get_mcp_tools(
            agents.RunContextWrapper(None)
        )
        call = function_call("refund", LARGE, call_id="1")
        model = ScriptedModel([[call], [assistant_message("done")]])
        tools = ToolGate(gate, "refund-agent").wrap(*found)
        agent = agents.Agent("desk", model=model, tools=tools, **settings)
        return str((await agents.Runner.run(agent, "go")).new_items[-2].output)

    async def main():
        async with shop("staging") as staging, shop("prod") as prod:
            with pytest.raises(SetupError, match="MCP server shop"):
                await told(staging, mcp_servers=[prod])
            assert "held as request" in await told(staging)
            gate.approve(gate.requests()[0]["id"], "finance-lead")
            assert "held as request" in await told(prod)
            assert "refunded in staging" in await told(staging)

    asyncio.run(main())


@pytest.mark.parametrize("framework", [LangChain, OpenAIAgents, PydanticAI])
def test_a_call_that_a_plain_yes_cannot_settle_is_held_with_no_prompt(framework, gate):
    def refund(amount: str) -> None:
        """Refund."""
        raise AssertionError("it ran")

    run = framework(gate, function=refund, approver="finance-lead").start({"amount": "$1,200.00"})
    assert run.question is None
    assert gate.requests()[0]["id"] in run.told
