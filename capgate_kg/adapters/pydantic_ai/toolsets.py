"""Judging a call once more where it reaches its tool, if it has changed on the way."""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, cast

from pydantic_ai import RunContext, ToolDefinition
from pydantic_ai.toolsets import CombinedToolset, ToolsetTool, WrapperToolset
from pydantic_ai.toolsets._dynamic import DynamicToolset

from capgate_kg.adapters.pydantic_ai.attempt import Handler, current_attempts


@dataclass
class Followed(WrapperToolset[Any]):
    """Follows a call down through wrapper toolsets, which run after every plug-in's hooks."""

    swapped_for: ToolDefinition | None = None

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        attempts, inner = current_attempts(), cast("Any", self.wrapped)
        while isinstance(inner, DynamicToolset | Followed):
            inner = inner.wrapped if isinstance(inner, Followed) else inner._toolset
        for attempt in attempts:  # A wrapper may run its own tool, and not pass the call down.
            attempt.is_followed = tool.toolset is not inner
        swapped = self.swapped_for
        # A wrapper that only renames tools tells the context. One that swaps them does not.
        if others := {name, tool.tool_def.name} - {ctx.tool_name}:
            swapped = replace(tool.tool_def, name=min(others))

        async def run(send: Handler, args: dict[str, Any], other: ToolDefinition | None) -> Any:
            for attempt in attempts:
                args = await attempt.admit(args, may_pause=False, swapped_for=other)
            call: Any = partial(send, args)
            for attempt in attempts:
                call = partial(attempt.run, call)
            return await call()

        if isinstance(inner, CombinedToolset):
            source = cast("Any", tool)
            tool = replace(source, source_toolset=Followed(source.source_toolset, swapped))
        elif isinstance(inner, WrapperToolset) and not _runs_calls_itself(inner):
            inner = _seen_with(inner, wrapped=Followed(inner.wrapped, swapped))
        elif hook := getattr(inner, "process_tool_call", None):  # An MCP toolset's own wrapper.

            async def checked(send: Any, to: str, args: dict[str, Any], **more: Any) -> Any:
                other = swapped if to == name else ToolDefinition(name=to)
                return await run(partial(send, to, **more), args, other)

            def process(ctx: Any, send: Any, *call: Any) -> Any:
                return hook(ctx, partial(checked, send), *call)

            inner = _seen_with(inner, process_tool_call=process)
        else:
            return await run(partial(inner.call_tool, name, ctx=ctx, tool=tool), tool_args, swapped)
        return await inner.call_tool(name, tool_args, ctx, tool)


def _runs_calls_itself(wrapper: WrapperToolset[Any]) -> bool:
    """Durable execution sends a call to a worker, not down to the wrapped toolset."""
    return any(".durable_exec." in kind.__module__ for kind in type(wrapper).__mro__)


def _seen_with(toolset: Any, **changes: Any) -> Any:
    """The toolset as this call sees it. Unlike a copy, it shares all the toolset's other state."""
    view: Any = object.__new__(_view_type(toolset.__class__, *changes))
    view.__dict__ = vars(toolset)
    for name, value in changes.items():
        setattr(view, name, value)
    return view


@lru_cache(256)
def _view_type(kind: type, *changed: str) -> type:
    return type(kind.__name__, (kind,), {"__slots__": changed})
