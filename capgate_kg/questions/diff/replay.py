"""Putting the same requests to two policies."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from capgate_kg.conditions.history import EarlierCall, History
from capgate_kg.decision.budgets import EmptyBooks
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import SEVERITY
from capgate_kg.decision.request import Request
from capgate_kg.ledger.credentials import MASK
from capgate_kg.ledger.observations import Line, line_of
from capgate_kg.questions.diff.sides import Side
from capgate_kg.syntax.paths import UNKNOWN


class Playback(EmptyBooks):
    """Books with nothing spent, and with each session as a record has told it so far."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._sessions: dict[str, History] = {}
        self._places: dict[str, tuple[History, int]] = {}

    def history(self, engine: object, session: str, capability: str) -> History:
        return self._sessions.get(session) or History.unknown(session)

    def play(self, line: Line) -> Decision | None:
        """The decision on a call. Any other line only moves its session on. Raises RequestError."""
        fields = line.fields
        if line.kind == "call":
            return self._call(Request(**line.request), fields)
        if line.kind == "said":
            text = fields.get("text")
            self._session(fields).said.append(_unmasked(text) if type(text) is str else UNKNOWN)
        elif line.kind == "closed":
            self._sessions[fields["session"]] = History(fields["session"], [UNKNOWN], (), False)
        elif place := self._places.get(fields["id"]):
            history, position = place
            if line.kind == "release":
                history.doubt(position)
            else:
                status = "failed" if fields.get("failed") else "succeeded"
                history.finish(position, status, _unmasked(fields.get("result", UNKNOWN)))
        return None

    def _call(self, request: Request, fields: Mapping[str, Any]) -> Decision:
        is_in_session = "observed" in fields and request.session is not None
        history = self._session(fields) if is_in_session else None
        decision = self._side.decide(request, self)
        if history is not None:
            _ = decision.grounds  # Put into words now, before the session moves on.
            if not fields.get("blocked"):  # It ran, whatever this policy makes of it.
                self._places[str(fields.get("id"))] = history, len(history.calls)
                status = "running" if fields.get("followed") else UNKNOWN
                args = _unmasked(request.args or {})
                history.add(EarlierCall(request.capability, request.at, args, status))
        return decision

    def _session(self, fields: Mapping[str, Any]) -> History:
        name = fields["session"]
        return self._sessions.get(name) or self._sessions.setdefault(name, History(name))


class Replay:
    """Takes the lines of one file in order."""

    def __init__(self, old: Side, new: Side) -> None:
        self._old, self._new = Playback(old), Playback(new)

    def flip(self, line: Line) -> dict[str, Any] | None:
        """How the verdict on a line changes, if it does. Raises RequestError."""
        before, after = self._old.play(line), self._new.play(line)
        if before is None or after is None or before.verdict == after.verdict:
            return None
        widens = SEVERITY[after.verdict] < SEVERITY[before.verdict]
        return {
            "effect": "widens" if widens else "narrows",
            "request": line.request,
            "old": before.verdict,
            "new": after.verdict,
            "reasons": list(after.reasons),
        }


def replay(old: Side, new: Side, requests: Iterable[object]) -> Iterator[dict[str, Any]]:
    """Each request whose verdict flips, with nothing spent. Raises RequestError.

    A case counts as its request, and so does a call in a record.
    """
    both = Replay(old, new)
    for index, given in enumerate(requests):
        if flip := both.flip(line_of(index, given)):
            yield {"index": index, **flip}


def _unmasked(value: Any) -> Any:
    """As in the ledger, a rule must not take a mask for the value."""
    if type(value) is list:
        return list(map(_unmasked, value))
    if type(value) is dict:
        return {name: _unmasked(member) for name, member in value.items()}
    return UNKNOWN if type(value) is str and MASK in value else value
