"""HTTP to one service. No message here holds the token."""

import json
import os
import re
from collections.abc import Mapping
from decimal import Decimal
from threading import Lock
from time import monotonic
from typing import Any
from urllib.parse import urlencode, urlsplit

from capgate_kg.errors import (
    AlreadyEnded,
    LedgerError,
    NotAnApprover,
    RemoteError,
    RequestError,
    UnknownId,
)
from capgate_kg.gate.remote.connection import BadReply, Connection
from capgate_kg.syntax import json_text, lazy
from capgate_kg.text import shorten

_IDLE_SECONDS = 4  # Below any usual server's, so that it does not hang up as an admit sets out.
LOOPBACK = lazy.pattern(r"localhost|::1|127(\.(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])){3}")
_VISIBLE = re.compile(r"[!-~]+")
_ERRORS = {
    "bad-request": RequestError,
    "too-large": RequestError,
    "ledger": LedgerError,
    "unknown-id": UnknownId,
    "not-an-approver": NotAnApprover,
    "already-ended": AlreadyEnded,
}


class Link:
    """Keeps connections for reuse. Threads can share one, and a forked child opens its own."""

    what = "the gate"
    needs_token = True

    def __init__(self, url: str, token: str, timeout: float, allow_http: bool) -> None:
        self._secure, self._host, self._port, self._prefix, self.url = _parsed(url)
        if not (self._secure or allow_http or LOOPBACK.fullmatch(self._host)):
            sent = "the token" if self.needs_token else "each call"
            raise RemoteError(
                f"{self.url} would get {sent} unencrypted: use https, "
                "or set CAPGATE_ALLOW_HTTP=1 if the network is trusted"
            )
        self._token = token.strip().removeprefix("\ufeff") if isinstance(token, str) else ""
        if (self._token or self.needs_token) and not _VISIBLE.fullmatch(self._token):
            raise RemoteError("the token is missing or malformed: see capgate-kg token create")
        self._headers = (
            f"Host: {urlsplit(self.url).netloc}\r\n"
            "Accept-Encoding: identity\r\nContent-Type: application/json\r\n"
        ) + (f"Authorization: Bearer {self._token}\r\n" if self._token else "")
        self._timeout = timeout
        self._idle: list[tuple[Connection, float, int]] = []
        self._lock = Lock()

    def get(self, path: str, patience: float = 0, **parameters: object) -> dict[str, Any]:
        given = {key: value for key, value in parameters.items() if value is not None}
        try:
            target = f"{path}?{urlencode(given)}" if given else path
        except UnicodeError:
            raise RequestError("a parameter is not valid Unicode text") from None
        return self._exchange("GET", target, b"", patience)

    def post(self, path: str, body: Mapping[str, Any]) -> dict[str, Any]:
        return self._exchange("POST", path, json_text.dumps(body).encode(), 0)

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
        for connection, _, _ in idle:
            connection.close()

    def failure(self, cause: str) -> RemoteError:
        return RemoteError(f"{self.what} at {self.url} {self._scrubbed(cause)}")

    def _exchange(self, method: str, target: str, body: bytes, patience: float) -> dict[str, Any]:
        """One attempt. What may have arrived is never sent again."""
        if target and not _VISIBLE.fullmatch(target):
            raise self.failure("was not asked: a URL may hold only ASCII, and no space")
        length = f"Content-Length: {len(body)}\r\n" if body else ""
        head = f"{method} {self._prefix}{target} HTTP/1.1\r\n{self._headers}{length}\r\n"
        seconds, connection = self._timeout + patience, self._reusable()
        try:
            connection = connection or Connection(
                self._host, self._port, self._secure, self._timeout
            )
            status, content = connection.exchange(head.encode() + body, seconds)
        except BaseException as error:
            if connection is not None:
                connection.close()
            if isinstance(error, TimeoutError):
                raise self.failure(f"gave no answer in {seconds:g} s") from None
            if isinstance(error, BadReply):
                raise self.failure(str(error)) from None
            if isinstance(error, OSError | ValueError):
                cause = getattr(error, "strerror", None) or type(error).__name__
                raise self.failure(f"gave no answer: {cause}") from None
            raise
        with self._lock:
            self._idle.append((connection, monotonic(), os.getpid()))
        return self._understood(status, content)

    def _understood(self, status: int, content: bytes) -> dict[str, Any]:
        try:
            json_text.loads(content)  # Refuses a reply that has two meanings.
            reply = json.loads(content)  # Plain floats, as the local gate gives.
        except ValueError:
            reply = None
        if 300 <= status < 400:
            raise self.failure("answered with a redirect, which is never followed")
        if not isinstance(reply, dict):
            raise self.failure(f"answered {status}, and not as capgate-kg does")
        if status == 200:
            return reply
        words = str(reply.get("error"))
        if kind := _ERRORS.get(str(reply.get("code"))):
            raise kind(self._scrubbed(words))
        raise self.failure(f"answered {status}: {words}")

    def _scrubbed(self, text: str) -> str:
        return shorten(text.replace(self._token, "***") if self._token else text, 2000)

    def _reusable(self) -> Connection | None:
        while True:
            with self._lock:
                if not self._idle:
                    return None
                connection, since, process = self._idle.pop()
            is_fresh = process == os.getpid() and monotonic() - since < _IDLE_SECONDS
            if is_fresh and connection.is_usable():
                return connection
            connection.close()


def check_finite(value: object) -> None:
    """JSON could carry NaN only as text, and text can pass a test that NaN does not."""
    if isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            check_finite(member)
    elif isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        raise RequestError(f"the request holds {value}, which JSON cannot carry")


def _parsed(url: str) -> tuple[bool, str, int, str, str]:
    """Whether it is https, then the host, the port, the path and the URL as messages give it."""
    # The text is not repeated, since it may be the token, given in the wrong place.
    wrong = RemoteError(
        "a gate's URL looks like https://gate.example.com or http://127.0.0.1:8642, "
        "with no user name, query or fragment"
    )
    try:
        text = url.strip().rstrip("/")
        parts = urlsplit(text)
        port = parts.port
    except (ValueError, AttributeError):
        raise wrong from None
    plain = _VISIBLE.fullmatch(text) and not any(mark in text for mark in "@?#\\")
    if not plain or parts.scheme not in ("http", "https") or not parts.hostname or port == 0:
        raise wrong
    secure = parts.scheme == "https"
    return secure, parts.hostname, port or (443 if secure else 80), parts.path, text
