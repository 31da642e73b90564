"""The gate as LangChain middleware, which pauses with LangGraph's `interrupt`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from copy import deepcopy
from functools import lru_cache
from typing import Any, TypeAlias, Unpack

from capgate_kg.adapters.binding import (
    AnyGate,
    Binding,
    Options,
    malformed,
    refusal,
    request_of,
    with_made_defaults,
    with_schema_defaults,
)
from capgate_kg.enforce.arguments import as_json
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import MissingExtra, RequestError

try:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import BaseTool
    from langgraph.config import get_config
    from langgraph.prebuilt.tool_node import ToolCallRequest
    from langgraph.types import Command, interrupt
    from pydantic import BaseModel, ValidationError, create_model
except ImportError as error:
    raise MissingExtra("langchain") from error

_Result: TypeAlias = ToolMessage | Command[Any]

_NOTE = "capgate-kg asked about"


class GateMiddleware(AgentMiddleware[Any, Any]):
    """List it last, so that no other middleware changes a call after it is judged."""

    def __init__(self, gate: AnyGate, agent: str, **options: Unpack[Options]) -> None:
        super().__init__()
        self._binding = Binding(gate, agent, options)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        settled = self._settle(request)
        return settled if isinstance(settled, ToolMessage) else handler(settled)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        settled = await asyncio.to_thread(self._settle, request)
        return settled if isinstance(settled, ToolMessage) else await handler(settled)

    def _settle(self, request: ToolCallRequest) -> ToolCallRequest | ToolMessage:
        """The call to run, or its refusal. After a pause, this starts again from the top."""
        call, pauses = request.tool_call, _Pauses(request)
        tool, args, approved = call["name"], call["args"], None
        checkpoint = self._binding.checkpoint(request.runtime.context)
        for note in pauses.earlier():
            answer, shown = pauses.answer_to(note), note["request"]["id"]
            kind = _kind(answer) if _is_for(answer, note) else None
            if kind == "approve":
                args, approved = note["args"], shown
            elif kind == "edit" and (edited := _edited_args(answer, tool)) is not None:
                args = edited
            elif kind == "reject":
                return _error(request, checkpoint.reject(shown, tool, answer.get("message")))
            else:
                why = f"the reviewer's answer did not approve, edit or reject request {shown}"
                return _error(request, Outcome(tool, "failed", error=RequestError(why)))
        try:
            args, judged = _arguments(request.tool, args)
        except (ValidationError, RequestError) as error:
            return _error(request, malformed(tool, error))
        if approved is not None:
            outcome = checkpoint.resume(approved, tool, judged)
        elif (outcome := checkpoint.admit(tool, judged)).may_ask:
            pauses.ask(args, outcome)
        if not outcome:
            return _error(request, outcome)
        return request.override(tool_call={**call, "args": args})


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


def _error(request: ToolCallRequest, outcome: Outcome) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(refusal(outcome), tool_call_id=call["id"], name=call["name"], status="error")
