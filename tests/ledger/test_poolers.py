"""A ledger behind a PgBouncer that hands out sessions by the transaction."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from capgate_kg import LedgerError
from tests.ledger.support import approved, connect, refund, run_sql, spent
from tests.support.postgres import PGBOUNCER

pytestmark = pytest.mark.skipif(PGBOUNCER is None, reason="PgBouncer is not installed")

SESSION = """SELECT name, setting FROM pg_settings WHERE name <> 'application_name'
    UNION ALL SELECT name, statement FROM pg_prepared_statements
    UNION ALL SELECT locktype, mode FROM pg_locks WHERE locktype = 'advisory'"""


def test_gates_that_share_sessions_spend_no_more_than_the_budget(server, gate_at):
    with server.pooled(server.new_database(), sessions=3) as url:
        gates = [gate_at(url, timeout=60) for _ in range(4)]
        with ThreadPoolExecutor(4) as threads:
            answers = list(threads.map(lambda gate: refund(gate, 100), gates * 4))
        assert sum(map(bool, answers)) == 10
        assert spent(gates[0]) == {("Daily", "bot"): "1000"}
        assert gates[1].audit_verify()["ok"]


def test_nothing_is_left_in_a_session_for_its_next_client(server, gate_at):
    with server.pooled(server.new_database(), sessions=1) as url:
        before, gate = run_sql(url, SESSION), gate_at(url)
        approved(gate)
        assert refund(gate, 600).status == "approved"
        assert len(gate.audit()) == 3
        assert run_sql(url, SESSION) == before


def test_each_transaction_has_the_ledgers_settings(server, gate_at):
    direct = server.new_database()
    run_sql(direct, f"ALTER DATABASE {direct.rpartition('/')[2]} SET synchronous_commit = off")
    with server.pooled(direct, sessions=2) as url:
        for each in (url, direct):
            gate = gate_at(each, timeout=1)
            with gate.ledger.writing() as transaction:
                assert transaction.query("SHOW synchronous_commit") == [("on",)]
            with connect(direct) as other:
                other.execute("BEGIN; LOCK TABLE capgate_head")
                with pytest.raises(LedgerError, match="lock timeout"):
                    refund(gate, 1)
            assert refund(gate, 1)
