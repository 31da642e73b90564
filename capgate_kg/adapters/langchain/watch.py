"""Catching a tool that starts without having been judged."""

from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import BaseTool
from langchain_core.tracers.context import register_configure_hook

from capgate_kg.adapters.tool_calls import Ungated
from capgate_kg.errors import SetupError


class Watch(BaseCallbackHandler):
    """Hears each tool start while an admitted call runs, and stops those that nobody judged."""

    raise_error = run_inline = True

    def __init__(self, tool: BaseTool | None, args: dict[str, Any], ungated: Ungated) -> None:
        self._admitted = tool and (tool.name, tool.description, tool._filter_injected_args(args))
        self._ungated = ungated
        self._run: object = None  # That of the admitted tool, while it lasts.
        self._has_asked_a_model = self.has_started = False

    def on_llm_start(self, *_: Any, **__: Any) -> None:
        self._has_asked_a_model = True

    on_chat_model_start = on_llm_start

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **details: Any) -> None:
        name = serialized["name"]
        if WATCH.get() not in (self, None):
            return  # A sub-agent's own gate has admitted it.
        if self._run is None:
            if (name, serialized["description"], details["inputs"]) != self._admitted:
                raise SetupError(
                    f"a call of {name} was changed or repeated after the gate judged it: "
                    "list GateMiddleware last"
                )
            self._run, self.has_started = details["run_id"], True
        elif self._has_asked_a_model or details["tool_call_id"] is not None:
            self._ungated.require(name, f"a sub-agent with no GateMiddleware called {name}")

    def on_tool_error(self, error: BaseException, **details: Any) -> None:
        if details["run_id"] == self._run:
            self._run = None  # Later middleware may try it again.

    def on_tool_end(self, output: Any, **details: Any) -> None:
        if details["run_id"] == self._run:
            self._run = None
            if getattr(output, "status", None) != "error":
                self._admitted = None


WATCH: ContextVar[Watch | None] = ContextVar("capgate_watch", default=None)
register_configure_hook(WATCH, inheritable=True)
