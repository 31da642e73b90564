"""The ledger in PostgreSQL.

Statements go through libpq's pipeline, so that all those between two answers share one round
trip, and so that waiting for a server that has gone silent has a deadline.

Behind a pooler, each transaction may meet another session, which other clients use too. There
nothing outlives a transaction. A direct connection keeps its settings and its plans, for speed.
"""

import re
from collections.abc import Iterator
from itertools import count
from math import ceil
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector
from time import monotonic
from typing import Any

from capgate_kg.errors import LedgerError, MissingExtra
from capgate_kg.ledger.database import PAGE, Database, Overtaken, Parameters, Row
from capgate_kg.text import printable

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg.pq import ConnStatus, DiagnosticField, ExecStatus
    from psycopg.pq.abc import PGconn, PGresult
except ImportError:
    raise MissingExtra("postgres") from None

_WRITERS_LOCK = int.from_bytes(b"capgate")
_INTEGER_TYPES = frozenset((20, 21, 23))
_DIVISION_BY_ZERO = b"22012"  # How a tentative transaction has the server undo it.
_GRACE = 1  # Seconds for the server's own timeout, which names the cause, to arrive first.
_SERVER_SETTINGS = {
    # A gate that freezes while it holds the lock must not stop the others for good.
    "idle_in_transaction_session_timeout": "'30s'",
    "plan_cache_mode": "'force_generic_plan'",
    "enable_seqscan": "'off'",  # A plan made while a table is small is kept when it is large.
    "jit": "'off'",
    "synchronous_commit": "replace(current_setting('synchronous_commit'), 'off', 'on')",
}


