"""What every request passes first, and every response last."""

import re
from collections.abc import Iterable
from functools import lru_cache
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from capgate_kg.errors import GateError
from capgate_kg.service.metrics import Metrics
from capgate_kg.service.replies import error_reply, reply_to
from capgate_kg.text import quoted

LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")

SECURITY_HEADERS = (
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-opener-policy", b"same-origin"),
    (b"cross-origin-resource-policy", b"same-origin"),
)

_HOST = re.compile(r"([a-z0-9_.-]{1,253}|\[[0-9a-f:.]{2,45}\])(?::[0-9]{1,5})?")
_PROBES = ("/healthz", "/readyz")
_ADDRESS = re.compile(rb"(?:[0-9.]{7,15}|\[[0-9A-Fa-f:.]{2,45}\])(?::[0-9]{1,5})?|")
_REQUEST_ID = re.compile(rb"[!-~](?:[ -~]{0,254}[!-~])?")


def host_name(text: str) -> str:
    """The name in a Host header, or in an operator's setting. Raises GateError."""
    bare_ipv6 = text.count(":") > 1 and "[" not in text and "/" not in text
    match = _HOST.fullmatch(f"[{text.lower()}]" if bare_ipv6 else text.lower())
    if match is None:
        raise GateError(f"{quoted(text)} is not a host name, such as gate.example.com")
    return match[1].removesuffix(".")


class Edge:
    """Refuses requests that another site's page could have made, and counts the rest."""

    def __init__(self, app: ASGIApp, hosts: Iterable[str], metrics: Metrics) -> None:
        self._app = app
        self._names = {*LOOPBACK_NAMES, *hosts}
        self._metrics = metrics
        self._objection = lru_cache(256)(self._find_objection)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = perf_counter(), 0
        headers = dict(scope["headers"])

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = marked = [*message["headers"], *SECURITY_HEADERS]
                if (given := headers.get(b"x-request-id")) and _REQUEST_ID.fullmatch(given):
                    marked.append((b"x-request-id", given))
            await send(message)

        is_probe = scope["path"] in _PROBES
        objection = self._objection(headers.get(b"host", b""), headers.get(b"origin"), is_probe)
        app = self._app if objection is None else error_reply(*objection)
        try:
            await app(scope, receive, send_marked)
        except Exception as error:
            if status:
                raise
            await reply_to(error)(scope, receive, send_marked)
        finally:
            route = getattr(scope.get("route"), "path", None) or "other"
            self._metrics.answered(route, status, perf_counter() - started)

    def _find_objection(
        self, host: bytes, origin: bytes | None, is_probe: bool
    ) -> tuple[int, str, str] | None:
        # A probe knows only an address. A page that rebinds DNS must come by a name.
        if is_probe and origin is None and _ADDRESS.fullmatch(host):
            return None
        try:
            name = host_name(host.decode("latin-1"))
        except GateError:
            return 400, "wrong-host", "the Host header does not hold a host name"
        if name not in self._names:
            return 421, "wrong-host", f"to be reached as {name}, serve with --allow-host {name}"
        own = (b"http://" + host.lower(), b"https://" + host.lower())
        if origin is not None and origin.lower() not in own:
            return 403, "foreign-origin", "a page of another origin may not call this service"
        return None
