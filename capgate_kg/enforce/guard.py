"""One guarded function, and a wrapper of the same kind as that function."""

import inspect
from collections.abc import AsyncGenerator, Callable, Collection, Generator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial, wraps
from typing import Any, ParamSpec, Protocol, TypeAlias, TypeVar

from capgate_kg.enforce.arguments import Parameters, result_as_json
from capgate_kg.enforce.binding import Binding, Invocation, MaybeAwaitable, Options
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.gatekeeper import Gatekeeper, Values
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.scope import in_tool
from capgate_kg.errors import RequestError
from capgate_kg.syntax.paths import UNKNOWN

_MAX_ITEMS = 10_000
_P = ParamSpec("_P")
_R = TypeVar("_R")
_Name: TypeAlias = str | Callable[[], MaybeAwaitable[str]] | None


class Refused(Exception):
    """A guarded function did not run. The message is fit to show to a model.

    `decision` is the gate's answer, and `id` names it in the ledger. This is no `GateError`,
    which means that there was no answer.
    """

    def __init__(
        self,
        message: str,
        decision: Any = None,
        id: str | None = None,
        approvers: Sequence[str] = (),
    ) -> None:
        super().__init__(message)
        self.decision = decision
        self.id = id
        self.approvers = tuple(approvers)

    def __reduce__(self) -> tuple[Any, ...]:
        """Task queues pickle exceptions. The decision stays behind, as it refers to the policy."""
        return type(self), (str(self), None, self.id, self.approvers)


class Escalated(Refused):
    """The call needs one of `approvers`. Once `id` is approved, make the same call again."""


class Denied(Refused):
    """The policy forbids the call, or an approver has rejected it."""


class Decorator(Protocol):
    def __call__(self, function: Callable[_P, _R], /) -> Callable[_P, _R]: ...


def guard(
    gate: Gatekeeper,
    agent: str,
    capability: str | None = None,
    *,
    amount: str | None = None,
    facts: Values | Callable[[str, Values], MaybeAwaitable[Values | None]] | None = None,
    acting_for: _Name = None,
    target: _Name = None,
    session: _Name = None,
    ignore: Collection[str] = (),
) -> Decorator:
    """A decorator that admits each call before the function runs.

    `capability` defaults to the function's name. `amount` names the parameter that holds the
    amount. `facts` may be a function of the capability and the arguments. `target` names where
    the calls run. `ignore` names parameters that the policy does not see, such as a connection.
    `session` names the conversation. It defaults to that of `in_session`, or of the tool's call
    within which the function runs.

    The function then raises Escalated, Denied, or a GateError if there was no answer.
    """
    if not isinstance(agent, str):
        raise TypeError('name the agent, as in @gate.guard(agent="support-agent")')
    ignored = (ignore,) if isinstance(ignore, str) else ignore
    options = Options(
        amount=amount,
        facts=_without_context(facts),
        acting_for=_without_context(acting_for),
        target=_without_context(target),
        session=_without_context(session),
    )
    binding = Binding(gate, agent, options)

    def decorate(function: Callable[_P, _R], /) -> Callable[_P, _R]:
        if isinstance(function, type | staticmethod | classmethod):
            raise TypeError("guard wraps a function: put it directly above the def")
        name = capability or getattr(function, "__name__", "")
        if not name:
            raise TypeError("this callable has no name: give guard a capability=")
        parameters = Parameters(function, ignored)
        if amount is not None:
            parameters.require(amount)
        return _Guard(function, name, parameters, binding).wrapper()

    return decorate


def _without_context(option: Any) -> Any:
    return (lambda _, *call: option(*call)) if callable(option) else option


