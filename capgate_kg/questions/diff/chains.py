"""From links to whole chains of delegation, where the worst link's verdict stands."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from capgate_kg.questions.diff.doubts import (
    Doubt,
    requester_doubts,
    spending_doubts,
    verdict_doubts,
)
from capgate_kg.questions.diff.holders import Holder
from capgate_kg.questions.diff.sides import ComparedPolicy

_MAX_OTHER_LINKS = 8  # That are asked whether they settle a doubt. Fewer only leaves more doubts.


class Suspicion(NamedTuple):
    """A doubt that no other link of the chain settles."""

    doubt: Doubt
    new: Holder
    old: Holder | None
    place: Literal["own", "delegated", "undelegated", "requester"]


class Comparison:
    """Where principals may do better in `new` than in `old`.

    A request with `acting_for` joins two chains, and so can do better only if one of them does,
    or if the second ends at another requester.
    """

    def __init__(self, new: ComparedPolicy, old: ComparedPolicy) -> None:
        self.new, self.old = new, old
        self._doubts = lru_cache(1024)(verdict_doubts)

    def suspicions(self, name: str) -> Iterator[Suspicion]:
        chain, former_chain = self.new.profiles.chain(name), self.old.profiles.chain(name)
        if not chain:
            return
        kept = set(chain)
        formers: Sequence[str | None] = former_chain or [None]
        for former in formers:
            heir = former if former is not None and former in kept else name
            if heir == former and self.new.number[heir] == self.old.number[heir]:
                continue
            new = self.new.link(heir, as_another=heir != former)
            old = None if former is None else self.old.link(former)
            names = (each for each in chain[:_MAX_OTHER_LINKS] if each != heir)
            others = [self.new.link(each, as_another=True) for each in names]
            place: Literal["own", "delegated", "undelegated"] = "own"
            if former not in (name, None):
                place = "delegated" if heir == former else "undelegated"
            for doubt in self._unsettled(new, old, heir == former, others):
                yield Suspicion(doubt, new, old, place)
        if patterns := self.swayed_by_requester(name):
            new, old = self.new.link(name), self.old.link(name)
            for doubt in requester_doubts(new, patterns):
                yield Suspicion(doubt, new, old, "requester")

    def swayed_by_requester(self, name: str) -> set[str]:
        """The names on which anybody may do better when acting for a principal, or it alone."""
        if name not in self.new.number or name not in self.old.number:
            return set()
        now, was = self.new.profiles.requester(name), self.old.profiles.requester(name)
        if now is None or now == was:  # With no requester, all that reads it is unknown.
            return set()
        return {"*"} if was is None and self.old.profiles.needs_requester else self.new.on_requester

    def _unsettled(
        self, new: Holder, old: Holder | None, same_holder: bool, others: list[Holder]
    ) -> Iterator[Doubt]:
        for doubt in self._doubts(new, old, same_holder):
            # Another link that does no better than `old` did holds the whole chain back.
            rest = (self._doubts(other, old, False) for other in others)
            if all(any(doubt.touches(each.pattern) for each in doubts) for doubts in rest):
                yield doubt
        for doubt in spending_doubts(new, old, same_holder) if old else ():
            if all(other.held.overlapping(doubt.pattern) for other in others):
                yield doubt
