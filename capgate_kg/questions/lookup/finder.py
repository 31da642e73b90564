"""Ranking: which capabilities a question is about."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from heapq import nsmallest
from typing import NotRequired, TypedDict

from capgate_kg.conditions.context import Graph
from capgate_kg.decision.budgets import Books
from capgate_kg.decision.request import Request
from capgate_kg.decision.roster import Roster
from capgate_kg.errors import RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.graph.sparql import select
from capgate_kg.questions.entities import Entities
from capgate_kg.questions.lookup.calls import NamedCalls, ValueProbe
from capgate_kg.questions.lookup.descriptions import read_descriptions, with_topics
from capgate_kg.questions.lookup.embeddings import Embed, Embeddings
from capgate_kg.questions.lookup.index import WordIndex
from capgate_kg.questions.lookup.passages import Moment, Passages
from capgate_kg.questions.peers import Peers
from capgate_kg.questions.prose import Prose
from capgate_kg.questions.what_can import WhatCan, what_can

MAX_QUERY_LENGTH = 20_000


class Hit(TypedDict):
    capability: str
    text: str
    score: float
    iris: list[str]
    calls: NotRequired[list[ValueProbe]]


class Finder:
    """Searches one policy. Safe to share between threads."""

    def __init__(self, engine: Engine, entities: Entities) -> None:
        self._engine, self._entities, store = engine, entities, engine.authority.store
        self._peers = Peers(store)
        self._passages = Passages(engine.authority, self._peers)
        self._embeddings = Embeddings()
        self._described = lru_cache(64)(lambda iris: read_descriptions(store, iris))
        # An index for each set of holdings, so that others' capabilities do not even move a score.
        self._index = lru_cache(64)(lambda described: WordIndex(dict(described)))

    def what_can(self, asker: Request, books: Books) -> WhatCan:
        """`asker` gives the agent, the user and the time."""
        return self._what_can(
            asker, Prose(self._engine.situated(asker, books).setting.graph), books
        )

    def lookup(
        self, query: str, asker: Request, books: Books, k: int, embed: Embed | None
    ) -> list[Hit]:
        """With no agent in `asker`, the whole policy is searched."""
        _check(query, k)
        asker = self._engine.situated(asker, books)
        graph: Graph = asker.setting.graph or self._engine.knowledge
        prose = Prose(graph)
        own = self._what_can(asker, prose, books) if asker.agent else None
        held = self._everything if own is None else {e["iri"] for e in own["capabilities"]}
        described = with_topics(self._described(tuple(sorted(held))), graph)
        scores = _scaled(self._index(tuple(described.items())).scores(query))
        if embed is not None and described and query.strip():
            meanings = _scaled(self._embeddings.similarities(embed, query, described))
            either = scores.keys() | meanings.keys()
            scores = {iri: (scores.get(iri, 0) + meanings.get(iri, 0)) / 2 for iri in either}
        if query.strip():  # A capability for every name bears on any task, if nothing does more.
            scores = {iri: 0.0 for iri, said in described.items() if "*" in said.names} | scores
        named = NamedCalls(self._engine, self._entities, books, asker, query)
        now = Moment(
            asker.at, self._engine.authority_at(asker.at, books), books.roster() or Roster()
        )
        hits: list[Hit] = []
        for iri in nsmallest(k, scores, lambda iri: (-scores[iri], iri)):
            entries = (each for each in own["capabilities"] if each["iri"] == iri) if own else ()
            calls = named.to({name for entry in entries for name in entry["names"]})
            text, mentioned = self._passages.write(iri, described[iri], own, calls, prose, now)
            name, score = described[iri].names[0], float(f"{scores[iri]:.4g}")
            hits.append({"capability": name, "text": text, "score": score, "iris": mentioned})
            if calls:
                hits[-1]["calls"] = calls
        return hits

    def _what_can(self, asker: Request, prose: Prose, books: Books) -> WhatCan:
        authority = self._engine.authority_at(asker.at, books)
        return what_can(authority, self._peers, prose, asker, books.roster())

    @cached_property
    def _everything(self) -> set[str]:
        return {iri.value for iri, _ in select(self._engine.authority.store, "covers")}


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
