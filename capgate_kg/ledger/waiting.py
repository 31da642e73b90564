"""The calls that wait. Counting and listing them reads indexes alone."""

import json
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import NamedTuple

from capgate_kg.ledger.database import Parameters
from capgate_kg.ledger.held import PADDING, OpenStatus
from capgate_kg.ledger.transaction import Transaction, encode

_ROWS_AT_ONCE = 256
_BATCHES_BEFORE_NARROWING = 4  # Listing the names reads every call's, and most pages fill sooner.
_MOST_NAMES = 900  # In one query.


class Waiting(NamedTuple):
    """As much of a waiting call as it takes to choose a page."""

    seq: int
    agent: str
    owner: str
    size: int


class Tally(NamedTuple):
    """The calls that one agent has waiting under one policy."""

    agent: str
    owner: str
    calls: int
    size: int
    marks: tuple[int, ...]  # They change when a call comes, goes or is answered.


class Shelf(NamedTuple):
    """The calls that wait for an answer, or else to be run. None stands for anybody."""

    status: OpenStatus = "held"
    agent: str | None = None
    acting_for: str | None = None

    def tallies(self, transaction: Transaction) -> list[Tally]:
        where, values = self._where(transaction)
        rows = transaction.query(
            "SELECT agent, owner, count(*), sum(size), sum(seq), sum(changed), max(changed) "
            f"FROM capgate_requests WHERE {where} GROUP BY agent, owner",
            values,
        )
        return [
            Tally(json.loads(agent), json.loads(owner), calls, int(size), tuple(map(int, marks)))
            for agent, owner, calls, size, *marks in sorted(rows)
        ]

    def calls(
        self, transaction: Transaction, after: int = 0, wanted: Callable[[str], bool] | None = None
    ) -> Iterator[Waiting]:
        """Oldest first, read as they are needed. `wanted` chooses among their capabilities."""
        where, values = self._where(transaction)
        is_wanted = cache(lambda name: wanted is None or wanted(json.loads(name)))
        for batch in count(1):
            rows = transaction.query(
                f"SELECT seq, agent, owner, size, capability FROM capgate_requests WHERE {where} "
                f"AND seq > ? ORDER BY seq LIMIT {_ROWS_AT_ONCE}",
                (*values, after),
            )
            for seq, agent, owner, size, capability in rows:
                if is_wanted(capability):
                    yield Waiting(seq, json.loads(agent), json.loads(owner), size)
            if len(rows) < _ROWS_AT_ONCE:
                return
            after = rows[-1][0]
            if wanted is not None and batch == _BATCHES_BEFORE_NARROWING:
                sql = f"SELECT DISTINCT capability FROM capgate_requests WHERE {where}"
                names = [name for (name,) in transaction.query(sql, values) if is_wanted(name)]
                if len(names) <= _MOST_NAMES:
                    where += f" AND capability IN ({', '.join('?' * len(names)) or 'NULL'})"
                    values = (*values, *names)

    def stored(
        self, transaction: Transaction, first: int, last: int
    ) -> Iterator[tuple[int, dict[str, str], str]]:
        """The seq, subject and body's JSON of anybody's calls in a range. Read at once."""
        rows = transaction.query(
            f"SELECT seq, record, substr(body, {len(PADDING) + 1}) FROM capgate_requests "
            "JOIN capgate_arguments USING (seq) WHERE seq >= ? AND seq <= ? AND status = ?",
            (first, last, self.status),
        )
        return ((seq, json.loads(record)[0], body) for seq, record, body in rows)

    def _where(self, transaction: Transaction) -> tuple[str, Parameters]:
        given = {"agent": self.agent, "acting_for": self.acting_for}
        names = {column: encode(name) for column, name in given.items() if name is not None}
        where = "status = ? AND expires > ?" + "".join(f" AND {column} = ?" for column in names)
        return where, (self.status, transaction.now, *names.values())
