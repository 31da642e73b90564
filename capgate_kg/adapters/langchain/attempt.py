"""One pass of a call through the gate, and what a retry or a resume keeps of it."""

import asyncio
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, NamedTuple, TypeAlias, cast

from langchain_core.messages import ToolCall, ToolMessage
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command
from pydantic import ValidationError

from capgate_kg.adapters.langchain.pauses import Pauses, edited_args, is_for, kind_of
from capgate_kg.adapters.langchain.runs import current_run, messages_in, position
from capgate_kg.adapters.langchain.tools import arguments_of, made_by_model, result_of, server_of
from capgate_kg.adapters.langchain.watch import WATCH, Watch
from capgate_kg.adapters.tool_calls import Ungated, malformed, refusal
from capgate_kg.enforce.binding import Binding, Invocation
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.gatekeeper import Values
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.recent import Recent
from capgate_kg.enforce.scope import in_tool
from capgate_kg.errors import RequestError, SetupError

Result: TypeAlias = ToolMessage | Command[Any]


class _Unfinished(NamedTuple):
    """A call that was charged, and then failed or paused."""

    outcome: Outcome
    args: dict[str, Any]
    execution: object
    node_attempt: int
    is_paused: bool


_UNFINISHED = Recent[_Unfinished]()


class Attempt:
    """One pass of a call through the middleware. After a pause, it starts again from the top."""

    def __init__(self, request: ToolCallRequest, binding: Binding, ungated: Ungated) -> None:
        self._binding, self.run = binding, current_run()
        self._request, self._ungated, self._pauses = request, ungated, Pauses(request)
        self._args: dict[str, Any] = request.tool_call["args"]
        self._answer: tuple[object, str, Any] | None = None
        self._fault: Exception | None = None
        self.has_failed = True
        self._reply: ToolMessage | None = None
        self.never_ran = False
        # The tool is what runs, whatever name the call gives.
        name = request.tool_call["name"] if request.tool is None else request.tool.name
        self._earlier = self._recall(binding.agent, name)
        if self._earlier is None or self._earlier.execution is not self._execution:
            self._replay_answers(name)
        judged = None
        try:
            if self._answer is None or self._answer[0] == "approve":
                args = self._args if self._earlier is None else self._earlier.args
                self._args, judged = arguments_of(request.tool, args)
        except (ValidationError, RequestError) as error:
            self._fault = error
        conversation = self.run.conversation(request.state) or self.run.unnamed()
        server = server_of(request.tool)
        self.call = Invocation(request.runtime.context, name, judged, server, conversation)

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
            kind = kind_of(answer) if is_for(answer, note) else None
            if kind == "edit" and (edited := edited_args(answer, tool)) is not None:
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
        words = refusal(outcome, made_by_model(self._request), schema)
        return ToolMessage(words, tool_call_id=call["id"], name=call["name"], status="error")

    @contextmanager
    def running(self, outcome: Outcome) -> Iterator[ToolCallRequest]:
        """Gives the request to run, and watches what then runs."""
        request, is_paused, may_have_run = self._request, False, False
        watch = Watch(request.tool, self._args, self._ungated)
        token = WATCH.set(watch)
        self.run.failures.withdraw(outcome)
        try:
            with in_tool(outcome):
                call = {**request.tool_call, "args": deepcopy(self._args)}
                yield request.override(tool_call=cast("ToolCall", call))
        except (SetupError, asyncio.CancelledError) as error:
            may_have_run = not isinstance(error, SetupError)
            is_first = request.tool is not None and self._earlier is None
            self.never_ran = is_first and not watch.has_started
            raise
        except ParentCommand:  # A hand-off from within the tool.
            self.has_failed = False
            raise
        except GraphInterrupt:
            is_paused = True
            raise
        finally:
            WATCH.reset(token)
            if self.has_failed and not self.never_ran:
                when = self._execution, self._node_attempt, is_paused
                _UNFINISHED.put(self._key, _Unfinished(outcome, self._args, *when))
                if outcome.awaits_record and not (is_paused or may_have_run):
                    self.run.failures.note(self._binding, outcome, self.result(), position())

    def ended(self, result: Result) -> Result:
        replies = messages_in(result.update) if isinstance(result, Command) else [result]
        for reply in replies if isinstance(replies, list) else [replies]:
            is_ours = getattr(reply, "tool_call_id", None) == self._request.tool_call["id"]
            if isinstance(reply, ToolMessage) and (is_ours or reply is result):
                self._reply = reply
        self.has_failed = self._reply is not None and self._reply.status == "error"
        return result

    def result(self) -> Any:
        return result_of(self._reply)
