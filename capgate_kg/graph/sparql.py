"""Running the shipped queries.

Each `.rq` file is valid SPARQL 1.1 as it stands. A caller narrows it in one of three ways:

- `$name` stands for one IRI of the policy;
- `VALUES ?name { UNDEF }` stands for a list of them;
- any other variable is bound as a term by the engine. This is the only way in for a request's
  text. The planner cannot see such a binding, so use it only where every pattern hangs on it.
"""

from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, cast

from pyoxigraph import BlankNode, Literal, NamedNode, QuerySolutions, Store, Variable

Term: TypeAlias = NamedNode | BlankNode | Literal
Parameter: TypeAlias = Term | Iterable[NamedNode]

QUERIES = Path(__file__).parent / "queries"
_XSD = "http://www.w3.org/2001/XMLSchema#"


@cache
def _text(name: str) -> str:
    lines = (QUERIES / f"{name}.rq").read_bytes().decode().splitlines()
    # The engine parses a query on every run, and comments and indents cost it time.
    return "\n".join(line.strip() for line in lines if not line.lstrip().startswith("#"))


def bind(name: str, /, **parameters: Parameter) -> tuple[str, dict[Variable, Any]]:
    """The text of a query with its IRIs filled in, and the terms left for the engine to bind."""
    text = _text(name)
    terms = {}
    iris = {}
    for key, value in parameters.items():
        if isinstance(value, NamedNode) and f"${key}" in text:
            iris[key] = str(value)
        elif isinstance(value, Term):
            terms[Variable(key)] = value
        else:
            iris[f"each_{key}"] = " ".join(map(str, value))
    return _template(name, *iris).format_map(iris), terms


@cache
def _template(name: str, *keys: str) -> str:
    # Filling in all at once keeps an IRI that holds "$principal" from being filled in itself.
    text = _text(name).replace("{", "{{").replace("}", "}}")
    for key in sorted(keys, key=len, reverse=True):
        variable = key.removeprefix("each_")
        if variable == key:
            text = text.replace(f"${key}", f"{{{key}}}")
        else:
            values = f"VALUES ?{variable} {{{{ "
            text = text.replace(f"{values}UNDEF", f"{values}{{{key}}}")
    return text


def select(store: Store, name: str, /, **parameters: Parameter) -> list[tuple[Any, ...]]:
    """The rows of a shipped SELECT query. An unbound variable is None."""
    return list(map(tuple, solutions(store, name, **parameters)))


def solutions(store: Store, name: str, /, **parameters: Parameter) -> list[Any]:
    """As `select`, but a row makes an object of a term only when it is indexed."""
    text, terms = bind(name, **parameters)
    # The rows are read here because a result that crosses threads aborts the process.
    return list(cast(QuerySolutions, store.query(text, substitutions=terms)))


def scalar(literal: Literal) -> str | bool | int | Decimal:
    """A literal as text, a boolean or an exact number. Times and the like are their text."""
    text = literal.value
    datatype = literal.datatype.value.removeprefix(_XSD)
    if datatype == "string":
        return text
    if datatype == "boolean" and text in ("true", "false"):
        return text == "true"
    # The store turns the kinds of integer into xsd:integer, unless they are past 64 bits.
    whole = datatype.endswith(("integer", "Integer", "unsignedLong"))
    if whole or datatype in ("decimal", "double", "float"):
        try:
            return int(text) if whole else Decimal(text)
        except (ValueError, ArithmeticError):
            return Decimal("NaN")  # Ill-typed data about a principal: no test can pass on it.
    return text
