"""The console's sign-in. The browser keeps the state, so any replica can take either step."""

import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256
from time import time

import httpx

from capgate_kg.admission import memberships
from capgate_kg.gate import Gate
from capgate_kg.ledger import tokens
from capgate_kg.rules import SIGN_IN_SECONDS
from capgate_kg.service.company.claims import groups_in, named_by
from capgate_kg.service.company.provider import Provider
from capgate_kg.service.company.rechecks import LEASE_SECONDS, Rechecks, SignIn
from capgate_kg.service.replies import log, unauthenticated
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import quoted

_OFFLINE = "offline_access"  # Many providers give a refresh token only for this.


def begin(provider: Provider, gate: Gate, console: str, afresh: bool) -> dict[str, str]:
    """Where to send the browser, and what it must keep until it is back."""
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
    offered = provider.metadata().get("scopes_supported") or ()
    offline = _OFFLINE if _OFFLINE in offered and memberships.group_roles(gate.engine) else ""
    scope = provider.settings.scope or f"profile email {offline}"
    query = {
        "response_type": "code",
        "client_id": provider.settings.client_id,
        "redirect_uri": console,
        "scope": " ".join(dict.fromkeys(["openid", *scope.split()])),
        "state": state,
        "nonce": _nonce(verifier),
        "code_challenge": _digest(verifier),
        "code_challenge_method": "S256",
        **({"prompt": "login"} if afresh else {}),
    }
    url = httpx.URL(provider.metadata()["authorization_endpoint"]).copy_merge_params(query)
    return {"url": str(url), "state": state, "verifier": verifier}


def finish(rechecks: Rechecks, gate: Gate, console: str, code: str, verifier: str) -> str:
    """A token of the ledger's own, for the human who signed in. Raises Refusal."""
    provider = rechecks.provider
    answer = provider.redeem(
        grant_type="authorization_code", code=code, redirect_uri=console, code_verifier=verifier
    )
    claims = provider.identity_in(answer)
    if claims.get("nonce") != _nonce(verifier):
        raise unauthenticated("the provider's answer is for another sign-in")
    human = named_by(claims, provider.settings.claim, gate)
    if not human.is_human:
        raise unauthenticated(f"{quoted(human.name)} is an agent, and the console is for humans")
    groups = groups_in(claims, provider.settings.groups_claim)
    has_roles = any(role.groups & groups for role in memberships.group_roles(gate.engine))
    refresh_token = answer.get("refresh_token") if has_roles else None
    seconds = LEASE_SECONDS if refresh_token else SIGN_IN_SECONDS
    memberships.record(gate.engine, gate.ledger, human, groups, seconds)
    secret = tokens.sign_in(gate.ledger, human.name, human.iri, seconds * SECOND)
    if refresh_token:
        ends = time() + SIGN_IN_SECONDS
        rechecks.followed.append(SignIn(human, claims["sub"], ends, secret, refresh_token))
    elif has_roles:
        log.warning("the provider gave no refresh token, so %s keeps roles for 8 hours", human.name)
    return secret


def _nonce(verifier: str) -> str:
    """It ties the ID token to this browser, even at a provider that ignores PKCE."""
    return _digest(f"nonce {verifier}")


def _digest(text: str) -> str:
    return urlsafe_b64encode(sha256(text.encode()).digest()).decode().rstrip("=")
