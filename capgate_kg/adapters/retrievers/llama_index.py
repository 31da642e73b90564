"""LlamaIndex retrievers: `Gate.lookup` as one, and `gate.filter` around any other."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any

from capgate_kg.adapters.retrievers import readable
from capgate_kg.errors import MissingExtra
from capgate_kg.gate import Gate
from capgate_kg.gate.remote import RemoteGate
from capgate_kg.questions.lookup import Embed

try:
    from llama_index.core.callbacks import CallbackManager
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
except ImportError as error:
    raise MissingExtra("llama-index") from error


class GateRetriever(BaseRetriever):
    """Each node is a passage, with `capability` and `iris` as its metadata."""

    def __init__(
        self,
        gate: Gate,
        *,
        agent: str | None = None,
        acting_for: str | None = None,
        k: int = 5,
        embed: Embed | None = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        super().__init__(callback_manager=callback_manager)
        self.gate, self.agent, self.k, self.embed = gate, agent, k, embed
        self.acting_for = acting_for

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = []
        query, user = query_bundle.query_str, self.acting_for
        for hit in self.gate.lookup(query, self.agent, self.k, acting_for=user, embed=self.embed):
            metadata = {"capability": hit["capability"], "iris": hit["iris"]}
            node = TextNode(
                id_=hit["iris"][0],
                text=hit["text"],
                metadata=metadata,
                excluded_llm_metadata_keys=list(metadata),  # The passage already says it all.
                excluded_embed_metadata_keys=list(metadata),
            )
            found.append(NodeWithScore(node=node, score=hit["score"]))
        return found

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)


class FilteredRetriever(BaseRetriever):
    """Those nodes of another retriever that the agent may read.

    `args` gives a node's key, or the call's arguments. The default is the id of the document that
    the node was cut from, or else its own.
    """

    def __init__(
        self,
        retriever: BaseRetriever,
        gate: Gate | RemoteGate,
        *,
        agent: str,
        capability: str,
        args: Callable[[NodeWithScore], Any] = lambda hit: hit.node.ref_doc_id or hit.node_id,
        acting_for: str | None = None,
        facts: Mapping[str, Any] | None = None,
        session: str | None = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        super().__init__(callback_manager=callback_manager)
        self.retriever, self.gate, self.agent, self.capability = retriever, gate, agent, capability
        self.args, self.acting_for, self.facts, self.session = args, acting_for, facts, session

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return readable(self, self.retriever.retrieve(query_bundle))

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = await self.retriever.aretrieve(query_bundle)
        return await asyncio.to_thread(readable, self, found)
