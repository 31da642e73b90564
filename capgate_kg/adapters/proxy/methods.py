"""Which of a client's messages pass unjudged, and how the gate sees each of the others."""

from typing import Any, NamedTuple

from capgate_kg.adapters.proxy.wire import Id, Json, member
from capgate_kg.decision.values import snapshot
from capgate_kg.ledger.digests import digest_of

TOOL_CALL = "tools/call"
LISTEN = "subscriptions/listen"
RETRY_KEYS = ("requestState", "inputResponses")

ABOUT_A_TASK = ("tasks/get", "tasks/result", "tasks/update", "tasks/cancel")
JUDGED = (
    *("resources/read", "resources/subscribe", "resources/directory/read", "prompts/get"),
    *("completion/complete", "skills/get", "skills/list", "tasks/list", *ABOUT_A_TASK, LISTEN),
)
"""Those that we know of. A method that we do not know is judged too."""
HARMLESS_REQUESTS = (
    *("initialize", "server/discover", "ping", "logging/setLevel", "resources/unsubscribe"),
    *("tools/list", "prompts/list", "resources/list", "resources/templates/list"),
)
HARMLESS_NOTIFICATIONS = tuple(
    f"notifications/{name}"
    for name in ("initialized", "cancelled", "progress", "roots/list_changed", "tasks/status")
)
KNOWN = (TOOL_CALL, *JUDGED, *HARMLESS_REQUESTS, *HARMLESS_NOTIFICATIONS)

_LIST_CHANGES = ("toolsListChanged", "promptsListChanged", "resourcesListChanged")
_VERSION = "io.modelcontextprotocol/protocolVersion"


def is_modern(request: Json) -> bool:
    """From 2026-07-28 on, each request says its version, and a question ends the request."""
    return member(request, "params", "_meta", _VERSION) is not None


def is_harmless(message: Json) -> bool:
    return message["method"] in (HARMLESS_REQUESTS if "id" in message else HARMLESS_NOTIFICATIONS)


class McpRequest(NamedTuple):
    """A request or a notification, with the name and arguments under which it is judged."""

    message: Json
    name: str
    args: Any

    @classmethod
    def of(cls, message: Json) -> "McpRequest":
        method, params = message["method"], message.get("params") or {}
        if method == TOOL_CALL:
            arguments = params.get("arguments")
            return cls(message, params["name"], {} if arguments is None else arguments)
        # The grant of a tool must not open a method that has the same name.
        name = method if "/" in method else f"methods/{method}"
        return cls(message, name, _without(params, ("_meta", *RETRY_KEYS)))

    @property
    def id(self) -> Id:
        id: Id = self.message["id"]
        return id

    @property
    def method(self) -> str:
        method: str = self.message["method"]
        return method

    @property
    def params(self) -> Json:
        return self.message.get("params") or {}

    def digest(self) -> str:
        return digest_of([self.method, self.name, snapshot("args", self.args)])

    def retried_with(self, retry: Json) -> "McpRequest":
        params = {**_without(self.params, RETRY_KEYS), **retry}
        return self._replace(message={**self.message, "params": params})

    def tasks_followed(self) -> list[Any] | None:
        """The ids of the tasks that it is about, or None if it asks for more than that.

        A subscription to changes in the lists follows no task, and asks for nothing more.
        """
        if self.method in ABOUT_A_TASK:
            return [self.args.get("taskId")]
        wanted = self.args.get("notifications") if self.method == LISTEN else None
        if not isinstance(wanted, dict) or len(self.args) > 1:
            return None
        if any(_without(wanted, (*_LIST_CHANGES, "taskIds")).values()):
            return None
        tasks = wanted.get("taskIds") or []
        return tasks if isinstance(tasks, list) else None


def _without(members: Json, keys: tuple[str, ...]) -> Json:
    return {key: value for key, value in members.items() if key not in keys}
