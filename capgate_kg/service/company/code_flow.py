"""The console's sign-in. The browser keeps the state, so any replica can take either step."""

import secrets
from base64 import urlsafe_b64encode
from hashlib import sha256
from typing import Any
from urllib.parse import quote_plus

import httpx

from capgate_kg.admission import memberships
from capgate_kg.gate import Gate
from capgate_kg.ledger import tokens
from capgate_kg.rules import SIGN_IN_SECONDS
from capgate_kg.service.company.claims import groups_in, named_by
from capgate_kg.service.company.provider import Provider
from capgate_kg.service.replies import unauthenticated
from capgate_kg.syntax.times import SECOND
from capgate_kg.text import quoted, shorten


def begin(provider: Provider, console: str, afresh: bool) -> dict[str, str]:
    """Where to send the browser, and what it must keep until it is back."""
    state, verifier = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
    query = {
        "response_type": "code",
        "client_id": provider.settings.client_id,
        "redirect_uri": console,
        "scope": " ".join(dict.fromkeys(["openid", *provider.settings.scope.split()])),
        "state": state,
        "nonce": _nonce(verifier),
        "code_challenge": _digest(verifier),
        "code_challenge_method": "S256",
        **({"prompt": "login"} if afresh else {}),
    }
    url = httpx.URL(provider.metadata()["authorization_endpoint"]).copy_merge_params(query)
    return {"url": str(url), "state": state, "verifier": verifier}


def finish(provider: Provider, gate: Gate, console: str, code: str, verifier: str) -> str:
    """A token of the ledger's own, for the human who signed in. Raises Refusal."""
    settings, answer = provider.settings, _redeemed(provider, console, code, verifier)
    assert settings.client_id is not None
    _, claims = provider.verified(answer["id_token"], settings.client_id)
    if claims.get("nonce") != _nonce(verifier):
        raise unauthenticated("the provider's answer is for another sign-in")
    if claims.get("azp", settings.client_id) != settings.client_id:
        raise unauthenticated("the provider's answer is for another client")
    human = named_by(claims, settings.claim, gate)
    if not human.is_human:
        raise unauthenticated(f"{quoted(human.name)} is an agent, and the console is for humans")
    groups, seconds = groups_in(claims, settings.groups_claim), SIGN_IN_SECONDS
    memberships.record(gate.engine, gate.ledger, human, groups, seconds)
    return tokens.sign_in(gate.ledger, human.name, human.iri, seconds * SECOND)


def _redeemed(provider: Provider, console: str, code: str, verifier: str) -> dict[str, Any]:
    client, secret = provider.settings.client_id or "", provider.settings.client_secret
    metadata, auth = provider.metadata(), None
    form = {"grant_type": "authorization_code", "code": code, "redirect_uri": console}
    form |= {"code_verifier": verifier, "client_id": client}
    methods = metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
    if secret and "client_secret_basic" in methods:
        auth = quote_plus(client), quote_plus(secret)
    elif secret:
        form["client_secret"] = secret
    answer = provider.ask(metadata["token_endpoint"], data=form, auth=auth)
    if not isinstance(answer.get("id_token"), str):
        cause = answer.get("error_description") or answer.get("error") or "it gave no ID token"
        raise unauthenticated(f"the provider refused the sign-in: {shorten(str(cause), 200)}")
    return answer


def _nonce(verifier: str) -> str:
    """It ties the ID token to this browser, even at a provider that ignores PKCE."""
    return _digest(f"nonce {verifier}")


def _digest(text: str) -> str:
    return urlsafe_b64encode(sha256(text.encode()).digest()).decode().rstrip("=")
