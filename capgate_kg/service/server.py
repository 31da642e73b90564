"""Running the application on a socket, and stopping it without dropping a request."""

import logging
import socket
from collections.abc import Callable

import uvicorn
from fastapi import FastAPI

from capgate_kg.errors import GateError
from capgate_kg.service.state import Service
from capgate_kg.text import printable

KEEP_ALIVE_SECONDS = 75  # Longer than the usual load balancer's, which should hang up first.
GRACE_SECONDS = 20

# Some clients, such as Java's, offer HTTP/2 in every request. It is declined, which is no news.
logging.getLogger("uvicorn.error").addFilter(
    lambda record: record.funcName != "_unsupported_upgrade_warning"
)


class Server(uvicorn.Server):
    """Has its port from the start, so `url` is known before `listen`. Raises GateError."""

    def __init__(
        self,
        app: FastAPI,
        host: str = "127.0.0.1",
        port: int = 0,
        tls: tuple[str, str | None] | None = None,
        on_ready: Callable[[str], None] = lambda url: None,
    ) -> None:
        """`tls` names the files of the certificate and its key."""
        certificate, key = tls or (None, None)
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=GRACE_SECONDS,
            ssl_certfile=certificate,
            ssl_keyfile=key,
        )
        try:
            config.load()
        except OSError as error:
            raise GateError(f"the TLS certificate or key cannot be used: {error}") from None
        super().__init__(config)
        self._service: Service = app.state.service
        self._on_ready = on_ready
        self._socket = _bound(host, port)
        name = f"[{host}]" if ":" in host else host
        self.url = f"{'https' if tls else 'http'}://{name}:{self._socket.getsockname()[1]}"

    def listen(self) -> None:
        """Serve until a signal comes, or `should_exit` is set."""
        try:
            self.run([self._socket])
        finally:
            self._socket.close()
            self._service.close()

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready(self.url)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.watch.stopped = True
        await super().shutdown(sockets)


def _bound(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0].lower()
        raise GateError(printable(f"cannot listen on {host} port {port}: {cause}")) from None
    # Connections inherit it. Without it, each reply waits for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
