"""Ranking: which capabilities a question is about."""

from collections.abc import Mapping
from functools import lru_cache
from heapq import nsmallest
from typing import TypedDict

from capgate_kg.errors import RequestError
from capgate_kg.graph.authority import Authority
from capgate_kg.questions.lookup.descriptions import Description, read_descriptions
from capgate_kg.questions.lookup.embeddings import Embed, Embeddings
from capgate_kg.questions.lookup.index import WordIndex
from capgate_kg.questions.lookup.passages import Passages
from capgate_kg.questions.peers import Peers
from capgate_kg.questions.what_can import what_can

MAX_QUERY_LENGTH = 20_000


class Hit(TypedDict):
    capability: str
    text: str
    score: float
    iris: list[str]


class Finder:
    """Searches one policy. Safe to share between threads."""

    def __init__(self, authority: Authority) -> None:
        self._authority = authority
        self._descriptions = read_descriptions(authority.store)
        self._peers = Peers(authority.store)
        self._passages = Passages(authority, self._peers, self._descriptions)
        self._embeddings = Embeddings()
        # An index for each set of holdings, so that others' capabilities do not even move a score.
        self._index = lru_cache(64)(lambda iris: WordIndex(self._described(iris)))

    def lookup(
        self, query: str, agent: str | None, k: int, embed: Embed | None, at: int
    ) -> list[Hit]:
        _check(query, k)
        own = None if agent is None else what_can(self._authority, self._peers, agent, at)
        held = self._descriptions if own is None else {e["iri"] for e in own["capabilities"]}
        iris = tuple(sorted(held))
        scores = _scaled(self._index(iris).scores(query))
        if embed is not None and iris and query.strip():
            meanings = _scaled(self._embeddings.similarities(embed, query, self._described(iris)))
            either = scores.keys() | meanings.keys()
            scores = {iri: (scores.get(iri, 0) + meanings.get(iri, 0)) / 2 for iri in either}
        if query.strip():  # A capability for every name bears on any task, if nothing does more.
            scores |= {i: 0.0 for i in iris if i not in scores and self._covers_all(i)}
        hits: list[Hit] = []
        for iri in nsmallest(k, scores, lambda iri: (-scores[iri], iri)):
            text, mentioned = self._passages.write(iri, own, at)
            name, score = self._descriptions[iri].names[0], float(f"{scores[iri]:.4g}")
            hits.append({"capability": name, "text": text, "score": score, "iris": mentioned})
        return hits

    def _covers_all(self, iri: str) -> bool:
        return "*" in self._descriptions[iri].names

    def _described(self, iris: tuple[str, ...]) -> dict[str, Description]:
        return {iri: self._descriptions[iri] for iri in iris}


def _check(query: object, k: object) -> None:
    if not isinstance(query, str):
        raise RequestError(f"the query must be text, not {type(query).__name__}")
    if len(query) > MAX_QUERY_LENGTH:
        raise RequestError(f"the query is longer than {MAX_QUERY_LENGTH:,} characters")
    if type(k) is not int or k < 1:
        raise RequestError("k must be a whole number, 1 or more")


def _scaled(scores: Mapping[str, float]) -> dict[str, float]:
    """The positive scores, as shares of the best."""
    best = max(scores.values(), default=0)
    return {iri: score / best for iri, score in scores.items() if score > 0}
