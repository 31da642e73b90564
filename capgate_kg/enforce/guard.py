"""One guarded function, and a wrapper of the same kind as that function."""

import inspect
from collections.abc import AsyncGenerator, Callable, Collection, Generator, Sequence
from functools import wraps
from typing import Any, ParamSpec, Protocol, TypeVar

from capgate_kg.enforce.arguments import Parameters
from capgate_kg.enforce.checkpoint import Checkpoint, Facts, Gatekeeper
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import RequestError

_P = ParamSpec("_P")
_R = TypeVar("_R")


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
    facts: Facts = None,
    acting_for: str | Callable[[], str] | None = None,
    ignore: Collection[str] = (),
) -> Decorator:
    """A decorator that admits each call before the function runs.

    `capability` defaults to the function's name. `amount` names the parameter that holds the
    amount. `facts` may be a function of the capability and the arguments. `ignore` names
    parameters that the policy does not see, such as a connection.

    The function then raises Escalated, Denied, or a GateError if there was no answer.
    """
    if not isinstance(agent, str):
        raise TypeError('name the agent, as in @gate.guard(agent="support-agent")')
    ignored = (ignore,) if isinstance(ignore, str) else ignore

    def decorate(function: Callable[_P, _R], /) -> Callable[_P, _R]:
        if isinstance(function, type | staticmethod | classmethod):
            raise TypeError("guard wraps a function: put it directly above the def")
        return Guard(
            function, gate, agent, capability, amount, facts, acting_for, ignored
        ).wrapper()

    return decorate


class Guard:
    def __init__(
        self,
        function: Callable[..., Any],
        gate: Gatekeeper,
        agent: str,
        capability: str | None,
        amount: str | None,
        facts: Facts,
        acting_for: str | Callable[[], str] | None,
        ignore: Collection[str],
    ) -> None:
        self._capability = capability or getattr(function, "__name__", "")
        if not self._capability:
            raise TypeError("this callable has no name: give guard a capability=")
        self._parameters = Parameters(function, ignore)
        if amount is not None:
            self._parameters.require(amount)
        self._function, self._gate, self._agent = function, gate, agent
        self._amount, self._facts, self._acting_for = amount, facts, acting_for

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
            await self._admit_in_thread(args, kwargs)
            return await function(*args, **kwargs)

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            await self._admit_in_thread(args, kwargs)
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
        judged = self._parameters.of_call(args, kwargs)
        _raise_unless_allowed(self._checkpoint().admit(self._capability, judged))

    async def _admit_in_thread(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        from asyncio import to_thread

        judged, checkpoint = self._parameters.of_call(args, kwargs), self._checkpoint()
        outcome = await to_thread(checkpoint.admit, self._capability, judged)
        _raise_unless_allowed(outcome)
        # Other tasks ran meanwhile, and may hold the same lists and objects.
        if self._parameters.of_call(args, kwargs) != judged:
            await to_thread(checkpoint.release, outcome)
            raise RequestError("the arguments changed while the call was being judged")

    def _checkpoint(self) -> Checkpoint:
        user = self._acting_for() if callable(self._acting_for) else self._acting_for
        if user is None and self._acting_for is not None:
            raise RequestError("acting_for gave None, not the name of a user")
        return Checkpoint(
            self._gate, self._agent, acting_for=user, facts=self._facts, amount=self._amount
        )


def _raise_unless_allowed(outcome: Outcome) -> None:
    if outcome.error is not None:
        raise outcome.error
    if not outcome:
        refusal = Escalated if outcome.verdict == "escalate" else Denied
        raise refusal(outcome.refusal, outcome.decision, outcome.id, outcome.approvers)
