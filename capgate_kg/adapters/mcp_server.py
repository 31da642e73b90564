"""An MCP server through which one agent asks about its own authority. It writes nothing."""

import sys
from collections.abc import Callable, Mapping
from typing import Any

from capgate_kg.decision.findings import report_for_agent
from capgate_kg.decision.request import checked_fields
from capgate_kg.decision.steps import MAX_STEPS
from capgate_kg.enforce.checkpoint import Facts
from capgate_kg.errors import GateError, MissingExtra, RequestError
from capgate_kg.gate import Gate
from capgate_kg.gate.remote import RemoteGate
from capgate_kg.gate.remote.facts import FACTS_ARE_PER_CALL
from capgate_kg.syntax import json_text
from capgate_kg.text import printable, quoted
from capgate_kg.version import VERSION

try:
    import anyio
    from mcp import types
    from mcp.server import Server
    from mcp.server.stdio import stdio_server
except ImportError as error:
    raise MissingExtra("mcp") from error

MAX_HITS = 20
MAX_KEYS = 1000


def _object(properties: dict[str, Any], *required: str) -> dict[str, Any]:
    closed = {"required": list(required), "additionalProperties": False}
    return {"type": "object", "properties": properties, **closed}


_CALL = _object(
    {
        "capability": {"type": "string", "description": "The name of the tool or action."},
        "args": {"type": "object", "description": "The arguments that you would pass to it."},
        "amount": {"type": "number", "description": "How much, if the arguments do not say."},
        "unit": {"type": "string", "description": "The amount's unit, such as USD."},
    },
    "capability",
)
_TOOLS = {
    "authorize": (
        "Ask whether you may make one call. The decision is allow, escalate (a human must "
        "approve; they are listed) or deny. Asking runs nothing and reserves nothing.",
        _CALL,
    ),
    "plan": (
        "Ask about several calls in order, each judged as if those before it had run. "
        "Use it before work that must not stop halfway.",
        _object({"steps": {"type": "array", "items": _CALL, "maxItems": MAX_STEPS}}, "steps"),
    ),
    "what-can": (
        "List your own capabilities with their limits, and the rules that bind you.",
        _object({}),
    ),
    "which": (
        "List the things, such as services or documents, that you may make a call on: the values "
        "that the argument which names one can take.",
        _object(
            {
                "capability": _CALL["properties"]["capability"],
                "args": {"type": "object", "description": "The call's other arguments."},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_KEYS, "default": 100},
            },
            "capability",
        ),
    ),
    "lookup": (
        "Find those of your capabilities that bear on a task, described in plain words. "
        "If it names a thing, such as a service, you get the verdict on that call.",
        _object(
            {
                "query": {"type": "string", "description": "The task."},
                "k": {"type": "integer", "minimum": 1, "maximum": MAX_HITS, "default": 5},
            },
            "query",
        ),
    ),
}


class Questions:
    """Who is asking, for whom and with what facts is fixed here, out of the model's reach."""

    def __init__(
        self,
        gate: Callable[[], Gate | RemoteGate],
        agent: str,
        acting_for: str | None = None,
        facts: Facts = None,
        session: str | None = None,
    ) -> None:
        """With no `session`, questions are about the one that this agent's proxies share."""
        self._session = session
        self._gate = gate
        self._agent = agent
        self._acting_for = acting_for
        self._host = {"agent": agent, "acting_for": acting_for}
        self._facts = facts

    def answer(self, tool: str, arguments: Mapping[str, Any]) -> str:
        """JSON text. Raises RequestError for a bad question."""
        if tool not in _TOOLS:
            raise RequestError(f"there is no tool {quoted(tool)}: there are {', '.join(_TOOLS)}")
        gate = self._gate()
        if tool == "authorize":
            decision: Any = gate.authorize(**self._request(arguments), session=self._in(gate))
            return json_text.dumps(report_for_agent(gate.report(decision)))
        given = checked_fields(arguments, tuple(_TOOLS[tool][1]["properties"]))
        if tool == "what-can":
            return json_text.dumps(gate.what_can(self._agent, acting_for=self._acting_for))
        if tool == "which":
            return json_text.dumps(self._which(gate, **given))
        if tool == "plan":
            if not isinstance(steps := given.get("steps"), list):
                raise RequestError("steps must be a list of calls")
            plan = gate.plan(list(map(self._request, steps)), session=self._in(gate))
            return json_text.dumps(report_for_agent(plan))
        query, k = given.get("query"), given.get("k", 5)
        if not (isinstance(query, str) and type(k) is int and 0 < k <= MAX_HITS):
            raise RequestError(f"query must be text, and k a whole number from 1 to {MAX_HITS}")
        return json_text.dumps(self._lookup(gate, query, k))

    def _lookup(self, gate: Gate | RemoteGate, query: str, k: int) -> object:
        if (user := self._acting_for) is None:
            return gate.lookup(query, self._agent, k)
        held = gate.what_can(self._agent, acting_for=user)["capabilities"]
        usable = {entry["iri"] for entry in held if entry["status"] != "denied"}
        hits = gate.lookup(
            query, self._agent, min(k + len(held) - len(usable), 100), acting_for=user
        )
        return [hit for hit in hits if hit["iris"][0] in usable][:k]

    def _which(self, gate: Gate | RemoteGate, limit: object = 100, **call: Any) -> object:
        if type(limit) is not int or not 0 < limit <= MAX_KEYS:
            raise RequestError(f"limit must be a whole number from 1 to {MAX_KEYS:,}")
        if callable(self._facts):
            raise RequestError(FACTS_ARE_PER_CALL)
        keys = [each["key"] for each in gate.which(**self._request(call))]
        return {"keys": keys[:limit], "more": len(keys[limit:])}

    def _in(self, gate: Gate | RemoteGate) -> str | None:
        is_unread = isinstance(gate, Gate) and not gate.engine.reads_history
        if self._session is not None or is_unread or not gate.takes_sessions():
            return self._session
        return gate.shared_session(self._agent, self._acting_for)

    def _request(self, call: object) -> dict[str, Any]:
        fields, facts = checked_fields(call, tuple(_CALL["properties"])), self._facts
        if callable(facts):
            facts = facts(fields["capability"], fields.get("args") or {})
        return {**fields, **self._host, "facts": facts}


def build_server(questions: Questions) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        hints = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
        return types.ListToolsResult(
            tools=[
                types.Tool(name=name, description=words, input_schema=schema, annotations=hints)
                for name, (words, schema) in _TOOLS.items()
            ]
        )

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            text = await anyio.to_thread.run_sync(questions.answer, call.name, call.arguments or {})
        except RequestError as error:
            return _result(str(error), is_error=True)
        except GateError as error:
            print(f"capgate-kg: {printable(str(error))}", file=sys.stderr)
            return _result(f"The gate could not answer ({type(error).__name__}).", is_error=True)
        return _result(text, is_error=False)

    return Server("capgate-kg", version=VERSION, on_list_tools=list_tools, on_call_tool=call_tool)


def serve(questions: Questions) -> None:
    """Answer on stdin and stdout until the client leaves."""
    server = build_server(questions)

    async def run() -> None:
        async with stdio_server() as (reader, writer):
            await server.run(reader, writer, server.create_initialization_options())

    anyio.run(run)


def _result(text: str, is_error: bool) -> types.CallToolResult:
    return types.CallToolResult(content=[types.TextContent(text=text)], is_error=is_error)
