"""Gates made from Turtle text, with spending kept in a list."""

from capgate_kg import Gate
from capgate_kg.policy import Document
from tests.differential.books import ListBooks
from tests.support import PREFIXES


def gate_of(*turtles):
    """Each text is one file, which has the usual prefixes."""
    files = [Document(f"{n}.ttl", (PREFIXES + text).encode()) for n, text in enumerate(turtles)]
    gate = Gate.load(files)
    gate.books = gate.engine.books = ListBooks()
    return gate
