"""The gate around function tools of the OpenAI Agents SDK, which pauses with `needs_approval`."""

import copy
import inspect
import json
from collections.abc import Collection
from contextvars import ContextVar
from functools import partial, wraps
from itertools import pairwise, takewhile
from typing import TYPE_CHECKING, Any, Unpack, cast
from uuid import uuid4

from capgate_kg.adapters.tool_calls import (
    Ungated,
    malformed,
    refusal,
    server_named,
    with_made_defaults,
    with_schema_defaults,
)
from capgate_kg.decision.request import parse_fields
from capgate_kg.enforce.arguments import as_json
from capgate_kg.enforce.binding import Binding, Invocation, Options, finished
from capgate_kg.enforce.checkpoint import AnyGate, Checkpoint, Values
from capgate_kg.enforce.conversation import Proxied
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.recent import Recent
from capgate_kg.errors import MissingExtra, RequestError, SetupError

if TYPE_CHECKING:
    from capgate_kg.gate import Gate

try:
    import agents.agent_tool_state as nested_runs
    from agents import (
        Agent,
        FunctionTool,
        Handoff,
        RunContextWrapper,
        RunState,
        ToolApprovalItem,
        ToolSearchTool,
    )
    from agents.function_schema import function_schema
    from agents.tool import _DEFAULT_FAILURE_HANDLED_ATTR, ProgrammaticToolCallingTool
    from agents.tool_context import ToolContext
    from pydantic import ValidationError
    from pydantic_core import to_jsonable_python

    from capgate_kg.adapters.openai_runs import conversation_at_turn, current_conversation, run_tool
except ImportError as error:
    raise MissingExtra("openai-agents") from error

_LOG_PAGE = 1000
_RUNNING: ContextVar[tuple[Ungated, list[SetupError]] | None] = ContextVar("tool", default=None)
"""While a gated tool runs: what its gate exempts, and the agents that it was refused."""


class ToolGate:
    """Makes gated copies of function tools: `Agent(tools=tool_gate.wrap(refund, send_mail))`.

    A run raises SetupError if an agent with such a tool can reach any tool that is not gated.
    """

    def __init__(
        self,
        gate: AnyGate,
        agent: str,
        *,
        ungated: Collection[str] = (),
        **options: Unpack[Options],
    ) -> None:
        self._binding, self._ungated = Binding(gate, agent, options), Ungated(ungated)

    def wrap(self, *tools: Any) -> list[Any]:
        """Raises TypeError for any other kind of tool, since its calls do not pass through here."""
        for tool in tools:
            if not isinstance(tool, FunctionTool):
                raise SetupError(f"only function tools can be gated, not {type(tool).__name__}")
        return [_Gated(tool, self._binding, self._ungated).copy() for tool in tools]

    def question(self, item: ToolApprovalItem, context: Any = None) -> str | None:
        """What to show the approver. None if it is not the gate that asks."""
        return cast("str | None", finished(self.question_async(item, context)))

    async def question_async(self, item: ToolApprovalItem, context: Any = None) -> str | None:
        if (gated := _asker(item)) is None:
            return None
        outcome = await gated.preview(context, item.arguments or "")
        return outcome.question if outcome.may_ask else None

    def reject(
        self,
        state: RunState[Any, Any],
        item: ToolApprovalItem,
        reason: str | None = None,
        context: Any = None,
    ) -> None:
        """`state.reject`, but recorded in the ledger, which then refuses the same call again."""
        finished(self.reject_async(state, item, reason, context))

    async def reject_async(
        self,
        state: RunState[Any, Any],
        item: ToolApprovalItem,
        reason: str | None = None,
        context: Any = None,
    ) -> None:
        state.reject(item, rejection_message=reason)  # First, as this must hold whatever fails.
        gated, text = _asker(item), item.arguments or ""
        if gated is not None and (await gated.preview(context, text)).may_ask:
            state.reject(item, rejection_message=await gated.reject(context, text, reason))


def _asker(item: ToolApprovalItem) -> "_Gated | None":
    tools = (each for each in item.agent.tools if isinstance(each, FunctionTool))
    named = [each for each in tools if each.qualified_name == item.qualified_name]
    return _gate_of(named[-1]) if named else None  # Of two with one name, the SDK calls the last.


def _gate_of(tool: FunctionTool) -> "_Gated | None":
    owner = getattr(tool.on_invoke_tool, "__self__", None)
    return owner if isinstance(owner, _Gated) else None


