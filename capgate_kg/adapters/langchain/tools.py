"""Reading a LangChain tool's call: what it will get, and where it will run."""

import inspect
from collections.abc import Mapping
from copy import deepcopy
from functools import lru_cache
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt.tool_node import ToolCallRequest
from pydantic import BaseModel, create_model

from capgate_kg.adapters import results
from capgate_kg.adapters.tool_calls import server_behind, with_made_defaults, with_schema_defaults
from capgate_kg.enforce.arguments import as_json
from capgate_kg.syntax.paths import UNKNOWN


def arguments_of(
    tool: BaseTool | None, args: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """What to hand to the tool, and what it will make of that."""
    if tool is None:
        return args, as_json(args)
    schema = tool.tool_call_schema
    if tool.args_schema is None or isinstance(schema, dict):  # It gets them unvalidated.
        declared = schema if isinstance(schema, dict) else {"properties": tool.args}
        args = with_schema_defaults(args, declared)
        return args, as_json(args)
    whole = tool.get_input_schema()
    if not (issubclass(whole, BaseModel) and issubclass(schema, BaseModel)):
        raise TypeError(f"the gate cannot read {tool.name}: its schema must use pydantic 2")
    injected = frozenset(whole.model_fields.keys() - schema.model_fields.keys())
    model = _without(whole, injected)
    args = with_made_defaults(args, model)
    parsed = model.model_validate(deepcopy(args))
    return args, as_json({name: value for name, value in parsed if name not in injected})


@lru_cache(1024)
def _without(model: type[BaseModel], injected: frozenset[str]) -> type[BaseModel]:
    """`tool_call_schema` also lacks the injected arguments, but drops the tool's validators."""
    optional: dict[str, Any] = dict.fromkeys(injected, (Any, None))
    return create_model(model.__name__, __base__=model, **optional) if injected else model


def made_by_model(request: ToolCallRequest) -> list[Any]:
    """The arguments as the model gave them, before any middleware added to them."""
    state = request.state
    messages = state.get("messages") if isinstance(state, Mapping) else state
    messages = getattr(messages, "messages", messages)
    turns = messages if isinstance(messages, list) else ()
    return [call["args"] for each in turns for call in getattr(each, "tool_calls", ())]


def server_of(tool: BaseTool | None) -> str | None:
    """The name that a server gives itself does not tell staging from production."""
    mcp = (tool.metadata or {}).get("mcp") if tool else None
    call, client = getattr(tool, "coroutine", None), None
    if inspect.isfunction(call) and call.__module__ == "langchain.mcp.tools":
        client = inspect.getclosurevars(call).nonlocals.get("client")
    if client is not None:
        return server_behind(client, None)
    name = mcp.get("server", {}).get("name") if isinstance(mcp, Mapping) else None
    return name and server_behind(None, name)


def result_of(reply: ToolMessage | None) -> Any:
    """LangChain has already written the tool's value as text, or as content blocks."""
    if reply is None:
        return UNKNOWN
    if isinstance(reply.artifact, Mapping) and reply.artifact.keys() == {"structured_content"}:
        return reply.artifact["structured_content"]  # An MCP tool's.
    if isinstance(reply.content, str):
        return results.of_output(reply.content)
    is_plain_list = all(isinstance(each, str) for each in reply.content)
    return reply.content if is_plain_list else results.of_blocks(reply.content)
