"""What a guarded function raises when it does not run."""

from collections.abc import Sequence
from typing import Any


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
