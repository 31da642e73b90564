"""Reading a SHACL property path, from the store or from the triples that are being validated."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

from capgate_kg.policy.vocabulary import RDF, SH
from capgate_kg.syntax.graph_paths import Form, GraphPath, combined, inverse, link

MAX_PARTS = 10_000
MAX_DEPTH = 128

_REPEATS: dict[str, Form] = {"zeroOrMorePath": "*", "oneOrMorePath": "+", "zeroOrOnePath": "?"}
FORMS = ("inversePath", "alternativePath", *_REPEATS)

_NIL = RDF + "nil"
_WHAT = "a graph path is a property's IRI, a list ( ) of paths, or [ ] with one of " + ", ".join(
    f"sh:{form}" for form in FORMS
)


def _iri_of(term: Any) -> str | None:
    return term.value if str(term).startswith("<") else None


def graph_path(
    top: Any,
    values: Callable[[Any, str], Sequence[Any]],
    iri_of: Callable[[Any], str | None] = _iri_of,
) -> GraphPath:
    """`values` gives a node's values for a property's IRI. Raises ValueError, naming the cause."""
    parts_read = count(1)

    def items(cell: Any) -> Iterator[Any]:
        while iri_of(cell) != _NIL:
            first, rest = values(cell, RDF + "first"), values(cell, RDF + "rest")
            if len(first) != 1 or len(rest) != 1:
                raise ValueError("this needs a list ( ) of paths")
            yield first[0]
            cell = rest[0]

    def several(form: Form, cell: Any, depth: int) -> GraphPath:
        if not (parts := [read(item, depth + 1) for item in items(cell)]):
            raise ValueError("a list ( ) of paths cannot be empty")
        return combined(form, parts)

    def read(node: Any, depth: int) -> GraphPath:
        if next(parts_read) > MAX_PARTS or depth > MAX_DEPTH:
            raise ValueError(f"a graph path may have {MAX_PARTS:,} parts, {MAX_DEPTH} deep")
        said = [(form, value) for form in FORMS for value in values(node, SH + form)]
        is_list = iri_of(node) == _NIL or bool(values(node, RDF + "first"))
        if not said and not is_list and (iri := iri_of(node)):
            return link(iri)
        if len(said) + is_list != 1:
            raise ValueError(_WHAT)
        if is_list:
            return several("/", node, depth)
        ((form, value),) = said
        if form == "alternativePath":
            return several("|", value, depth)
        inner = read(value, depth + 1)
        return inverse(inner) if form == "inversePath" else combined(_REPEATS[form], [inner])

    return read(top, 0)
