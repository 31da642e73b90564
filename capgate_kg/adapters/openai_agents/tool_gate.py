"""What a host uses: wrapping tools, and answering their pauses."""

from collections.abc import Collection
from typing import Any, Unpack, cast

from agents import (
    FunctionTool,
    RunState,
    ToolApprovalItem,
)

from capgate_kg.adapters.openai_agents.gated import Gated
from capgate_kg.adapters.openai_agents.reach import gate_of
from capgate_kg.adapters.tool_calls import (
    Ungated,
)
from capgate_kg.enforce.binding import Binding, Options, finished
from capgate_kg.enforce.gatekeeper import AnyGate
from capgate_kg.errors import SetupError


class ToolGate:
    """Makes gated copies of function tools: `Agent(tools=tool_gate.wrap(refund, send_mail))`.

    A run raises SetupError if an agent with such a tool can reach any tool that is not gated.
    """

    def __init__(
        self,
        gate: AnyGate,
        agent: str,
        *,
        ungated: Collection[str] = (),
        **options: Unpack[Options],
    ) -> None:
        self._binding, self._ungated = Binding(gate, agent, options), Ungated(ungated)

    def wrap(self, *tools: Any) -> list[Any]:
        """Raises TypeError for any other kind of tool, since its calls do not pass through here."""
        for tool in tools:
            if not isinstance(tool, FunctionTool):
                raise SetupError(f"only function tools can be gated, not {type(tool).__name__}")
        return [Gated(tool, self._binding, self._ungated).copy() for tool in tools]

    def question(self, item: ToolApprovalItem, context: Any = None) -> str | None:
        """What to show the approver. None if it is not the gate that asks."""
        return cast("str | None", finished(self.question_async(item, context)))

    async def question_async(self, item: ToolApprovalItem, context: Any = None) -> str | None:
        if (gated := _asker(item)) is None:
            return None
        outcome = await gated.preview(context, item.arguments or "")
        return outcome.question if outcome.may_ask else None

    def reject(
        self,
        state: RunState[Any, Any],
        item: ToolApprovalItem,
        reason: str | None = None,
        context: Any = None,
    ) -> None:
        """`state.reject`, but recorded in the ledger, which then refuses the same call again."""
        finished(self.reject_async(state, item, reason, context))

    async def reject_async(
        self,
        state: RunState[Any, Any],
        item: ToolApprovalItem,
        reason: str | None = None,
        context: Any = None,
    ) -> None:
        state.reject(item, rejection_message=reason)  # First, as this must hold whatever fails.
        gated, text = _asker(item), item.arguments or ""
        if gated is not None and (await gated.preview(context, text)).may_ask:
            state.reject(item, rejection_message=await gated.reject(context, text, reason))


def _asker(item: ToolApprovalItem) -> Gated | None:
    tools = (each for each in item.agent.tools if isinstance(each, FunctionTool))
    named = [each for each in tools if each.qualified_name == item.qualified_name]
    gated = gate_of(named[-1]) if named else None  # Of two with one name, the SDK calls the last.
    return gated if isinstance(gated, Gated) else None
