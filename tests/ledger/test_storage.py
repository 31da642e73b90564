"""Where the ledger is, when it is opened, and which formats open."""

import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from capgate_kg import Gate, LedgerError
from capgate_kg.ledger import schema
from tests.ledger.support import is_postgres, refund, run_sql, spent
from tests.support import DATA

REFUNDS = DATA / "refunds"


def pay(gate):
    with gate:
        assert gate.admit("refund-agent", "refund", args={"amount": 1})


def test_the_default_is_a_private_file_in_the_data_folder():
    pay(Gate.load(REFUNDS))
    path = Path(os.environ["XDG_DATA_HOME"], "capgate-kg", "ledger.db")
    assert [stat.S_IMODE(each.stat().st_mode) for each in (path, path.parent)] == [0o600, 0o700]


def test_an_empty_file_and_its_log_become_private(gate_at, tmp_path):
    (path := tmp_path / "a ?#%é.db").touch(0o644)
    assert refund(gate_at(path), 1)
    assert [stat.S_IMODE(each.stat().st_mode) for each in tmp_path.glob("a *")] == [0o600] * 4


def test_the_variable_is_read_once_and_chdir_does_not_move_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAPGATE_LEDGER", "books/here.db")
    gate = Gate.load(REFUNDS)
    monkeypatch.chdir(tmp_path.parent)
    pay(gate)
    assert (tmp_path / "books/here.db").is_file()
    assert Gate(gate.policy, gate.ledger).ledger is gate.ledger


def test_reading_creates_nothing(gate, location):
    assert gate.authorize("bot", "pay", 1000)
    assert gate.plan([{"agent": "bot", "capability": "pay", "amount": 1}])["decision"] == "allow"
    assert (gate.requests(), gate.audit(), spent(gate)) == ([], [], {})
    if is_postgres(location):
        assert run_sql(location, "SELECT to_regclass('capgate_head')") == [(None,)]
    else:
        assert not Path(location).exists()


def test_a_question_loads_no_ledger_code_where_there_is_no_ledger(tmp_path):
    script = f"""
import sys
from capgate_kg import Gate
with Gate.load({str(DATA / "support")!r}, ledger={str(tmp_path / "none.db")!r}) as gate:
    gate.report(gate.authorize("Senior-Support-Agent", "Process-Refund", 600))
print([name for name in ("sqlite3", "psycopg", "capgate_kg.ledger") if name in sys.modules])
"""
    Gate.load(DATA / "support")
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"


def test_another_programs_database_is_left_alone(gate_at, tmp_path):
    run_sql(str(path := tmp_path / "notes.db"), "CREATE TABLE notes (text)")
    before, gate = path.read_bytes(), gate_at(path)
    for ask in (gate.admit, gate.authorize):
        with pytest.raises(LedgerError, match="another program"):
            ask("bot", "pay", 1)
    assert path.read_bytes() == before
    assert list(tmp_path.glob("notes*")) == [path]


@pytest.mark.parametrize(
    "place", ["", " ", ":memory:", ".", "policy.ttl", "policy.ttl/a.db", "a\0"]
)
def test_places_that_cannot_hold_a_ledger(gate_at, tmp_path, monkeypatch, place):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(LedgerError):
        refund(gate_at(place), 1)


def test_a_newer_format_is_refused(gate, make_gate, location):
    assert refund(gate, 1)
    run_sql(location, "UPDATE capgate_head SET version = 99")
    for each in (gate, make_gate()):
        with pytest.raises(LedgerError, match=r"format version 99.*upgrade"):
            refund(each, 1)


def test_a_later_step_upgrades_a_ledger_in_place(gate, make_gate, location, monkeypatch):
    assert refund(gate, 1)
    steps = (*schema.STEPS, lambda database: database.execute("CREATE TABLE capgate_more (n TEXT)"))
    monkeypatch.setattr(schema, "STEPS", steps)
    monkeypatch.setattr(schema, "VERSION", schema.VERSION + 1)
    assert spent(make_gate()) == {("Daily", "bot"): "1"}
    assert run_sql(location, "SELECT count(*) FROM capgate_more") == [(0,)]
