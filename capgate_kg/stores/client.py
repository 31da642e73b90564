"""The SPARQL protocols, for whole graphs and for queries. Each call has a deadline."""

import html
import json
import os
import re
import threading
import weakref
from base64 import b64encode
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import suppress
from ipaddress import ip_address
from time import monotonic
from typing import NamedTuple, Self
from urllib.parse import quote_plus, urlencode

import pyoxigraph as ox

from capgate_kg.errors import MissingExtra, RemoteError
from capgate_kg.policy.documents import Document, unparsable
from capgate_kg.text import shorten

try:
    import httpx
except ImportError:
    raise MissingExtra("store") from None

DEFAULT_SECONDS = 30
MAX_SECONDS = 3600

_ERROR_BYTES = 4096
# Virtuoso ignores Content-Type and guesses. Without this line it takes long literals for text.
_LOOKS_LIKE_TURTLE = b"@prefix store: <https://w3id.org/capgate/store#> .\n"
_ECHOES: tuple[Callable[[str], str], ...] = (
    str,
    html.escape,
    quote_plus,
    lambda text: json.dumps(text)[1:-1],
)
# How Virtuoso marks a result that its limit on rows, or on time, has ended early.
_PARTIAL = ("X-SPARQL-MaxRows", "X-SQL-State", "X-SPARQL-Anytime")
_NAMES_A_GRAPH = (
    "this URL must name no graph: end it in #NAME to name a pushed policy, or use "
    "?default-graph-uri=IRI to choose the data"
)
_POLICY_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


class _Call(NamedTuple):
    method: str
    parameters: dict[str, str]
    headers: dict[str, str]
    body: bytes | None
    max_bytes: int


class _Connection:
    """One endpoint. Every failure is a RemoteError that holds no credential."""

    def __init__(self, url: str) -> None:
        self._url = parsed(url)
        if {"graph", "graph-uri", "default"} & set(self._url.params):
            raise RemoteError(_NAMES_A_GRAPH)
        if self._url.fragment and not _POLICY_NAME.fullmatch(self._url.fragment):
            raise RemoteError("the #NAME of a policy is up to 64 letters, digits, and . _ or -")
        # A query string can hold a key.
        self.shown = str(self._url.copy_with(query=None))
        self._seconds = _timeout()
        self._user = os.environ.get("CAPGATE_STORE_USER", "")
        self._password = os.environ.get("CAPGATE_STORE_PASSWORD", "")
        self._token = os.environ.get("CAPGATE_STORE_TOKEN", "").strip()
        self._auth: httpx.Auth | None = None
        self._headers = {"Accept-Encoding": "identity", "Cache-Control": "no-cache"}
        if self._token:
            if self._user or not re.fullmatch(r"[!-~]+", self._token):
                raise self.error("set CAPGATE_STORE_TOKEN to one ASCII word, and no user with it")
            self._require_privacy()
            self._headers["Authorization"] = f"Bearer {self._token}"
        self._connect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    def error(self, message: str) -> RemoteError:
        return RemoteError(f"{self.shown}: {message}")

    def _connect(self) -> None:
        # Naming a transport turns off the environment's proxies, which cannot reach our loopback.
        transport = httpx.HTTPTransport() if _is_loopback(self._url.host) else None
        client = httpx.Client(headers=self._headers, timeout=self._seconds, transport=transport)
        self._client, self._process = client, os.getpid()
        weakref.finalize(self, client.close)

    def _send(self, call: _Call) -> tuple[bytes, httpx.Headers]:
        if self._process != os.getpid():  # On a shared socket, a fork would get another's answer.
            self._connect()
        # httpx times each read, so a store that sends a byte now and then would never time out.
        outcome: Future[tuple[bytes, httpx.Headers]] = Future()
        deadline = monotonic() + self._seconds

        def work() -> None:
            try:
                outcome.set_result(self._exchange(call, deadline))
            except BaseException as error:  # noqa: BLE001 - Raised again in the caller.
                outcome.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            return outcome.result(self._seconds)
        except (TimeoutError, httpx.TimeoutException):
            message = f"no whole answer within {self._seconds:g} s (see CAPGATE_STORE_TIMEOUT)"
        except httpx.ConnectError as error:
            message = f"cannot connect: {self._safe(str(error))}"
        except httpx.HTTPError as error:
            message = f"the connection failed: {self._safe(str(error))}"
        raise self.error(message)

    def _exchange(self, call: _Call, deadline: float) -> tuple[bytes, httpx.Headers]:
        method, parameters, headers, body, max_bytes = call
        url, auth = self._url.copy_with(fragment=None).copy_merge_params(parameters), self._auth
        # Redirects are not followed, so credentials go to this URL alone.
        with self._client.stream(method, url, content=body, headers=headers, auth=auth) as response:
            limit = max_bytes if response.is_success else _ERROR_BYTES
            data = bytearray()
            for chunk in response.iter_raw():
                data += chunk
                if monotonic() > deadline:
                    raise TimeoutError
                if len(data) > limit:
                    break
        if response.is_success:
            if len(data) > limit:
                raise self.error(f"the answer is larger than the {limit:,} bytes expected at most")
            return bytes(data), response.headers
        if response.status_code == 404 and body is None:
            return b"", response.headers
        if response.status_code == 401 and self._user and auth is None:
            self._auth = self._answer_to(response.headers.get("WWW-Authenticate", ""))
            return self._exchange(call, deadline)
        raise self.error(self._refusal(method, response.status_code, bytes(data)))

    def _answer_to(self, challenge: str) -> httpx.Auth:
        if re.search(r"(?:^|,)\s*digest\s", challenge, re.IGNORECASE):
            return _Digest(self._user, self._password)
        self._require_privacy()
        return httpx.BasicAuth(self._user, self._password)

    def _require_privacy(self) -> None:
        private = self._url.scheme == "https" or _is_loopback(self._url.host)
        if not private and os.environ.get("CAPGATE_STORE_PLAIN_HTTP") != "1":
            raise self.error(
                "the credentials would cross the network unencrypted "
                "(use https, or set CAPGATE_STORE_PLAIN_HTTP=1)"
            )

    def _refusal(self, method: str, status: int, body: bytes) -> str:
        if status in (401, 403):
            if self._user or self._token:
                return f"the store refused the credentials (HTTP {status})"
            return (
                f"the store wants credentials (HTTP {status}): set CAPGATE_STORE_USER and "
                "CAPGATE_STORE_PASSWORD, or CAPGATE_STORE_TOKEN"
            )
        if 300 <= status < 400:
            return f"the store redirects (HTTP {status}), which is not followed: give the final URL"
        words = self._safe(body.decode(errors="replace"))
        return f"{method} failed with HTTP {status}" + (f": {words}" if words else "")

    def _safe(self, text: str) -> str:
        """The start of what a server said, without markup or anything secret that it echoed."""
        basic = b64encode(f"{self._user}:{self._password}".encode()).decode()
        secrets = {basic, self._token, self._password, self._url.query.decode()}
        secrets.update(value for _, value in self._url.params.multi_items())
        spellings = {spell(each) for each in secrets if each for spell in _ECHOES}
        for secret in sorted(spellings, key=len, reverse=True):
            text = text.replace(secret, "***")
        text = re.sub(r"</?[A-Za-z!][^<>:]*>|<!DOCTYPE[^<>]*>", " ", text[:_ERROR_BYTES])
        return shorten(" ".join(text.split()), 240)


