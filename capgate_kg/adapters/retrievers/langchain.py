"""`Gate.lookup` as a LangChain retriever."""

from collections.abc import Callable
from typing import Any

from capgate_kg.errors import MissingExtra
from capgate_kg.gate import Gate

try:
    from langchain_core.callbacks import CallbackManagerForRetrieverRun
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from pydantic import ConfigDict
except ImportError as error:
    raise MissingExtra("langchain") from error


class GateRetriever(BaseRetriever):
    """Each document is a passage, with `capability`, `score` and `iris` as its metadata."""

    # A misspelt `agent` would otherwise be dropped, and the whole policy shown.
    model_config = ConfigDict(extra="forbid")

    gate: Gate
    agent: str | None = None
    k: int = 5
    embed: Callable[[list[str]], Any] | None = None

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun
    ) -> list[Document]:
        return [
            Document(
                hit["text"],
                id=hit["iris"][0],
                metadata={key: value for key, value in hit.items() if key != "text"},
            )
            for hit in self.gate.lookup(query, self.agent, self.k, embed=self.embed)
        ]
