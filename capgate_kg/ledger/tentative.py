"""A transaction that takes PostgreSQL's lock only as it commits, so that no gate waits on another's
round trips.

It reads one snapshot, so that nothing it sees is later than its own time, and keeps its writes
back. Then it sends everything at once: the lock, each read again with the rows that it gave, each
write, and the commit. If a read gives other rows, the server undoes it all. So what commits is just
what a writer with the lock would have done.
"""

import json
import os
from typing import Any

from capgate_kg.ledger.database import Overtaken, Parameters, Row
from capgate_kg.ledger.entries import COLUMNS, columns_of
from capgate_kg.ledger.postgres import Postgres
from capgate_kg.ledger.transaction import MAX_LATENESS, MOVING, Transaction, encode

_MAX_ROWS = 100  # To send more back costs more than to hold the lock.

# The comment is for whoever reads the server's log.
_OR_UNDO = "SELECT 1 / count(*) /* Another gate wrote first, so the call is judged again. */ "
_SAME_ROWS = (
    _OR_UNDO + "WHERE (SELECT coalesce(jsonb_agg(jsonb_build_array({compared})), '[]') "
    "FROM ({sql}) AS again ({columns})) = ?::jsonb"
)
_STILL_NOW = f"{_OR_UNDO} WHERE {Postgres.time_sql} - ?::bigint BETWEEN 0 AND {MAX_LATENESS}"
# Neither the log's times nor the ledger's clock go back behind a gate that committed meanwhile.
_LINK = f"""WITH place AS (
    SELECT seq + 1 AS seq, hash, '"' || seq + 1 || ?::text || '"' AS id,
    greatest(?::text COLLATE "C", (SELECT at FROM capgate_audit a WHERE a.seq = h.seq)) AS at
    FROM capgate_head h),
spelt AS (
    SELECT seq, id, at,
    format('{{"at":"%s","seq":%s,"event":%s,"id":%s,%s,"previous":"%s"}}',
           at, seq, ?::text, id, ?::text, hash) AS body FROM place),
entry AS (
    INSERT INTO capgate_audit (seq, body, hash, {", ".join(COLUMNS)})
    SELECT seq, body, encode(sha256(convert_to(body, 'UTF8')), 'hex'), at, id
    {", ?::text" * (len(COLUMNS) - 2)} FROM spelt RETURNING seq, hash)
UPDATE capgate_head SET seq = entry.seq, hash = entry.hash,
    clock = CASE WHEN split_part(clock, ' ', 1)::bigint > ? THEN clock ELSE ? END FROM entry"""


class Tentative(Transaction):
    """It can append one entry, which has no number until the commit. May raise `Overtaken`."""

    _database: Postgres

    def read_head(self) -> None:
        self._steps: list[tuple[str, Parameters]] = []
        self._suffix = f"-{os.urandom(4).hex()}"
        super().read_head()
        del self.seq, self.hash  # Whatever needs these must ask for the lock.
        is_due = min(self.next_erasure, self.next_idle, self.next_expiry or self.next_idle)
        if is_due <= self.now or self.clock.wall < self.clock.peak or self.went_backwards:
            self.require_lock()

    def require_lock(self) -> None:
        raise Overtaken(by_a_writer=False)

    def query(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        rows = self._database.query(sql, parameters)
        if len(rows) > _MAX_ROWS:
            self.require_lock()
        self._expect(sql, parameters, rows)
        return rows

    def execute(self, sql: str, parameters: Parameters = ()) -> None:
        self._steps.append((sql, parameters))

    def new_id(self) -> str:
        return self._suffix

    def committed_id(self, call_id: str) -> str:
        return f"{self.seq}{call_id}"

    def commit(self) -> None:
        self._database.execute("COMMIT")
        self._database.begin(write=True)
        for step in self._steps:
            self._database.execute(*step)
        self._database.execute("SELECT seq, hash FROM capgate_head")
        ((self.seq, self.hash),) = self._database.commit_with_rows()

    def _head(self, sql: str, parameters: Parameters) -> list[Row]:
        rows = self._database.query(sql, parameters)
        self._expect(sql, parameters, rows, skipped=len(MOVING))
        for row in rows:
            self.execute(_STILL_NOW, (row[MOVING.index("{time}")],))
        return rows

    def _link(self, event: str, at: str, fields: dict[str, Any]) -> None:
        if self.appended or fields["id"] != self._suffix:
            self.require_lock()
        _, _, *cells = columns_of({"at": at, "event": event, **fields})
        rest = encode({key: value for key, value in fields.items() if key != "id"})[1:-1]
        clock = self.now, str(self.clock)
        self.execute(_LINK, (self._suffix, at, encode(event), rest, *cells, *clock))

    def _expect(self, sql: str, parameters: Parameters, rows: list[Row], skipped: int = 0) -> None:
        names = [f"c{at}" for at in range(len(rows[0]) if rows else 1)]
        compared, columns = ", ".join(names[skipped:]), ", ".join(names)
        check = _SAME_ROWS.format(sql=sql, compared=compared, columns=columns)
        self.execute(check, (*parameters, json.dumps([row[skipped:] for row in rows])))
