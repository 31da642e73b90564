"""Long polls. However many wait, the ledger is read once a tick, and none holds a thread."""

from asyncio import Lock, sleep
from collections.abc import AsyncIterator, Mapping
from time import monotonic
from typing import get_args

from capgate_kg.ledger import Ledger, held
from capgate_kg.service.lanes import Lane

TICK = 0.2


class Watch:
    """Reads the ledger, and not this process's memory, so it sees what other replicas do."""

    def __init__(self, ledger: Ledger, lane: Lane) -> None:
        self._ledger = ledger
        self._lane = lane
        self._lock = Lock()
        self._read_at = float("-inf")
        self._seq = -1
        self._waiting: dict[str, Mapping[int, held.Waiting]] = {}
        self.stopped = False

    async def ticks(
        self, seconds: float, status: held.OpenStatus = "held"
    ) -> AsyncIterator[Mapping[int, held.Waiting]]:
        """Each tick for so long, the waiting calls of every policy, by `seq`."""
        deadline = monotonic() + seconds
        while not self.stopped and (asked := monotonic()) < deadline:
            await sleep(min(TICK, deadline - asked))
            async with self._lock:
                if self._read_at < asked:
                    self._read_at = monotonic()
                    await self._lane.run(self._read)
            yield self._waiting[status]

    def _read(self) -> None:
        with self._ledger.reading() as transaction:
            if transaction.seq != self._seq or held.any_overdue(transaction):
                self._waiting = {
                    status: {each.seq: each for each in held.waiting(transaction, None, status)}
                    for status in get_args(held.OpenStatus)
                }
                self._seq = transaction.seq
