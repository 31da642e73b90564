"""One client's exchange with one server, in parsed messages. It knows no transport."""

from collections.abc import Callable
from typing import Any

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.endings import Endings
from capgate_kg.adapters.proxy.judging import Judge
from capgate_kg.adapters.proxy.methods import (
    RETRY_KEYS,
    TOOL_CALL,
    McpRequest,
    is_harmless,
    is_modern,
)
from capgate_kg.adapters.proxy.pins import Pins
from capgate_kg.adapters.proxy.relisting import Relisting
from capgate_kg.adapters.proxy.tools import Tools
from capgate_kg.adapters.proxy.vetting import Unfit
from capgate_kg.adapters.proxy.wire import Id, Json, as_id, member
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import GateError

SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
# What was judged or filtered depends on the agent, and on a policy that can change at any time.
CACHING = {"ttlMs": 0, "cacheScope": "private"}
_TOOLS_CHANGED = "notifications/tools/list_changed"


class ProxySession:
    """One thread calls `from_client`, and another `from_server`. Neither waits for a human.

    `to_server` is false if the message provably did not get there. `is_hidden` tells the tools to
    leave out of a listing, and `is_off_limits` the arguments that no policy can allow.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        is_hidden: Callable[[str], bool],
        to_server: Callable[[Json], bool],
        to_client: Callable[[Any], object],
        log: Callable[[str], None],
        is_off_limits: Callable[[object], bool] = lambda _: False,
        pins: Pins | None = None,
    ) -> None:
        self._tools = Tools(checkpoint, is_hidden, log, pins)
        self._to_server = to_server
        self._reply = to_client
        self._log = log
        self._pins, self._relisting, self._is_relisted = pins, Relisting(to_server), False
        self._judge = Judge(
            checkpoint,
            self._tools,
            self._forward,
            to_client,
            log,
            is_off_limits,
            None,
            self._relist,
        )
        self._endings = Endings(checkpoint)
        self._in_flight: dict[Id, Json] = {}
        self._release = checkpoint.release
        self._charged: dict[Id, Outcome] = {}
        self._subscriptions: set[Id] = set()
        self._announces_tools = False

    def from_client(self, message: Json) -> None:
        """Takes a message that `vetting.read_message` gave."""
        try:
            self._route(message)
        except Unfit as unfit:
            self.turn_away(unfit)
        except (RecursionError, GateError) as error:
            why = str(error) if isinstance(error, GateError) else "it is nested too deeply"
            self.turn_away(Unfit(why, message))

    def from_server(self, message: Json) -> Json | None:
        """What to give the client in place of this message: None for itself, {} for nothing."""
        if self._relisting.hear(message):
            return {}
        if message.get("method") == _TOOLS_CHANGED:
            self._is_relisted = False
        result = self._changed_result(message, self._endings.hear(message))
        return None if result is None else {**message, "result": result}

    def look_for_changes(self) -> None:
        """Have the client list the tools again if need be. Any thread calls it once a second."""
        if not self._tools.is_stale():
            return
        if self._announces_tools:
            self._reply(wire.notification(_TOOLS_CHANGED, {}))
        for id in self._subscriptions.copy():
            self._reply(wire.notification(_TOOLS_CHANGED, {"_meta": {SUBSCRIPTION: id}}))

    def is_waiting(self) -> bool:
        """Whether the server has yet to answer something."""
        return bool(self._in_flight)

    def never_arrived(self, id: Id) -> None:
        """Give back the charge of a request that `to_server` took, and then could not deliver."""
        if admitted := self._charged.pop(id, None):
            self._release(admitted)

    def server_is_silent(self) -> None:
        """Nothing more will come from it, so a call that waits for its list is refused."""
        self._relisting.abandon()

    def server_ended(self) -> None:
        """Leave no request of the client's without an answer."""
        for id in [*self._in_flight.copy(), *self._judge.waiting()]:
            words = "capgate-kg: the server ended before it answered"
            self._reply(wire.error(id, wire.INTERNAL_ERROR, words))

    def _route(self, message: Json) -> None:
        method, id = message.get("method"), message.get("id")
        if method is None:
            if self._judge.take_answer(message):
                return
        elif id is not None and (id in self._in_flight or id in self._judge.waiting()):
            raise Unfit("its id is that of a request that is still open", message)
        elif not is_harmless(message):
            self._judge.judge(message)
            return
        elif method == "initialize":
            self._judge.client_capabilities = member(message, "params", "capabilities")
        elif method == "notifications/cancelled":
            cancelled = as_id(member(message, "params", "requestId"))
            if cancelled is not None:
                if self._judge.cancel(cancelled):
                    return
                self._forget(cancelled)
        self._forward(message)

    def _relist(self, call: McpRequest) -> bool:
        """A server that is at work on another call, and has announced nothing, need not answer."""
        if self._pins is None or not self._pins.are_used():
            return True
        running = (request["method"] for request in self._in_flight.copy().values())
        is_busy = self._is_relisted and TOOL_CALL in running
        if (tools := self._relisting.tools(call.message, is_busy)) is None:
            return is_busy and self._is_relisted
        self._tools.recheck(tools)
        self._is_relisted = True
        return True

    def _forward(self, message: Json, admitted: Outcome | None = None) -> bool:
        id = message.get("id") if "method" in message else None
        if id is not None:
            self._in_flight[id] = message
            self._endings.expect(message, admitted)
            # After an earlier round, the server has had the call.
            if admitted and (message.get("params") or {}).keys().isdisjoint(RETRY_KEYS):
                self._charged[id] = admitted
        try:
            return self._to_server(message)
        except RecursionError:
            if id is not None:
                self._forget(id)
            self.turn_away(Unfit("it is nested too deeply", message))
            return False

    def _forget(self, id: Id) -> Json | None:
        self._subscriptions.discard(id)
        self._charged.pop(id, None)
        return self._in_flight.pop(id, None)

    def _changed_result(self, message: Json, unfinished: Outcome | None) -> Json | None:
        if "method" in message:
            if member(message, "params", "notifications", "toolsListChanged") is True:
                subscription = as_id(member(message, "params", "_meta", SUBSCRIPTION))
                if subscription is not None and subscription in self._in_flight:
                    self._subscriptions.add(subscription)
            return None
        id, result = as_id(message.get("id")), message.get("result")
        request = None if id is None else self._forget(id)
        if request is None or not isinstance(result, dict):
            return None
        method = request["method"]
        if not is_harmless(request):
            if result.get("resultType") == "input_required":
                return self._judge.needs_input(request, result, unfinished)
            self._judge.note_task(request, result)
            is_cacheable = method == "resources/read" and is_modern(request)
            return result | CACHING if is_cacheable or CACHING.keys() & result.keys() else None
        if method == "tools/list" and isinstance(result.get("tools"), list):
            is_first_page = member(request, "params", "cursor") is None
            result = {**result, "tools": self._tools.offered(result["tools"], is_first_page)}
            return result | CACHING if is_modern(request) or "ttlMs" in result else result
        if method == "initialize" and isinstance(member(result, "capabilities", "tools"), dict):
            result["capabilities"]["tools"]["listChanged"] = self._announces_tools = True
            return result
        return None

    def turn_away(self, unfit: Unfit) -> None:
        self._log(str(unfit))
        if unfit.reply is not None:
            self._reply(unfit.reply)
