"""Backups, plain copies, and ledgers that go backwards."""

import json
import shutil
import stat
import time
from pathlib import Path

import pytest

from capgate_kg import LedgerError
from capgate_kg.ledger import Ledger, backups, sqlite, tokens
from capgate_kg.ledger.turns import Turn
from tests.ledger.support import approved, connect, is_postgres, refund, run_sql, spent
from tests.support import run_cli


@pytest.fixture
def _every_commit_is_checkpointed(monkeypatch):
    """As on a machine that is not busy with other tests."""
    monkeypatch.setattr(sqlite, "_CHECKPOINT_SHARE", 1e9)


def tables_of(location):
    listing = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema"
    return [name for (name,) in run_sql(location, listing)]


def snapshot(location, tmp_path, how):
    """Copies the ledger as an operator's own tools would. Gives what puts that copy back."""
    if is_postgres(location):
        tables = tables_of(location)
        run_sql(location, *(f"CREATE TABLE old_{t} AS TABLE {t}" for t in tables))
        back = (f"DELETE FROM {t}; INSERT INTO {t} TABLE old_{t}" for t in tables)
        return lambda: run_sql(location, *back)
    shutil.copy(location, old := tmp_path / "old")
    return lambda: how(old, location)


def test_a_backup_is_a_whole_private_ledger(gate, gate_at, clocks, tmp_path, monkeypatch):
    for _ in range(3):
        refund(gate, 10, note="é\0")
    held = refund(gate, 700)
    secret, token = tokens.create(gate.ledger, "agent", "bot")
    head, log = gate.audit_head(), gate.audit()
    copy_tables = backups._copy
    monkeypatch.setattr(backups, "_copy", lambda *given: (refund(gate, 5), copy_tables(*given)))

    path = tmp_path / "backup.db"
    assert gate.ledger.backup(path) == head
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert [each.name for each in tmp_path.glob("*backup*")] == ["backup.db"]
    copy = gate_at(path, clock=lambda: clocks.wall)
    assert copy.audit_verify(head["head"])["ok"]
    assert copy.audit() == log
    assert spent(copy) == {("Daily", "bot"): "30"}
    assert [each["id"] for each in copy.requests()] == [held.id]
    assert tokens.find(copy.ledger, secret)[0] == token


def test_a_backup_replaces_nothing_and_needs_a_ledger(gate, tmp_path):
    with pytest.raises(LedgerError, match="does not exist"):
        gate.ledger.backup(tmp_path / "backup.db")
    assert not list(tmp_path.glob("*backup*"))
    refund(gate, 1)
    for place, cause in (
        (tmp_path / "policy.ttl", "exists already"),
        (tmp_path / "no/backup.db", "No such file"),
        ("postgresql://a:hunter2@b/c", "^a backup is a file$"),
    ):
        with pytest.raises(LedgerError, match=cause):
            gate.ledger.backup(place)


def test_a_restore_keeps_spending_and_ends_approvals(gate_at, location, tmp_path):
    first = gate_at(tmp_path / "first.db")
    refund(first, 100)
    approved(first)
    head = first.ledger.backup(backup := tmp_path / "backup.db")
    gate = gate_at(location)
    gate.ledger.restore(backup)
    assert gate.audit_verify(head["head"])["ok"]
    assert spent(gate) == {("Daily", "bot"): "100"}
    assert refund(gate, 600).status == "held"
    with pytest.raises(LedgerError, match="would lose"):
        gate.ledger.restore(backup)


@pytest.mark.usefixtures("_every_commit_is_checkpointed")
def test_a_plain_copy_beside_a_running_gate_is_whole(gate_at, tmp_path):
    gate = gate_at(tmp_path / "ledger.db")
    for _ in range(5):
        refund(gate, 10)
    shutil.copy(tmp_path / "ledger.db", tmp_path / "copy.db")
    assert gate_at(tmp_path / "copy.db").audit() == gate.audit()


def test_writes_that_were_expected_share_one_checkpoint(gate_at, tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite, "_CHECKPOINT_DELAY", 3600)
    gate, statements = gate_at(tmp_path / "ledger.db"), []
    refund(gate, 1)
    gate.ledger._writer._connection.set_trace_callback(statements.append)
    gate.ledger.expect_writes()
    refund(gate, 1)
    refund(gate, 1)
    gate.close()
    steps = [each[:10] for each in statements if each == "COMMIT" or "checkpoint" in each]
    assert steps == ["COMMIT", "COMMIT", "PRAGMA wal"]
    shutil.copy(tmp_path / "ledger.db", tmp_path / "copy.db")
    assert len(gate_at(tmp_path / "copy.db").audit()) == 3


