"""Similarity of meaning, from a caller's embedding function."""

from collections.abc import Callable, Iterable, Mapping
from math import hypot, isfinite
from operator import mul
from typing import SupportsFloat, TypeAlias

from capgate_kg.errors import RequestError
from capgate_kg.questions.lookup.descriptions import Description
from capgate_kg.questions.lookup.tokens import words_of

Embed: TypeAlias = Callable[[list[str]], Iterable[Iterable[SupportsFloat]]]
"""Takes texts, and gives one vector for each."""

_MAX_FUNCTIONS = 4


class Embeddings:
    """Remembers capabilities' vectors. Safe to share between threads: a race only repeats work."""

    def __init__(self) -> None:
        # A list, since a function may be unhashable, and a bound method is only equal to itself.
        self._known: list[tuple[Embed, dict[str, list[float]]]] = []

    def similarities(
        self, embed: Embed, query: str, descriptions: Mapping[str, Description]
    ) -> dict[str, float]:
        """The cosine between the query and each capability, by IRI."""
        vectors = next((known for function, known in self._known if function == embed), None)
        if vectors is None:
            vectors = {}
            self._known = [(embed, vectors), *self._known][:_MAX_FUNCTIONS]
        if missing := [iri for iri in descriptions if iri not in vectors]:
            texts = [_text(descriptions[iri]) for iri in missing]
            vectors.update(zip(missing, _unit_vectors(embed, texts), strict=True))
        (asked,) = _unit_vectors(embed, [query])
        if any(len(vectors[iri]) != len(asked) for iri in descriptions):
            raise RequestError("the embedding function gave vectors of different lengths")
        return {iri: sum(map(mul, asked, vectors[iri])) for iri in descriptions}


def _text(description: Description) -> str:
    names = (" ".join(words_of(name)) for name in description.names)
    return ". ".join([*names, *description.labels, *description.synonyms, *description.comments])


def _unit_vectors(embed: Embed, texts: list[str]) -> list[list[float]]:
    given = embed(texts)
    try:
        vectors = [list(map(float, vector)) for vector in given]
    except (TypeError, ValueError):
        vectors = []
    lengths = [hypot(*vector) for vector in vectors]
    if len(vectors) != len(texts) or not all(map(isfinite, lengths)):
        raise RequestError("the embedding function must give one vector of finite numbers per text")
    return [
        [part / (length or 1) for part in vector]
        for vector, length in zip(vectors, lengths, strict=True)
    ]
