"""The run that a call is part of. The user's words are taken from what the host passed to it.

A graph's state will not do: middleware, tools and parent graphs all write in the user's role there.
"""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from hashlib import sha256
from itertools import takewhile
from threading import Lock
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.tracers.context import register_configure_hook
from langgraph.config import get_config
from langgraph.types import Command

from capgate_kg.adapters.failures import Failures
from capgate_kg.enforce.conversation import Conversation


class Run:
    """One run of the outermost graph, with all that it starts."""

    def __init__(self, id: UUID | None, said: Sequence[str | None], has_past: bool) -> None:
        self.id, self.said, self.has_past = id, said, has_past
        self.thread: object = None
        self.failures = Failures()
        self._conversations: dict[object, Conversation] = {}
        self._lock = Lock()

    def conversation(self, state: Any, replies: Sequence[Any] = ()) -> Conversation | None:
        """None if there is no thread, until a model's first reply gives the messages a name."""
        messages, thread = messages_in(state), get_config()["configurable"].get("thread_id")
        with self._lock:
            if None not in self._conversations:
                if self.thread is not None:
                    name, has_past = self.thread, self.has_past or any(map(_is_read, messages))
                elif (name := _name_of([*messages, *replies])) is not None:
                    has_past = self.has_past
                else:
                    return None
                self._conversations[None] = Conversation(name, self.said, has_past)
            outermost = self._conversations[None]
            if thread is None or str(thread) == str(self.thread):
                return outermost
            if thread not in self._conversations:  # A sub-agent with a memory of its own.
                has_past = any(map(_is_read, messages))
                self._conversations[thread] = Conversation(thread, (), has_past, outermost)
            return self._conversations[thread]

    def unnamed(self) -> Conversation:
        """For a graph whose messages have no ids."""
        with self._lock:
            made = Conversation(None, self.said, self.has_past)
            return self._conversations.setdefault(None, made)

    def record_failures(self) -> None:
        """Those of this graph's earlier steps, which can no longer be tried again."""
        if self.failures:
            graph, step = position()
            self.failures.record(lambda when: when[0] == graph and when[1] < step)


def current_run() -> Run:
    config = get_config()
    run = _RUNS.get(getattr(config.get("callbacks"), "parent_run_id", None))
    if run is None:  # It began before this module was imported, so its input is not known.
        run = Run(None, (), has_past=True)
        run.thread = config["configurable"].get("thread_id")
    return run


def position() -> tuple[str, int]:
    metadata = get_config()["metadata"]
    return metadata["langgraph_checkpoint_ns"].rpartition("|")[0], metadata["langgraph_step"]


def messages_in(state: Any) -> Any:
    if isinstance(state, Mapping):
        return state.get("messages", ())
    return state if isinstance(state, list) else getattr(state, "messages", ())


def _name_of(messages: Sequence[Any]) -> str | None:
    """The ids up to the first reply, which stay the same when the messages are passed back."""
    ids = []
    for message in messages:
        ids.append(getattr(message, "id", None))
        if isinstance(message, AIMessage):
            return f"run-{sha256(repr(ids).encode()).hexdigest()[:32]}" if ids[-1] else None
    return None


def _is_read(message: object) -> bool:
    """Whether it is a tool's result, or a summary that may stand for one."""
    is_summary = isinstance(message, HumanMessage) and "lc_source" in message.additional_kwargs
    return is_summary or isinstance(message, ToolMessage)


def _heard_in(given: Any) -> tuple[list[str | None], bool]:
    """The user's new words in a run's input, and whether it brings earlier turns."""
    if isinstance(given, Command):
        given = given.update and dict(given._update_as_tuples())
    if not given:
        return [], False
    given = given if isinstance(given, str | BaseMessage) else messages_in(given)
    try:
        messages = convert_to_messages(given if isinstance(given, list) else [given])
    except (ValueError, NotImplementedError, TypeError):
        return [None], False
    new = list(takewhile(lambda m: not (isinstance(m, AIMessage) or _is_read(m)), messages[::-1]))
    own = [message for message in new[::-1] if isinstance(message, HumanMessage)]
    if len(new) == len(messages):
        return [str(message.text) for message in own], False
    # One that has an id may be back from a state, where a tool or middleware put it.
    follows_a_result = len(new) == 1 and isinstance(messages[-2], ToolMessage)
    return [
        str(each.text) if each.id is None or (each is own[-1] and not follows_a_result) else None
        for each in own
    ], True


class _Listener(BaseCallbackHandler):
    run_inline = True

    def on_chain_start(self, serialized: Any, inputs: Any, **details: Any) -> None:
        id, outer = details["run_id"], _RUNS.get(details.get("parent_run_id"))
        metadata = details.get("metadata") or {}
        if "langgraph_node" in metadata:
            if outer is not None:
                _RUNS[id] = outer
            return
        said, has_past = _heard_in(inputs)
        # An earlier link of a chain may have written this input.
        _RUNS[id] = run = Run(id, said if outer is None else outer.said, has_past)
        run.thread = metadata.get("thread_id")

    def on_tool_start(self, serialized: Any, input_str: str, **details: Any) -> None:
        id = details["run_id"]
        _RUNS[id] = _RUNS.get(details.get("parent_run_id")) or Run(id, [None], has_past=False)

    def _end(self, *_: Any, **details: Any) -> None:
        if (run := _RUNS.pop(details["run_id"], None)) and run.id == details["run_id"]:
            run.failures.record()

    on_chain_end = on_chain_error = on_tool_end = on_tool_error = _end


_RUNS: dict[UUID | None, Run] = {}
_LISTENER: ContextVar[_Listener | None] = ContextVar("capgate_runs", default=_Listener())  # noqa: B039
register_configure_hook(_LISTENER, inheritable=True)
