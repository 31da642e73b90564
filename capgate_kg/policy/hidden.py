"""Hidden files and stale copies are not loaded. This finds those that a policy would miss."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from capgate_kg.errors import Problem
from capgate_kg.policy.blank_nodes import fingerprints
from capgate_kg.policy.documents import Document, unparsable
from capgate_kg.policy.vocabulary import CG, RDF
from capgate_kg.syntax.iris import local_name
from capgate_kg.text import shorten

_Nodes = dict[str, dict[str, set[str]]]
"""Values by subject and property, in N-Triples. One of our properties goes by its bare name."""

_TYPE = f"<{RDF}type>"
_RESTRICTIONS = {f"<{CG}Prohibition>", f"<{CG}Guardrail>"}
# With another value for one of these, the policy has been edited, and lacks nothing.
_BOUNDS = {"limit", "maxCalls", "validFrom", "validUntil", "actsFor", "onlyArgs", "per", "shared"}
# Each value of these takes more away.
_DEMANDS = {"check", "when", "budget", "requires"}
_SCOPES = {"when", "appliesTo", "except"}
_LEAD_TO_NO_CONDITION = {"appliesTo", "except", "message", _TYPE}
_RESTRICTING_LINE = re.compile(rb"[:#](?:forbids|guards)\b[^;\r\n]*")
_HINT = "delete it, or move what still holds into a file of the policy"


def missed_restrictions(hidden: Iterable[Document], rest: Sequence[Document]) -> Iterator[Problem]:
    """A problem for each of `hidden` that takes away something which `rest` does not."""
    loaded = _nodes(rest)
    if loaded is None:
        return  # Validation will say what is wrong with it.
    for document in hidden:
        nodes = _nodes([document])
        missed = _missed_lines(document, rest) if nodes is None else _missed(nodes, loaded)
        if what := next(missed, None):
            message = (
                "a hidden file or a backup is not loaded, but this one holds a restriction "
                f"that the policy lacks ({shorten(what)})"
            )
            yield Problem(message, document.name, hint=_HINT)


def _missed(hidden: _Nodes, loaded: _Nodes) -> Iterator[str]:
    both = (hidden, loaded)
    rules = {node for nodes in both for node, said in nodes.items() if _restricts(said)}
    parts = _with_parts(rules, both, _LEAD_TO_NO_CONDITION)
    bound = {each for nodes in both for rule in rules for each in _of(nodes, rule, "appliesTo")}
    bound |= _holders(bound, loaded)
    blocklists = {each for said in loaded.values() for each in said.get("noneOf", ())}
    for node, said in hidden.items():
        if node in rules and said.get(_TYPE) and (scopes := _SCOPES & loaded.get(node, {}).keys()):
            yield from (f"{_name(node)} with no cg:{key}" for key in sorted(scopes - said.keys()))
        for key, values in said.items():
            kept = _of(loaded, node, key)
            lost = values - kept
            if node in rules:
                # A rule with no scope at all is as wide as it can be.
                widest = key in ("when", "appliesTo") and not kept
                matters = key not in ("except", "message") and not widest
            elif node in parts or node in blocklists:
                matters = node[0] != "_"  # What a blank node says is in its name.
            elif key == "hasRole":
                matters = node in loaded and bool(lost & bound)
            elif key.startswith("<"):  # A principal's own list, which a restriction may read.
                matters = key in parts and node in loaded
            else:
                matters = node in loaded and (key in _DEMANDS or (key in _BOUNDS and not kept))
            is_annotation = key.startswith("<") and key != _TYPE and key not in parts
            if lost and matters and not is_annotation:
                yield _name(node) if key.startswith("<") else f"cg:{key} of {_name(node)}"


def _name(node: str) -> str:
    return "a blank node" if node[0] == "_" else local_name(node[1:-1])


def _restricts(said: dict[str, set[str]]) -> bool:
    return "forbids" in said or "guards" in said or bool(said.get(_TYPE, set()) & _RESTRICTIONS)


def _of(nodes: _Nodes, node: str, key: str) -> set[str]:
    return nodes.get(node, {}).get(key, set())


def _with_parts(start: set[str], graphs: Iterable[_Nodes], skipped: set[str]) -> set[str]:
    found, pending = set(start), list(start)
    while pending:
        node = pending.pop()
        for nodes in graphs:
            for key, values in nodes.get(node, {}).items():
                if key not in skipped and not key.startswith("<"):
                    pending += values - found
                    found |= values
    return found


def _holders(roles: set[str], nodes: _Nodes) -> set[str]:
    """Whoever has one of these roles, at any depth."""
    held_by: _Nodes = defaultdict(lambda: {"holder": set()})
    for node in nodes:
        for role in _of(nodes, node, "hasRole"):
            held_by[role]["holder"].add(node)
    return _with_parts(roles, [held_by], set())


def _missed_lines(document: Document, rest: Sequence[Document]) -> Iterator[str]:
    """For what is not Turtle, such as a version that was saved half typed."""
    for line in _RESTRICTING_LINE.findall(document.data):
        if not any(line.rstrip(b" .") in other.data for other in rest):
            yield line[1:].decode(errors="replace").rstrip(" .")


def _nodes(documents: Sequence[Document]) -> _Nodes | None:
    if any(map(unparsable, documents)):
        return None
    try:
        quads = [quad for document in documents for quad in document.parse()]
    except (SyntaxError, MemoryError, ValueError):
        return None
    statements = {(str(quad.subject), str(quad.predicate), str(quad.object)) for quad in quads}
    # A blank node goes by its content alone, which is the first part of its fingerprint.
    names = {node: "_:" + mark.partition("-")[0] for node, mark in fingerprints(statements).items()}
    nodes: _Nodes = {}
    for subject, predicate, value in sorted(statements):
        key = predicate[len(CG) + 1 : -1] if predicate.startswith(f"<{CG}") else predicate
        said = nodes.setdefault(names.get(subject, subject), {})
        said.setdefault(key, set()).add(names.get(value, value))
    return nodes
