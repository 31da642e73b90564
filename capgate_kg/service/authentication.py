"""From a bearer's secret to a `Caller`. Each way of signing in is one `Authenticator`."""

from collections.abc import Callable, Sequence
from time import monotonic, time_ns
from typing import NamedTuple, TypeAlias

from capgate_kg.gate import Gate
from capgate_kg.ledger import tokens
from capgate_kg.ledger.tokens import REMEMBERED_SECONDS
from capgate_kg.rules import Dates
from capgate_kg.service.caller import Caller
from capgate_kg.service.replies import unauthenticated
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import quoted

_MAX_REMEMBERED = 10_000


class Proof(NamedTuple):
    caller: Caller
    seconds: float  # How long it may be taken on trust.


Authenticator: TypeAlias = Callable[[str, Gate], Proof | None]
"""None for a secret that it does not know. Raises Refusal for one that it knows to be dead."""


def ledger_token(secret: str, gate: Gate) -> Proof | None:
    """A token from `capgate-kg token create`."""
    if not secret.startswith(tokens.PREFIX):
        return None
    token, now = tokens.find(gate.ledger, secret)
    if token is None:
        return None
    if token.status(now) != "active":
        raise unauthenticated(f"this token is {token.status(now)}")
    principal = gate.authority.principal(token.name)
    if principal is not None and token.iri not in (None, principal.iri):
        raise unauthenticated(f"this token is for another policy's {quoted(token.name)}")
    left = REMEMBERED_SECONDS if token.expires is None else (token.expires - now) / SECOND
    caller = Caller(token.kind, token.name, token.acting_for, token.expires, token.machine)
    return Proof(caller, min(left, REMEMBERED_SECONDS))


class _Checked(NamedTuple):
    caller: Caller
    policy: str
    until: float
    dates: Dates | None


class Callers:
    """Asks the authenticators in turn. Whoever vouches for a principal, the policy must have it."""

    def __init__(self, authenticators: Sequence[Authenticator]) -> None:
        self.authenticators = list(authenticators)
        self._checked: dict[str, _Checked] = {}

    def remembered(self, secret: str, gate: Gate) -> Caller | None:
        """One who passed `check` a moment ago, under this very policy. Never blocks."""
        seen = self._checked.get(secret)
        if seen is None or seen.until <= monotonic() or seen.policy != gate.policy.digest:
            return None
        return seen.caller if seen.dates is None or seen.dates.include(time_ns()) else None

    def check(self, secret: str, gate: Gate) -> Caller:
        """Can block. Raises Refusal or LedgerError."""
        started = monotonic()
        proof = next(filter(None, (each(secret, gate) for each in self.authenticators)), None)
        if proof is None:
            raise unauthenticated("this service's ledger has no such token")
        caller, seconds = proof
        dates = None if caller.kind == "host" else _dates_in_force(caller, gate)
        if len(self._checked) >= _MAX_REMEMBERED:
            self._checked.clear()
        self._checked[secret] = _Checked(caller, gate.policy.digest, started + seconds, dates)
        return caller


def _dates_in_force(caller: Caller, gate: Gate) -> Dates | None:
    if gate.authority.principal(caller.name) is None:
        gate.engine.refresh()  # An endpoint may have gained them since.
    principal = gate.authority.principal(caller.name)
    if principal is None or principal.is_human != (caller.kind == "human"):
        raise unauthenticated(f"the policy in force has no {caller.kind} {quoted(caller.name)}")
    if principal.dates is not None and not principal.dates.include(time_ns()):
        raise unauthenticated(f"{quoted(caller.name)} is not valid at this time")
    return principal.dates
