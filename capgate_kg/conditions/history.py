"""What has happened in a session, and the calls in it that a recall selects.

A long session is never read through where a rule needs only its end, a count or one key.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from heapq import merge
from itertools import islice, takewhile
from threading import RLock
from typing import Any, NamedTuple

from capgate_kg.conditions.context import Context, read
from capgate_kg.conditions.members import equal_key
from capgate_kg.conditions.recalls import Recall
from capgate_kg.syntax.paths import EACH, UNKNOWN, Path, spread
from capgate_kg.syntax.times import format_instant

STATUSES = ("running", "succeeded", "failed")


class EarlierCall(NamedTuple):
    """`args`, `status` and `result` are UNKNOWN where they were not kept. `at` is in ns."""

    capability: str
    at: int
    args: Any = UNKNOWN
    status: Any = UNKNOWN
    result: Any = UNKNOWN
    id: str | None = None
    is_sure: bool = True  # If not, it may or may not count as a call of this session.

    def value(self) -> dict[str, Any]:
        """As paths read it. A result that has yet to come could be anything."""
        result = self.result if self.status in ("succeeded", "failed") else UNKNOWN
        fields = {"capability": self.capability, "args": self.args, "status": self.status}
        return {**fields, "result": result, "at": format_instant(self.at)}


class History:
    """One session. Threads may share it.

    `said` is a list of texts, or UNKNOWN. If some calls are lost (`is_whole` is false), every
    recall is unknown.
    """

    def __init__(
        self,
        id: str | None = None,
        said: Any = (),
        calls: Iterable[EarlierCall] = (),
        is_whole: bool = True,
    ) -> None:
        self.id, self.is_whole = id, is_whole
        self.said: Any = said if said is UNKNOWN else list(said)
        self.calls: list[EarlierCall] = []
        self.lock = RLock()
        self._is_in_order = True
        self._indexes: dict[Recall, _Index] = {}
        for call in calls:
            self.add(call)

    @classmethod
    def unknown(cls, id: str | None) -> "History":
        """Of a session that has ended, or that cannot be read from here."""
        return cls(id, UNKNOWN, is_whole=False)

    def copy(self) -> "History":
        with self.lock:
            return History(self.id, self.said, self.calls, self.is_whole)

    def add(self, call: EarlierCall) -> None:
        with self.lock:
            self._is_in_order &= not self.calls or self.calls[-1].at <= call.at
            self.calls.append(call)

    def finish(self, position: int, status: Any, result: Any) -> None:
        """Say how the call at a position ended."""
        self._amend(position, status=status, result=result)

    def doubt(self, position: int) -> None:
        """Say that the call at a position may not count."""
        self._amend(position, is_sure=False)

    def _amend(self, position: int, **fields: Any) -> None:
        with self.lock:
            self.calls[position] = self.calls[position]._replace(**fields)
            for index in self._indexes.values():
                index.changed.add(position)

    def read(self, path: Path, context: Context) -> Sequence[Any] | None:
        """The values at a path that starts with `$.earlier`."""
        if not self.is_whole:
            return [UNKNOWN]
        place, rest = path.steps[1], path.steps[2:]
        with self.lock:
            if place is EACH and not rest and path.recall.is_fixed and self._is_in_order:
                return self._counted(path.recall, context)
            found = self.selected(path, context)
        values = [call.value() if is_sure else UNKNOWN for call, is_sure in found]
        if place is EACH:
            return spread(values, rest)
        return path._replace(steps=rest).select(values[0]) if values else None

    def selected(self, path: Path, context: Context) -> list[tuple[EarlierCall, bool]]:
        """The calls at a path's first two steps, each with whether it is sure to belong there."""
        place = path.steps[1]
        with self.lock:
            newest_first = self._newest_first(path.recall, context)
            if isinstance(place, int) and place < 0:
                found = list(islice(newest_first, -place))
                wanted = found[-1:] if len(found) == -place else []
            else:
                found = list(newest_first)[::-1]
                if not isinstance(place, int):
                    return found
                found = found[: place + 1]
                wanted = found[place:]
        # A call in doubt on the way there may or may not shift the one that is meant.
        return [(call, all(is_sure for _, is_sure in found)) for call, _ in wanted]

    def _newest_first(self, recall: Recall, context: Context) -> Iterator[tuple[EarlierCall, bool]]:
        index = self._index(recall, context)
        calls: Iterator[EarlierCall] = map(self.calls.__getitem__, index.candidates(context))
        if recall.window is not None:
            start = context.at - recall.window
            calls = (takewhile if self._is_in_order else filter)(lambda c: c.at >= start, calls)
        for call in calls:
            outcome = recall.test(context.focused(call.value())) if recall.when else True
            if outcome is not False:
                yield call, outcome is True and call.is_sure

    def _counted(self, recall: Recall, context: Context) -> "_Selected":
        index, first = self._index(recall, context), 0
        if recall.window is not None:
            first = bisect_left(self.calls, context.at - recall.window, key=lambda call: call.at)
        start = bisect_left(index.positions, first)
        return _Selected(self.calls, index, range(start, len(index.positions)), first)

    def _index(self, recall: Recall, context: Context) -> "_Index":
        index = self._indexes.get(recall) or self._indexes.setdefault(recall, _Index(recall))
        index.catch_up(self.calls, context)
        return index


