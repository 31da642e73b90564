"""Telling blank nodes apart by what is said of them, whatever their labels and order."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from hashlib import sha256

Statement = tuple[str, str, str]
"""A triple in N-Triples spelling, where a blank node starts with `_`."""

_Edges = dict[str, list[tuple[str, str]]]
_MAX_ROUNDS = 16


def fingerprints(statements: Iterable[Statement]) -> dict[str, str]:
    """A different text for each blank node, which starts with a hash of its content.

    Nodes of equal content stay apart, since two roles can look alike and be held by different
    principals: they are told apart by their surroundings and, failing that, numbered.
    """
    marks, outgoing, incoming = _marked(statements)

    # Numbering depth first keeps the parts of two identical trees with their own roots.
    result: dict[str, str] = {}
    used: Counter[str] = Counter()
    pending = sorted(marks, key=lambda node: (not _is_nested(incoming[node]), marks[node]))
    while pending:
        node = pending.pop()
        if node not in result:
            mark = marks[node]
            used[mark] += 1
            result[node] = mark if used[mark] == 1 else f"{mark}-{used[mark]}"
            parts = sorted((p, marks[part], part) for p, part in outgoing[node] if part in marks)
            pending += [part for _, _, part in parts]
    return result


def outline(statements: set[Statement]) -> Counter[Statement]:
    """The same for graphs that differ only in their labels. Alike blank nodes are not numbered,
    since in a ring the numbers would depend on the labels.
    """
    names = {node: f"_:{mark}" for node, mark in _marked(statements)[0].items()}
    return Counter((names.get(s, s), p, names.get(o, o)) for s, p, o in statements)


def _marked(statements: Iterable[Statement]) -> tuple[dict[str, str], _Edges, _Edges]:
    outgoing: _Edges = defaultdict(list)
    incoming: _Edges = defaultdict(list)
    for subject, predicate, value in statements:
        if subject[0] == "_":
            outgoing[subject].append((predicate, value))
        if value[0] == "_":
            incoming[value].append((predicate, subject))
    content = _content_hashes(outgoing, incoming)
    return _with_surroundings(content, outgoing, incoming), outgoing, incoming


def _is_nested(edges: list[tuple[str, str]]) -> bool:
    return any(subject[0] == "_" for _, subject in edges)


def _content_hashes(outgoing: _Edges, incoming: _Edges) -> dict[str, str]:
    waiting = {
        node: sum(value[0] == "_" for _, value in outgoing[node]) for node in {*outgoing, *incoming}
    }
    hashes: dict[str, str] = {}
    ready = [node for node, count in waiting.items() if not count]
    while ready:
        node = ready.pop()
        hashes[node] = _hash(outgoing[node], hashes)
        for _, parent in incoming[node]:
            if parent in waiting:
                waiting[parent] -= 1
                if not waiting[parent]:
                    ready.append(parent)
    in_cycles = {node: _hash(outgoing[node], hashes) for node in waiting if node not in hashes}
    return hashes | in_cycles


def _with_surroundings(
    content: dict[str, str], outgoing: _Edges, incoming: _Edges
) -> dict[str, str]:
    marks = dict(content)
    for _ in range(_MAX_ROUNDS):
        counts = Counter(marks.values())
        refined = {}
        for node, mark in marks.items():
            if counts[mark] > 1:
                edges = [("", mark), *outgoing[node], *((f"^{p}", s) for p, s in incoming[node])]
                refined[node] = f"{content[node]}-{_hash(edges, marks)}"
        if len(set(refined.values())) == len({marks[node] for node in refined}):
            break
        marks |= refined
    return marks


def _hash(edges: list[tuple[str, str]], known: dict[str, str]) -> str:
    lines = (f"{p} {known.get(term, '_') if term[0] == '_' else term}" for p, term in edges)
    return sha256("\n".join(sorted(lines)).encode()).hexdigest()[:16]
