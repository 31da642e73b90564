"""`gate.guard`: the gate in front of a Python function."""

from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, Protocol, TypeVar, cast

if TYPE_CHECKING:
    from capgate_kg.gate.hosting.checkpoint import Facts, Gatekeeper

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


class Guarding:
    """The part of a gate, local or remote, that wraps functions."""

    def guard(
        self,
        agent: str,
        capability: str | None = None,
        *,
        amount: str | None = None,
        facts: "Facts" = None,
        acting_for: str | Callable[[], str] | None = None,
        ignore: Collection[str] = (),
    ) -> Decorator:
        """A decorator that admits each call before the function runs.

        `capability` defaults to the function's name. `amount` names the parameter that holds the
        amount. `facts` may be a function of the capability and the arguments. `ignore` names
        parameters that the policy does not see, such as a connection.

        The function then raises Escalated, Denied, or a GateError if there was no answer.
        """
        from capgate_kg.gate.hosting.guards import Guard

        if not isinstance(agent, str):
            raise TypeError('name the agent, as in @gate.guard(agent="support-agent")')
        ignored = (ignore,) if isinstance(ignore, str) else ignore
        gate = cast("Gatekeeper", self)

        def decorate(function: Callable[_P, _R], /) -> Callable[_P, _R]:
            if isinstance(function, type | staticmethod | classmethod):
                raise TypeError("guard wraps a function: put it directly above the def")
            return Guard(
                function, gate, agent, capability, amount, facts, acting_for, ignored
            ).wrapper()

        return decorate
