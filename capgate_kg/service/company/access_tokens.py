"""The provider's access tokens, as a way in to the API and the gateway."""

from collections.abc import Callable
from functools import lru_cache
from time import time
from typing import Any

from capgate_kg.admission import memberships
from capgate_kg.gate import Gate
from capgate_kg.graph.accounts import with_login
from capgate_kg.ledger.tokens import REMEMBERED_SECONDS
from capgate_kg.rules import Principal
from capgate_kg.service.authentication import Proof
from capgate_kg.service.caller import Caller
from capgate_kg.service.company.claims import groups_in, named_by
from capgate_kg.service.company.provider import Provider
from capgate_kg.service.replies import unauthenticated
from capgate_kg.syntax.times import SECOND

_CLIENT = ("client_id", "cid", "appid", "azp")
_OF_ACCESS_TOKENS = frozenset(("scope", "scp", "client_id", "cid", "appid", "azpacr"))
_OF_OTHER_TOKENS = frozenset(("nonce", "at_hash", "c_hash", "events"))


class AccessTokens:
    """An `Authenticator`."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider
        # A token's groups are news once, or two tokens would keep undoing each other.
        self._recorded: Callable[[str, str], set[str]] = lru_cache(10_000)(lambda *_: set())

    def __call__(self, secret: str, gate: Gate) -> Proof | None:
        settings = self._provider.settings
        if secret.count(".") != 2 or not settings.audience:
            return None
        header, claims = self._provider.verified(secret, settings.audience)
        if not _is_for_access(header, claims):
            raise unauthenticated("this is no access token: an ID token does not open the API")
        if "cnf" in claims:
            raise unauthenticated("this token is bound to a key, and only bearer tokens are taken")
        expires = int(claims["exp"])
        if (left := expires - time()) <= 0:
            raise unauthenticated("this token is expired")
        principal, user = self._parties(claims, gate)
        subject, recorded = user or principal, self._recorded(secret, gate.policy.digest)
        if settings.groups_claim in claims and subject.iri not in recorded:
            groups = groups_in(claims, settings.groups_claim)
            memberships.record(gate.engine, gate.ledger, subject, groups, left)
            recorded.add(subject.iri)
        acting_for = None if user is None else user.name
        kind: Any = "human" if principal.is_human else "agent"
        caller = Caller(kind, principal.name, acting_for, expires * SECOND)
        return Proof(caller, min(left, REMEMBERED_SECONDS))

    def _parties(self, claims: dict[str, Any], gate: Gate) -> tuple[Principal, Principal | None]:
        """Who is calling, and for whom. An agent that holds a person's token is not that person."""
        client = next((claims[key] for key in _CLIENT if key in claims), None)
        if "act" in claims:
            client = claims["act"].get("sub") if isinstance(claims["act"], dict) else None
        found = with_login(gate.authority, client) if isinstance(client, str) else None
        agent = None if found is None or found.is_human else found
        if claims["sub"] == client or "act" in claims:
            if agent is None:
                raise unauthenticated("this token is a program's, and the policy has no such agent")
            if claims["sub"] == client:
                return agent, None
        subject = named_by(claims, self._provider.settings.claim, gate)
        return (subject, None) if agent is None or agent.iri == subject.iri else (agent, subject)


def _is_for_access(header: dict[str, Any], claims: dict[str, Any]) -> bool:
    """RFC 9068 marks one in its header. Without that, the claims must show it."""
    kind = str(header.get("typ", "jwt")).lower().removeprefix("application/")
    return kind == "at+jwt" or (
        kind == "jwt"
        and _OF_OTHER_TOKENS.isdisjoint(claims)
        and not _OF_ACCESS_TOKENS.isdisjoint(claims)
        and claims.get("typ", "Bearer") == "Bearer"
        and claims.get("token_use", "access") == "access"
    )
