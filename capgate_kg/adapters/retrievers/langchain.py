"""LangChain retrievers: `Gate.lookup` as one, and `gate.filter` around any other."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from capgate_kg.adapters.retrievers import readable
from capgate_kg.errors import MissingExtra
from capgate_kg.gate import Gate
from capgate_kg.gate.remote import RemoteGate

try:
    from langchain_core.callbacks import (
        AsyncCallbackManagerForRetrieverRun,
        CallbackManagerForRetrieverRun,
    )
    from langchain_core.documents import Document
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.runnables import Runnable
    from pydantic import ConfigDict
except ImportError as error:
    raise MissingExtra("langchain") from error


class GateRetriever(BaseRetriever):
    """Each document is a passage, with `capability`, `score` and `iris` as its metadata."""

    # A misspelt `agent` would otherwise be dropped, and the whole policy shown.
    model_config = ConfigDict(extra="forbid")

    gate: Gate
    agent: str | None = None
    acting_for: str | None = None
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
            for hit in self.gate.lookup(
                query, self.agent, self.k, acting_for=self.acting_for, embed=self.embed
            )
        ]


class FilteredRetriever(BaseRetriever):
    """Those documents of another retriever that the agent may read.

    `args` gives a document's key, or the call's arguments. The default is the document's id.
    """

    model_config = ConfigDict(extra="forbid")

    retriever: Runnable[str, list[Document]]
    gate: Gate | RemoteGate
    agent: str
    capability: str
    args: Callable[[Document], Any] = lambda document: document.id
    acting_for: str | None = None
    facts: Mapping[str, Any] | None = None
    session: str | None = None

    def _get_relevant_documents(
        self, query: str, *, run_manager: CallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        config: Any = {"callbacks": run_manager.get_child()}
        return readable(self, self.retriever.invoke(query, config, **options))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        config: Any = {"callbacks": run_manager.get_child()}
        found = await self.retriever.ainvoke(query, config, **options)
        return await asyncio.to_thread(readable, self, found)
