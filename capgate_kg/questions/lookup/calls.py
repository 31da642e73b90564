"""The real verdict on each call whose entity a query names."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypedDict

from capgate_kg.conditions.context import Graph
from capgate_kg.conditions.tree import Entity, Scalar
from capgate_kg.conditions.wording import show
from capgate_kg.decision.budgets import Books
from capgate_kg.decision.decision import Decision
from capgate_kg.decision.fold import Verdict
from capgate_kg.decision.request import Request
from capgate_kg.graph.engine import Engine
from capgate_kg.questions.entities import Entities, with_key
from capgate_kg.questions.lookup.tokens import STOP_WORDS
from capgate_kg.questions.words import some_of
from capgate_kg.text import shorten

MAX_CALLS = 3

_MAX_PHRASES = 64  # With data in a store, each is a query.
_MAX_WORDS = 4
_STRANGER = "urn:capgate:no-such-key"


class ValueProbe(TypedDict):
    """The answer for a call that holds one `key`, at `path`, and nothing else."""

    capability: str
    path: str
    key: Scalar
    decision: Verdict
    reasons: list[str]
    approvers: list[str]


class NamedCalls:
    """For one query by one principal. It is told no more than `for_agent` would tell it."""

    def __init__(
        self, engine: Engine, entities: Entities, books: Books, asker: Request, query: str
    ) -> None:
        self._engine, self._entities, self._books, self._asker = engine, entities, books, asker
        self._phrases = list(islice(dict.fromkeys(_phrases(query)), _MAX_PHRASES))
        self._keys: dict[Entity, list[Scalar]] = {}

    def to(self, names: Iterable[str]) -> list[ValueProbe]:
        exact = (name for name in sorted(names) if "*" not in name)
        return list(islice((call for name in exact for call in self._calls(name)), MAX_CALLS))

    def _calls(self, name: str) -> Iterator[ValueProbe]:
        asker = self._asker.within(self._asker.setting)
        asker.capability = name
        if (graph := asker.setting.graph) is None:
            return
        for place, entities in self._entities.of_name(name).all.items():
            for key in dict.fromkeys(key for each in entities for key in self._named(graph, each)):
                decision = self._engine.decide(with_key(asker, place, key), self._books)
                told = self._told(decision)
                # An answer that a made-up key gets too would only give away that the node exists.
                stranger = self._engine.decide(with_key(asker, place, _STRANGER), self._books)
                if decision or told != self._told(stranger):
                    yield {"capability": name, "path": place.text, "key": key, **told}  # type: ignore[typeddict-item]

    def _named(self, graph: Graph, entity: Entity) -> list[Scalar]:
        if entity not in self._keys:
            named = (graph.named(entity, phrase).values() for phrase in self._phrases)
            self._keys[entity] = [key for keys in named if len(keys) == 1 for key in keys]
        return self._keys[entity]

    def _told(self, decision: Decision) -> dict[str, Any]:
        approvers = self._engine.approvers(decision, self._books)
        return {
            "decision": decision.verdict,
            "reasons": list(decision.for_agent().reasons),
            "approvers": [each["name"] for each in approvers],
        }


def sentence_for(call: ValueProbe) -> str:
    asked = f"{shorten(call['capability'])} with only {shorten(call['path'])} = {show(call['key'])}"
    if call["decision"] != "escalate":
        return f"Verdict on {asked}: {call['decision']}."
    return f"Verdict on {asked}: escalate. Approvers: {some_of(call['approvers']) or 'nobody'}."


def _phrases(query: str) -> Iterator[str]:
    """What may be a key: quoted text, words, and then runs of words, as typed and in lower case."""
    quotes = re.findall(r'["“`]([^"“”`]{1,200})["”`]', query)
    words = [re.sub(r"['\u2019]s$", "", w.strip("\"'`“”()[]<>,;:.!?#")) for w in query.split()]
    runs = (
        words[at : at + n] for n in range(1, _MAX_WORDS + 1) for at in range(len(words) - n + 1)
    )
    telling = (run for run in runs if STOP_WORDS.isdisjoint([run[0].lower(), run[-1].lower()]))
    for phrase in filter(None, (*quotes, *map(" ".join, telling))):
        yield from (phrase, phrase.lower())
