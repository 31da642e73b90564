"""A request for one server: judged as the proxy judges, sent, and its end recorded."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial
from typing import NamedTuple

from capgate_kg.adapters.proxy import wire
from capgate_kg.adapters.proxy.endings import Endings
from capgate_kg.adapters.proxy.gate_files import names_gate_file
from capgate_kg.adapters.proxy.judging import Judge
from capgate_kg.adapters.proxy.methods import TOOL_CALL, McpRequest
from capgate_kg.adapters.proxy.pins import Pins
from capgate_kg.adapters.proxy.stdio import log
from capgate_kg.adapters.proxy.tools import Tools
from capgate_kg.adapters.proxy.wire import Json, member
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.gatekeeper import Values
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.recent import Recent
from capgate_kg.gateway.clients import Exchange, Owner
from capgate_kg.gateway.connection import SessionLost, in_background
from capgate_kg.gateway.link import Unavailable
from capgate_kg.gateway.recollection import SharedTickets, Unanswered
from capgate_kg.gateway.upstream import TOOLS, Upstream
from capgate_kg.ledger import notes
from capgate_kg.ledger.digests import digest_of
from capgate_kg.service.metrics import Metrics
from capgate_kg.service.state import Service

_RESENT = (
    "The same call was sent earlier, and its answer has not reached you, so it may have run. "
    "Find out whether it did. To run it once more, make the call again."
)


class Routed(NamedTuple):
    """`message` names tools and prompts as rules do. `own_names` turns its params back."""

    server: Upstream
    message: Json
    own_names: Callable[[Json], Json]


class _Counted(Checkpoint):
    metrics: Metrics

    def admit(self, tool: str, args: Values) -> Outcome:
        if (outcome := super().admit(tool, args)).decision is not None:
            self.metrics.decided("admit", outcome.verdict)
        return outcome


class ToolCalls:
    def __init__(
        self, service: Service, servers: Collection[Upstream], pins: Pins, asking: Collection[str]
    ) -> None:
        """`asking` has the agents whose clients put prompts before their users."""
        self._service, self._servers, self._pins, self._asking = service, servers, pins, asking
        self._ledger = service.live.current.ledger
        self.unanswered = Unanswered(self._ledger)
        self._tools = Recent[tuple[object, Tools]]()

    def checkpoint(self, owner: Owner, server: str | None = None) -> Checkpoint:
        live, facts = self._service.live, self._service.facts
        checkpoint = _Counted(
            self._service.gate_for_tools,
            owner.agent,
            acting_for=owner.user,
            facts=facts.about(owner.agent, owner.user, server) if facts else None,
            approver=owner.user if owner.agent in self._asking else None,
            target=server,
            session=lambda: live.current.shared_session(*owner),
        )
        checkpoint.metrics = self._service.metrics
        return checkpoint

    def offered(self, owner: Owner) -> list[Json]:
        """Every server's tools, as this owner may see them. Can block."""
        changes, gate = self._changes(), self._service.gate_for_tools
        tools = Tools(
            self.checkpoint(owner),
            lambda name: gate().always_denied(owner.agent, name, owner.user),
            log,
            self._pins,
        )
        listed = [
            {**tool, "name": server.prefix + name}
            for server in self._servers
            for name, tool in server.known[TOOLS].items()
        ]
        offered = tools.offered(listed, is_first_page=True, is_whole=True)
        self._tools.put(owner, (changes, tools))
        return offered

    async def make(self, exchange: Exchange, routed: Routed, is_resent: bool | None = None) -> Json:
        """One round of a call. Raises Unavailable if it neither ran nor stays charged."""
        server, message, own_names = routed
        owner, writes = exchange.client.owner, self._service.writes
        connection = await exchange.client.connection(server)
        await exchange.sign_in()
        checkpoint = self.checkpoint(owner, server.name)
        endings = Endings(checkpoint)
        key = digest_of([*owner, McpRequest.of(message).digest()])
        note = self.unanswered.new(key) if message["method"] == TOOL_CALL else None
        doubtful: set[str] = set()
        passed: list[tuple[Json, Outcome | None]] = []
        replies: list[Json] = []

        def forward(request: Json, admitted: Outcome | None) -> bool:
            if note and not (admitted and admitted.decision):  # A further round has no admit.
                notes.leave(self._ledger, note)
            passed.append((request, admitted))
            return True

        def judge() -> Judge:
            judge = Judge(
                checkpoint,
                self._tools_of(owner),
                forward,
                replies.append,
                log,
                partial(self._is_off_limits, server),
                SharedTickets(self._ledger, owner, server.name),
            )
            if note and is_resent is None:
                doubtful.update(self.unanswered.doubtful(key))
            if is_resent:
                judge.stop(McpRequest.of(message), _RESENT)
            elif not doubtful:
                with notes.carrying(note):
                    judge.judge(message)
            return judge

        async def release() -> None:
            """It was not sent."""
            await asyncio.wait([judging])
            if note:
                self.unanswered.settle(note)
            if passed and (admitted := passed[0][1]):
                await writes.run(checkpoint.release, admitted)

        judging = in_background(writes.run(judge))
        try:
            await asyncio.shield(judging)
            if exchange.is_abandoned:
                raise asyncio.CancelledError
        except BaseException:
            in_background(release())
            raise
        if not passed:
            if note:
                self.unanswered.settle(note)
            if doubtful:
                is_resent = await self.unanswered.is_resent(key, doubtful)
                return await self.make(exchange, routed, is_resent)
            return replies[0]
        request, admitted = passed[0]
        endings.expect(request, admitted)
        method, params = request["method"], own_names(request["params"])
        exchange.sent = note
        try:
            try:
                response = await connection.request(method, params, exchange)
            except SessionLost:
                connection = await exchange.client.connection(server)
                response = await connection.request(method, params, exchange)
        except Unavailable:
            exchange.sent = None
            await asyncio.shield(in_background(release()))
            raise
        response["id"] = request["id"]
        is_unfinished = member(response, "result", "resultType") == "input_required"

        def finish() -> Json:
            unfinished = endings.hear(response)
            if not is_unfinished:
                return response
            result = judging.result().needs_input(request, response["result"], unfinished)
            return wire.result(request["id"], result)

        if is_unfinished or (admitted is not None and admitted.awaits_record):
            response = await asyncio.to_thread(finish)  # A lane would drop it when busy.
        if is_unfinished:
            self.close(exchange, is_answered=True)
        return response

    def close(self, exchange: Exchange, is_answered: bool) -> None:
        if (note := exchange.sent) is not None:
            exchange.sent = None
            (self.unanswered.settle if is_answered else self.unanswered.lose)(note)

    def _changes(self) -> object:
        return [server.known[TOOLS] for server in self._servers]

    def _tools_of(self, owner: Owner) -> Tools:
        while (known := self._tools.get(owner)) is None or known[0] != self._changes():
            self.offered(owner)
        return known[1]

    def _is_off_limits(self, server: Upstream, args: object) -> bool:
        entry = server.entry
        places = ["", *entry.command[1:], entry.cwd]
        return entry.is_on_this_machine and names_gate_file(args, places, self._service.own_files)
