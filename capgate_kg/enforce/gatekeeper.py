"""What adapters need of a gate, whether it is local or remote."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

from capgate_kg.decision.admission import Admission
from capgate_kg.decision.decision import Decision

Values: TypeAlias = Mapping[str, Any]


class Gatekeeper(Protocol):
    is_local: bool

    def authorize(
        self,
        agent: str,
        capability: str,
        amount: Any = None,
        *,
        args: Values | None,
        facts: Values | None,
        acting_for: str | None,
        target: str | None,
    ) -> Decision: ...

    def admit(
        self,
        agent: str,
        capability: str,
        amount: Any = None,
        *,
        args: Values | None,
        facts: Values | None,
        acting_for: str | None,
        target: str | None,
    ) -> Admission: ...

    def approvers(self, decision: Any, /) -> Sequence[Mapping[str, Any]]:
        """Given one of this gate's own answers: who could approve it, each with a "name"."""

    def release(self, id: str, /) -> object: ...


AnyGate: TypeAlias = Gatekeeper | Callable[[], Gatekeeper]
