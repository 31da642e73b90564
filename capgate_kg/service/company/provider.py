"""An OpenID provider: where its endpoints are, and whether it signed a token."""

from dataclasses import dataclass, field
from math import inf
from threading import Lock
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import quote_plus, urlsplit

import httpx
import jwt

from capgate_kg.errors import GateError
from capgate_kg.service.replies import Refusal, log, unauthenticated
from capgate_kg.text import quoted, shorten

TIMEOUT = 5.0
FRESH_SECONDS = 300  # A key that the provider withdraws is trusted for this long at most,
STALE_SECONDS = 3600  # or for this long while the provider cannot be asked.
PAUSE_SECONDS = 5  # Between fetches, which anybody can cause by naming an unknown key.

# None has a shared secret, for which a public key could be passed off.
_ALGORITHMS = (
    *(f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)),
    "EdDSA",
)
_CLOCK_SLACK = 30


@dataclass(frozen=True)
class Settings:
    """Raises GateError."""

    issuer: str
    client_id: str | None = None  # The console's.
    audience: str | None = None  # Of access tokens. With none, they are not accepted.
    claim: str = "sub"
    groups_claim: str = "groups"
    scope: str | None = None
    client_secret: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if not _is_private(self.issuer):
            raise GateError(f"the issuer {quoted(self.issuer)} must be an https URL")
        if not self.client_id and not self.audience:
            raise GateError("an issuer needs --oidc-client-id, --oidc-audience or both")
        if self.client_id == self.audience:
            raise GateError(
                "the audience must differ from the client id, or an ID token would pass for an "
                "access token: register the API with the provider under a name of its own"
            )


class _Published(NamedTuple):
    metadata: dict[str, Any]
    keys: list[dict[str, Any]]
    at: float


class Provider:
    """Fetches nothing until it is needed, so that a service starts while its provider is down."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._known = _Published({}, [], -inf)
        self._fetching = Lock()
        self._tried_at = -inf

    def metadata(self) -> dict[str, Any]:
        """Can block. Raises Refusal."""
        return self._published().metadata

    def verified(self, token: str, audience: str) -> tuple[dict[str, Any], dict[str, Any]]:
        """The header and claims of a token that is in date. Can block. Raises Refusal."""
        try:
            header = jwt.get_unverified_header(token)
            if (algorithm := header.get("alg")) not in _ALGORITHMS:
                raise unauthenticated("this token is not signed with a public key's algorithm")
            claims = jwt.decode(
                token,
                self._key(header.get("kid"), algorithm),
                [algorithm],
                {"require": ["exp", "sub"], "enforce_minimum_key_length": True},
                audience=audience,
                issuer=self.settings.issuer,
                leeway=_CLOCK_SLACK,
            )
        except jwt.PyJWTError as error:
            raise unauthenticated(f"this token is refused: {shorten(str(error))}") from None
        return header, claims

    def redeem(self, **form: str) -> dict[str, Any]:
        """The token endpoint's answer to the console's client. Raises Refusal."""
        client, secret = self.settings.client_id or "", self.settings.client_secret
        metadata, auth = self.metadata(), None
        methods = metadata.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        if secret and "client_secret_basic" in methods:
            auth = quote_plus(client), quote_plus(secret)
        elif secret:
            form["client_secret"] = secret
        return self.ask(metadata["token_endpoint"], data=form | {"client_id": client}, auth=auth)

    def identity_in(self, answer: dict[str, Any]) -> dict[str, Any]:
        """The claims of the ID token in such an answer. Raises Refusal."""
        if not isinstance(answer.get("id_token"), str):
            cause = answer.get("error_description") or answer.get("error") or "it gave no ID token"
            raise unauthenticated(f"the provider refused the sign-in: {shorten(str(cause), 200)}")
        _, claims = self.verified(answer["id_token"], client := self.settings.client_id or "")
        if claims.get("azp", client) != client:
            raise unauthenticated("the provider's answer is for another client")
        return claims

    def ask(self, url: str, **post: Any) -> dict[str, Any]:
        """A JSON object, which may be an OAuth error. Raises Refusal."""
        try:
            response = httpx.request("POST" if post else "GET", url, timeout=TIMEOUT, **post)
            if not (post and response.status_code in (400, 401)):
                response.raise_for_status()
            return {**response.json()}
        except (httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError) as error:
            raise _unusable(f"{url}: {error}") from None

    def _key(self, name: object, algorithm: str) -> jwt.PyJWK:
        def among(published: _Published) -> list[dict[str, Any]]:
            return [
                key
                for key in published.keys
                if name in (None, key.get("kid"))
                and (key.get("use", "sig"), key.get("alg", algorithm)) == ("sig", algorithm)
            ]

        found = among(self._published()) or among(self._published(anew=True))
        if len(found) != 1:
            raise unauthenticated("this token is not signed with a key that the provider lists")
        return jwt.PyJWK(found[0], algorithm)

    def _published(self, anew: bool = False) -> _Published:
        age = monotonic() - self._known.at
        if age < FRESH_SECONDS and not anew:
            return self._known
        can_do_without = age < STALE_SECONDS and not anew
        # One thread waits for the provider. The rest are needed for the service's own tokens.
        if self._fetching.acquire(timeout=0 if can_do_without else 1):
            try:
                if monotonic() - self._tried_at >= PAUSE_SECONDS:
                    self._refresh()
                if self._known.at >= self._tried_at:
                    return self._known
            finally:
                self._fetching.release()
        if can_do_without:
            return self._known
        raise _unusable()

    def _refresh(self) -> None:
        issuer = self.settings.issuer
        try:
            metadata = self.ask(f"{issuer.rstrip('/')}/.well-known/openid-configuration")
            if metadata.get("issuer") != issuer:
                raise _unusable(f"it calls itself {metadata.get('issuer')}, and not {issuer}")
            flow = ("authorization_endpoint", "token_endpoint") if self.settings.client_id else ()
            for name in ("jwks_uri", *flow):
                if not _is_private(str(metadata.get(name))):
                    raise _unusable(f"its {name} is not an https URL")
            keys = self.ask(metadata["jwks_uri"]).get("keys")
            if not isinstance(keys, list) or not all(isinstance(key, dict) for key in keys):
                raise _unusable("its jwks_uri gives no list of keys")
        except Refusal:
            self._tried_at = monotonic()
        else:
            self._tried_at = monotonic()
            self._known = _Published(metadata, keys, self._tried_at)


def _is_private(url: str) -> bool:
    """Whether nobody on the way can read or change what passes."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_loopback = parts.hostname in ("localhost", "127.0.0.1", "::1")
    return bool(parts.hostname) and parts.scheme in ("https", "http" if is_loopback else "https")


def _unusable(cause: str | None = None) -> Refusal:
    if cause is not None:
        log.error("the sign-in provider cannot be used: %s", shorten(cause, 400))
    return Refusal(503, "provider", "the service cannot use its sign-in provider: see its log")
