"""The ledger's own time, by which windows slide and approvals expire.

It equals the wall clock until that steps back. Then it goes on from where it was, at the wall
clock's pace: a step back frees nothing, nor does the step that corrects it, and one reading from
the far future does not stop time until that day.
"""

from typing import NamedTuple


class Clock(NamedTuple):
    now: int
    wall: int  # The last reading of the wall clock.
    peak: int  # Its highest reading,
    now_at_peak: int  # and the ledger's time then.

    @classmethod
    def parse(cls, text: str) -> "Clock":
        return cls(*map(int, text.split()))

    def __str__(self) -> str:
        return f"{self.now} {self.wall} {self.peak} {self.now_at_peak}"

    def advanced(self, wall: int) -> "Clock":
        """After one more reading. Always later, so that no two transactions share a time."""
        if wall < self.peak:
            return Clock(self.now + max(wall - self.wall, 1), wall, self.peak, self.now_at_peak)
        now = max(self.now + 1, self.now_at_peak + wall - self.peak)
        return Clock(now, wall, wall, now)

    def on_the_wall(self, time: int) -> int:
        """What the wall clock will show at one of the ledger's times."""
        return time - self.now + self.wall
