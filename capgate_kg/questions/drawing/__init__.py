"""A policy as a picture: one view of nodes and edges, and a writer for each language."""

from capgate_kg.errors import RequestError
from capgate_kg.questions.drawing.dot import dot
from capgate_kg.questions.drawing.mermaid import mermaid
from capgate_kg.questions.drawing.view import View, view_of
from capgate_kg.text import quoted

__all__ = ["View", "draw", "view_of"]

_WRITERS = {"mermaid": mermaid, "dot": dot}


def draw(view: View, format: str) -> str:
    if format not in _WRITERS:
        raise RequestError(f"the format is {' or '.join(_WRITERS)}, not {quoted(str(format))}")
    return _WRITERS[format](view)
