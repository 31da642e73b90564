"""BM25 over capabilities' words, by SQLite's FTS5."""

import sqlite3
import weakref
from collections.abc import Mapping
from functools import cache
from threading import Lock

from capgate_kg.questions.lookup.descriptions import Description
from capgate_kg.questions.lookup.tokens import STOP_WORDS, words_of
from capgate_kg.questions.lookup.values import kinds_in

_WEIGHTS = {"names": 3, "labels": 3, "synonyms": 3, "comments": 1}
_FILLER = "\N{MIDDLE DOT}"  # A word to FTS5, and punctuation to `words_of`.
_CREATE = f"""
    CREATE VIRTUAL TABLE words USING fts5(
        {", ".join(_WEIGHTS)}, content = '', tokenize = "porter ascii"
    )
"""
_INSERT = f"INSERT INTO words(rowid, {', '.join(_WEIGHTS)}) VALUES (?{', ?' * len(_WEIGHTS)})"
_SEARCH = f"""
    SELECT rowid, -bm25(words, {", ".join(map(str, _WEIGHTS.values()))})
    FROM words WHERE words MATCH ?
"""


class WordIndex:
    """Safe to share between threads."""

    def __init__(self, descriptions: Mapping[str, Description]) -> None:
        self.descriptions, self._iris = descriptions, list(descriptions)
        self.for_every_name = [iri for iri, said in descriptions.items() if "*" in said.names]
        self._lock = Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, self._database.close)
        # Capabilities have most of their words in common, so each is cut up once.
        cut = cache(lambda piece: " ".join(words_of(piece)))

        def cell(texts: tuple[str, ...]) -> str:
            return " ".join(map(cut, " ".join(texts).replace("_", " ").split()))

        rows = [[cell(getattr(each, it)) for it in _WEIGHTS] for each in descriptions.values()]
        # FTS5 gives no weight to a word that half the rows have, such as "refund" in a small
        # policy. Filler rows of the same lengths, which no query can match, keep words under half.
        rows += [[f"{_FILLER} " * len(it.split()) for it in row] for row in [*rows, *rows[:1]]]
        numbered = ((number, *row) for number, row in enumerate(rows))
        with self._database:
            self._database.execute(_CREATE)
            self._database.executemany(_INSERT, numbered)

    def scores(self, query: str) -> dict[str, float]:
        """By IRI, for each capability that shares a word with the query. Higher is better."""
        words = dict.fromkeys([*words_of(query), *kinds_in(query)])
        telling = [word for word in words if word not in STOP_WORDS] or words
        if not telling:
            return {}
        any_word = " OR ".join(f'"{word}"' for word in telling)
        with self._lock:
            rows = self._database.execute(_SEARCH, [any_word]).fetchall()
        return {self._iris[number]: score for number, score in rows}
