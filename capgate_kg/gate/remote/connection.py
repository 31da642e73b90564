"""One HTTP/1.1 connection, whose replies httptools reads.

`http.client` brings in `ssl` and `email`, which take longer to import than Python does to start.
"""

import socket
from selectors import EVENT_READ, DefaultSelector
from time import monotonic
from typing import Any

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

MAX_REPLY_BYTES = 64 * 2**20


class BadReply(Exception):
    """Its text says what the other end did."""


class Connection:
    """Raises OSError if it cannot connect, and for a certificate that is not trusted."""

    def __init__(self, host: str, port: int, is_secure: bool, timeout: float) -> None:
        address: Any = host.encode(), port  # It is ASCII, and text would load the IDNA codec.
        self._socket = socket.create_connection(address, timeout)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if is_secure:
            from ssl import create_default_context

            self._socket = create_default_context().wrap_socket(self._socket, server_hostname=host)

    def exchange(self, request: bytes, seconds: float) -> tuple[int, bytes]:
        """The status and the body of the reply. Raises OSError or BadReply."""
        deadline, reply = monotonic() + seconds, _Reply()
        self._socket.settimeout(seconds)
        self._socket.sendall(request)
        while not reply.is_whole:
            reply.take(self._socket.recv(1 << 16))
            if monotonic() > deadline:  # The socket's timeout misses a reply that trickles.
                raise TimeoutError
        if not reply.keeps_alive:
            self.close()
        return reply.status, bytes(reply.body)

    def is_usable(self) -> bool:
        if self._socket.fileno() < 0:
            return False
        with DefaultSelector() as selector:
            selector.register(self._socket, EVENT_READ)
            return not selector.select(0)  # There is something to read only after a hang-up.

    def close(self) -> None:
        self._socket.close()


class _Reply:
    """The parser calls the `on_` methods."""

    def __init__(self) -> None:
        self.status, self.body = 0, bytearray()
        self.is_whole = self.keeps_alive = self._has_length = False
        self._size = 0
        self._parser = HttpResponseParser(self)

    def take(self, piece: bytes) -> None:
        """An empty piece is a hang-up, which ends only a reply that gave no length."""
        if not piece:
            if self.status < 200 or self._has_length:
                raise BadReply("hung up before the end of its answer")
            self.is_whole = True
        self._size += len(piece)
        if self._size > MAX_REPLY_BYTES:
            raise BadReply(f"sent more than {MAX_REPLY_BYTES >> 20} MiB")
        try:
            self._parser.feed_data(piece)
        except (HttpParserError, HttpParserUpgrade):
            raise BadReply("gave no answer that is one HTTP reply") from None

    def on_message_begin(self) -> None:
        if self.is_whole:
            raise BadReply

    def on_header(self, name: bytes, _value: bytes) -> None:
        self._has_length |= name.lower() in (b"content-length", b"transfer-encoding")

    def on_headers_complete(self) -> None:
        self.status = self._parser.get_status_code()

    def on_body(self, piece: bytes) -> None:
        self.body += piece

    def on_message_complete(self) -> None:
        self.is_whole = self.status >= 200  # A lower one says that the reply is on its way.
        self.keeps_alive = self.is_whole and self._parser.should_keep_alive()
