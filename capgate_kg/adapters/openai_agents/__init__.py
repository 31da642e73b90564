"""The gate around function tools of the OpenAI Agents SDK, which pauses with `needs_approval`."""

from capgate_kg.errors import MissingExtra

try:
    from capgate_kg.adapters.openai_agents.tool_gate import ToolGate
except ImportError as error:
    raise MissingExtra("openai-agents") from error

__all__ = ["ToolGate"]
