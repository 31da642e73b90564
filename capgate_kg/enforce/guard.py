"""One guarded function, and a wrapper of the same kind as that function."""

import inspect
from collections.abc import AsyncGenerator, Callable, Collection, Generator, Sequence
from functools import wraps
from typing import Any, ParamSpec, Protocol, TypeAlias, TypeVar

from capgate_kg.enforce.arguments import Parameters
from capgate_kg.enforce.binding import Binding, Invocation, MaybeAwaitable, Options
from capgate_kg.enforce.checkpoint import Checkpoint, Gatekeeper, Values
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import RequestError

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
    ignore: Collection[str] = (),
) -> Decorator:
    """A decorator that admits each call before the function runs.

    `capability` defaults to the function's name. `amount` names the parameter that holds the
    amount. `facts` may be a function of the capability and the arguments. `target` names where
    the calls run. `ignore` names parameters that the policy does not see, such as a connection.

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
        function = self._function

        def plain(*args: Any, **kwargs: Any) -> Any:
            self._admit(args, kwargs)
            return function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            self._admit(args, kwargs)
            return (yield from function(*args, **kwargs))

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            await self._admit_async(args, kwargs)
            return await function(*args, **kwargs)

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            await self._admit_async(args, kwargs)
            inner = function(*args, **kwargs)
            step = inner.asend(None)
            while True:
                try:
                    item = await step
                except StopAsyncIteration:
                    return
                try:
                    step = inner.asend((yield item))
                except BaseException as error:  # noqa: BLE001 - As `yield from` passes it on.
                    step = inner.athrow(error)

        for is_kind, wrapper in (
            (inspect.iscoroutinefunction, coroutine),
            (inspect.isasyncgenfunction, async_generator),
            (inspect.isgeneratorfunction, generator),
        ):
            if is_kind(function) or is_kind(type(function).__call__):
                return wraps(function)(wrapper)
        return wraps(function)(plain)

    def _admit(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        call = Invocation(None, self._name, self._parameters.of_call(args, kwargs))
        _raise_unless_allowed(self._binding.take(Checkpoint.admit, call))

    async def _admit_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        call = Invocation(None, self._name, self._parameters.of_call(args, kwargs))
        outcome = await self._binding.take_async(Checkpoint.admit, call)
        _raise_unless_allowed(outcome)
        try:  # Other tasks ran meanwhile, and may hold the same lists and objects.
            if self._parameters.of_call(args, kwargs) != call.args:
                raise RequestError("the arguments changed while the call was being judged")
        except RequestError:
            await self._binding.release_async(outcome)
            raise


def _raise_unless_allowed(outcome: Outcome) -> None:
    if outcome.error is not None:
        raise outcome.error
    if not outcome:
        refusal = Escalated if outcome.verdict == "escalate" else Denied
        raise refusal(outcome.refusal, outcome.decision, outcome.id, outcome.approvers)
