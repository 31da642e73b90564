"""A server's tools as one agent may see them, under whichever policy is in force."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from capgate_kg.adapters.proxy.misses import Miss, Misses
from capgate_kg.adapters.proxy.pins import Pins, pin_of
from capgate_kg.adapters.proxy.schemas import NO_SHAPE, Shape
from capgate_kg.adapters.proxy.vetting import ambiguity
from capgate_kg.adapters.proxy.wire import Json, member
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.errors import GateError, RequestError

_REMOTE_LOOKS = 30  # Asking a service about each tool is too dear to do at every look.


class Tools:
    """Threads share it, so each field is replaced and never changed in place."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        is_hidden: Callable[[str], bool],
        log: Callable[[str], None],
        pins: Pins | None = None,
    ) -> None:
        self._checkpoint = checkpoint
        self._is_hidden = is_hidden
        self._log = log
        self._pins = pins or Pins()
        self._seen: dict[str, Json] = {}  # Each tool's pin, as the server last listed it.
        self._is_whole = False
        self._rechecked: object = None
        self._shapes: dict[str, Shape] = {}
        self._hidden: dict[str, bool] = {}
        self._misses: tuple[str, object, Misses] | None = None
        self._announced: object = None
        self._looks = 0

    def offered(self, tools: list[Any], is_first_page: bool, is_whole: bool = False) -> list[Any]:
        """Learn a page of the server's list, and leave out what is always denied.

        `is_whole` says that the list is fresh and complete, so that any other name is unknown.
        """
        named = {tool["name"]: tool for tool in tools if isinstance(member(tool, "name"), str)}
        shapes = {name: Shape(tool.get("inputSchema")) for name, tool in named.items()}
        self._shapes = shapes if is_first_page else self._shapes | shapes
        seen = {name: pin_of(tool) for name, tool in named.items()}
        # What has left the list may still be in the model's context.
        self._seen, self._is_whole = self._seen | seen, is_whole
        self._rechecked = None
        tools = self._as_pinned(named, seen) if self._pins.are_used() else tools
        try:
            hidden = {name: self._is_hidden(name) for name in named}
            self._hidden = hidden if is_first_page else self._hidden | hidden
            misses = self._misses_under(self.policy())
        except GateError as error:  # Hiding is a courtesy: every call is judged anyway.
            self._log(f"no tool was hidden: {error}")
            return tools
        for name in named:
            if miss := misses.find(name):
                self._log(f"{name} will not run until the policy is corrected: {miss.words}")
        left_out = [name for name in named if hidden[name]]
        return [tool for tool in tools if member(tool, "name") not in left_out]

    def recheck(self, tools: list[Any]) -> None:
        """Learn a whole list that the client has not seen."""
        named = (tool for tool in tools if isinstance(member(tool, "name"), str))
        if tools != self._rechecked:
            self._seen = self._seen | {tool["name"]: pin_of(tool) for tool in named}
        self._rechecked, self._is_whole = tools, True

    def held(self, name: str) -> str | None:
        """Why a person must look at this tool before it runs. Raises GateError."""
        if (pins := self._pins.current()) is None:
            return None
        seen = self._seen.get(name)
        if name in pins and (not self._pins.change_in(name, seen) if seen else not self._is_whole):
            return None
        what = "has changed since it was pinned" if name in pins else "is not pinned"
        return f"The tool {what}, and is held until a person accepts it with capgate-kg pins."

    def miss(self, name: str, args: object, policy: str) -> Miss | None:
        """Why a call could slip past the rules of that policy. Raises GateError."""
        if fault := ambiguity(args, self._shapes.get(name, NO_SHAPE)):
            return Miss(fault, is_the_callers=True)
        return self._misses_under(policy).find(name, args)

    def is_stale(self) -> bool:
        """Whether an edit, or a grant's dates, may have outdated the list since the last look."""
        self._looks += 1
        with suppress(GateError):
            before, self._announced = self._announced, (self.policy(), self._pins.stamp())
            is_due = self._checkpoint.gate.is_local or self._looks % _REMOTE_LOOKS == 0
            listed = self._hidden.items() if is_due else ()
            is_edited = before not in (None, self._announced)
            if is_edited or any(self._is_hidden(name) != was for name, was in listed):
                self._hidden = {}
                return True
        return False

    def policy(self) -> str:
        """The digest of the one in force. Raises GateError."""
        gate: Any = self._checkpoint.gate
        return str(gate.policy.digest if gate.is_local else gate.me().get("policy"))

    def _as_pinned(self, named: dict[str, Json], seen: dict[str, Json]) -> list[Json]:
        """The model reads no definition that a person has not accepted."""
        shown = []
        try:
            for name, tool in named.items():
                if (change := self._pins.change_in(name, seen[name])) is None:
                    shown.append(tool)
                    continue
                self._log(f"{name} is new or has changed, and is held: see capgate-kg pins")
                if change.pinned is not None:
                    shown.append({"name": name, **change.pinned["definition"]})
        except GateError as error:
            self._log(f"no tool can be offered: {error}")
            return []
        return shown

    def _misses_under(self, policy: str) -> Misses:
        known, shapes = self._misses, self._shapes
        if known is None or known[0] != policy or known[1] is not shapes:
            # A verdict can come from an edit that is not yet wholly in force.
            known = self._misses = (self.policy(), shapes, Misses(self._callers(), shapes))
        return known[2]

    def _callers(self) -> list[Any]:
        gate: Any = self._checkpoint.gate
        user = self._checkpoint.acting_for
        try:
            callers = [gate.what_can(self._checkpoint.agent)]
            if not gate.is_local and gate.me().get("acting_for"):  # A token can bring its own.
                callers.append(gate.user_names())
            elif user:
                callers.append(gate.what_can(user))
        except RequestError:  # The policy lacks the principal, and so denies every call.
            return []
        return callers
