"""`Gate.lookup` as a LlamaIndex retriever."""

import asyncio

from capgate_kg.errors import MissingExtra
from capgate_kg.gate import Gate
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
        k: int = 5,
        embed: Embed | None = None,
        callback_manager: CallbackManager | None = None,
    ) -> None:
        super().__init__(callback_manager=callback_manager)
        self.gate, self.agent, self.k, self.embed = gate, agent, k, embed

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = []
        for hit in self.gate.lookup(query_bundle.query_str, self.agent, self.k, embed=self.embed):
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
