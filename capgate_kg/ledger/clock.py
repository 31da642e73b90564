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


class Clock(NamedTuple):
    now: int
    wall: int  # The last reading of the wall clock.
    peak: int  # Its highest reading,
    now_at_peak: int  # and the ledger's time then.
    steady: int = 0  # The last reading of a monotonic clock,
    machine: int = 0  # which compares only with others from the same machine.

    @classmethod
    def parse(cls, text: str) -> "Clock":
        return cls(*map(int, text.split()))

    def __str__(self) -> str:
        return " ".join(map(str, self))

    def advanced(self, wall: int) -> "Clock":
        """After one more reading. Always later, so that no two transactions share a time."""
        steady = monotonic_ns()
        if wall >= self.peak:
            now = max(self.now + 1, self.now_at_peak + wall - self.peak)
            return Clock(now, wall, wall, now, steady, _MACHINE)
        proven = min(wall - self.wall, steady - self.steady) if self.machine == _MACHINE else 0
        return Clock(self.now + max(proven, 1), wall, self.peak, self.now_at_peak, steady, _MACHINE)

    def on_the_wall(self, time: int) -> int:
        """What the wall clock will show at one of the ledger's times."""
        return time - self.now + self.wall
