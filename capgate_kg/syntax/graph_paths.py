"""Paths through a graph, as SHACL and SPARQL have them, and the nodes that they join."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from capgate_kg.syntax.iris import local_name

Form: TypeAlias = Literal["link", "^", "/", "|", "*", "+", "?"]

_BINDING = {"|": 0, "/": 1, "^": 2, "*": 2, "+": 2, "?": 2, "link": 3}


class Node(str):
    """An IRI or a blank node, as N-Triples spells it. No test on text takes one for text."""

    __slots__ = ()

    @classmethod
    def of(cls, iri: str) -> "Node":
        return cls(f"<{iri}>")

    @property
    def iri(self) -> str | None:
        return self[1:-1] if self.startswith("<") else None

    @property
    def name(self) -> str:
        return "a blank node" if self.iri is None else local_name(self.iri) or self.iri


principal_node = lru_cache(1 << 16)(Node.of)
"""As `Node.of`, for the policy's own IRIs, which come up in call after call."""


class GraphPath(NamedTuple):
    """Made by the functions below, which leave inversion only on single links."""

    key: str
    """Its SPARQL spelling, by which equal paths compare equal."""
    form: Form
    parts: tuple["GraphPath", ...] = ()
    link: str = ""
    """The property's IRI, for a single link in either direction."""
    root: Literal["graph"] = "graph"
    plural: bool = True

    @property
    def text(self) -> str:
        """As SPARQL writes it, with each property by its local name."""
        if self.link:
            return "^" * (self.form == "^") + (local_name(self.link) or self.link)
        texts = [
            f"({part.text})" if _BINDING[part.form] <= _BINDING[self.form] else part.text
            for part in self.parts
        ]
        return _spelling(self.form, texts)[1:-1]

    @property
    def may_stay(self) -> bool:
        """Whether it reaches its own start without taking a link."""
        if self.form in ("*", "?", "link", "^"):
            return self.form in ("*", "?")
        return (any if self.form == "|" else all)(part.may_stay for part in self.parts)

    def spelt(self, spell: Callable[[str], str]) -> str:
        if self.link:
            return spell(self.link) if self.form == "link" else f"(^{spell(self.link)})"
        return _spelling(self.form, [part.spelt(spell) for part in self.parts])

    def links(self) -> Iterator["GraphPath"]:
        if self.link:
            yield self
        for part in self.parts:
            yield from part.links()

    def last_links(self) -> Iterator["GraphPath"]:
        """The links by which it can end."""
        if self.link:
            yield self
        for part in reversed(self.parts):
            yield from part.last_links()
            if self.form == "/" and not part.may_stay:
                return


def link(iri: str, backward: bool = False) -> GraphPath:
    return GraphPath(
        f"(^<{iri}>)" if backward else f"<{iri}>", "^" if backward else "link", (), iri
    )


def combined(form: Form, parts: Iterable[GraphPath]) -> GraphPath:
    """A sequence ("/"), alternatives ("|"), or one part with a repetition ("*", "+" or "?")."""
    flat = list(parts)
    if form in ("/", "|"):
        flat = [each for part in flat for each in (part.parts if part.form == form else [part])]
        flat = sorted(set(flat)) if form == "|" else flat
        if len(flat) == 1:
            return flat[0]
    return GraphPath(_spelling(form, [part.key for part in flat]), form, tuple(flat))


def inverse(path: GraphPath) -> GraphPath:
    if path.link:
        return link(path.link, backward=path.form == "link")
    return combined(path.form, map(inverse, reversed(path.parts)))


def in_words(iri: str) -> str:
    """A property's local name as people say it: "depends on" for `dependsOn`."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", local_name(iri) or iri).lower()


def _spelling(form: Form, parts: Sequence[str]) -> str:
    return f"({form.join(parts)})" if form in ("/", "|") else f"({parts[0]}{form})"
