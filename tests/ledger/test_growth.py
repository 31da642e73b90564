"""The work of an admit is counted here. Its speed is for the benchmark."""

from benchmarks.ledger import POLICY, admitter, grow
from capgate_kg import Gate
from tests.ledger.support import is_postgres


def work_of_one_admit(gate, location):
    """Steps of SQLite's machine, or rows that PostgreSQL reads from the ledger's tables."""
    admit, database = admitter(gate), gate.ledger._writer
    admit()
    if is_postgres(location):
        before = rows_read(database)
        admit()
        return rows_read(database) - before
    steps = []
    database._connection.set_progress_handler(lambda: steps.append(1), 1)
    admit()
    database._connection.set_progress_handler(None, 1)
    return len(steps)


def rows_read(database):
    database.query("SELECT pg_stat_force_next_flush()")
    return database.query(
        "SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0))::bigint FROM pg_stat_user_tables "
        "WHERE schemaname = current_schema"
    )[0][0]


def test_an_admit_does_no_more_work_when_the_window_is_full(location, tmp_path):
    (tmp_path / "policy.ttl").write_text(POLICY)
    with Gate.load(tmp_path / "policy.ttl", ledger=location) as gate:
        grow(gate, 3000)
        assert 0 < work_of_one_admit(gate, location) < 500
        assert gate.budgets()[0]["spent"] == "30020"
        assert gate.audit_verify()["ok"]
