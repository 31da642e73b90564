"""Recording how each admitted call ends, before the client sees it."""

from capgate_kg.adapters import results
from capgate_kg.adapters.proxy.methods import ABOUT_A_TASK
from capgate_kg.adapters.proxy.wire import INTERNAL_ERROR, Json, as_id, member
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.enforce.outcome import Outcome
from capgate_kg.enforce.recent import Recent
from capgate_kg.syntax.paths import UNKNOWN

_REMEMBERED = 10_000


class Endings:
    """Follows only the calls whose end a rule reads. A cancelled one may still be answered."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._by_request = Recent[tuple[Json, Outcome]](_REMEMBERED)
        self._by_task = Recent[Outcome](_REMEMBERED)

    def expect(self, request: Json, admitted: Outcome | None) -> None:
        """For each request that goes to the server, since its id may have been used before."""
        self._by_request.pop(request["id"])
        if request["method"] in ABOUT_A_TASK:
            admitted = self._task(request.get("params"))
        if admitted and admitted.awaits_record:
            self._by_request.put(request["id"], (request, admitted))

    def hear(self, message: Json) -> Outcome | None:
        """Takes each of the server's messages. Gives the call, if it needs a further round."""
        if "method" in message:
            if str(message["method"]).startswith("notifications/tasks"):
                self._task_news(message.get("params"))
            return None
        if (waiting := self._by_request.pop(as_id(message.get("id")))) is None:
            return None
        (request, admitted), result = waiting, message.get("result")
        method = request["method"]
        if method in ABOUT_A_TASK and method != "tasks/result":
            self._task_news(result)
        elif not isinstance(result, dict):
            # It may have run if no answer came, or if it was only the fetching that failed.
            if method != "tasks/result" and member(message, "error", "code") != INTERNAL_ERROR:
                self._checkpoint.record(admitted, UNKNOWN, failed=True)
        elif result.get("resultType") == "input_required":
            return admitted
        elif isinstance(id := member(task := task_in(result), "taskId"), str):
            self._by_task.put(id, admitted)
            self._task_news(task)
        else:
            self._record(admitted, result)
        return None

    def _task(self, about: object) -> Outcome | None:
        return self._by_task.get(as_id(member(about, "taskId")))

    def _task_news(self, task: object) -> None:
        if admitted := self._task(task):
            status, result = member(task, "status"), member(task, "result")
            if status == "completed" and isinstance(result, dict):
                self._record(admitted, result)
            elif status in ("failed", "cancelled"):
                self._checkpoint.record(admitted, UNKNOWN, failed=True)

    def _record(self, admitted: Outcome, result: Json) -> None:
        failed = bool(result.get("isError"))
        self._checkpoint.record(admitted, results.of_mcp(result), failed=failed)


def task_in(result: Json) -> object:
    """The task that a call has become, in either protocol's form."""
    return result if result.get("resultType") == "task" else result.get("task")
