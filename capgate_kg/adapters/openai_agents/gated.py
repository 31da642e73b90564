"""One gated tool: when it pauses, and whether each of its calls runs."""

import copy
import inspect
import json
from functools import partial
from typing import TYPE_CHECKING, Any, cast
from uuid import uuid4

import agents.agent_tool_state as nested_runs
from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
)
from agents.function_schema import function_schema
from agents.tool import _DEFAULT_FAILURE_HANDLED_ATTR
from agents.tool_context import ToolContext
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from capgate_kg.adapters.openai_agents.reach import RUNNING, Gating, address_of, require_gated
from capgate_kg.adapters.openai_agents.runs import (
    conversation_at_turn,
    current_conversation,
    run_tool,
)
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
from capgate_kg.enforce.binding import Binding, Invocation
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.gatekeeper import Values
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.recent import Recent
from capgate_kg.errors import RequestError, SetupError

if TYPE_CHECKING:
    from capgate_kg.gate import Gate

_LOG_PAGE = 1000


class Gated(Gating):
    def __init__(self, tool: FunctionTool, binding: Binding, ungated: Ungated) -> None:
        self._tool, self._name = tool, tool.qualified_name
        self._binding, self._ungated = binding, ungated
        self._asked_at = Recent[int]()
        self._server = None
        if server := cast("Any", tool._mcp_server_ref and tool._mcp_server_ref()):
            self._server = server_named(server.name, address_of(server))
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
            require_gated(agent, self._ungated, set())
        conversation = await conversation_at_turn(run, agent, self._binding)
        await self._binding.hear_async(run.context, conversation)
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
        token = RUNNING.set(None if self._tool._is_agent_tool else (self._ungated, refused))
        try:
            invoke, is_paused = self._tool.on_invoke_tool, partial(self._resumes_an_agent, run)
            result = await run_tool(invoke, self._binding, outcome, run, passed, is_paused)
        finally:
            RUNNING.reset(token)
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
