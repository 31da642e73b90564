"""`Gate.lookup` as a retriever, and `gate.filter` around one: see `langchain` and `llama_index`."""

from collections.abc import Iterable
from typing import Any, TypeVar

_Document = TypeVar("_Document")


def readable(retriever: Any, documents: Iterable[_Document]) -> list[_Document]:
    """Those that a `FilteredRetriever` of either library lets through."""

    def asked(document: _Document) -> Any:
        try:
            return retriever.args(document)
        except LookupError:  # Its metadata lacks the key, so it cannot be judged.
            return None

    call = {key: getattr(retriever, key) for key in ("acting_for", "facts", "session")}
    gate, agent, capability = retriever.gate, retriever.agent, retriever.capability
    return list(gate.filter(agent, capability, documents, asked, **call))
