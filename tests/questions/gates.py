"""Gates made from Turtle text, with spending kept in a list."""

from pathlib import Path
from tempfile import TemporaryDirectory

from capgate_kg import Gate
from capgate_kg.policy import Document
from tests.differential.books import ListBooks
from tests.differential.writing import data_turtle, to_turtle
from tests.support import PREFIXES

_PREFIXES = f"""{PREFIXES}
@prefix dct: <http://purl.org/dc/terms/> .
@prefix sh: <http://www.w3.org/ns/shacl#> .
"""


def gate_for(policy, more=""):
    """For a random policy, with its data."""
    return gate_of(to_turtle(policy) + more, data=data_turtle(policy) if policy.entities else None)


def gate_of(*turtles, data=None):
    """Each text is one file, which has the usual prefixes. So is `data`."""
    files = [Document(f"{n}.ttl", (_PREFIXES + text).encode()) for n, text in enumerate(turtles)]
    with TemporaryDirectory() as folder:
        file = Path(folder, "data.ttl")
        file.write_text(_PREFIXES + (data or ""), encoding="utf-8")
        gate = Gate.load(files, data=None if data is None else file)
    gate.books = gate.engine.books = ListBooks()
    return gate
