"""Routing each line between the client and the server."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.calls import Calls
from capgate_kg.adapters.proxy.vetting import JUDGED, Unfit, read_message
from capgate_kg.adapters.proxy.wire import Id, Json, as_id, member
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.errors import GateError

_SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
_TOOLS_CHANGED = "notifications/tools/list_changed"


class Relay:
    """One thread calls `from_client`, and another `from_server`. Neither waits for a human.

    `to_server` is false if the line provably did not get there. `is_hidden` tells the tools to
    leave out of a listing.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        is_hidden: Callable[[str], bool],
        to_server: Callable[[bytes], bool],
        to_client: Callable[[bytes], object],
        log: Callable[[str], None],
    ) -> None:
        self._is_hidden = is_hidden
        self._to_server = to_server
        self._to_client = to_client
        self._log = log
        self._calls = Calls(checkpoint, self._forward, self._reply, log)
        self._in_flight: dict[Id, Json] = {}
        self._subscriptions: set[Id] = set()
        self._announces_tools = False

    def from_client(self, line: bytes) -> None:
        message = None
        try:
            message = read_message(line)
            self._route(message)
        except Unfit as unfit:
            self._turn_away(unfit)
        except (RecursionError, GateError) as error:
            why = str(error) if isinstance(error, GateError) else "it is nested too deeply"
            self._turn_away(Unfit(why, message))

    def from_server(self, line: bytes) -> None:
        """The server's own bytes go on, but for the few results that the proxy must change."""
        with suppress(ValueError, RecursionError):
            message = wire.decode(line)
            if isinstance(message, dict) and (result := self._changed_result(message)):
                line = wire.encode({**message, "result": result})
        self._to_client(line if line.endswith(b"\n") else line + b"\n")

    def tools_changed(self) -> None:
        """Have the client list the tools again."""
        if self._announces_tools:
            self._reply(wire.notification(_TOOLS_CHANGED, {}))
        for id in self._subscriptions.copy():
            self._reply(wire.notification(_TOOLS_CHANGED, {"_meta": {_SUBSCRIPTION: id}}))

    def server_ended(self) -> None:
        """Leave no request of the client's without an answer."""
        for id in [*self._in_flight.copy(), *self._calls.waiting()]:
            words = "capgate-kg: the server ended before it answered"
            self._reply(wire.error(id, wire.INTERNAL_ERROR, words))

    def _route(self, message: Json) -> None:
        method, id = message.get("method"), message.get("id")
        if method is None:
            if self._calls.take_answer(message):
                return
        elif id is not None and (id in self._in_flight or id in self._calls.waiting()):
            raise Unfit("its id is that of a request that is still open", message)
        elif method in JUDGED:
            self._calls.judge(message)
            return
        elif method == "initialize":
            self._calls.client_capabilities = member(message, "params", "capabilities")
        elif method == "notifications/cancelled":
            cancelled = as_id(member(message, "params", "requestId"))
            if cancelled is not None:
                if self._calls.cancel(cancelled):
                    return
                self._forget(cancelled)
        if method is not None and id is not None:
            self._forward(message)
        else:
            self._to_server(wire.encode(message))

    def _forward(self, request: Json) -> bool:
        try:
            line = wire.encode(request)
        except RecursionError:
            self._turn_away(Unfit("it is nested too deeply", request))
            return False
        self._in_flight[request["id"]] = request
        return self._to_server(line)

    def _forget(self, id: Id) -> Json | None:
        self._subscriptions.discard(id)
        return self._in_flight.pop(id, None)

    def _changed_result(self, message: Json) -> Json | None:
        if "method" in message:
            if member(message, "params", "notifications", "toolsListChanged") is True:
                subscription = as_id(member(message, "params", "_meta", _SUBSCRIPTION))
                if subscription is not None and subscription in self._in_flight:
                    self._subscriptions.add(subscription)
            return None
        id, result = as_id(message.get("id")), message.get("result")
        request = None if id is None else self._forget(id)
        if request is None or not isinstance(result, dict):
            return None
        method = request["method"]
        if method in JUDGED and result.get("resultType") == "input_required":
            return self._calls.needs_input(request, result)
        if method == "tools/list" and isinstance(result.get("tools"), list):
            # The list now depends on the agent, and on a policy that can change at any time.
            caching = {"ttlMs": 0, "cacheScope": "private"} if "ttlMs" in result else {}
            return {**result, **caching, "tools": self._offered(result["tools"])}
        if method == "initialize" and isinstance(member(result, "capabilities", "tools"), dict):
            result["capabilities"]["tools"]["listChanged"] = self._announces_tools = True
            return result
        return None

    def _offered(self, tools: list[Any]) -> list[Any]:
        named = {tool["name"]: tool for tool in tools if isinstance(member(tool, "name"), str)}
        self._calls.schemas |= {name: tool.get("inputSchema") for name, tool in named.items()}
        try:
            hidden = [name for name in named if self._is_hidden(name)]
        except GateError as error:  # Hiding is a courtesy: every call is judged anyway.
            self._log(f"no tool was hidden: {error}")
            return tools
        return [tool for tool in tools if member(tool, "name") not in hidden]

    def _turn_away(self, unfit: Unfit) -> None:
        self._log(str(unfit))
        if unfit.reply is not None:
            self._reply(unfit.reply)

    def _reply(self, message: object) -> None:
        self._to_client(wire.encode(message))
