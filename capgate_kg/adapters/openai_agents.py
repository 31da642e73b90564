"""The gate around function tools of the OpenAI Agents SDK, which pauses with `needs_approval`."""

import asyncio
import copy
import inspect
import json
from contextlib import suppress
from typing import Any, Unpack
from uuid import uuid4

from capgate_kg.adapters.binding import (
    AnyGate,
    Binding,
    Options,
    malformed,
    refusal,
    with_made_defaults,
    with_schema_defaults,
)
from capgate_kg.decision.request import parse_fields
from capgate_kg.enforce.arguments import as_json
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import GateError, MissingExtra, RequestError
from capgate_kg.gate import Gate

try:
    from agents import FunctionTool, RunContextWrapper, RunState, ToolApprovalItem
    from agents.function_schema import function_schema
    from agents.tool_context import ToolContext
    from pydantic import ValidationError
    from pydantic_core import to_jsonable_python
except ImportError as error:
    raise MissingExtra("openai-agents") from error

_REMEMBERED = 1000


class ToolGate:
    """Makes gated copies of function tools: `Agent(tools=tool_gate.wrap(refund, send_mail))`."""

    def __init__(self, gate: AnyGate, agent: str, **options: Unpack[Options]) -> None:
        self._binding = Binding(gate, agent, options)
        self._gated: dict[str, _Gated] = {}

    def wrap(self, *tools: FunctionTool) -> list[Any]:
        """Raises TypeError for any other kind of tool, since its calls do not pass through here."""
        copies = []
        for tool in tools:
            if not isinstance(tool, FunctionTool):
                raise TypeError(f"only function tools can be gated, not {type(tool).__name__}")
            gated = self._gated[tool.qualified_name] = _Gated(tool, self._binding)
            copies.append(gated.copy())
        return copies

    def question(self, item: ToolApprovalItem, context: Any = None) -> str | None:
        """What to show the approver. None if it is not the gate that asks."""
        outcome = self._preview(item, context)
        return outcome.question if outcome is not None and outcome.may_ask else None

    def reject(
        self,
        state: RunState[Any, Any],
        item: ToolApprovalItem,
        reason: str | None = None,
        context: Any = None,
    ) -> None:
        """`state.reject`, but recorded in the ledger, which then refuses the same call again."""
        state.reject(item, rejection_message=reason)  # First, as this must hold whatever fails.
        shown = self._preview(item, context)
        if shown is not None and shown.may_ask:
            checkpoint = self._binding.checkpoint(context)
            held = checkpoint.admit(shown.tool, shown.args)
            checkpoint.release(held)  # In case the call has just become allowed.
            words = refusal(checkpoint.reject(held.id, shown.tool, reason))
            state.reject(item, rejection_message=words)

    def _preview(self, item: ToolApprovalItem, context: Any) -> Outcome | None:
        gated = self._gated.get(item.qualified_name or "")
        return None if gated is None else gated.preview(context, item.arguments or "")


class _Gated:
    def __init__(self, tool: FunctionTool, binding: Binding) -> None:
        self._tool, self._name, self._binding = tool, tool.qualified_name, binding
        self._asked_at: dict[str, int] = {}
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
        return gated

    def preview(self, context: Any, text: str) -> Outcome:
        try:
            _, judged = self._arguments(text)
        except (ValidationError, RequestError) as error:
            return malformed(self._name, error)
        outcome = self._binding.checkpoint(context).preview(self._name, judged)
        outcome.may_ask = outcome.may_ask and self._is_steady(text, judged)
        return outcome

    async def _needs_approval(
        self, run: RunContextWrapper[Any], params: dict[str, Any], call_id: str
    ) -> bool:
        text = json.dumps(params)
        outcome = await asyncio.to_thread(self.preview, run.context, text)
        if outcome.may_ask:
            await asyncio.to_thread(self._note_question, run.context, call_id)
            return True
        own = self._tool.needs_approval
        if not callable(own):
            return own
        # The SDK's rule for a tool's own test: it decides only on what the tool will really get.
        if outcome.error is not None or self._arguments(text)[1] != params:
            return True
        answer = own(run, params, call_id)
        return bool(await answer if inspect.isawaitable(answer) else answer)

    async def _invoke(self, run: ToolContext[Any], text: str) -> Any:
        try:
            passed, judged = self._arguments(text)
        except (ValidationError, RequestError) as error:
            return refusal(malformed(self._name, error))
        checkpoint = self._binding.checkpoint(run.context)
        outcome = await asyncio.to_thread(checkpoint.admit, self._name, judged)
        if outcome.may_ask and self._was_approved(run) and self._is_steady(text, judged):
            outcome = await asyncio.to_thread(self._approve, checkpoint, outcome, run.tool_call_id)
        return await self._tool.on_invoke_tool(run, passed) if outcome else refusal(outcome)

    def _note_question(self, context: Any, call_id: str) -> None:
        """Some models repeat their call ids, so only the log after this pause is about it."""
        if isinstance(gate := self._binding.checkpoint(context).gate, Gate):
            if len(self._asked_at) >= _REMEMBERED:
                self._asked_at.clear()
            with suppress(GateError):
                self._asked_at[call_id] = gate.audit_head()["entries"]

    def _approve(self, checkpoint: Checkpoint, held: Outcome, call_id: str) -> Outcome:
        """A saved state keeps its yes for good, so the log says which calls have used theirs."""
        gate, reason = checkpoint.gate, f"tool call {call_id}"
        if isinstance(gate, Gate):
            subject: dict[str, Any] = {"agent": checkpoint.agent, "capability": self._name}
            try:
                after = self._asked_at.get(call_id)
                used = gate.audit(event="approval", after=after, limit=_REMEMBERED, **subject)
            except GateError as error:
                return Outcome(self._name, "failed", error=error)
            if any(each["reason"] == reason for each in used):
                return held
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
        return text if args.keys() == given.keys() else json.dumps(args), as_json(values)
