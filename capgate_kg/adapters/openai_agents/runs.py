"""The conversation of a run of the OpenAI Agents SDK, and how its tools' calls end.

The SDK shows a tool neither the run's session nor its input as the host gave it, and turns a tool's
error into a result. So its runner is wrapped, and each tool is heard beneath its error handling.
"""

import copy
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from hashlib import sha256
from itertools import takewhile
from threading import Lock
from typing import Any, NamedTuple

from agents import RunState
from agents.mcp.util import MCPUtil
from agents.run import AgentRunner
from agents.run_context import _ApprovalRecord

from capgate_kg.adapters import results
from capgate_kg.adapters.openai_agents.memories import Memory
from capgate_kg.enforce.binding import Binding
from capgate_kg.enforce.conversation import Conversation
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.recent import Recent
from capgate_kg.enforce.scope import in_tool

# A saved state has no room for a note, but it does keep answers about tools that nobody has.
_NOTE = "capgate-kg session"
_REMEMBERED = 10_000
_ALIKE = 100

_CURRENT: ContextVar[Conversation | None] = ContextVar("capgate_run", default=None)
_MEMORY: ContextVar[Memory | None] = ContextVar("capgate_memory", default=None)
_MCP_RESULTS: ContextVar[list[Any] | None] = ContextVar("capgate_mcp", default=None)
_CLAIMING = Lock()


class _Ending(NamedTuple):
    unclaimed: list[Conversation]
    only: Conversation | None  # If no other has ended so, any number of runs may go on from it.


_ENDED = Recent[_Ending](_REMEMBERED)  # By transcript, and by the last response's id.


def current_conversation() -> Conversation | None:
    return _CURRENT.get()


async def conversation_at_turn(run: Any, agent: Any, binding: Binding) -> Conversation | None:
    """Only now has the SDK opened its session, and put the earlier items before the input."""
    conversation, memory = _CURRENT.get(), _MEMORY.get()
    if conversation is None or memory is None or conversation.was_entered:
        return conversation
    if conversation.is_unnamed and memory.name is not None:
        conversation.rename(memory.name)
    if not conversation.is_unnamed:
        kinds = (str(item.get("type")) for item in run.turn_input if isinstance(item, Mapping))
        conversation.has_past |= any(kind.endswith(("_output", "compaction")) for kind in kinds)
    if not conversation.has_past and binding.is_read():
        conversation.has_past = await memory.has_past_at_provider(agent)
    return conversation


async def run_tool(
    invoke: Any,
    binding: Binding,
    admitted: Outcome,
    run: Any,
    text: str,
    is_paused: Callable[[], bool],
) -> Any:
    """Call a tool's `on_invoke_tool`, and record how it ends."""

    async def recorded(send: Callable[..., Awaitable[Any]], *call: Any) -> Any:
        from_server: list[Any] = []
        token = _MCP_RESULTS.set(from_server)
        try:
            output = await send(*call)
        except Exception:  # One that is cancelled or interrupted may yet have done its work.
            await binding.record_async(admitted, failed=True)
            raise
        finally:
            _MCP_RESULTS.reset(token)
        if raw := next((result for context, result in from_server if context is run), None):
            dumped = raw.model_dump(by_alias=True)
            await binding.record_async(admitted, dumped, bool(dumped["isError"]), results.of_mcp)
        elif not is_paused():
            await binding.record_async(admitted, output, read=results.of_output)
        return output

    with in_tool(admitted):
        if not admitted.awaits_record:
            return await invoke(run, text)
        if (beneath := getattr(invoke, "_invoke_tool_impl", None)) is None:
            return await recorded(invoke, run, text)
        invoke = copy.copy(invoke)
        invoke._invoke_tool_impl = lambda *call: recorded(beneath, *call)
        return await invoke(run, text)