class _Index:
    """The positions of the calls that one recall may select."""

    def __init__(self, recall: Recall) -> None:
        self._recall, self._seen = recall, 0
        self.changed: set[int] = set()
        self.positions: list[int] = []
        self.in_doubt: list[int] = []
        self._by_key: dict[object, list[int]] = {}
        self._by_type: dict[object, list[int]] = {}

    def catch_up(self, calls: list[EarlierCall], context: Context) -> None:
        recall = self._recall
        for position in self.changed if recall.is_fixed else ():
            if position < self._seen and recall.names(calls[position].capability):
                self._refile(position, self._outcome(calls[position], context))
        self.changed.clear()
        for position in range(self._seen, len(calls)):
            if recall.names(calls[position].capability):
                self._file(position, calls[position], context)
            self._seen = position + 1

    def candidates(self, context: Context) -> Iterable[int]:
        """Newest first. Only a call whose key is of the same type and differs is left out."""
        join = self._recall.join
        (ours,) = (join and read(join[1], context)) or [UNKNOWN]
        if _type_of(ours) is None:
            return reversed(self.positions)
        others = (found for kind, found in self._by_type.items() if kind != _type_of(ours))
        equal = self._by_key.get((_type_of(ours), equal_key(ours)), [])
        return merge(*map(reversed, (equal, *others)), reverse=True)

    def _outcome(self, call: EarlierCall, context: Context) -> bool | None:
        recall = self._recall
        is_tested = recall.is_fixed and recall.when
        outcome = recall.test(context.focused(call.value())) if is_tested else True
        return None if outcome and not call.is_sure else outcome

    def _file(self, position: int, call: EarlierCall, context: Context) -> None:
        recall, outcome = self._recall, self._outcome(call, context)
        if outcome is not False:
            self.positions.append(position)
        if outcome is None:
            self.in_doubt.append(position)
        if recall.join is not None:
            (theirs,) = recall.join[0].select({"args": call.args}) or [UNKNOWN]
            self._by_type.setdefault(_type_of(theirs), []).append(position)
            self._by_key.setdefault((_type_of(theirs), equal_key(theirs)), []).append(position)

    def _refile(self, position: int, outcome: bool | None) -> None:
        # A list that has been handed out only ever grows, so any other change makes a new one.
        self.positions = _with(self.positions, position, outcome is not False)
        self.in_doubt = _with(self.in_doubt, position, outcome is None)


def _has(positions: list[int], position: int) -> bool:
    at = bisect_left(positions, position)
    return positions[at : at + 1] == [position]


def _with(positions: list[int], position: int, belongs: bool) -> list[int]:
    if _has(positions, position) == belongs:
        return positions
    at = bisect_left(positions, position)
    return [*positions[:at], *[position] * belongs, *positions[at + (not belongs) :]]


def _type_of(value: object) -> str | None:
    if type(value) is bool or equal_key(value) is None:
        return None
    return "text" if type(value) is str else "number"


class _Selected(Sequence[Any]):
    """Selected calls, which can be counted without being read."""

    def __init__(self, calls: list[EarlierCall], index: _Index, span: range, first: int) -> None:
        self._calls, self._span = calls, span
        self._positions, self._in_doubt = index.positions, index.in_doubt
        self._has_doubt = bool(index.in_doubt) and index.in_doubt[-1] >= first

    def __len__(self) -> int:
        return len(self._span)

    def __contains__(self, value: object) -> bool:
        return self._has_doubt if value is UNKNOWN else super().__contains__(value)

    def __getitem__(self, number: Any) -> Any:
        position = self._positions[self._span[number]]
        return UNKNOWN if _has(self._in_doubt, position) else self._calls[position].value()
