"""The ledger's own time, by which windows slide and held calls expire.

It keeps pace with the wall clock while that shows times never seen before. After a step back, the
wall clock proves nothing, since its next leap may be a mere correction. Then only what a monotonic
clock confirms is counted. So a step back frees nothing, and one reading from the far future does
not stop time until that day.

A step back also says that the time just counted may never have passed. It is kept as a setback,
which ages neither spending nor a rejection.
"""

import os
from time import monotonic_ns
from typing import NamedTuple
from zlib import crc32

from capgate_kg.syntax.times import SECOND

_MACHINE = crc32(os.fsencode(os.uname().nodename)) if hasattr(os, "uname") else 0
_MAX_MACHINES = 16
_MAX_SETBACKS = 16


class Reading(NamedTuple):
    """The clocks at one transaction. A machine's monotonic clock compares only with itself."""

    steady: int
    machine: int
    now: int
    wall: int


class Setback(NamedTuple):
    """So much of the ledger's time before `at` was taken back by the wall clock."""

    at: int
    size: int


class Clock(NamedTuple):
    now: int
    wall: int  # The last reading of the wall clock.
    peak: int  # Its highest reading,
    now_at_peak: int  # and the ledger's time then.
    steady: int = 0  # The last reading of a monotonic clock,
    machine: int = 0  # and whose it was.
    others: tuple[Reading, ...] = ()  # Kept only while the wall clock is behind its peak.
    setbacks: tuple[Setback, ...] = ()  # Oldest first.

    @classmethod
    def parse(cls, text: str) -> "Clock":
        own, *lists = text.split(",")
        now, wall, peak, now_at_peak, steady, machine, *_ = *map(int, own.split()), 0, 0
        clock = cls(now, wall, peak, now_at_peak, steady, machine)
        if not lists:
            return clock
        rows = [list(map(int, each.split())) for each in lists]
        return clock._replace(
            others=tuple(Reading(*row) for row in rows if len(row) != len(Setback._fields)),
            setbacks=tuple(Setback(*row) for row in rows if len(row) == len(Setback._fields)),
        )

    def __str__(self) -> str:
        text = "%d %d %d %d %d %d" % self[:6]  # noqa: UP031 - the quickest way.
        for row in (*self.others, *self.setbacks):
            text += f",{' '.join(map(str, row))}"
        return text

    @property
    def reading(self) -> Reading:
        return Reading(self.steady, self.machine, self.now, self.wall)

    def advanced(self, wall: int) -> "Clock":
        """After one more reading. Always later, so that no two transactions share a time."""
        now, steady = self.now + 1, monotonic_ns()
        if wall >= self.peak:
            now = max(now, self.now_at_peak + wall - self.peak)
            return Clock(now, wall, wall, now, steady, _MACHINE, (), self._setbacks(now, wall))
        others = []
        for last in (self.reading, *self.others):
            if last.machine == _MACHINE:
                now = max(now, last.now + min(wall - last.wall, steady - last.steady))
            else:
                others.append(last)
        kept, setbacks = tuple(others[:_MAX_MACHINES]), self._setbacks(now, wall)
        return Clock(now, wall, self.peak, self.now_at_peak, steady, _MACHINE, kept, setbacks)

    def start_of(self, window: int) -> int:
        """The latest time that is surely so long ago."""
        start = self.now - window
        for at, size in reversed(self.setbacks):
            if start < at:
                start -= size
        return start

    def end_of(self, start: int, window: int) -> int:
        """When `start` will surely be so long ago."""
        for at, size in self.setbacks:
            if start < at:
                start = min(start + size, at)
        return start + window

    def surely_since(self, earlier: Reading) -> int:
        """The time that has passed by the ledger, or after a step back by a monotonic clock."""
        is_witness = self.wall < self.peak and self.machine == earlier.machine
        return max(self.now - earlier.now, self.steady - earlier.steady if is_witness else 0)

    def on_the_wall(self, time: int) -> int:
        """What the wall clock will show at one of the ledger's times."""
        return time - self.now + self.wall

    def _setbacks(self, now: int, wall: int) -> tuple[Setback, ...]:
        lost = (now - self.now) - (wall - self.wall)
        if abs(lost) < SECOND:
            return self.setbacks
        setbacks = list(self.setbacks)
        if lost > 0 and setbacks and wall > self.wall:  # Idle time is confirmed at last.
            setbacks[-1] = Setback(setbacks[-1].at, setbacks[-1].size + lost)
        elif lost > 0:
            setbacks.append(Setback(now, lost))
        while lost < 0 and setbacks:  # The wall clock has made up for the latest steps back.
            at, size = setbacks.pop()
            if (lost := lost + size) > 0:
                setbacks.append(Setback(at, lost))
        return tuple(sorted(sorted(setbacks, key=lambda each: -each.size)[:_MAX_SETBACKS]))
