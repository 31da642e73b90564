"""Uvicorn's quick HTTP parser, with two things that it lacks."""

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 * 1024


class Protocol(HttpToolsProtocol):
    """Limits a request's head, and reads the body of a request that offers an upgrade.

    Some clients, such as Java's, offer HTTP/2 in every request. The parser takes whatever follows
    such a head for the new protocol, so the head is fed to it again without the offer.
    """

    _unplaced = 0  # Bytes since the last that belonged to a body: a head, or a chunk's trimmings.

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        while data:
            piece, data = data[:MAX_HEAD_BYTES], data[MAX_HEAD_BYTES:]
            self._unplaced += len(piece)
            try:
                self.parser.feed_data(piece)
            except httptools.HttpParserError:
                return self.send_400_response("Invalid HTTP request received.")
            except httptools.HttpParserUpgrade as offer:
                if (method := self.parser.get_method()) == b"CONNECT":
                    return self.send_400_response("This is no proxy.")
                version = self.parser.get_http_version().encode()
                lines = [b"%s: %s" % each for each in self.headers if each[0] != b"upgrade"]
                head = b"\r\n".join([b"%s %s HTTP/%s" % (method, self.url, version), *lines])
                data = head + b"\r\n\r\n" + piece[offer.args[0] :] + data
                self.parser = httptools.HttpRequestParser(self)
            if self._unplaced >= MAX_HEAD_BYTES:
                return self.send_400_response("The request's head is too large.")
        return None

    def on_headers_complete(self) -> None:
        self._unplaced = 0
        if not self.parser.should_upgrade():
            super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unplaced = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
