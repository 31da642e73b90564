"""Long polls. However many wait, the ledger is read once a tick, and none holds a thread."""

from asyncio import Lock, sleep
from collections import Counter
from collections.abc import AsyncIterator
from functools import partial
from time import monotonic

from capgate_kg.ledger import Ledger, held
from capgate_kg.ledger.waiting import Shelf, Tally
from capgate_kg.service.lanes import Lane

TICK = 0.2


class LedgerWatch:
    """Reads the ledger, and not this process's memory, so it sees what other replicas do."""

    def __init__(self, ledger: Ledger, lane: Lane) -> None:
        self._ledger = ledger
        self._lane = lane
        self._lock = Lock()
        self._read_at = float("-inf")
        self._seq = -1
        self._watchers: Counter[Shelf] = Counter()
        self._tallies: dict[Shelf, list[Tally]] = {}
        self.stopped = False

    async def changes(self, seconds: float, shelf: Shelf) -> AsyncIterator[list[Tally] | None]:
        """Each tick for so long, the tallies of every policy, or None if they are as before."""
        deadline, seen = monotonic() + seconds, None
        while not self.stopped and (asked := monotonic()) < deadline:
            self._watchers[shelf] += 1
            try:
                await sleep(min(TICK, deadline - asked))
                async with self._lock:
                    if self._read_at < asked or shelf not in self._tallies:
                        self._read_at = monotonic()
                        await self._lane.run(partial(self._read, list(self._watchers)))
                    now = self._tallies[shelf]
            finally:
                self._watchers[shelf] -= 1
                if not self._watchers[shelf]:
                    del self._watchers[shelf]
            yield None if now == seen else now
            seen = now

    def _read(self, shelves: list[Shelf]) -> None:
        with self._ledger.reading() as transaction:
            is_fresh = transaction.seq == self._seq and not held.any_overdue(transaction)
            known = self._tallies if is_fresh else {}
            self._tallies = {
                it: known[it] if it in known else it.tallies(transaction) for it in shelves
            }
            self._seq = transaction.seq