def _require_gated(agent: Any, ungated: Ungated, seen: set[int]) -> None:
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
        if not isinstance(tool, FunctionTool) or _gate_of(tool) is None:
            ungated.require(name, f"the tool {name} of {agent.name} is not wrapped by a ToolGate")
        elif tool._agent_instance is not None:
            _require_gated(tool._agent_instance, ungated, seen)
    for handoff in agent.handoffs:
        name, other = getattr(handoff, "agent_name", None) or handoff.name, handoff
        if isinstance(handoff, Handoff):
            other = handoff._agent_ref and handoff._agent_ref()
        if other is None:
            ungated.require(name, f"the gate cannot see the tools behind the hand-off to {name}")
        elif name not in ungated:
            _require_gated(other, ungated, seen)


def _watch_sub_agents(get_all_tools: Any) -> Any:
    """The SDK has no hook that hears of an agent which a tool's body starts."""

    @wraps(get_all_tools)
    async def watched(agent: Any, *args: Any, **kwargs: Any) -> Any:
        tools = (each for each in agent.tools if isinstance(each, FunctionTool))
        if (running := _RUNNING.get()) and not any(map(_gate_of, tools)):  # Else its own gate asks.
            ungated, refused = running
            try:
                _require_gated(agent, ungated, set())
            except SetupError as error:
                refused.append(error)
                raise
        return await get_all_tools(agent, *args, **kwargs)

    return watched


Agent.get_all_tools = _watch_sub_agents(Agent.get_all_tools)  # type: ignore[method-assign]


def _address(server: object) -> dict[str, Any]:
    return dict(getattr(server, "params", ()))


def _proxy_of(server: object) -> Proxied | None:
    address = _address(server)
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


