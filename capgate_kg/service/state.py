"""What one running service shares between requests. None of it is needed by another replica."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from capgate_kg.gate import Gate
from capgate_kg.gate.live import LiveGate
from capgate_kg.gate.own_files import OwnFiles
from capgate_kg.gate.remote.facts import FactsService
from capgate_kg.ledger import Ledger
from capgate_kg.policy.endpoint import MAX_WAITING
from capgate_kg.service.authentication import Callers, ledger_token
from capgate_kg.service.lanes import Lane
from capgate_kg.service.metrics import Metrics
from capgate_kg.service.watch import LedgerWatch
from capgate_kg.stores.runner import MAX_AT_ONCE

if TYPE_CHECKING:
    from capgate_kg.service.company.provider import Provider, Settings
    from capgate_kg.service.company.rechecks import Rechecks


class Service:
    def __init__(self, live: LiveGate, listings: Ledger, own_files: Callable[[], OwnFiles]) -> None:
        self.live = live
        self.own_files = own_files
        self.facts: FactsService | None = None
        self.record: str | None = None  # If there is one, the gateway only observes.
        self.companions: list[AbstractAsyncContextManager[None]] = []  # They last while it serves.
        self._listings = listings
        # A ledger has one reader at a time, and a long listing must not keep a verdict from it.
        self.for_listing = lru_cache(1)(self._on_listings)
        self.callers = Callers([ledger_token])
        self.provider: Provider | None = None
        self.rechecks: Rechecks | None = None
        self.sign_ins = Lane("sign-ins", 8)  # They wait for the provider.
        self.metrics = Metrics(live)
        # However many wait for a slow store, threads are left for requests that need none.
        data = live.current.policy.data
        waiting = MAX_WAITING * len(data.endpoints) if data else 0
        self.lookups = Lane("lookups", 4 + waiting)  # Of tokens, and for long polls.
        self.decisions = Lane("decisions", 8 + waiting)
        self.writes = Lane("writes", 8 + waiting)
        self.reviews = Lane("listings", 4 + waiting)
        self.queries = Lane("queries", MAX_AT_ONCE)
        self.watch = LedgerWatch(live.current.ledger, self.lookups)

    def trust(self, settings: "Settings") -> None:
        """Let people sign in through an OpenID provider, and accept its access tokens."""
        from capgate_kg.service.company.access_tokens import AccessTokens
        from capgate_kg.service.company.provider import Provider
        from capgate_kg.service.company.rechecks import Rechecks

        self.provider = Provider(settings)
        self.rechecks = Rechecks(self.provider, lambda: self.live.current)
        self.callers.authenticators.append(AccessTokens(self.provider))

    def gate_for_tools(self) -> Any:
        """The gate in force, or its observer."""
        gate = self.live.current
        return gate if self.record is None else gate.observe(self.record)

    def close(self) -> None:
        if self.rechecks is not None:
            self.rechecks.stopped.set()
        self.sign_ins.close()
        for lane in (self.lookups, self.decisions, self.writes, self.reviews, self.queries):
            lane.close()
        self._listings.close()

    def _on_listings(self, gate: Gate) -> Gate:
        return Gate(gate.policy, self._listings)
