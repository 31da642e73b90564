"""Running the application on a socket, and stopping it without dropping a request."""

import socket
from collections.abc import Callable
from contextlib import AsyncExitStack

import uvicorn
from fastapi import FastAPI

from capgate_kg.errors import GateError
from capgate_kg.service.protocol import Protocol
from capgate_kg.service.state import Service

KEEP_ALIVE_SECONDS = 75  # Longer than the usual load balancer's, which should hang up first.
GRACE_SECONDS = 20


class Server(uvicorn.Server):
    """Raises GateError."""

    def __init__(
        self,
        app: FastAPI,
        listener: socket.socket,
        host: str,
        tls: tuple[str, str | None] | None = None,
        on_ready: Callable[[str], None] = lambda url: None,
    ) -> None:
        """`tls` names the files of the certificate and its key."""
        certificate, key = tls or (None, None)
        config = uvicorn.Config(
            app,
            http=Protocol,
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
        self._companions = AsyncExitStack()
        self._socket = listener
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
        for companion in self._service.companions:
            await self._companions.enter_async_context(companion)

    async def on_tick(self, counter: int) -> bool:
        self._service.metrics.note_reloads()
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.watch.stopped = True
        async with self._companions:
            await super().shutdown(sockets)
