"""The tables. A change is a new step at the end of STEPS, so that every older ledger opens."""

import os

from capgate_kg.ledger.database import Database

GENESIS = "0" * 64
"""What the first audit entry names as its predecessor."""

_TOTALS = """(
    pot TEXT NOT NULL, at BIGINT NOT NULL, total TEXT NOT NULL, calls BIGINT NOT NULL,
    PRIMARY KEY (pot, at)) {clustered}"""

_FORMAT_1 = (
    """CREATE TABLE capgate_head (
        version BIGINT NOT NULL, salt TEXT NOT NULL, seq BIGINT NOT NULL, hash TEXT NOT NULL,
        clock TEXT NOT NULL)""",
    """CREATE TABLE capgate_audit (
        seq {key} PRIMARY KEY, body TEXT NOT NULL, hash TEXT NOT NULL)""",
    """CREATE TABLE capgate_pots (
        pot TEXT PRIMARY KEY, budget TEXT NOT NULL, names TEXT NOT NULL)""",
    f"CREATE TABLE capgate_charged {_TOTALS}",
    f"CREATE TABLE capgate_released {_TOTALS}",
    "CREATE TABLE capgate_releases (seq {key} PRIMARY KEY)",
    """CREATE TABLE capgate_requests (
        seq {key} PRIMARY KEY, agent TEXT NOT NULL, call TEXT NOT NULL, status TEXT NOT NULL,
        expires BIGINT, record TEXT NOT NULL)""",
    "CREATE INDEX capgate_by_call ON capgate_requests (call) WHERE expires IS NOT NULL",
    "CREATE INDEX capgate_by_agent ON capgate_requests (agent) WHERE expires IS NOT NULL",
    "CREATE INDEX capgate_by_expiry ON capgate_requests (expires) WHERE expires IS NOT NULL",
    "CREATE TABLE capgate_arguments (seq {key} PRIMARY KEY, body TEXT NOT NULL)",
    "CREATE TABLE capgate_tokens (hash TEXT PRIMARY KEY, record TEXT NOT NULL)",
)
_PEOPLE = (
    "ALTER TABLE capgate_requests ADD COLUMN changed BIGINT NOT NULL DEFAULT 0",
    "CREATE TABLE capgate_suspensions (seq {key} PRIMARY KEY, record TEXT NOT NULL)",
    """CREATE TABLE capgate_loans (
        seq {key} PRIMARY KEY, expires BIGINT NOT NULL, borrower TEXT NOT NULL,
        record TEXT NOT NULL)""",
    "CREATE INDEX capgate_loans_by_borrower ON capgate_loans (borrower)",
    "CREATE INDEX capgate_loans_by_expiry ON capgate_loans (expires)",
)
_RUNNING = (
    """CREATE TABLE capgate_running (
        number {key} PRIMARY KEY, session TEXT NOT NULL, name TEXT NOT NULL, input TEXT NOT NULL,
        at BIGINT NOT NULL, record TEXT NOT NULL)""",
    "CREATE INDEX capgate_running_by_name ON capgate_running (session, name)",
    "CREATE INDEX capgate_running_by_age ON capgate_running (at)",
)
_NOTICES = (
    # Until `due` that notice waits, and until `pause` so do all of its webhook's.
    """CREATE TABLE capgate_notices (
        seq {key} PRIMARY KEY, hook TEXT NOT NULL, expires BIGINT NOT NULL, due BIGINT NOT NULL,
        pause BIGINT NOT NULL, failures BIGINT NOT NULL, record TEXT NOT NULL)""",
    "CREATE TABLE capgate_clicks (signature TEXT PRIMARY KEY, expires BIGINT NOT NULL)",
)


def _to_format_1(database: Database) -> None:
    for statement in _FORMAT_1:
        database.execute(statement.format(key=database.row_key, clustered=database.clustered))
    database.execute(
        "INSERT INTO capgate_head VALUES (1, ?, 0, ?, '0 0 0 0')", (os.urandom(16).hex(), GENESIS)
    )


def _to_format_2(database: Database) -> None:
    from capgate_kg.ledger import notes, sessions
    from capgate_kg.ledger.upgrades import calls, log, releases

    for statement in _PEOPLE:
        database.execute(statement.format(key=database.row_key))
    calls.to_format_2(database)
    log.to_format_2(database)
    releases.to_format_2(database)
    for statement in (*sessions.TABLES, *notes.TABLES, *_NOTICES, *_RUNNING):
        database.execute(statement.format(key=database.row_key))


STEPS = (_to_format_1, _to_format_2)
VERSION = len(STEPS)


def prepare(database: Database, create: bool) -> bool:
    """Bring an open database up to this version. False if it is empty and is to stay so."""
    version = _version(database)
    if version == 0 and not create:
        return False
    if version < VERSION:
        database.begin(write=True)
        _upgrade(database, _version(database))  # Another process may have been first.
        database.commit(erased=version > 0)  # An upgrade masks what was stored.
    return True


def check_version(database: Database, version: object) -> int:
    if type(version) is not int or version < 1:
        raise database.failure("it is damaged: its format has no version")
    if version > VERSION:
        raise database.failure(
            f"it has format version {version}, and this capgate-kg reads up to {VERSION}: upgrade"
        )
    return version


def _version(database: Database) -> int:
    if not database.has_schema():
        return 0
    rows = database.query("SELECT version FROM capgate_head")
    return check_version(database, rows[0][0] if len(rows) == 1 else None)


def _upgrade(database: Database, version: int) -> None:
    for step in STEPS[version:]:
        step(database)
    database.execute("UPDATE capgate_head SET version = ?", (VERSION,))
