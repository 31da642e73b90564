"""A SPARQL endpoint as data. It is asked for single triple patterns, on which stores agree."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from hashlib import sha256
from itertools import islice, product
from threading import BoundedSemaphore
from typing import Any

import pyoxigraph as ox

from capgate_kg.policy.endpoint import MAX_WAITING, SOME_BLANK, UNKNOWN_NODE, Nodes, Triple
from capgate_kg.policy.vocabulary import CG
from capgate_kg.stores.client import QueryService
from capgate_kg.stores.keys import Survey, scan_filter
from capgate_kg.stores.rows import COLUMNS, Blank, node_in, own_label, rows_in, triple_in

MAX_ANSWER_BYTES = 64 * 2**20

_BATCH = 200


class SparqlEndpoint:
    """A `policy.endpoint.Endpoint`. Safe to share between threads."""

    def __init__(self, url: str) -> None:
        self.identity = url
        self._service = QueryService(url)
        self._slots = BoundedSemaphore(MAX_WAITING)
        self._is_jammed = False

    def triples(self, subjects: Nodes | None, links: Nodes, objects: Nodes | None) -> list[Triple]:
        tables = _tables(s=subjects, p=links, o=objects)
        return [each for table in tables for each in self._select(f"{table} ?s ?p ?o")]

    def around(self, nodes: Nodes, links: Nodes, backward: bool) -> list[Triple]:
        step = "{0} ?link ?near" if backward else "?near ?link {0}"
        found: list[Triple] = []
        for table in _tables(near=nodes, link=links):
            sides = (
                f"{{ {table} {step.format(blank)} . ?s ?p ?o FILTER(isBlank({blank})) }}"
                for blank in ("?s", "?o")
            )
            found += _labelled(self._select(" UNION ".join(sides), own_label), self.identity)
        return found

    def keyed(self, links: Nodes, value: object) -> list[Triple]:
        if not (test := scan_filter(value)):
            return []
        matching = f"?s ?p ?o FILTER(isLiteral(?o) && ({test}))"
        return [each for table in _tables(p=links) for each in self._scan(table, matching)]

    def key_index(self, links: Nodes) -> Callable[[object], list[Triple]]:
        survey = Survey()
        for table in _tables(p=links):
            with self._rows(Survey.query(table)) as rows:
                survey.add(rows)
        return partial(self._looked_up, links, survey)

    def _scan(self, table: str, matching: str) -> list[Triple]:
        """`_select` reads everything twice. Once is enough where at most one triple matches."""
        query = f"SELECT (COUNT(*) AS ?n) (SAMPLE(?s) AS ?one) {{ {table}{matching} }}"
        with self._rows(query) as (row,):
            if not (count := int(row["n"]["value"])):
                return []
            one = node_in(row["one"], own_label)
        if count == 1 and isinstance(one, ox.NamedNode):
            return self._select(f"{table}{one} ?p ?o BIND({one} AS ?s)")
        return self._select(table + matching)

    def _looked_up(self, links: Nodes, survey: Survey, value: object) -> list[Triple]:
        spellings = survey.spellings(value)
        if spellings is None:
            return self.keyed(links, value)
        # In VALUES, Virtuoso takes "a"@de for "a". It takes true for 1, so the key is read back.
        found: list[Triple] = []
        for link in (each for each in links if not _is_ours(each)):
            keyed = " UNION ".join(f"{{ ?s {link} {each} }}" for each in sorted(spellings))
            pattern = f"{{ SELECT DISTINCT ?s {{ {keyed} }} }} ?s {link} ?o BIND({link} AS ?p)"
            found += self._select(pattern)
        return found

    def has_literals(self, links: Nodes) -> bool:
        patterns = (f"{each}?s ?p ?o FILTER(isLiteral(?o))" for each in _tables(p=links))
        return any(map(self._exists, patterns))

    def mentions(self, term: ox.NamedNode) -> bool:
        return any(map(self._exists, (f"?s {term} ?o", f"?s ?p {term}", f"{term} ?p ?o")))

    def check(self) -> None:
        """Raises RemoteError unless it answers."""
        self._exists("?s ?p ?o")

    def _exists(self, pattern: str) -> bool:
        query = f"SELECT (COUNT(*) AS ?n) {{ SELECT * {{ {pattern} }} LIMIT 1 }}"
        with self._rows(query) as (row,):
            return int(row["n"]["value"]) > 0

    def _select(self, pattern: str, blank: Blank = lambda label: SOME_BLANK) -> list[Triple]:
        # The count shows a result that was cut short in silence.
        query = (
            f"SELECT * {{ {{ SELECT {COLUMNS} {{ {pattern} }} }} "
            f"UNION {{ SELECT (COUNT(*) AS ?n) {{ {pattern} }} }} }}"
        )
        with self._rows(query) as rows:
            if [int(row["n"]["value"]) for row in rows if "n" in row] != [len(rows) - 1]:
                raise self._service.cut_short()
            found = [triple_in(row, blank) for row in rows if "n" not in row]
        return [each for each in found if not any(map(_is_ours, each))]

    @contextmanager
    def _rows(self, query: str) -> Iterator[list[dict[str, Any]]]:
        # A slow store must not take up every thread of a service.
        if not self._slots.acquire(timeout=0 if self._is_jammed else 1):
            self._is_jammed = True
            raise self._service.error(f"{MAX_WAITING} other questions are waiting for its answer")
        self._is_jammed = False
        try:
            answer = self._service.select(query, MAX_ANSWER_BYTES)
        finally:
            self._slots.release()
        with rows_in(answer, self._service) as rows:
            yield rows


def _tables(**choices: Nodes | None) -> Iterator[str]:
    """Every combination, in batches. Oxigraph joins two VALUES blocks by reading everything."""
    given = {name: nodes for name, nodes in choices.items() if nodes is not None}
    columns = (sorted(str(node) for node in each if not _is_ours(node)) for each in given.values())
    rows = (f"({' '.join(row)})" for row in product(*columns))
    while batch := " ".join(islice(rows, _BATCH)):
        yield f"VALUES (?{' ?'.join(given)}) {{ {batch} }} "


def _is_ours(term: object) -> bool:
    return isinstance(term, ox.NamedNode) and term.value.startswith(CG)


def _labelled(triples: list[Triple], endpoint: str) -> Iterator[Triple]:
    """Names each blank node by its triples. Alike ones always come together, so they are numbered.

    A link to another blank node leads to an unknown one, since its triples were not asked for.
    """
    edges: dict[Any, set[Triple]] = defaultdict(set)
    linked = set()
    for subject, link, value in triples:
        for node, other, is_subject in ((subject, value, True), (value, subject, False)):
            if isinstance(node, ox.BlankNode) and node != UNKNOWN_NODE:
                if isinstance(other, ox.BlankNode):
                    other = UNKNOWN_NODE
                else:
                    linked.add(node)
                edges[node].add((None, link, other) if is_subject else (other, link, None))
    seen: Counter[str] = Counter()
    for own in (edges[node] for node in linked):
        digest = sha256(f"{endpoint} {sorted(map(str, own))}".encode()).hexdigest()
        seen[digest] += 1
        node = ox.BlankNode(f"b{digest}n{seen[digest]}")
        yield from ((node, p, o) if s is None else (s, p, node) for s, p, o in own)
