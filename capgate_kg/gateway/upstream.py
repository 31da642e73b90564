"""One server behind the gateway: its connections, and what it lists. It is restarted on demand."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any, NamedTuple

from mcp_types import METHOD_NOT_FOUND

from capgate_kg.adapters.drafting.tools import MAX_TOOLS
from capgate_kg.adapters.proxy.methods import LISTEN
from capgate_kg.adapters.proxy.stdio import log
from capgate_kg.adapters.proxy.wire import Json, member
from capgate_kg.gateway.connection import Connection, SessionLost, in_background
from capgate_kg.gateway.link import Unavailable, http_client
from capgate_kg.gateway.servers_file import SEPARATOR, ServerEntry
from capgate_kg.text import shorten

ANSWER_SECONDS = 60  # To start, or to give a list.
RETRY_SECONDS = 1
STOP_SECONDS = 8


class Listable(NamedTuple):
    """Something that servers list."""

    method: str
    key: str
    capability: str
    named_by: str
    used_by: str


TOOLS = Listable("tools/list", "tools", "tools", "name", "tools/call")
PROMPTS = Listable("prompts/list", "prompts", "prompts", "name", "prompts/get")
RESOURCES = Listable("resources/list", "resources", "resources", "uri", "resources/read")
TEMPLATES = Listable(
    "resources/templates/list", "resourceTemplates", "resources", "uriTemplate", "resources/read"
)
KINDS = {kind.method: kind for kind in (TOOLS, PROMPTS, RESOURCES, TEMPLATES)}
CHANGES = {f"notifications/{k.capability}/list_changed": k.capability for k in KINDS.values()}


class Upstream:
    """`known` has the last lists, by name. `changes` counts how often each may have changed."""

    def __init__(self, entry: ServerEntry, patience: float = ANSWER_SECONDS) -> None:
        self.entry, self.name, self.prefix = entry, entry.name, entry.name + SEPARATOR
        self.known: dict[Listable, dict[str, Json]] = {kind: {} for kind in KINDS.values()}
        self.changes = Counter[str]()
        self.on_notification: Callable[[Json], object] = lambda _: None
        self._patience = patience
        self._http = http_client(entry) if entry.transport == "http" else None
        self._shared: asyncio.Task[Connection] | None = None
        self._failed_at = -inf
        self._failure = ""
        self._fetches: dict[Listable, tuple[float, asyncio.Task[dict[str, Json]]]] = {}
        self._open: set[Connection] = set()
        self._is_stopped = False

    async def shared(self) -> Connection:
        """The connection that belongs to no one client. Raises Unavailable."""
        task = self._shared
        if task is None or (is_spent(task) and monotonic() > self._failed_at + RETRY_SECONDS):
            task = self._shared = in_background(self._connect())
        return await asyncio.shield(task)

    async def own(self, capabilities: Json, notify: Callable[[Json], object]) -> Connection | None:
        """A session of the older kind for one client, if the server has such things."""
        connection = self._new(notify)
        try:
            async with asyncio.timeout(self._patience):
                if await connection.initialize(capabilities) is None:
                    return connection
        except (Unavailable, TimeoutError) as error:
            connection.close()
            raise Unavailable(str(error) or "it gave no answer") from None
        connection.close()
        return None

    def fetch(self, kind: Listable, max_age: float) -> tuple[float, asyncio.Task[dict[str, Json]]]:
        """When a fresh enough listing began, and its task, which can raise Unavailable."""
        began, task = self._fetches.get(kind, (-inf, None))
        if task is None or (task.done() and (task.exception() or monotonic() - began >= max_age)):
            self._fetches[kind] = (monotonic(), in_background(self._list(kind)))
        return self._fetches[kind]

    def hear(self, notification: Json) -> None:
        if capability := CHANGES.get(notification["method"]):
            self.changes[capability] += 1
            self._fetches.clear()
        else:
            self.on_notification(notification)

    async def stop(self) -> None:
        self._is_stopped = True
        for connection in self._open:
            connection.close()
        if self._open:
            await asyncio.wait([each.link.ended for each in self._open], timeout=STOP_SECONDS)
        if self._http is not None:
            await self._http.aclose()

    def _new(self, notify: Callable[[Json], object]) -> Connection:
        if self._is_stopped:
            raise Unavailable("the gateway is stopping")
        self._open.add(connection := Connection(self.entry, self._http, notify))
        connection.link.ended.add_done_callback(lambda _: self._open.discard(connection))
        return connection

    async def _connect(self) -> Connection:
        connection = self._new(self.hear)
        try:
            async with asyncio.timeout(self._patience):
                if self.entry.transport == "sse" or not await connection.discover():
                    if connection.is_closed:  # Some older servers do not survive the question.
                        connection = self._new(self.hear)
                    objection = await connection.initialize({})
                    # One that was slow to start has by now settled on the newer protocol.
                    if objection and (connection.is_closed or not await connection.discover()):
                        raise Unavailable("it has ended" if connection.is_closed else objection)
        except (Unavailable, TimeoutError) as error:
            connection.close()
            why = str(error) or f"it gave no answer in {self._patience:g} s"
            if why != self._failure and not self._is_stopped:
                log(f"the server {self.name} is unavailable: {why}")
            self._failed_at, self._failure = monotonic(), why
            raise Unavailable(why) from None
        self._failure = ""
        connection.link.ended.add_done_callback(lambda _: self._fetches.clear())
        if connection.is_modern:
            in_background(self._listen(connection))
        return connection

    async def _listen(self, connection: Connection) -> None:
        wanted = {
            f"{name}ListChanged": True
            for name in CHANGES.values()
            if member(connection.capabilities, name, "listChanged")
        }
        while wanted and not connection.is_closed:
            with suppress(Unavailable):
                ending = await connection.request(LISTEN, {"notifications": wanted})
                if member(ending, "error", "code") == METHOD_NOT_FOUND:
                    return
            self._fetches.clear()
            await asyncio.sleep(5 * RETRY_SECONDS)

    async def _list(self, kind: Listable) -> dict[str, Json]:
        try:
            connection = await self.shared()
            async with asyncio.timeout(self._patience):
                try:
                    items = await _pages(connection, kind)
                except SessionLost:
                    items = await _pages(await self.shared(), kind)
        except TimeoutError:
            raise Unavailable(f"it gave no list in {self._patience:g} s") from None
        named = {
            name: item for item in items if isinstance(name := member(item, kind.named_by), str)
        }
        if named != self.known[kind]:
            self.known[kind] = named
            self.changes[kind.capability] += 1
        return named


def is_spent(task: asyncio.Task[Any]) -> bool:
    """Whether an attempt to connect has failed, or its connection has closed."""
    return task.done() and bool(task.exception() or getattr(task.result(), "is_closed", False))


async def _pages(connection: Connection, kind: Listable) -> list[Any]:
    items: list[Any] = []
    params: Json = {}
    if kind is not TOOLS and member(connection.capabilities, kind.capability) is None:
        return items
    for _ in range(MAX_TOOLS):
        response = await connection.request(kind.method, params)
        if member(response, "error", "code") == METHOD_NOT_FOUND:
            return items
        if not isinstance(page := member(response, "result", kind.key), list):
            said = shorten(member(response, "error", "message") or "no list", 300)
            raise Unavailable(f"it answered {kind.method} with: {said}")
        items += page
        if not (cursor := response["result"].get("nextCursor")):
            return items
        params = {"cursor": cursor}
    raise Unavailable(f"its list did not end after {MAX_TOOLS:,} pages")


def list_tools(
    entries: list[ServerEntry], patience: float, prefixed: bool = True, needs_all: bool = True
) -> list[Json]:
    """Start the servers, take their tools' definitions and stop them. Raises Unavailable."""

    async def tools_of(server: Upstream) -> list[Json]:
        prefix = server.prefix if prefixed else ""
        try:
            tools = await server.fetch(TOOLS, 0)[1]
        except Unavailable as error:
            words = f"the server {server.name} listed no tools: {error}"
            if needs_all or len(entries) == 1:
                raise Unavailable(words) from None
            log(words)
            return []
        return [{**tool, "name": prefix + name} for name, tool in tools.items()]

    async def of_all() -> list[Json]:
        servers = [Upstream(entry, patience) for entry in entries]
        try:
            return [
                tool for tools in await asyncio.gather(*map(tools_of, servers)) for tool in tools
            ]
        finally:
            await asyncio.gather(*(server.stop() for server in servers))

    return asyncio.run(of_all())
