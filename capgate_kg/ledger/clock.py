"""The ledger's own time, by which windows slide and requests expire.

It keeps pace with the wall clock while that shows times never seen before. After a step back, the
wall clock proves nothing, since its next leap may be a mere correction. Then only what a monotonic
clock confirms is counted. So a step back frees nothing, and one reading from the far future does
not stop time until that day.
"""

import os
from time import monotonic_ns
from typing import NamedTuple
from zlib import crc32

_MACHINE = crc32(os.fsencode(os.uname().nodename)) if hasattr(os, "uname") else 0
_MAX_MACHINES = 16


class Reading(NamedTuple):
    """One machine's last transaction. Its monotonic clock compares only with itself."""

    steady: int
    machine: int
    now: int
    wall: int


class Clock(NamedTuple):
    now: int
    wall: int  # The last reading of the wall clock.
    peak: int  # Its highest reading,
    now_at_peak: int  # and the ledger's time then.
    steady: int = 0  # The last reading of a monotonic clock,
    machine: int = 0  # and whose it was.
    others: tuple[Reading, ...] = ()  # Kept only while the wall clock is behind its peak.

    @classmethod
    def parse(cls, text: str) -> "Clock":
        own, *others = text.split(",")
        readings = tuple([Reading(*map(int, other.split())) for other in others]) if others else ()
        now, wall, peak, now_at_peak, steady, machine, *_ = *map(int, own.split()), 0, 0
        return cls(now, wall, peak, now_at_peak, steady, machine, readings)

    def __str__(self) -> str:
        text = "%d %d %d %d %d %d" % self[:6]  # noqa: UP031 - the quickest way.
        for other in self.others:
            text += f",{' '.join(map(str, other))}"
        return text

    def advanced(self, wall: int) -> "Clock":
        """After one more reading. Always later, so that no two transactions share a time."""
        now, steady = self.now + 1, monotonic_ns()
        if wall >= self.peak:
            now = max(now, self.now_at_peak + wall - self.peak)
            return Clock(now, wall, wall, now, steady, _MACHINE)
        others = []
        for last in (Reading(self.steady, self.machine, self.now, self.wall), *self.others):
            if last.machine == _MACHINE:
                now = max(now, last.now + min(wall - last.wall, steady - last.steady))
            else:
                others.append(last)
        kept = tuple(others[:_MAX_MACHINES])
        return Clock(now, wall, self.peak, self.now_at_peak, steady, _MACHINE, kept)

    def on_the_wall(self, time: int) -> int:
        """What the wall clock will show at one of the ledger's times."""
        return time - self.now + self.wall