class _Guard:
    def __init__(
        self, function: Callable[..., Any], name: str, parameters: Parameters, binding: Binding
    ) -> None:
        self._function, self._name = function, name
        self._parameters, self._binding = parameters, binding

    def wrapper(self) -> Callable[..., Any]:
        """Coroutines and generators are admitted when they start, not when they are made."""
        function, binding = self._function, self._binding

        def plain(*args: Any, **kwargs: Any) -> Any:
            admitted = self._admit(args, kwargs)
            try:
                with _inside(admitted):
                    result = function(*args, **kwargs)
            except Exception:  # One that is cancelled or interrupted may yet have done its work.
                binding.record(admitted, failed=True)
                raise
            if admitted.awaits_record and inspect.iscoroutine(result):
                return finish(admitted, lambda: result)  # An `async def` under a plain decorator.
            binding.record(admitted, result)
            return result

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            stream = _Stream(self._admit(args, kwargs))
            try:
                inner = function(*args, **kwargs)
                step = partial(inner.send, None)
                while True:
                    try:
                        with _inside(stream.admitted):
                            item = stream.gives(step())
                    except StopIteration as end:
                        stream.is_whole = True
                        return end.value
                    try:
                        step = partial(inner.send, (yield item))
                    except BaseException as error:  # noqa: BLE001 - As `yield from` passes it on.
                        stream.is_stopped = True
                        step = partial(inner.throw, error)
            finally:
                binding.record(stream.admitted, *stream.ending())

        async def finish(admitted: Outcome, start: Callable[[], Any]) -> Any:
            try:
                with _inside(admitted):
                    result = await start()
            except Exception:
                await binding.record_async(admitted, failed=True)
                raise
            await binding.record_async(admitted, result)
            return result

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            admitted = await self._admit_async(args, kwargs)
            return await finish(admitted, partial(function, *args, **kwargs))

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            stream = _Stream(await self._admit_async(args, kwargs))
            try:
                inner = function(*args, **kwargs)
                step = inner.asend(None)
                while True:
                    try:
                        with _inside(stream.admitted):
                            item = stream.gives(await step)
                    except StopAsyncIteration:
                        stream.is_whole = True
                        return
                    try:
                        step = inner.asend((yield item))
                    except BaseException as error:  # noqa: BLE001
                        stream.is_stopped = True
                        step = inner.athrow(error)
            except BaseException as error:
                stream.admitted.awaits_record &= stream.is_stopped or isinstance(error, Exception)
                raise
            finally:
                await binding.record_async(stream.admitted, *stream.ending())

        for is_kind, wrapper in (
            (inspect.iscoroutinefunction, coroutine),
            (inspect.isasyncgenfunction, async_generator),
            (inspect.isgeneratorfunction, generator),
        ):
            if is_kind(function) or is_kind(type(function).__call__):
                return wraps(function)(wrapper)
        return wraps(function)(plain)

    def _admit(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        call = Invocation(None, self._name, self._parameters.of_call(args, kwargs))
        _raise_unless_allowed(outcome := self._binding.take(Checkpoint.admit, call))
        return outcome

    async def _admit_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        call = Invocation(None, self._name, self._parameters.of_call(args, kwargs))
        outcome = await self._binding.take_async(Checkpoint.admit, call)
        _raise_unless_allowed(outcome)
        try:  # Other tasks ran meanwhile, and may hold the same lists and objects.
            if self._parameters.of_call(args, kwargs) != call.args:
                raise RequestError("the arguments changed while the call was being judged")
        except RequestError:
            await self._binding.release_async(outcome)
            raise
        return outcome


class _Stream:
    """A generator's result is the list of its items, if it ran to its end."""

    def __init__(self, admitted: Outcome) -> None:
        self.admitted = admitted
        self.is_whole = self.is_stopped = False
        self._items: list[Any] | None = [] if admitted.awaits_record else None

    def gives(self, item: Any) -> Any:
        if self._items is not None:
            self._items.append(result_as_json(item))
            if len(self._items) > _MAX_ITEMS:
                self._items = None
        return item

    def ending(self) -> tuple[Any, bool]:
        """The result, and whether it failed. One that its reader stops has not: it was read."""
        is_known = self.is_whole and not self.is_stopped and self._items is not None
        return self._items if is_known else UNKNOWN, not (self.is_whole or self.is_stopped)


def _inside(admitted: Outcome) -> AbstractContextManager[None]:
    is_in_session = admitted.decision is not None and admitted.decision.request.session is not None
    return in_tool(admitted) if is_in_session else nullcontext()


def _raise_unless_allowed(outcome: Outcome) -> None:
    if outcome.error is not None:
        raise outcome.error
    if not outcome:
        refusal = Escalated if outcome.verdict == "escalate" else Denied
        raise refusal(outcome.refusal, outcome.decision, outcome.id, outcome.approvers)