class _Gated:
    def __init__(self, tool: FunctionTool, binding: Binding, ungated: Ungated) -> None:
        self._tool, self._name = tool, tool.qualified_name
        self._binding, self._ungated = binding, ungated
        self._asked_at = Recent[int]()
        self._server = None
        if server := cast("Any", tool._mcp_server_ref and tool._mcp_server_ref()):
            self._server = server_named(server.name, _address(server))
        self._model: Any = None
        if (function := getattr(tool, "__wrapped__", None)) is not None:
            self._model = function_schema(
                function, name_override="Arguments", strict_json_schema=False
            ).params_pydantic_model

    def copy(self) -> FunctionTool:
        # With its own invoker, the SDK would pause for any call that leaves out a default. And
        # a guardrail is no place to admit: it can run before the approval as well as after it.
        gated = copy.copy(self._tool)
        gated.on_invoke_tool, gated.needs_approval = self._invoke, self._needs_approval
        gated.is_enabled = self._is_enabled
        return gated

    async def preview(self, context: Any, text: str) -> Outcome:
        try:
            _, judged = self._arguments(text)
        except (ValidationError, RequestError) as error:
            return malformed(self._name, error)
        outcome = await self._binding.take_async(Checkpoint.preview, self._call(context, judged))
        outcome.may_ask = outcome.may_ask and self._is_steady(text, judged)
        return outcome

    async def reject(self, context: Any, text: str, reason: str | None) -> str:
        def step(checkpoint: Checkpoint, tool: str, args: Values) -> Outcome:
            held = checkpoint.admit(tool, args)
            checkpoint.release(held)  # In case the call has just become allowed.
            return checkpoint.reject(held.id, tool, reason)

        call = self._call(context, self._arguments(text)[1])
        return refusal(await self._binding.take_async(step, call))

    def _call(self, context: Any, judged: Values | None = None) -> Invocation:
        return Invocation(context, self._name, judged, self._server, current_conversation())

    async def _is_enabled(self, run: RunContextWrapper[Any], agent: Any) -> bool:
        """The SDK asks this before each turn, so it sees tools that were added during the run."""
        if isinstance(agent, Agent):
            _require_gated(agent, self._ungated, set())
        await self._binding.hear_async(run.context, conversation_at_turn(run))
        return await _own_answer(self._tool.is_enabled, run, agent)

    async def _needs_approval(
        self, run: RunContextWrapper[Any], params: dict[str, Any], call_id: str
    ) -> bool:
        text = json.dumps(params)
        outcome = await self.preview(run.context, text)
        if outcome.may_ask and not self._has_paused_agent(run, call_id):
            note = partial(self._note_question, call_id, outcome)
            await self._binding.take_async(note, self._call(run.context))
            return True
        own = self._tool.needs_approval
        # The SDK's rule for a tool's own test: it decides only on what the tool will really get.
        if callable(own) and (outcome.error is not None or self._arguments(text)[1] != params):
            return True
        return await _own_answer(own, run, params, call_id)

    async def _invoke(self, run: ToolContext[Any], text: str) -> Any:
        try:
            passed, judged = self._arguments(text)
        except (ValidationError, RequestError) as error:
            return self._refuse(run, malformed(self._name, error))
        call = self._call(run.context, judged)
        if self._resumes_an_agent(run):  # It was charged, and approved, when that agent started.
            outcome = await self._binding.take_async(Checkpoint.preview, call)
            may_run = outcome.verdict != "deny"
        else:
            has_yes = self._was_approved(run) and self._is_steady(text, judged)
            step = partial(self._approve, run.tool_call_id) if has_yes else Checkpoint.admit
            outcome = await self._binding.take_async(step, call)
            may_run = bool(outcome)
        if not may_run:
            return self._refuse(run, outcome, json.loads(text or "{}"))
        refused: list[SetupError] = []
        # What `as_tool` can reach was checked before the turn.
        token = _RUNNING.set(None if self._tool._is_agent_tool else (self._ungated, refused))
        try:
            invoke, is_paused = self._tool.on_invoke_tool, partial(self._resumes_an_agent, run)
            result = await run_tool(invoke, self._binding, outcome, run, passed, is_paused)
        finally:
            _RUNNING.reset(token)
        if refused:  # The SDK has turned it into words for the model.
            raise refused[0]
        return result

    def _refuse(self, run: ToolContext[Any], outcome: Outcome, given: object = None) -> str:
        # The SDK's mark on its own error messages, which need not fit the tool's `output_type`.
        setattr(run, _DEFAULT_FAILURE_HANDLED_ATTR, True)
        return refusal(outcome, given, self._tool.params_json_schema)

    def _resumes_an_agent(self, run: ToolContext[Any]) -> bool:
        """True where `as_tool` will go on with a paused run, and start no new one."""
        if not self._tool._is_agent_tool or run.tool_call is None:
            return False
        scope = nested_runs.get_agent_tool_state_scope(run)
        paused = nested_runs.peek_agent_tool_run_result(run.tool_call, scope_id=scope)
        return nested_runs.has_pending_agent_tool_run(paused)

    def _has_paused_agent(self, run: RunContextWrapper[Any], call_id: str) -> bool:
        """As near to `_resumes_an_agent` as an id allows. A wrong yes only holds the call."""
        call = nested_runs.get_agent_tool_state_scope(run), call_id, self._tool.name
        paused = list(nested_runs._agent_tool_run_results_by_signature)
        return any((scope, *signature[:2]) == call for scope, signature in paused)

    def _note_question(
        self, call_id: str, asked: Outcome, checkpoint: Checkpoint, *_: object
    ) -> Outcome:
        """Some models repeat their call ids, so only the log after this pause is about it."""
        self._asked_at.put(call_id, cast("Gate", checkpoint.gate).audit_head()["entries"])
        return asked

    def _approve(self, call_id: str, checkpoint: Checkpoint, tool: str, args: Values) -> Outcome:
        """A saved state keeps its yes for good, so the log says which calls have used theirs."""
        held, reason = checkpoint.admit(tool, args), f"tool call {call_id}"
        if not held.may_ask:
            return held
        subject: dict[str, Any] = {"agent": checkpoint.agent, "capability": tool}
        log = partial(cast("Gate", checkpoint.gate).audit, event="approval", **subject)
        after = self._asked_at.get(call_id)
        while approvals := log(after=after, limit=_LOG_PAGE, newest_first=False):
            if any(each["reason"] == reason for each in approvals):
                return held
            after = approvals[-1]["seq"]
        return checkpoint.approve(held, reason)

    def _is_steady(self, text: str, judged: dict[str, Any]) -> bool:
        """False where a default is made anew each time: no pause could show what will run."""
        return self._arguments(text)[1] == judged

    def _was_approved(self, run: ToolContext[Any]) -> bool:
        """The SDK ties a yes to the call's arguments. But `always_approve` says yes to any call."""
        return bool(run.is_tool_approved(self._name, run.tool_call_id)) and not (
            run.is_tool_approved(self._name, str(uuid4()))
        )

    def _arguments(self, text: str) -> tuple[str, dict[str, Any]]:
        """What to hand to the tool, and what it will make of that."""
        if not isinstance(parse_fields(text or "{}"), dict):  # This refuses duplicate keys.
            raise RequestError("the arguments must be a JSON object")
        given = json.loads(text or "{}")
        if self._model is None:
            args = values = with_schema_defaults(given, self._tool.params_json_schema)
        else:
            args = to_jsonable_python(with_made_defaults(given, self._model))
            values = vars(self._model(**copy.deepcopy(args)))
        return text if args == given else json.dumps(args), as_json(values)


async def _own_answer(own: Any, *question: Any) -> bool:
    """What a tool's setting says, which may be a value, a function or an `async def`."""
    answer = own(*question) if callable(own) else own
    return bool(await answer if inspect.isawaitable(answer) else answer)
