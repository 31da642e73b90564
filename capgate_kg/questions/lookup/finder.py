"""Ranking: which capabilities a question is about."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from heapq import nsmallest
from operator import neg
from typing import NotRequired, TypedDict

from capgate_kg.conditions.context import Graph
from capgate_kg.decision.budgets import Books
from capgate_kg.decision.request import Request
from capgate_kg.decision.roster import Roster
from capgate_kg.errors import RequestError
from capgate_kg.graph.engine import Engine
from capgate_kg.graph.sparql import solutions
from capgate_kg.questions.entities import Entities
from capgate_kg.questions.lookup.calls import NamedCalls, ValueProbe
from capgate_kg.questions.lookup.descriptions import (
    Topics,
    read_descriptions,
    topics_of,
    with_topics,
)
from capgate_kg.questions.lookup.embeddings import Embed, Embeddings
from capgate_kg.questions.lookup.index import WordIndex
from capgate_kg.questions.lookup.passages import Moment, Passages
from capgate_kg.questions.peers import Peers
from capgate_kg.questions.prose import Prose
from capgate_kg.questions.reach import chain_of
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
        self._index = lru_cache(64)(self._build_index)

    def what_can(self, asker: Request, books: Books) -> WhatCan:
        """`asker` gives the agent, the user and the time."""
        prose = Prose(self._engine.situated(asker, books).setting.graph)
        authority = self._engine.authority_at(asker.at, books)
        return what_can(authority, self._peers, prose, asker, books.roster())

    def lookup(
        self, query: str, asker: Request, books: Books, k: int, embed: Embed | None
    ) -> list[Hit]:
        """With no agent in `asker`, the whole policy is searched."""
        _check(query, k)
        asker = self._engine.situated(asker, books)
        graph: Graph = asker.setting.graph or self._engine.knowledge
        authority, roster = self._engine.authority_at(asker.at, books), books.roster()
        if asker.agent:
            held = tuple(authority.capabilities_of(chain_of(authority, asker.agent)[0]))
        else:
            held = self._everything
        index = self._index(held, topics_of(held, graph))
        described, scores = index.descriptions, self._scores(index, query, embed)
        best = [iri for _, iri in nsmallest(k, zip(map(neg, scores.values()), scores, strict=True))]
        prose, own = Prose(graph), None
        if asker.agent:
            related = self._passages.related(best)
            own = what_can(authority, self._peers, prose, asker, roster, set(best), related)
        named = NamedCalls(self._engine, self._entities, books, asker, query)
        now = Moment(asker.at, authority, roster or Roster())
        hits: list[Hit] = []
        for iri in best:
            entries = (each for each in own["capabilities"] if each["iri"] == iri) if own else ()
            calls = named.to({name for entry in entries for name in entry["names"]})
            text, mentioned = self._passages.write(iri, described[iri], own, calls, prose, now)
            name, score = described[iri].names[0], float(f"{scores[iri]:.4g}")
            hits.append({"capability": name, "text": text, "score": score, "iris": mentioned})
            if calls:
                hits[-1]["calls"] = calls
        return hits

    def _scores(self, index: WordIndex, query: str, embed: Embed | None) -> dict[str, float]:
        if not query.strip():
            return {}
        scores = _scaled(index.scores(query))
        if embed is not None and index.descriptions:
            meanings = _scaled(self._embeddings.similarities(embed, query, index.descriptions))
            either = scores.keys() | meanings.keys()
            scores = {iri: (scores.get(iri, 0) + meanings.get(iri, 0)) / 2 for iri in either}
        for iri in index.for_every_name:  # It bears on any task, if nothing does more.
            scores.setdefault(iri, 0.0)
        return scores

    def _build_index(self, held: tuple[str, ...], topics: Topics) -> WordIndex:
        return WordIndex(with_topics(self._described(held), topics))

    @cached_property
    def _everything(self) -> tuple[str, ...]:
        rows = solutions(self._engine.authority.store, "covers")
        return tuple(sorted({row[0].value for row in rows}))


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
