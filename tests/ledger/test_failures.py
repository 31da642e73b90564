"""A ledger that cannot be used gives an error, never an allow, and the gate recovers."""

import json
import os
import resource
import signal
import socket
import traceback
from pathlib import Path

import pytest

from capgate_kg import LedgerError
from tests.ledger.support import connect, is_postgres, refund, run_sql, spent
from tests.support import run_cli

LOCK = {False: ["BEGIN IMMEDIATE"], True: ["BEGIN", "LOCK TABLE capgate_head"]}


def test_locked(gate_at, location):
    gate = gate_at(location, timeout=0.3)
    assert refund(gate, 1)
    with connect(location) as other:
        for statement in LOCK[is_postgres(location)]:
            other.execute(statement)
        with pytest.raises(LedgerError, match="lock"):
            refund(gate, 10)
        with pytest.raises(LedgerError, match="lock"):
            gate.ledger.check()
    assert refund(gate, 100)
    assert spent(gate) == {("Daily", "bot"): "101"}


def test_held_up_by_another_thread(gate_at, location):
    gate = gate_at(location, timeout=0.3)
    with gate.ledger.writing():
        assert gate.authorize("bot", "pay", 1)
        with pytest.raises(LedgerError, match="busy"):
            refund(gate, 1)


def test_a_file_that_cannot_grow(gate_at, tmp_path):
    location = tmp_path / "ledger.db"
    gate = gate_at(location)
    gate.ledger.check()
    gate.close()

    def cap_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (location.stat().st_size + 8192,) * 2)

    done = run_cli(
        *("admit", "-p", tmp_path / "policy.ttl", "--ledger", location, "--batch", "-"),
        input='{"agent": "bot", "capability": "pay", "amount": 1}\n' * 100,
        preexec_fn=cap_files,
    )
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    allowed = [answer["id"] for answer in answers if "error" not in answer]
    assert (done.returncode, len(answers)) == (1, 100)
    assert 0 < len(allowed) < 100
    assert [entry["id"] for entry in gate.audit(newest_first=False)] == allowed
    assert gate.audit_verify()["ok"]


def test_a_server_that_reports_a_full_disk_at_the_commit(gate_at, server):
    gate = gate_at(url := server.new_schema())
    assert refund(gate, 1)
    run_sql(
        url,
        """CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN RAISE disk_full; END'""",
        """CREATE CONSTRAINT TRIGGER no_room AFTER INSERT ON capgate_audit INITIALLY DEFERRED
            FOR EACH ROW EXECUTE FUNCTION no_room()""",
    )
    with pytest.raises(LedgerError, match="disk_full"):
        refund(gate, 10)
    assert spent(gate) == {("Daily", "bot"): "1"}


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM capgate_head",
        "UPDATE capgate_head SET clock = 'x'",
        "UPDATE capgate_charged SET total = 'x'",
        "UPDATE capgate_charged SET total = '-900'",
        "DROP TABLE capgate_charged",
        "DROP TABLE capgate_head",
    ],
)
def test_damaged_tables(gate, make_gate, location, damage):
    assert refund(gate, 1)
    run_sql(location, damage)
    for ask in (gate.admit, gate.authorize, make_gate().authorize):
        with pytest.raises(LedgerError):
            ask("bot", "pay", 1)


@pytest.mark.parametrize("kept", [0, 100, 4096])
def test_a_corrupt_file(gate_at, tmp_path, kept):
    gate = gate_at(path := tmp_path / "ledger.db")
    assert refund(gate, 1)
    gate.close()
    path.write_bytes(corrupt := path.read_bytes()[:kept] + b"garbage " * 9000)
    for ask in (gate.admit, gate.authorize):
        with pytest.raises(LedgerError, match=r"ledger\.db"):
            ask("bot", "pay", 1)
    assert path.read_bytes() == corrupt


def test_a_running_gate_does_not_replace_a_ledger_that_vanished(gate_at, location, tmp_path):
    gate = gate_at(location)
    assert gate.admit("bot", "pay", 1000)
    if is_postgres(location):
        ((name,),) = run_sql(location, "SELECT current_schema")
        run_sql(location, f"DROP SCHEMA {name} CASCADE", f"CREATE SCHEMA {name}")
        gate.close()
    else:
        for file in tmp_path.glob("ledger.db*"):
            file.unlink()
    for ask in (gate.admit, gate.authorize, gate.admit):
        with pytest.raises(LedgerError, match="vanished"):
            ask("bot", "pay", 1)
    assert not gate_at(location).ledger.exists()


def test_a_gate_recovers_when_postgres_comes_back(gate_at, server):
    gate = gate_at(server.new_schema())
    assert refund(gate, 100)
    assert gate.authorize("bot", "pay", 1)
    server.stop("immediate")
    try:
        for ask in (gate.admit, gate.authorize):
            with pytest.raises(LedgerError, match="PostgreSQL"):
                ask("bot", "pay", 1)
    finally:
        server.start()
    assert refund(gate, 10)
    server.stop()
    server.start()
    assert refund(gate, 1)  # With no failed call in between.
    assert spent(gate) == {("Daily", "bot"): "111"}


def test_a_server_that_goes_silent(gate_at, server):
    gate = gate_at(server.new_schema(), timeout=0.3)
    with gate.ledger.writing() as transaction:
        ((backend,),) = transaction.query("SELECT pg_backend_pid()")
    os.kill(backend, signal.SIGSTOP)
    try:
        with pytest.raises(LedgerError, match="no answer"):
            refund(gate, 10)
    finally:
        os.kill(backend, signal.SIGCONT)
    assert refund(gate, 1)
    assert spent(gate) == {("Daily", "bot"): "1"}


def test_a_port_that_never_answers(gate_at):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        gate = gate_at(f"postgresql://u@127.0.0.1:{mute.getsockname()[1]}/d", timeout=1)
        with pytest.raises(LedgerError, match="timeout"):
            refund(gate, 1)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://capgate:hunter2@{}/postgres",
        "postgresql://{}/postgres?user=capgate&password=hunter2",
        "postgresql://capgate:a@hunter2@{}/postgres",
        "postgresql://capgate:hunter2/a@{}/postgres",
        "postgresql://capgate:hunter2%zz@{}/postgres",
        "postgresql://capgate:hunter2@{}/postgres?colour=red",
        "postgresql://capgate:hunter2",
        "postgresql+psycopg://capgate:hunter2@{}/postgres",
        "postgresql:/capgate:hunter2@{}/postgres",
        "host={} password=hunter2",
        "host={} password = hunter2",
        "capgate:hunter2@{}/postgres",
    ],
)
def test_no_message_holds_the_password(gate_at, server, url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LedgerError) as caught:
        refund(gate_at(url.format(f"127.0.0.1:{server.port}")), 1)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert {path.name for path in Path().iterdir()} <= {"policy.ttl"}
