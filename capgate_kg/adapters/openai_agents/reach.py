"""Refusing to run an agent that can reach a tool which is not gated."""

from contextvars import ContextVar
from functools import wraps
from itertools import pairwise, takewhile
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    Handoff,
    ToolSearchTool,
)
from agents.tool import ProgrammaticToolCallingTool

from capgate_kg.adapters.openai_agents.runs import current_conversation
from capgate_kg.adapters.tool_calls import (
    Ungated,
)
from capgate_kg.enforce.conversation import Proxied
from capgate_kg.errors import SetupError

RUNNING: ContextVar[tuple[Ungated, list[SetupError]] | None] = ContextVar("tool", default=None)
"""While a gated tool runs: what its gate exempts, and the agents that it was refused."""


class Gating:
    """What a gated tool's invoker is a method of."""


def gate_of(tool: FunctionTool) -> Gating | None:
    owner = getattr(tool.on_invoke_tool, "__self__", None)
    return owner if isinstance(owner, Gating) else None


def require_gated(agent: Any, ungated: Ungated, seen: set[int]) -> None:
    """Every tool that the agent can reach, through hand-offs and agents as tools too."""
    if id(agent) in seen:
        return
    seen.add(id(agent))
    for server in agent.mcp_servers:
        if (proxy := _proxy_of(server)) is None:
            ungated.require(server.name, f"the MCP server {server.name} is not behind the proxy")
        elif (conversation := current_conversation()) and conversation.beside is None:
            conversation.beside = proxy
    for tool in agent.tools:
        name = getattr(tool, "qualified_name", tool.name)
        if name in ungated or isinstance(tool, ToolSearchTool | ProgrammaticToolCallingTool):
            continue  # These two only lead to other tools.
        if not isinstance(tool, FunctionTool) or gate_of(tool) is None:
            ungated.require(name, f"the tool {name} of {agent.name} is not wrapped by a ToolGate")
        elif tool._agent_instance is not None:
            require_gated(tool._agent_instance, ungated, seen)
    for handoff in agent.handoffs:
        name, other = getattr(handoff, "agent_name", None) or handoff.name, handoff
        if isinstance(handoff, Handoff):
            other = handoff._agent_ref and handoff._agent_ref()
        if other is None:
            ungated.require(name, f"the gate cannot see the tools behind the hand-off to {name}")
        elif name not in ungated:
            require_gated(other, ungated, seen)


def _watch_sub_agents(get_all_tools: Any) -> Any:
    """The SDK has no hook that hears of an agent which a tool's body starts."""

    @wraps(get_all_tools)
    async def watched(agent: Any, *args: Any, **kwargs: Any) -> Any:
        tools = (each for each in agent.tools if isinstance(each, FunctionTool))
        if (running := RUNNING.get()) and not any(map(gate_of, tools)):  # Else its own gate asks.
            ungated, refused = running
            try:
                require_gated(agent, ungated, set())
            except SetupError as error:
                refused.append(error)
                raise
        return await get_all_tools(agent, *args, **kwargs)

    return watched


Agent.get_all_tools = _watch_sub_agents(Agent.get_all_tools)  # type: ignore[method-assign]


def address_of(server: object) -> dict[str, Any]:
    return dict(getattr(server, "params", ()))


def _proxy_of(server: object) -> Proxied | None:
    address = address_of(server)
    words = [address.get("command", ""), *address.get("args", ())]
    if not any(
        program.removesuffix(".exe").endswith(("capgate-kg", "capgate_kg")) and command == "proxy"
        for program, command in pairwise(words)
    ):
        return None
    own = takewhile("--".__ne__, words)
    after = dict(pairwise(part for word in own for part in _option_parts(word)))
    named = after.get("--session") or (address.get("env") or {}).get("CAPGATE_SESSION") or None
    return Proxied(named, after.get("--agent"), after.get("--acting-for"))


def _option_parts(word: str) -> list[str]:
    return word.split("=", 1) if word.startswith("--") else [word]
