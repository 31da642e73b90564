"""Asking the provider again about those whose sign-in brought a role, so that leaving counts soon.

Refresh tokens stay in memory. So such a role and its sign-in are only leased, and lapse if this
replica ends or the provider stays silent.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event, Thread
from time import time

from capgate_kg.admission import memberships
from capgate_kg.gate import Gate
from capgate_kg.ledger import tokens
from capgate_kg.rules import Principal
from capgate_kg.service.company.claims import groups_in
from capgate_kg.service.company.provider import Provider
from capgate_kg.service.replies import log
from capgate_kg.syntax.times import SECOND

RECHECK_SECONDS = 300
LEASE_SECONDS = 3600

_SLACK_SECONDS = LEASE_SECONDS / 2  # Each new loan is an entry in the log.


@dataclass
class SignIn:
    human: Principal
    sub: str
    ends: float
    secret: str = field(repr=False)
    refresh_token: str = field(repr=False)


class Rechecks:
    def __init__(self, provider: Provider, gate: Callable[[], Gate]) -> None:
        self.provider, self._gate = provider, gate
        self.followed: list[SignIn] = []
        self.stopped = Event()
        Thread(target=self._repeat, daemon=True).start()

    def check_all(self) -> None:
        for each in self.followed.copy():
            try:
                if each.ends <= time() or not self._check(each):
                    self.followed.remove(each)
            except Exception as error:  # noqa: BLE001 - The lease runs out, unless a later try works.
                log.warning("the groups of %s were not checked: %s", each.human.name, error)

    def _repeat(self) -> None:
        while not self.stopped.wait(RECHECK_SECONDS):
            self.check_all()

    def _check(self, sign_in: SignIn) -> bool:
        """Whether the provider still vouches for that person."""
        provider, gate = self.provider, self._gate()
        answer = provider.redeem(grant_type="refresh_token", refresh_token=sign_in.refresh_token)
        sign_in.refresh_token = answer.get("refresh_token") or sign_in.refresh_token
        groups, lease = set[str](), 0.0
        if answer.get("error") != "invalid_grant":
            claims = provider.identity_in(answer)
            if claims["sub"] == sign_in.sub:
                groups = groups_in(claims, provider.settings.groups_claim)
                lease = min(LEASE_SECONDS, sign_in.ends - time())
        slack = _SLACK_SECONDS if lease == LEASE_SECONDS else RECHECK_SECONDS
        memberships.record(gate.engine, gate.ledger, sign_in.human, groups, lease, slack)
        tokens.prolong(gate.ledger, sign_in.secret, int(lease * SECOND))
        return lease > 0
