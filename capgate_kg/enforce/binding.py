"""A host's settings for its calls, which may be functions, in sync and in async programs."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from threading import Lock
from typing import Any, NamedTuple, TypeAlias, TypedDict, TypeVar

from capgate_kg.enforce.arguments import result_as_json
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.conversation import Conversation, is_read
from capgate_kg.enforce.gatekeeper import AnyGate, Values
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.scope import current_scope
from capgate_kg.errors import RequestError
from capgate_kg.syntax.paths import UNKNOWN

_T = TypeVar("_T")
MaybeAwaitable: TypeAlias = _T | Awaitable[_T]
Step: TypeAlias = Callable[[Checkpoint, str, Values], Outcome]
_Name: TypeAlias = str | Callable[[Any], MaybeAwaitable[str]] | None

_NAMES = ("acting_for", "approver", "target", "session")
_SECONDS_TO_UNDO = 2


class Options(TypedDict, total=False):
    """A function here gets the run's context: the object that the host passed to the framework."""

    approver: _Name
    acting_for: _Name
    target: _Name
    session: _Name
    facts: Values | Callable[[Any, str, Values], MaybeAwaitable[Values | None]] | None
    amount: str | None


class Invocation(NamedTuple):
    """One call of a tool. With no `args`, no facts are fetched."""

    context: Any
    tool: str
    args: Values | None = None
    server: str | None = None
    conversation: Conversation | None = None
    will_record: bool = True


class Binding:
    """Takes each step at a checkpoint made for the call. Like a step, it raises no `Exception`."""

    def __init__(self, gate: AnyGate, agent: str, options: Options) -> None:
        if unknown := options.keys() - Options.__annotations__.keys():
            known = ", ".join(Options.__annotations__)
            raise TypeError(f"unknown option {min(unknown)!r}: the options are {known}")
        self.agent = agent
        self._gate, self._plain = gate, Checkpoint(gate, agent)
        self.release = self._plain.release
        self._options: dict[str, Any] = {**options}

    def take(self, step: Step, call: Invocation) -> Outcome:
        try:
            names = {option: finished(self._name(option, call)) for option in _NAMES}
            checkpoint = self._checkpoint(call, names, finished(self._facts(call)))
            return step(checkpoint, call.tool, call.args or {})
        except Exception as error:  # noqa: BLE001 - Whatever failed, the call must not run.
            return Outcome(call.tool, "failed", error=error)

    async def take_async(self, step: Step, call: Invocation) -> Outcome:
        """The ledger is used in a thread. If this is cancelled, nothing stays charged."""
        try:
            names = {option: await _awaited(self._name(option, call)) for option in _NAMES}
            facts = self._options.get("facts")
            if callable(facts):
                facts = await _awaited(await asyncio.to_thread(self._facts, call))
            return await self._in_thread(
                lambda: step(self._checkpoint(call, names, facts), call.tool, call.args or {})
            )
        except Exception as error:  # noqa: BLE001
            return Outcome(call.tool, "failed", error=error)

    def is_read(self) -> bool:
        """Whether a rule may read sessions. If the gate cannot say, one may."""
        with suppress(Exception):
            return is_read(self._plain.gate)
        return True

    def hear(self, context: Any, conversation: Conversation | None) -> None:
        """Pass on the user's words, as a turn may make no call. On failure, a call tries again."""
        with suppress(Exception):
            if conversation is not None and is_read(self._plain.gate):
                call = Invocation(context, "", conversation=conversation)
                self._checkpoint(call, {"session": finished(self._name("session", call))}, None)

    async def hear_async(self, context: Any, conversation: Conversation | None) -> None:
        with suppress(Exception):
            if conversation is not None and is_read(self._plain.gate):
                call = Invocation(context, "", conversation=conversation)
                names = {"session": await _awaited(self._name("session", call))}
                await asyncio.to_thread(self._checkpoint, call, names, None)

    def record(
        self,
        admitted: Outcome,
        result: Any = UNKNOWN,
        failed: bool = False,
        read: Callable[[Any], Any] = lambda result: result,
    ) -> None:
        """Say how a call ended, if a rule reads that. Only then does `read` get the result."""
        if admitted.awaits_record:
            self._plain.record(admitted, result_as_json(read(result)), failed=failed)

    async def record_async(
        self,
        admitted: Outcome,
        result: Any = UNKNOWN,
        failed: bool = False,
        read: Callable[[Any], Any] = lambda result: result,
    ) -> None:
        """Goes on even if the task is cancelled."""
        if admitted.awaits_record:
            copy = result_as_json(read(result))  # Now, before another task can change it.
            await asyncio.shield(_start(lambda: self._plain.record(admitted, copy, failed=failed)))

    async def release_async(self, admitted: Outcome) -> bool:
        """Goes on even if the task is cancelled again."""
        return await asyncio.shield(_start(lambda: self.release(admitted)))

    async def _in_thread(self, step: Callable[[], Outcome]) -> Outcome:
        # A thread cannot be cancelled. Of it and the task, the second to finish undoes the step.
        first_to_finish, taken = Lock(), []

        def work() -> Outcome:
            taken.append(outcome := step())
            if not first_to_finish.acquire(blocking=False):
                self.release(outcome)
            return outcome

        working: asyncio.Future[Any] = _start(work)
        try:
            return await asyncio.shield(working)  # type: ignore[no-any-return]
        except asyncio.CancelledError:
            if not first_to_finish.acquire(blocking=False):
                working = _start(lambda: self.release(taken[0]))
            await asyncio.wait([working], timeout=_SECONDS_TO_UNDO)
            raise

    def _name(self, option: str, call: Invocation) -> Any:
        name = self._options.get(option)
        return name(call.context) if callable(name) else name

    def _facts(self, call: Invocation) -> Any:
        facts = self._options.get("facts")
        if not callable(facts):
            return facts
        return None if call.args is None else facts(call.context, call.tool, call.args)

    def _checkpoint(self, call: Invocation, names: dict[str, Any], facts: Any) -> Checkpoint:
        for option, name in names.items():
            if name is None and self._options.get(option) is not None:
                raise RequestError(f"{option} gave None, not a name")
        if call.server is not None:
            names["target"] = " ".join(filter(None, (names["target"], call.server)))
        if names["session"] is None:
            names["session"] = current_scope().session
        if call.conversation is not None:
            names["session"] = call.conversation.enter(self._plain.gate, names["session"])
        names |= {"amount": self._options.get("amount"), "will_record": call.will_record}
        return Checkpoint(self._gate, self.agent, facts=facts, **names)


def finished(value: Any) -> Any:
    """An awaitable gets a loop and a thread of its own, since this thread's loop may be running."""
    if not inspect.isawaitable(value):
        return value
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(copy_context().run, lambda: asyncio.run(_awaited(value))).result()


async def _awaited(value: MaybeAwaitable[_T]) -> _T:
    return await value if inspect.isawaitable(value) else value


def _start(work: Callable[[], _T]) -> "asyncio.Future[_T]":
    return asyncio.get_running_loop().run_in_executor(None, copy_context().run, work)