def _conversation_of(given: Any, options: Mapping[str, Any]) -> Conversation:
    within = _CURRENT.get()
    name = Memory(options).name
    if isinstance(given, RunState):
        note = given._context and given._context._approvals.get(_NOTE)
        name = note.rejected[0] if note else name or given._conversation_id
        resumed = Conversation(name, has_past=True)
        resumed.is_unnamed = options.get("session") is None and given._conversation_id is None
        return within or resumed
    items = [{"role": "user", "content": given}] if isinstance(given, str) else list(given)
    new = list(takewhile(_is_from_the_host, items[::-1]))[::-1]
    said = [_text_of(item["content"]) for item in new if item["role"] == "user"]
    earlier, previous = items[: len(items) - len(new)], options.get("previous_response_id")
    if within and name is None and previous is None and options.get("session") is None:
        return within
    if within:  # What the provider remembers for a sub-agent cannot be seen from here.
        has_past = bool(earlier or previous or options.get("conversation_id"))
        return Conversation(name, (), has_past, within)
    if name is None and (earlier or previous) and (known := _claim(previous or _digest(earlier))):
        known.add(said)
        return known
    return Conversation(name, said, bool(earlier or previous))


def _claim(key: str) -> Conversation | None:
    """Conversations that ended alike have the same history, but no two may go on as one."""
    with _CLAIMING:
        if (ending := _ENDED.get(key)) is None:
            return None
        return ending.unclaimed.pop() if ending.unclaimed else ending.only


def _is_from_the_host(item: Any) -> bool:
    return isinstance(item, Mapping) and item.get("role") in ("user", "system", "developer")


def _text_of(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part.get("type") == "input_text")


def _digest(items: list[Any]) -> str:
    return sha256(json.dumps(items, sort_keys=True, default=str).encode()).hexdigest()


def _note_end(conversation: Conversation, result: Any) -> None:
    """So that a later run is known to go on from this one, however the host carries it over."""
    if conversation.was_entered:
        result.context_wrapper._approvals[_NOTE] = _ApprovalRecord(rejected=[conversation.name])
    if _CURRENT.get() is not None or not conversation.is_unnamed:
        return
    with suppress(Exception):  # The later run's history is then unknown.
        lists = (result.to_input_list(mode=mode) for mode in ("preserve_all", "normalized"))
        transcripts = set(map(_digest, lists))
        with _CLAIMING:
            for key in {*transcripts, result.last_response_id} - {None}:
                earlier = _ENDED.get(key)
                if earlier is None or earlier.only is conversation:
                    ending = _Ending([conversation], conversation)
                elif key in transcripts:
                    ending = _Ending([*earlier.unclaimed[-_ALIKE:], conversation], None)
                else:  # A provider that repeats its ids.
                    ending = _Ending([], None)
                _ENDED.put(key, ending)


@contextmanager
def _following(given: Any, options: Mapping[str, Any]) -> Iterator[Conversation]:
    conversation = _conversation_of(given, options)
    token, memory = _CURRENT.set(conversation), _MEMORY.set(Memory(options))
    try:
        yield conversation
    finally:
        _CURRENT.reset(token)
        _MEMORY.reset(memory)


def _follow_runs(runner: Any, mcp: Any) -> None:
    run, run_streamed, extract = runner.run, runner.run_streamed, mcp._extract_custom_data

    @wraps(run)
    async def followed(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _following(input, options) as conversation:
            result = await run(self, starting_agent, input, **options)
        _note_end(conversation, result)
        return result

    @wraps(run_streamed)
    def streamed(self: Any, starting_agent: Any, input: Any, **options: Any) -> Any:
        with _following(input, options) as conversation:
            result = run_streamed(self, starting_agent, input, **options)
        result.run_loop_task.add_done_callback(lambda _: _note_end(conversation, result))
        return result

    async def heard(**call: Any) -> Any:
        if (from_server := _MCP_RESULTS.get()) is not None:
            from_server.append((call["context"], call["result"]))
        return await extract(**call)

    runner.run, runner.run_streamed = followed, streamed
    mcp._extract_custom_data = staticmethod(heard)


_follow_runs(AgentRunner, MCPUtil)
