"""The proxy's own look at the server's tools: a client need never list them again."""

from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue
from secrets import token_hex
from typing import Any

from capgate_kg.adapters.proxy.wire import Json, member

LIST_SECONDS = 20
BUSY_SECONDS = 1
"""A server may take one request at a time, and the client's later messages wait meanwhile."""
MAX_PAGES = 1000

_ENVELOPE = ("protocolVersion", "clientInfo", "clientCapabilities")


class Relisting:
    """The client's thread calls `tools`, and the server's `hear`."""

    def __init__(self, to_server: Callable[[Json], bool]) -> None:
        self._to_server = to_server
        self._ids = f"capgate-list-{token_hex(8)}-"
        self._waiting: dict[str, SimpleQueue[Json]] = {}

    def tools(self, call: Json, is_busy: bool) -> list[Any] | None:
        """The whole list, asked for in the protocol of this call. None if it does not come."""
        meta = member(call, "params", "_meta")
        keys = (f"io.modelcontextprotocol/{name}" for name in _ENVELOPE)
        envelope = {key: meta[key] for key in keys if member(meta, key) is not None}
        params: Json = {"_meta": envelope} if envelope else {}
        tools = []
        for _ in range(MAX_PAGES):
            page = self._page(params, BUSY_SECONDS if is_busy else LIST_SECONDS)
            if not isinstance(member(page, "tools"), list):
                break
            tools += page["tools"]
            if page.get("nextCursor") is None:
                return tools
            params = {**params, "cursor": page["nextCursor"]}
        return None

    def hear(self, message: Json) -> bool:
        """Whether it answers one of these requests. The client never sees those."""
        id = message.get("id")
        if not (isinstance(id, str) and id.startswith(self._ids)):
            return False
        if answers := self._waiting.get(id):
            answers.put(message)
        return True

    def abandon(self) -> None:
        for answers in self._waiting.copy().values():
            answers.put({})

    def _page(self, params: Json, seconds: float) -> Any:
        answers = self._waiting.setdefault(id := self._ids + token_hex(8), SimpleQueue())
        request = {"jsonrpc": "2.0", "id": id, "method": "tools/list", "params": params}
        try:
            with suppress(Empty):
                return self._to_server(request) and answers.get(timeout=seconds).get("result")
        finally:
            del self._waiting[id]
