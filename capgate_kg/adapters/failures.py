"""A call's end is recorded once, so a failure waits until no retry can make it a success."""

from collections.abc import Callable
from typing import Any

from capgate_kg.enforce.binding import Binding
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.syntax.paths import UNKNOWN


class Failures:
    """Those of one run. `when` is the adapter's own note of where in the run a call failed."""

    def __init__(self) -> None:
        self._waiting: dict[Outcome, tuple[Binding, Any, Any]] = {}

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def note(
        self, binding: Binding, admitted: Outcome, result: Any = UNKNOWN, when: object = None
    ) -> None:
        if admitted.awaits_record:
            self._waiting[admitted] = binding, result, when

    def withdraw(self, admitted: Outcome) -> None:
        self._waiting.pop(admitted, None)

    def record(self, is_final: Callable[[Any], bool] = lambda _: True) -> None:
        for admitted, (binding, result, when) in self._waiting.copy().items():
            if is_final(when) and self._waiting.pop(admitted, None) is not None:
                binding.record(admitted, result, failed=True)
