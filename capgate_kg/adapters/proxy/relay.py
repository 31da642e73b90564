"""A session whose messages come and go as lines of JSON."""

from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.pins import Pins
from capgate_kg.adapters.proxy.session import ProxySession
from capgate_kg.adapters.proxy.vetting import Unfit, read_message
from capgate_kg.enforce.checkpoint import Checkpoint


class Relay:
    """Takes what `ProxySession` does, but `to_server` and `to_client` are given lines."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        is_hidden: Callable[[str], bool],
        to_server: Callable[[bytes], bool],
        to_client: Callable[[bytes], object],
        log: Callable[[str], None],
        is_off_limits: Callable[[object], bool] = lambda _: False,
        pins: Pins | None = None,
    ) -> None:
        self._to_client = to_client
        self.session = ProxySession(
            checkpoint,
            is_hidden,
            lambda message: to_server(wire.encode(message)),
            lambda message: to_client(wire.encode(message)),
            log,
            is_off_limits,
            pins,
        )

    def from_client(self, line: bytes) -> None:
        try:
            message = read_message(line)
        except Unfit as unfit:
            self.session.turn_away(unfit)
        else:
            self.session.from_client(message)

    def from_server(self, line: bytes) -> None:
        """The server's own bytes go on, but for the few results that the proxy must change."""
        line = line.removeprefix(BOM_UTF8)
        if not line.strip():
            return
        with suppress(ValueError, RecursionError):
            message = wire.decode(line)
            changed = self.session.from_server(message) if isinstance(message, dict) else None
            if changed == {}:
                return
            if changed:
                line = wire.encode(changed)
        self._to_client(line if line.endswith(b"\n") else line + b"\n")
