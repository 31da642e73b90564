"""One post, signed as Standard Webhooks says. The URL is a secret, so no message repeats it."""

import hmac
import json
import os
from base64 import b64decode, b64encode
from email.utils import parsedate_to_datetime
from threading import Thread
from time import time
from typing import NamedTuple
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from capgate_kg.errors import GateError

_SHORTEST_KEY = 24


class FailedPost(NamedTuple):
    cause: str
    retry_after: float = 0  # How many seconds the receiver wants to be left alone.


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def signing_keys() -> list[bytes]:
    """There are two while one replaces the other. Raises GateError."""
    secrets = os.environ.get("CAPGATE_WEBHOOK_SECRET", "").split()
    try:
        keys = [b64decode(each.removeprefix("whsec_") + "==") for each in secrets]
    except ValueError:
        keys = [b""]
    if any(len(key) < _SHORTEST_KEY for key in keys):
        raise GateError(
            f"CAPGATE_WEBHOOK_SECRET must be whsec_ and {_SHORTEST_KEY} or more bytes in base64"
        )
    return keys


def post(url: str, message: object, timeout: float, name: str | None = None) -> FailedPost | None:
    """It is signed if it has a `name`, which stays the same for every attempt."""
    body, headers = json.dumps(message).encode(), {"Content-Type": "application/json"}
    try:
        headers |= {} if name is None else _signed(name, body)
    except GateError as error:
        return FailedPost(str(error))
    outcome: list[FailedPost | None] = [FailedPost(f"no answer after {timeout:g} s")]
    # In a thread, since a socket's timeout covers neither DNS nor an answer that trickles in.
    sending = Thread(
        target=lambda: outcome.append(_send(url.strip(), body, headers, timeout)), daemon=True
    )
    sending.start()
    sending.join(timeout)
    return outcome[-1]


def _signed(name: str, body: bytes) -> dict[str, str]:
    headers = {"webhook-id": name, "webhook-timestamp": str(int(time()))}
    content = f"{name}.{headers['webhook-timestamp']}.".encode() + body
    signatures = [b64encode(hmac.digest(key, content, "sha256")).decode() for key in signing_keys()]
    if signatures:
        headers["webhook-signature"] = " ".join(f"v1,{each}" for each in signatures)
    return headers


def _send(url: str, body: bytes, headers: dict[str, str], timeout: float) -> FailedPost | None:
    if not url.lower().startswith(("http://", "https://")):
        return FailedPost("its URL must start with https:// or http://")
    try:
        build_opener(_NoRedirects).open(Request(url, body, headers), timeout=timeout).close()
    except HTTPError as error:
        error.close()
        return FailedPost(
            f"it answered {error.code}", _seconds(error.headers.get("Retry-After", ""))
        )
    except Exception as error:  # noqa: BLE001 - the text of any of these can hold the URL.
        return FailedPost(type(error.reason if isinstance(error, URLError) else error).__name__)
    return None


def _seconds(retry_after: str) -> float:
    try:
        if retry_after.strip().isdigit():
            return min(int(retry_after), 3600)
        return max(0, parsedate_to_datetime(retry_after).timestamp() - time())
    except (ValueError, OverflowError):
        return 0
