"""One transaction: the head of the log, the time, and the way to append."""

import os
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from hashlib import sha256
from time import gmtime, strftime, time_ns
from typing import Any

from capgate_kg.errors import LedgerError
from capgate_kg.ledger import details, schema
from capgate_kg.ledger.clock import Clock
from capgate_kg.ledger.database import Database, Parameters, Row
from capgate_kg.ledger.entries import COLUMNS, LAST_ENTRY, OPERATOR, columns_of
from capgate_kg.ledger.marks import Mark
from capgate_kg.syntax import json_text, lazy
from capgate_kg.syntax.times import SECOND

encode = partial(json_text.dumps, compact=True)
"""Compact ASCII JSON, which both databases store whatever characters the text had."""

MAX_LATENESS = SECOND
"""How long after its own time a tentative transaction may commit."""

_ID = lazy.pattern(r"([1-9][0-9]{0,17})-[0-9a-f]{8}")
_LAST_SECOND = 253402300799  # Of the year 9999.
_LATEST = 2**63 - 1
_NEXT_TO_EXPIRE = "(SELECT min(expires) FROM capgate_{} WHERE expires IS NOT NULL)"
MOVING = ("seq", "hash", "clock", "{time}", *map(_NEXT_TO_EXPIRE.format, ("details", "sessions")))
"""The first columns of the head, which any admit can change."""
_HEAD = f"""SELECT {", ".join(MOVING)},
    version, salt, restored, {_NEXT_TO_EXPIRE.format("requests")},
    (SELECT min(seq) FROM capgate_suspensions), (SELECT max(expires) FROM capgate_loans),
    (SELECT hash FROM capgate_audit WHERE seq = ?),
    (SELECT hash FROM capgate_audit WHERE seq = ?) FROM capgate_head"""
_APPEND = (
    f"INSERT INTO capgate_audit (seq, body, hash, {', '.join(COLUMNS)}) "
    f"VALUES (?, ?, ?{', ?' * len(COLUMNS)})"
)
_NO_MARKS = Mark(), Mark()


class Transaction:
    """Made by `Ledger.reading` and `Ledger.writing`. A ledger that does not exist has no rows."""

    def __init__(
        self,
        database: Database | None,
        wall_clock: Callable[[], int] | None = None,
        marks: tuple[Mark, Mark] = _NO_MARKS,
        keep_seconds: float = 0,
    ) -> None:
        """`marks` say how far the ledger had got before this transaction began."""
        self._database, self._wall_clock, self._keep_seconds = database, wall_clock, keep_seconds
        self._marks, self.expected = marks, max(marks)
        self.exists = database is not None
        self.erased = False
        self.appended = False
        self.read_head()

    def read_head(self) -> None:
        head: Row = (0, schema.GENESIS, "0 0 0 0", None, None, None, schema.VERSION, "", 0)
        head += (None,) * 5
        if (database := self._database) is not None:
            marked = [mark.seq for mark in self._marks]
            rows = self._head(_head_sql(database.time_sql), marked)
            schema.check_version(database, rows[0][6] if len(rows) == 1 else None)
            head = rows[0]
        self.seq: int = head[0]
        self.hash: str = head[1]
        self.next_erasure: int = head[4] or _LATEST
        self.next_idle: int = head[5] or _LATEST
        self._salt: str = head[7]
        self.restored: int = head[8]
        self.next_expiry: int | None = head[9]
        self.has_suspensions = head[10] is not None
        self.loans_end: int = head[11] or 0
        self.went_backwards = not all(map(self.mark().meets, self._marks, head[12:]))
        wall = self._wall_clock() if self._wall_clock else head[3] or time_ns()
        stored = Clock.parse(head[2])
        self.written_at = stored.now  # No charge is later.
        self.clock = stored.advanced(wall)
        self.now = self.clock.now

    def mark(self) -> Mark:
        return Mark(self.restored, self.seq, self.hash)

    def must_exist(self, name: str) -> None:
        """A mistyped path must not pass for an empty ledger."""
        if not self.exists:
            raise LedgerError(f"{name}: it does not exist")

    def pages(self, table: str) -> Iterator[list[Row]]:
        assert self._database is not None
        return self._database.pages(table)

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

    def committed_id(self, call_id: str) -> str:
        """What a `new_id` has become, once the transaction has ended."""
        return call_id

    def require_lock(self) -> None:
        """Call it before any use of `seq`. A tentative transaction then starts again."""

    def append(self, event: str, fields: dict[str, Any]) -> None:
        """Add an entry to the audit log."""
        chained, erasable = details.split(event, fields)
        text = encode(erasable) if erasable else None
        sealed = chained if text is None else {**chained, "sealed": hash_of(text)}
        self._link(event, stamp(self.clock.wall), sealed)
        self.appended = True
        if text is not None and self._keep_seconds > 0:
            expires = int(min(self.now + self._keep_seconds * SECOND, _LATEST))
            # On a whole second, so that few admits of a busy ledger have any to erase.
            sql = f"INSERT INTO capgate_details VALUES ({LAST_ENTRY}, ?, ?)"
            self.execute(sql, (expires - expires % SECOND, text))

    def append_command(self, event: str, command: str, reason: str | None, **fields: Any) -> None:
        """Log what an operator did. Every entry names a call, and here that is the command."""
        call = {"id": self.new_id(), "agent": OPERATOR, "capability": command, "reason": reason}
        self.append(event, call | fields)

    def shown(self, time: int) -> str:
        """One of the ledger's times, as people read it."""
        return stamp(self.clock.on_the_wall(time))

    def commit(self) -> None:
        if self._database is None:
            return
        if self.appended:
            self.execute(
                "UPDATE capgate_head SET seq = ?, hash = ?, clock = ?",
                (self.seq, self.hash, str(self.clock)),
            )
        self._database.commit(self.erased)

    def _head(self, sql: str, parameters: Parameters) -> list[Row]:
        return self.query(sql, parameters)

    def _link(self, event: str, at: str, fields: dict[str, Any]) -> None:
        self.seq += 1
        entry = {"at": at, "seq": self.seq, "event": event, **fields, "previous": self.hash}
        body = encode(entry)
        self.hash = hash_of(body)
        self.execute(_APPEND, (self.seq, body, self.hash, *columns_of(entry)))


@cache
def _head_sql(time: str) -> str:
    return _HEAD.format(time=time)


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
