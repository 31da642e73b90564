"""The gate as LangChain middleware, which pauses with LangGraph's `interrupt`."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias, Unpack

from capgate_kg.adapters.tool_calls import (
    Recent,
    SetupError,
    Ungated,
    malformed,
    refusal,
    request_of,
    server_behind,
    with_made_defaults,
    with_schema_defaults,
)
from capgate_kg.enforce.arguments import as_json
from capgate_kg.enforce.binding import Binding, Invocation, Options
from capgate_kg.enforce.checkpoint import AnyGate, Checkpoint, Values
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import MissingExtra, RequestError

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import BaseTool
    from langchain_core.tracers.context import register_configure_hook
    from langgraph.config import get_config
    from langgraph.errors import GraphInterrupt
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command, interrupt
    from pydantic import BaseModel, ValidationError, create_model
except ImportError as error:
    raise MissingExtra("langchain") from error

_Result: TypeAlias = ToolMessage | Command[Any]

_NOTE = "capgate-kg asked about"


class GateMiddleware(AgentMiddleware[Any, Any]):
    """List it last. A call that other middleware changes after it is judged raises SetupError."""

    def __init__(
        self,
        gate: AnyGate,
        agent: str,
        *,
        ungated: Collection[str] = (),
        **options: Unpack[Options],
    ) -> None:
        super().__init__()
        self._binding, self._ungated = Binding(gate, agent, options), Ungated(ungated)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        return handler(self._without_provider_tools(request))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[Any], Awaitable[Any]]
    ) -> Any:
        return await handler(self._without_provider_tools(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        attempt = _Attempt(request, self._binding.agent, self._ungated)
        outcome = self._binding.take(attempt.step, attempt.call)
        if not outcome:
            return attempt.pause_or_refuse(outcome)
        try:
            with attempt.running(outcome) as admitted:
                return attempt.ended(handler(admitted))
        finally:
            if attempt.never_ran:
                self._binding.release(outcome)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        attempt = _Attempt(request, self._binding.agent, self._ungated)
        outcome = await self._binding.take_async(attempt.step, attempt.call)
        if not outcome:
            return attempt.pause_or_refuse(outcome)
        try:
            with attempt.running(outcome) as admitted:
                return attempt.ended(await handler(admitted))
        finally:
            if attempt.never_ran:
                await self._binding.release_async(outcome)

    def _without_provider_tools(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        for tool in request.tools:
            if isinstance(tool, dict) and tool.keys().isdisjoint(_SCHEMA_KEYS):
                name = str(tool.get("name") or tool.get("type") or next(iter(tool), ""))
                if not name.startswith("tool_search"):  # It only finds tools, which are gated.
                    self._ungated.require(name, f"the gate cannot see the provider's tool {name}")
        return request


_SCHEMA_KEYS = ("function", "parameters", "input_schema", "properties")
"""A tool given as a dict with one of these is called through the agent, like any other."""


class _Unfinished(NamedTuple):
    """A call that was charged, and then failed or paused."""

    outcome: Outcome
    args: dict[str, Any]
    execution: object
    node_attempt: int
    is_paused: bool


_UNFINISHED = Recent[_Unfinished]()


class _Attempt:
    """One pass of a call through the middleware. After a pause, it starts again from the top."""

    def __init__(self, request: ToolCallRequest, agent: str, ungated: Ungated) -> None:
        self._request, self._ungated, self._pauses = request, ungated, _Pauses(request)
        self._args: dict[str, Any] = request.tool_call["args"]
        self._answer: tuple[object, str, Any] | None = None
        self._fault: Exception | None = None
        self._has_failed = True
        self.never_ran = False
        # The tool is what runs, whatever name the call gives.
        name = request.tool_call["name"] if request.tool is None else request.tool.name
        self._earlier = self._recall(agent, name)
        if self._earlier is None or self._earlier.execution is not self._execution:
            self._replay_answers(name)
        judged = None
        try:
            if self._answer is None or self._answer[0] == "approve":
                args = self._args if self._earlier is None else self._earlier.args
                self._args, judged = _arguments(request.tool, args)
        except (ValidationError, RequestError) as error:
            self._fault = error
        self.call = Invocation(request.runtime.context, name, judged, _server_of(request.tool))

    def _recall(self, agent: str, name: str) -> _Unfinished | None:
        """The earlier attempt at this very call. An id alone proves nothing: models reuse them."""
        call, runtime = self._request.tool_call, self._request.runtime
        task = runtime.execution_info
        self._key: Hashable = agent, task and task.task_id, call["id"], name, repr(call["args"])
        self._node_attempt = task.node_attempt if task else 1
        # LangGraph makes one runtime each time that it executes a call.
        self._execution = vars(runtime).setdefault("_capgate_execution", object())
        earlier = _UNFINISHED.pop(self._key)
        if earlier is not None and (
            earlier.is_paused
            or earlier.execution is self._execution
            or earlier.node_attempt < self._node_attempt
        ):
            return earlier
        return None

    def _replay_answers(self, tool: str) -> None:
        for note in self._pauses.earlier():
            answer = self._pauses.answer_to(note)
            kind = _kind(answer) if _is_for(answer, note) else None
            if kind == "edit" and (edited := _edited_args(answer, tool)) is not None:
                self._args = edited
                continue
            self._args, self._answer = note["args"], (kind, note["request"]["id"], answer)
            return

    def step(self, checkpoint: Checkpoint, tool: str, args: Values) -> Outcome:
        if self._fault is not None:
            return malformed(tool, self._fault)
        if self._earlier is not None and self.call.args is not None:
            return checkpoint.repeat(self._earlier.outcome, tool, args)
        if self._answer is None:
            return checkpoint.admit(tool, args)
        kind, shown, answer = self._answer
        if kind == "approve":
            return checkpoint.resume(shown, tool, args)
        if kind == "reject":
            return checkpoint.reject(shown, tool, answer.get("message"))
        why = f"the reviewer's answer did not approve, edit or reject request {shown}"
        return Outcome(tool, "failed", error=RequestError(why))

    def pause_or_refuse(self, outcome: Outcome) -> ToolMessage:
        if outcome.may_ask and self._answer is None and self._earlier is None:
            self._pauses.ask(self._args, outcome)
        call, tool = self._request.tool_call, self._request.tool
        schema = tool.args if tool is not None and self.call.args is not None else None
        words = refusal(outcome, _made_by_model(self._request), schema)
        return ToolMessage(words, tool_call_id=call["id"], name=call["name"], status="error")

    @contextmanager
    def running(self, outcome: Outcome) -> Iterator[ToolCallRequest]:
        """Gives the request to run, and watches what then runs."""
        request, is_paused = self._request, False
        watch = _Watch(request.tool, self._args, self._ungated)
        token = _WATCH.set(watch)
        try:
            yield request.override(tool_call={**request.tool_call, "args": deepcopy(self._args)})
        except (SetupError, asyncio.CancelledError):
            is_first = request.tool is not None and self._earlier is None
            self.never_ran = is_first and not watch.has_started
            raise
        except GraphInterrupt:
            is_paused = True
            raise
        finally:
            _WATCH.reset(token)
            if self._has_failed and not self.never_ran:
                when = self._execution, self._node_attempt, is_paused
                _UNFINISHED.put(self._key, _Unfinished(outcome, self._args, *when))

    def ended(self, result: _Result) -> _Result:
        self._has_failed = isinstance(result, ToolMessage) and result.status == "error"
        return result


class _Watch(BaseCallbackHandler):
    """Hears each tool start while an admitted call runs, and stops those that nobody judged."""

    raise_error = run_inline = True

    def __init__(self, tool: BaseTool | None, args: dict[str, Any], ungated: Ungated) -> None:
        self._admitted = tool and (tool.name, tool.description, tool._filter_injected_args(args))
        self._ungated = ungated
        self._run: object = None  # That of the admitted tool, while it lasts.
        self._has_asked_a_model = self.has_started = False

    def on_llm_start(self, *_: Any, **__: Any) -> None:
        self._has_asked_a_model = True

    on_chat_model_start = on_llm_start

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        name = serialized["name"]
        if _WATCH.get() not in (self, None):
            return  # A sub-agent's own gate has admitted it.
        if self._run is None:
            if (name, serialized["description"], details["inputs"]) != self._admitted:
                raise SetupError(
                    f"a call of {name} was changed or repeated after the gate judged it: "
                    "list GateMiddleware last"
                )
            self._run, self.has_started = details["run_id"], True
        elif self._has_asked_a_model or details["tool_call_id"] is not None:
            self._ungated.require(name, f"a sub-agent with no GateMiddleware called {name}")

    def on_tool_error(self, error: BaseException, **details: Any) -> None:
        if details["run_id"] == self._run:
            self._run = None  # Later middleware may try it again.

    def on_tool_end(self, output: Any, **details: Any) -> None:
        if details["run_id"] == self._run:
            self._run = None
            if getattr(output, "status", None) != "error":
                self._admitted = None


_WATCH: ContextVar[_Watch | None] = ContextVar("capgate_watch", default=None)
register_configure_hook(_WATCH, inheritable=True)


class _Pauses:
    """The questions asked about one call, kept in the graph's checkpoint.

    LangGraph replays answers, but not what they answered. So a note of each question goes into
    its list of answers, just ahead of the real one. No public function does that, short of a
    `task`, which would show up in the user's stream of updates.
    """

    def __init__(self, request: ToolCallRequest) -> None:
        self._request = request
        self._config = get_config()
        self._scratchpad = self._config["configurable"]["__pregel_scratchpad"]

    def earlier(self) -> list[dict[str, Any]]:
        call = self._request.tool_call["id"]
        notes = (each for each in self._scratchpad.resume if isinstance(each, dict))
        return [note for note in notes if _NOTE in note and note[_NOTE] == call]

    def answer_to(self, note: dict[str, Any]) -> Any:
        """Pauses if there is none yet. None if the answers are out of step with the questions."""
        return interrupt(note["request"]) if interrupt(None) is note else None

    def ask(self, args: dict[str, Any], outcome: Outcome) -> None:
        """Pause. This returns only if the graph could not safely resume, leaving the call held."""
        # LangGraph keeps the last answer that was given without an interrupt's id until the
        # outermost node ends, and gives it to this question too if the graph is run on with no
        # new one. Only a look that does not consume it sees it after another call has taken it.
        left_over = self._scratchpad.get_null_resume(False)
        self._scratchpad.get_null_resume(True)
        given = [left_over, *self._scratchpad.resume[-1:]]
        if any(_kind(each) == "approve" and "id" not in each for each in given):
            return
        if self._can_resume():
            note = {
                _NOTE: self._request.tool_call["id"],
                "args": args,
                "request": request_of(outcome),
                # An edit of this very call may be repeated: it only leads to the same question.
                "left_over": None if self.earlier() else left_over,
            }
            self._scratchpad.resume.append(note)
            self.answer_to(note)

    def _can_resume(self) -> bool:
        if self._config["configurable"].get("__pregel_checkpointer") is None:
            return False
        # A node that runs several calls would run the finished ones again.
        state = self._request.state
        messages = state.get("messages") if isinstance(state, Mapping) else state
        last = messages[-1] if isinstance(messages, list) and messages else None
        has_own_task = self._config["metadata"]["langgraph_path"][0] == "__pregel_push"
        return bool(has_own_task) or len(getattr(last, "tool_calls", ())) == 1


def _kind(answer: object) -> object:
    return answer.get("type") if isinstance(answer, Mapping) else None


def _is_for(answer: object, note: Mapping[str, Any]) -> bool:
    """False for what may be the answer to an earlier question. Any no is safe to follow."""
    if isinstance(answer, Mapping) and "id" in answer:
        return bool(answer["id"] == note["request"]["id"])
    return _kind(answer) == "reject" or answer != note["left_over"]


def _edited_args(answer: Mapping[str, Any], tool: str) -> dict[str, Any] | None:
    action = answer.get("edited_action")
    if not isinstance(action, Mapping) or action.get("name", tool) != tool:
        return None
    return action["args"] if isinstance(action.get("args"), dict) else None


def _arguments(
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


def _made_by_model(request: ToolCallRequest) -> list[Any]:
    """The arguments as the model gave them, before any middleware added to them."""
    state = request.state
    messages = state.get("messages") if isinstance(state, Mapping) else state
    messages = getattr(messages, "messages", messages)
    turns = messages if isinstance(messages, list) else ()
    return [call["args"] for each in turns for call in getattr(each, "tool_calls", ())]


def _server_of(tool: BaseTool | None) -> str | None:
    """The name that a server gives itself does not tell staging from production."""
    mcp = (tool.metadata or {}).get("mcp") if tool else None
    call, client = getattr(tool, "coroutine", None), None
    if inspect.isfunction(call) and call.__module__ == "langchain.mcp.tools":
        client = inspect.getclosurevars(call).nonlocals.get("client")
    if client is not None:
        return server_behind(client, None)
    name = mcp.get("server", {}).get("name") if isinstance(mcp, Mapping) else None
    return name and server_behind(None, name)