def test_a_checkpoint_that_was_put_off_comes_by_itself(gate_at, tmp_path):
    gate, log = gate_at(path := str(tmp_path / "ledger.db")), tmp_path / "ledger.db-wal"
    refund(gate, 1)
    with connect(path) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM capgate_head").fetchall()
        refund(gate, 1)
        assert log.stat().st_size
    while log.stat().st_size:
        time.sleep(0.02)


def test_no_checkpoint_runs_beside_a_writer(gate_at, tmp_path):
    gate, other = gate_at(path := tmp_path / "ledger.db"), Turn(f"{path}-mark", path)
    refund(gate, 1)
    turns = []

    def try_to_write(statement):
        if "checkpoint" in statement or statement == "COMMIT":
            turns.append((statement[:6], other.take()))

    gate.ledger._writer._connection.set_trace_callback(try_to_write)
    refund(gate, 1)
    gate.close()
    assert set(turns) == {("COMMIT", False), ("PRAGMA", False)}


@pytest.mark.usefixtures("_every_commit_is_checkpointed")
@pytest.mark.parametrize("how", [shutil.copy, shutil.move])
def test_an_older_ledger_stops_every_gate_until_it_is_accepted(gate_at, location, tmp_path, how):
    gate, idle = gate_at(location), gate_at(location)
    refund(idle, 10)
    approved(gate)
    put_back = snapshot(location, tmp_path, how)
    assert refund(gate, 600)
    assert gate.authorize("bot", "pay", 1)
    put_back()
    for ask in (gate.authorize, gate.admit, idle.admit, gate_at(location).authorize):
        with pytest.raises(LedgerError, match=r"backwards.*restore --accept"):
            ask("bot", "pay", 1)
    assert len(gate.audit()) == 3

    gate_at(location).ledger.accept_restore()
    assert gate.audit()[0]["reason"] == "the log had reached entry 4"
    assert refund(gate, 600).status == "held"
    assert refund(idle, 1)
    assert gate.audit_verify()["ok"]


@pytest.mark.usefixtures("_every_commit_is_checkpointed")
def test_a_ledger_that_went_back_and_then_on_is_noticed(gate_at, location, tmp_path, monkeypatch):
    gate = gate_at(location)
    refund(gate, 1)
    put_back = snapshot(location, tmp_path, shutil.copy)
    refund(gate, 500)
    put_back()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))
    (tmp_path / "ledger.db-mark").unlink(missing_ok=True)
    elsewhere = gate_at(location)
    assert all(refund(elsewhere, 1) for _ in range(3))
    with pytest.raises(LedgerError, match="backwards"):
        refund(gate, 1)


@pytest.mark.parametrize("lost", ["ledger.db-mark", "state"])
def test_either_mark_stops_a_new_process(gate_at, tmp_path, monkeypatch, lost):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    with gate_at(path := tmp_path / "ledger.db") as gate:
        refund(gate, 1)
        gate.ledger.backup(tmp_path / "old")
        refund(gate, 1)
    shutil.copy(tmp_path / "old", path)
    (tmp_path / lost).rename(tmp_path / "lost")
    with pytest.raises(LedgerError, match="backwards"):
        refund(gate_at(path), 1)


def test_the_commands(gate_at, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAPGATE_LEDGER", "ledger.db")
    admit = ("admit", "-p", "policy.ttl", "--agent", "bot", "--capability", "pay", "--amount", "1")
    assert "does not exist" in run_cli("restore", "--accept").stderr
    with gate_at(None) as gate:
        refund(gate, 100)
    assert json.loads(run_cli("backup", "backup.db").stdout)["entries"] == 1
    Path("ledger.db").unlink()
    refused = run_cli(*admit)
    assert (refused.returncode, "vanished" in refused.stderr) == (1, True)
    assert run_cli("restore", "backup.db").returncode == 0
    assert run_cli(*admit).returncode == 0
    assert spent(gate) == {("Daily", "bot"): "101"}


def test_an_empty_ledger_can_be_begun_on_purpose(gate_at, tmp_path):
    with gate_at(path := tmp_path / "ledger.db") as gate:
        assert gate.admit("bot", "pay", 1000)
    path.unlink()
    with Ledger(path) as ledger:
        ledger.accept_restore()
    assert gate.admit("bot", "pay", 1000)


def test_a_copy_in_another_schema_is_a_ledger_of_its_own(server, gate_at):
    first, second = server.new_schema(), server.new_schema()
    assert refund(gate_at(first), 10)
    ((schema,),) = run_sql(first, "SELECT current_schema")
    for table in tables_of(first):
        like = f"CREATE TABLE {table} (LIKE {schema}.{table} INCLUDING ALL)"
        run_sql(second, like, f"INSERT INTO {table} TABLE {schema}.{table}")
    for location in (first, second, second, first):
        assert refund(gate_at(location), 10)
