"""The requests that the gate judges: admitting them, asking about them, refusing them."""

from collections.abc import Callable
from secrets import token_hex

from capgate_kg.adapters.proxy import tickets, wire
from capgate_kg.adapters.proxy.endings import task_in
from capgate_kg.adapters.proxy.methods import RETRY_KEYS, TOOL_CALL, McpRequest, is_modern
from capgate_kg.adapters.proxy.tickets import Ticket, Tickets
from capgate_kg.adapters.proxy.tools import Tools
from capgate_kg.adapters.proxy.wire import Id, Json, member
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.errors import GateError, RequestError
from capgate_kg.text import printable, shorten

MAX_QUESTION_LENGTH = 4000
MAX_QUESTIONS = 1000
MAX_TASKS = 1000
ANSWER_KEY = "capgate-approval"

_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
_NOTE_LENGTH = 500
_NOTE = {"type": "string", "title": "Note for the log (optional)", "maxLength": _NOTE_LENGTH}


class Judge:
    """`forward` sends a request to the server, and is false if it provably did not get there.

    `relist` brings `tools` up to date for a call, and is false if it could not.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        tools: Tools,
        forward: Callable[[Json, Outcome | None], bool],
        reply: Callable[[Json], object],
        log: Callable[[str], None],
        is_off_limits: Callable[[object], bool],
        issued: Tickets | None = None,
        relist: Callable[[McpRequest], bool] = lambda _: True,
    ) -> None:
        self._checkpoint = checkpoint
        self._tools = tools
        self._forward = forward
        self._reply = reply
        self._log = log
        self._is_off_limits = is_off_limits
        self._relist = relist
        self._tickets = issued or Tickets()
        self._own_ids = f"{tickets.PREFIX}{token_hex(8)}-"
        self._questions: dict[str, tuple[McpRequest, str | None]] = {}
        self._tasks: dict[str, McpRequest] = {}
        self._checked_under = ""
        self.client_capabilities: object = None

    def judge(self, message: Json) -> None:
        call = McpRequest.of(message)
        if self._follows_admitted(call):
            self._forward(message, None)
            return
        if self._stopped(call):
            return
        state, answers = map(call.params.get, RETRY_KEYS)
        answer = member(answers, ANSWER_KEY)
        if answer is None and not (isinstance(state, str) and state.startswith(tickets.PREFIX)):
            self._settle(call, self._checkpoint.admit(call.name, call.args))
        elif (ticket := self._tickets.redeem(state, call.digest())) is None:
            self._settle(call.retried_with({}), self._checkpoint.admit(call.name, call.args))
        elif ticket.question is not None:
            self._answered(call.retried_with(ticket.upstream), ticket.question, answer)
        else:
            given = {} if answers is None else {"inputResponses": answers}
            self._carry_on(call.retried_with({**given, **ticket.upstream}), ticket.admitted)

    def stop(self, call: McpRequest, why: str) -> None:
        """Refuse a call without asking the gate."""
        self._say_no(call, printable(f"capgate-kg: {shorten(call.name)} did not run. {why}"))

    def needs_input(self, request: Json, result: Json, admitted: Outcome | None) -> Json:
        """The server's own question about an admitted call, with a ticket for coming back."""
        upstream = {key: result[key] for key in result.keys() & {"requestState"}}
        ticket = Ticket(McpRequest.of(request).digest(), None, upstream, admitted)
        return {**result, "requestState": self._tickets.issue(ticket)}

    def note_task(self, request: Json, result: Json) -> None:
        """Remember the task that an admitted call became, if it did."""
        id = member(task_in(result), "taskId")
        if isinstance(id, str) and not request["method"].startswith("tasks/"):
            self._tasks[id] = McpRequest.of(request)
            if len(self._tasks) > MAX_TASKS:
                del self._tasks[next(iter(self._tasks))]

    def take_answer(self, response: Json) -> bool:
        """Whether a response of the client's was to the proxy. The server never sees those."""
        id = response.get("id")
        if not (isinstance(id, str) and id.startswith(self._own_ids)):
            return False
        if asked := self._questions.pop(id, None):
            self._answered(*asked, response.get("result"))
        return True

    def waiting(self) -> list[Id]:
        """The ids of the client's requests that wait for the approver."""
        return [call.id for call, _ in self._questions.values()]

    def cancel(self, id: Id) -> bool:
        """Withdraw the question about a request, if there is one. It stays held in the ledger."""
        for question, (call, _) in self._questions.items():
            if call.id == id:
                del self._questions[question]
                self._reply(wire.notification("notifications/cancelled", {"requestId": question}))
                return True
        return False

    def _follows_admitted(self, call: McpRequest) -> bool:
        """Whether it only follows tasks that are paid for, and have not come to be denied."""
        if (tasks := call.tasks_followed()) is None:
            return False
        origins = (self._tasks.get(id) if isinstance(id, str) else None for id in tasks)
        return all(
            origin is not None
            and (
                call.method == "tasks/cancel"
                or self._checkpoint.preview(origin.name, origin.args).verdict != "deny"
            )
            for origin in origins
        )

    def _stopped(self, call: McpRequest, policy: str | None = None) -> bool:
        """Refuse a call that must not run whatever the gate says. True if it was refused."""
        try:
            self._checked_under = policy or self._tools.policy()
            if self._is_off_limits(call.args):
                why = "It names one of the gate's own files. No approval can change that."
            elif call.method == TOOL_CALL and not self._relist(call):
                why = "The server did not list its tools, so this one may have changed. Try again."
            elif call.method == TOOL_CALL and (change := self._tools.held(call.name)):
                why = change
            elif (miss := self._tools.miss(call.name, call.args, self._checked_under)) is None:
                return False
            elif miss.is_the_callers:
                raise RequestError(miss.words)
            else:
                why = f"The policy's owner must first correct a rule: {miss.words}."
        except (GateError, OSError) as error:
            self._refuse(call, Outcome(call.name, "failed", error=error))
        else:
            self.stop(call, why)
        return True

    def _answered(self, call: McpRequest, held: str | None, answer: object) -> None:
        action, note = member(answer, "action"), member(answer, "content", "note")
        note = note[:_NOTE_LENGTH] if isinstance(note, str) else None
        if action == "accept":
            if not self._stopped(call):
                self._settle(call, self._checkpoint.resume(held, call.name, call.args, note))
        elif action == "decline":
            self._refuse(call, self._checkpoint.reject(held, call.name, note))
        else:  # Not admitted again: a call that the approver dismissed must not run now.
            words = (
                f"capgate-kg: {call.name} did not run. It needs approval, and "
                f"{self._checkpoint.approver} gave no answer. It is held as request {held}."
            )
            self._say_no(call, words)

    def _carry_on(self, call: McpRequest, admitted: Outcome | None) -> None:
        """A further round of a call that is paid for. Only a denial stops it."""
        outcome = self._checkpoint.preview(call.name, call.args)
        if outcome.verdict == "deny":
            self._refuse(call, outcome)
        else:
            self._forward(call.message, admitted)

    def _settle(self, call: McpRequest, outcome: Outcome) -> None:
        if outcome:
            # The policy may have been edited since the call was checked against it.
            policy = getattr(outcome.decision, "policy", "")
            stopped = policy != self._checked_under and self._stopped(call, policy)
            if stopped or not self._forward(call.message, outcome):
                self._checkpoint.release(outcome)
        elif not (outcome.may_ask and "id" in call.message and self._can_elicit(call)):
            self._refuse(call, outcome)
        elif len(question := outcome.question) > MAX_QUESTION_LENGTH:
            self._say_no(call, f"{outcome.refusal} It is too long to show in a prompt.")
        else:
            self._ask(call, outcome.id, question)

    def _can_elicit(self, call: McpRequest) -> bool:
        declared = self.client_capabilities
        if is_modern(call.message):
            declared = member(call.params, "_meta", _CAPABILITIES)
        elif len(self._questions) >= MAX_QUESTIONS:
            return False
        modes = member(declared, "elicitation")
        return isinstance(modes, dict) and ("form" in modes or "url" not in modes)

    def _ask(self, call: McpRequest, held: str | None, question: str) -> None:
        text = f"{question}\nAccept to run it once, as approved by {self._checkpoint.approver}."
        form = {"type": "object", "properties": {"note": _NOTE}}
        ask = {"method": "elicitation/create", "params": {"message": text, "requestedSchema": form}}
        if is_modern(call.message):
            upstream = {key: call.params[key] for key in RETRY_KEYS if key in call.params}
            state = self._tickets.issue(Ticket(call.digest(), held, upstream))
            pause = {"resultType": "input_required", "inputRequests": {ANSWER_KEY: ask}}
            self._reply(wire.result(call.id, {**pause, "requestState": state}))
        else:
            id = self._own_ids + token_hex(16)  # The server can neither guess nor collide with it.
            self._questions[id] = (call, held)
            self._reply({"jsonrpc": "2.0", "id": id, **ask})

    def _refuse(self, call: McpRequest, outcome: Outcome) -> None:
        if outcome.error is not None and not isinstance(outcome.error, RequestError):
            self._log(f"the gate failed: {outcome.error}")
        self._say_no(call, outcome.refusal)

    def _say_no(self, call: McpRequest, words: str) -> None:
        self._log(words.removeprefix("capgate-kg: "))
        if "id" not in call.message:
            return
        # Before 2026-07-28, the only result that a call with `task` may get is a task.
        if call.method != TOOL_CALL or call.params.get("task") is not None:
            self._reply(wire.error(call.id, wire.REFUSED, words))
            return
        kind = {"resultType": "complete"} if is_modern(call.message) else {}
        content = [{"type": "text", "text": words}]
        self._reply(wire.result(call.id, {**kind, "content": content, "isError": True}))