class Postgres(Database):
    name = "the PostgreSQL ledger"
    time_sql = "(extract(epoch FROM clock_timestamp()) * 1000000)::bigint * 1000"
    is_distant = True
    row_key = "BIGINT"
    clustered = ""

    def __init__(self, url: str, timeout: float) -> None:
        self.location = url
        self._settings = _settings_of(url)
        self._connection: psycopg.Connection[Any] | None = None
        self._selector: DefaultSelector | None = None
        self._is_pooled = True
        self._prepared: dict[str, bytes] = {}
        self._names = count()
        self._queue: list[tuple[str, Parameters]] = []
        super().__init__(timeout)

    def is_open(self) -> bool:
        # An idle connection has something to read only when the server has hung up.
        return self._selector is not None and not self._selector.select(0)

    def open(self, create: bool) -> bool:
        self.close()
        settings = {
            "application_name": "capgate-kg",
            "connect_timeout": ceil(self.timeout),
            **self._settings,
            "client_encoding": "UTF8",
        }
        try:
            self._connection = psycopg.connect(autocommit=True, **settings)
            self._connection.pgconn.enter_pipeline_mode()
        except (psycopg.Error, UnicodeError) as error:
            raise self.failure(error) from None
        self._selector = DefaultSelector()
        self._selector.register(self._connection.pgconn.socket, EVENT_READ)
        self._is_pooled = True
        link = self._connection.pgconn
        ((process, schema),) = self.query("SELECT pg_backend_pid(), current_schema()")
        self.place = str([link.host, link.port, link.db, schema])
        # A pooler makes up the process id that it tells a client at the start.
        if process == link.backend_pid:
            self._is_pooled = False
            self._configure(for_transaction=False)
            self._exchange()
        return True

    def close(self) -> None:
        for resource in (self._selector, self._connection):
            if resource is not None:
                resource.close()
        self._selector = self._connection = None
        self._prepared, self._queue = {}, []

    def has_schema(self) -> bool:
        names = self.query(
            "SELECT tablename FROM pg_tables WHERE schemaname = ANY (current_schemas(false)) "
            "AND tablename IN ('capgate_head', 'capgate_audit', 'capgate_charged')"
        )
        if names and ("capgate_head",) not in names:
            raise self.failure("it is damaged: the table capgate_head is missing")
        return bool(names)

    def begin(self, write: bool) -> None:
        level = "READ COMMITTED" if write else "REPEATABLE READ READ ONLY"
        self.execute(f"BEGIN ISOLATION LEVEL {level}")
        if self._is_pooled:
            self._configure(for_transaction=True)
        if write:
            self.execute(f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK})")

    def execute(self, sql: str, parameters: Parameters = ()) -> None:
        self._queue.append((sql, parameters))

    def query(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        self._queue.append((sql, parameters))
        return _rows(self._exchange()[-1])

    def pages(self, table: str) -> Iterator[list[Row]]:
        # Named after its table, since a prepared FETCH keeps the shape of its first rows.
        self.execute(f"DECLARE {table} NO SCROLL CURSOR FOR SELECT * FROM {table}")
        while rows := self.query(f"FETCH {PAGE} FROM {table}"):
            yield rows

    def commit(self, erased: bool = False) -> None:
        self._committed()

    def commit_with_rows(self) -> list[Row]:
        """Those of the last statement before the commit, which shares its round trip."""
        return _rows(self._committed()[-2])

    def abandon(self) -> None:
        self._queue = [("ROLLBACK", ())]
        self._exchange()

    def failure(self, cause: object) -> LedgerError:
        text = str(cause)
        for key in ("password", "sslpassword"):
            if secret := self._settings.get(key):
                text = text.replace(secret, "***")
        return super().failure(printable(text.strip().partition("\n")[0]))

    def _configure(self, for_transaction: bool) -> None:
        values = {"lock_timeout": f"'{ceil(self.timeout * 1000)}'", **_SERVER_SETTINGS}
        calls = (f"set_config('{key}', {sql}, {for_transaction})" for key, sql in values.items())
        self.execute(f"SELECT {', '.join(calls)}")

    def _committed(self) -> list[PGresult]:
        self.execute("COMMIT")
        results = self._exchange()
        if results[-1].command_status != b"COMMIT":
            raise self.failure("the transaction was rolled back")
        return results

    def _exchange(self) -> list[PGresult]:
        """Send the queue, and give each statement's result."""
        assert self._connection is not None
        link = self._connection.pgconn
        queue, self._queue = self._queue, []
        preparing: dict[str, bytes] = {}  # The server skips whatever follows a failure.
        try:
            for sql, parameters in queue:
                values = [None if each is None else str(each).encode() for each in parameters]
                if self._is_pooled:
                    link.send_query_params(_numbered(sql), values)
                    continue
                name = self._prepared.get(sql) or preparing.get(sql)
                if name is None:
                    name = preparing[sql] = b"s%d" % next(self._names)
                    link.send_prepare(name, _numbered(sql))
                link.send_query_prepared(name, values)
            link.pipeline_sync()
            results = self._receive(link, monotonic() + self.timeout + _GRACE)
        except psycopg.Error as error:
            raise self.failure(error) from None
        self._prepared.update(preparing)
        return results

    def _receive(self, link: PGconn, deadline: float) -> list[PGresult]:
        while link.flush():
            self._await(link, deadline, EVENT_READ | EVENT_WRITE)
        results: list[PGresult] = []
        is_undone = False
        while True:
            while link.is_busy():
                self._await(link, deadline, EVENT_READ)
            result = link.get_result()
            if result is None:  # The end of one statement's results.
                if link.status != ConnStatus.OK:
                    raise self.failure("the connection was lost")
                continue
            status = result.status
            if status == ExecStatus.PIPELINE_SYNC:
                if is_undone:
                    raise Overtaken(by_a_writer=True)
                return results
            if status == ExecStatus.TUPLES_OK or result.command_status:  # Preparing has neither.
                results.append(result)
            elif status != ExecStatus.COMMAND_OK and not is_undone:
                is_undone = result.error_field(DiagnosticField.SQLSTATE) == _DIVISION_BY_ZERO
                if not is_undone:
                    raise self.failure(result.get_error_message())

    def _await(self, link: PGconn, deadline: float, events: int) -> None:
        assert self._selector is not None
        if events != EVENT_READ:
            self._selector.modify(link.socket, events)
        ready = self._selector.select(deadline - monotonic())
        if events != EVENT_READ:
            self._selector.modify(link.socket, EVENT_READ)
        if not ready:
            raise self.failure(f"no answer after {self.timeout + _GRACE:g} s")
        link.consume_input()


def _rows(result: PGresult) -> list[Row]:
    columns = [(at, result.ftype(at) in _INTEGER_TYPES) for at in range(result.nfields)]
    return [
        tuple(
            None if (cell := result.get_value(row, at)) is None else _value(cell, whole)
            for at, whole in columns
        )
        for row in range(result.ntuples)
    ]


def _value(cell: bytes, whole: bool) -> int | str:
    return int(cell) if whole else cell.decode()


def _numbered(sql: str) -> bytes:
    numbers = count(1)
    return re.sub(r"\?", lambda _: f"${next(numbers)}", sql).encode()


def _settings_of(url: str) -> dict[str, Any]:
    """Refuses a URL in which part of a password could pass for a host, and so be printed."""
    try:
        settings = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        settings = None
    user, at, rest = url.partition("://")[2].partition("@")
    if (
        settings is None
        or (at and ("@" in rest or "/" in user or "?" in user))
        or not re.fullmatch(r"[0-9,]*", str(settings.get("port", "")))
    ):
        raise LedgerError(
            "the ledger's URL cannot be read: write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "and percent-encode any @, /, ? or % in its parts"
        )
    return settings