class GraphStore(_Connection):
    """A graph endpoint."""

    @property
    def policy_name(self) -> str:
        return self._url.fragment or "default"

    def get(self, graph: str, max_bytes: int) -> list[ox.Triple]:
        """The triples that the store gives for a graph. A missing graph has none."""
        data = self._call("GET", graph, None, max_bytes)
        if not data.strip():
            return []
        if unparsable(Document(graph, data)) is None:
            with suppress(SyntaxError, MemoryError):
                return [quad.triple for quad in ox.parse(data, ox.RdfFormat.TURTLE)]
        raise self.error("the answer is cut short or is not Turtle (is this the graph endpoint?)")

    def put(self, graph: str, triples: bytes) -> None:
        self._call("PUT", graph, _LOOKS_LIKE_TURTLE + triples)

    def add(self, graph: str, triples: bytes) -> None:
        self._call("POST", graph, _LOOKS_LIKE_TURTLE + triples)

    def delete(self, graph: str) -> None:
        self._call("DELETE", graph, None)

    def _call(self, method: str, graph: str, body: bytes | None, max_bytes: int = 2**20) -> bytes:
        headers = {"Accept": "application/n-triples, text/turtle;q=0.9"} if method == "GET" else {}
        if body is not None:
            headers["Content-Type"] = "text/turtle"
        return self._send(_Call(method, {"graph": graph}, headers, body, max_bytes))[0]


class QueryService(_Connection):
    """A query endpoint. Safe to share between threads."""

    def select(self, query: str, max_bytes: int, *, paged: bool = False) -> bytes:
        """The result, in JSON. A caller that has `paged` checks for itself that it has all rows."""
        headers = {
            "Accept": "application/sparql-results+json",
            "Content-Type": "application/x-www-form-urlencoded",
        }
        body = urlencode({"query": query}).encode()
        answer, said = self._send(_Call("POST", {}, headers, body, max_bytes))
        if not paged and any(name in said for name in _PARTIAL):
            raise self.cut_short()
        return answer

    def cut_short(self) -> RemoteError:
        return self.error("the store cut its answer short: raise its limits on rows and time")


class _Digest(httpx.DigestAuth):
    def auth_flow(self, request: httpx.Request) -> Generator[httpx.Request, httpx.Response, None]:
        try:
            yield from super().auth_flow(request)
        except (KeyError, ValueError, NotImplementedError):  # What httpx lets out.
            raise httpx.ProtocolError("the store's kind of Digest is not supported") from None


def parsed(text: str) -> httpx.URL:
    # A malformed URL is not quoted, since a password in it could not be told from the rest.
    try:
        url = httpx.URL(text)
    except (httpx.InvalidURL, ValueError):
        url = httpx.URL()
    if url.userinfo:
        raise RemoteError(
            "the store's URL must hold no credentials: set CAPGATE_STORE_USER and "
            "CAPGATE_STORE_PASSWORD"
        )
    if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
        raise RemoteError(
            "a store's URL is its graph endpoint, as in https://HOST/store (for data: /query)"
        )
    return url


def _timeout() -> float:
    with suppress(ValueError):
        seconds = float(os.environ.get("CAPGATE_STORE_TIMEOUT") or DEFAULT_SECONDS)
        if 0 < seconds <= MAX_SECONDS:
            return seconds
    raise RemoteError(f"CAPGATE_STORE_TIMEOUT must be seconds, above 0 and up to {MAX_SECONDS}")


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"
