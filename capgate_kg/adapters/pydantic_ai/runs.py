"""The run that a call is part of: its conversation, and the calls that have yet to be recorded."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from pydantic_ai import RunContext
from pydantic_ai._run_context import get_current_run_context
from pydantic_ai.messages import (
    ModelResponse,
    RetryPromptPart,
    ToolReturn,
    ToolReturnPart,
    UserPromptPart,
)

from capgate_kg.adapters import results
from capgate_kg.adapters.failures import Failures
from capgate_kg.enforce.binding import Binding
from capgate_kg.enforce.conversation import Conversation
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.recent import Recent


class Run(NamedTuple):
    conversation: Conversation
    failures: Failures

    async def record_failures(self) -> None:
        if self.failures:
            await asyncio.shield(asyncio.to_thread(self.failures.record))


_RUNS: dict[object, Run] = {}
_HANDED_OVER = Recent[tuple[Binding, Outcome]]()


def run_of(ctx: RunContext[Any]) -> Run:
    """A run that no gate saw start, such as an ungated parent, has no words."""
    if run := _RUNS.get((ctx.conversation_id, ctx.run_id)):
        return run
    has_past = any(each.run_id != ctx.run_id for each in _responses(ctx))
    return Run(Conversation(ctx.conversation_id, (), has_past), Failures())


@asynccontextmanager
async def following(ctx: RunContext[Any]) -> AsyncIterator[Run]:
    key, outer, past = (ctx.conversation_id, ctx.run_id), get_current_run_context(), _responses(ctx)
    conversation = Conversation(
        ctx.conversation_id,
        _new_words(ctx),
        has_past=bool(past),
        within=run_of(outer).conversation if outer and outer.run_id != ctx.run_id else None,
        is_mixed=any(each.conversation_id not in (None, ctx.conversation_id) for each in past),
    )
    run = _RUNS.setdefault(key, Run(conversation, Failures()))  # Two gates may follow one run.
    try:
        yield run
    finally:
        _RUNS.pop(key, None)
        await run.record_failures()


def hand_over(ctx: RunContext[Any], call_id: str, binding: Binding, admitted: Outcome) -> None:
    """The host runs this call, and a later run brings its result."""
    if admitted.awaits_record:
        _HANDED_OVER.put((ctx.conversation_id, binding.agent, call_id), (binding, admitted))


async def record_returns(ctx: RunContext[Any], agent: str) -> None:
    for part in ctx.messages[-1].parts if ctx.messages else ():
        if isinstance(part, ToolReturnPart | RetryPromptPart) and (
            call := _HANDED_OVER.pop((ctx.conversation_id, agent, part.tool_call_id))
        ):
            failed = isinstance(part, RetryPromptPart) or part.outcome != "success"
            await call[0].record_async(call[1], part.content, failed, result_of)


def result_of(returned: Any) -> Any:
    return results.of_output(
        returned.return_value if isinstance(returned, ToolReturn) else returned
    )


def _responses(ctx: RunContext[Any]) -> list[ModelResponse]:
    return [message for message in ctx.messages if isinstance(message, ModelResponse)]


def _new_words(ctx: RunContext[Any]) -> list[str]:
    """The prompt, after any requests that the host itself put at the end of the history.

    Tools, plug-ins and summaries write user prompts too, but only during a run.
    """
    prompts = [] if ctx.prompt is None else [ctx.prompt]
    for message in reversed(ctx.messages):
        is_answer = any(isinstance(p, ToolReturnPart | RetryPromptPart) for p in message.parts)
        if isinstance(message, ModelResponse) or message.run_id is not None or is_answer:
            break
        prompts[:0] = (part.content for part in message.parts if isinstance(part, UserPromptPart))
    return list(map(_text_of, prompts))


def _text_of(prompt: str | Sequence[Any]) -> str:
    """Without attachments, which the user may not have written."""
    parts: Sequence[Any] = [prompt] if isinstance(prompt, str) else prompt
    texts = (p.content if getattr(p, "kind", None) == "text-content" else p for p in parts)
    return "\n".join(text for text in texts if isinstance(text, str))
