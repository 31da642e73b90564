"""The gate as LangChain middleware, which pauses with LangGraph's `interrupt`."""

from capgate_kg.errors import MissingExtra

try:
    from capgate_kg.adapters.langchain.middleware import GateMiddleware
except ImportError as error:
    raise MissingExtra("langchain") from error

__all__ = ["GateMiddleware"]
