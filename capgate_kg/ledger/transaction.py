"""One transaction: the head of the log, the time, and the way to append."""

import json
import os
import re
from collections.abc import Callable
from functools import lru_cache
from hashlib import sha256
from time import gmtime, strftime, time_ns
from typing import Any

from capgate_kg.ledger import schema
from capgate_kg.ledger.clock import Clock
from capgate_kg.ledger.database import Database, Parameters, Row
from capgate_kg.syntax.times import SECOND

encode = json.JSONEncoder(separators=(",", ":"), check_circular=False, allow_nan=False).encode
"""Compact ASCII JSON, which both databases store whatever characters the text had."""

_ID = re.compile(r"([1-9][0-9]{0,17})-[0-9a-f]{8}")
_LAST_SECOND = 253402300799  # Of the year 9999.


class Transaction:
    """Made by `Ledger.reading` and `Ledger.writing`. A ledger that does not exist has no rows."""

    def __init__(self, database: Database | None, wall_clock: Callable[[], int] | None) -> None:
        self._database = database
        self.exists = database is not None
        self.erased = False
        self._appended = False
        head: Row = (schema.VERSION, "", 0, schema.GENESIS, "0 0 0 0", None, None)
        if database is not None:
            rows = database.query(
                "SELECT version, salt, seq, hash, clock, (SELECT min(expires) FROM "
                f"capgate_requests WHERE expires IS NOT NULL), {database.time_sql} "
                "FROM capgate_head"
            )
            schema.check_version(database, rows[0][0] if len(rows) == 1 else None)
            head = rows[0]
        self._salt: str = head[1]
        self.seq: int = head[2]
        self.hash: str = head[3]
        self.next_expiry: int | None = head[5]
        wall = wall_clock() if wall_clock else head[6] or time_ns()
        stored = Clock.parse(head[4])
        self.written_at = stored.now  # No charge is later.
        self.clock = stored.advanced(wall)
        self.now = self.clock.now

    def query(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        return [] if self._database is None else self._database.query(sql, parameters)

    def execute(self, sql: str, parameters: Parameters = ()) -> None:
        assert self._database is not None
        self._database.execute(sql, parameters)

    def salted(self, digest: str) -> str:
        """A digest that nobody can match with guesses unless they can read the ledger."""
        return hash_of(self._salt + digest)

    def new_id(self) -> str:
        """A name for the call in the next entry. It starts with that entry's number."""
        return f"{self.seq + 1}-{os.urandom(4).hex()}"

    def append(self, event: str, fields: dict[str, Any]) -> None:
        """Add an entry to the audit log."""
        self.seq += 1
        at = stamp(self.clock.wall)
        # The time comes first, where a listing finds it without parsing.
        body = encode({"at": at, "seq": self.seq, "event": event, **fields, "previous": self.hash})
        self.hash = hash_of(body)
        self.execute("INSERT INTO capgate_audit VALUES (?, ?, ?)", (self.seq, body, self.hash))
        self._appended = True

    def shown(self, time: int) -> str:
        """One of the ledger's times, as people read it."""
        return stamp(self.clock.on_the_wall(time))

    def commit(self) -> None:
        if self._appended:
            self.execute(
                "UPDATE capgate_head SET seq = ?, hash = ?, clock = ?",
                (self.seq, self.hash, str(self.clock)),
            )
        if self._database is not None:
            self._database.commit(self.erased)


def hash_of(text: str) -> str:
    return sha256(text.encode()).hexdigest()


def seq_of(call_id: object) -> int:
    """The number of the entry that gave out an id. 0, which no entry has, for anything else."""
    match = _ID.fullmatch(call_id) if isinstance(call_id, str) else None
    return int(match[1]) if match else 0


def stamp(instant: int) -> str:
    """RFC 3339 at one width, so that the order of texts is the order of times."""
    seconds, rest = divmod(instant, SECOND)
    return f"{_to_the_second(seconds)}.{rest // 1000:06}Z"


@lru_cache(maxsize=4)
def _to_the_second(seconds: int) -> str:
    return strftime("%Y-%m-%dT%H:%M:%S", gmtime(min(max(seconds, 0), _LAST_SECOND)))
