"""Graph-RAG: rank capabilities by their words, then walk the graph around the best."""

from capgate_kg.questions.lookup.embeddings import Embed
from capgate_kg.questions.lookup.finder import Finder, Hit

__all__ = ["Embed", "Finder", "Hit"]
