"""The text of an entry that can quote a call: masked, sealed, and erased in time or on demand."""

import json
from hashlib import sha256

import pytest

from capgate_kg import LedgerError
from capgate_kg.ledger import Ledger
from tests.ledger.support import DAY, DESK, is_postgres, refund, run_sql, spent
from tests.support import run_cli

NOTES = f"""{DESK}
ex:refund cg:check [ cg:value "$.args.note" ; cg:like "*" ; cg:ifAbsent true ] ."""


@pytest.fixture
def gate(make_gate):
    return make_gate(NOTES)


@pytest.fixture
def stored(location, tmp_path):
    def read(gate):
        if is_postgres(location):
            tables = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema"
            return repr([run_sql(location, f"TABLE {t}") for (t,) in run_sql(location, tables)])
        gate.close()
        return repr([file.read_bytes() for file in tmp_path.glob("ledger.db*")])

    return read


def quoting_everywhere(gate, text):
    held = gate.admit("bot", "refund", args={"amount": 600, "note": text}, target=text)
    gate.reject(held.id, "lead", text)
    return held


@pytest.mark.parametrize("lead_in", ["", "x " * 83])
def test_no_credential_is_stored_even_where_the_value_is_cut(gate, stored, lead_in):
    token = "cgt_" + "0123456789abcdef" * 4
    refund(gate, 1, note=f'{lead_in}curl -H "Authorization: Bearer hunter2" example.com')
    refund(gate, 1, note=f"{lead_in}{' ' * 18}{token}")
    gate.admit("bot", "read postgresql://ada:hunter2@db")
    assert "curl -H" in gate.audit()[-1]["values"]["$.args.note"][0]
    assert [each for each in ("hun", "cgt_0") if each in stored(gate)] == []


def test_erasing_keeps_the_chain_and_the_other_calls(gate, stored):
    refund(gate, 10, note="KEPT")
    held = quoting_everywhere(gate, "PRIVATE")
    exported = list(gate.audit_export())
    assert "PRIVATE" not in "".join(exported)
    rejection, admit = gate.audit(id=held.id)
    assert (rejection["reason"], admit["target"]) == ("PRIVATE", "PRIVATE")
    assert "600" in admit["findings"][0]["message"]

    assert gate.ledger.erase(id=held.id) == 2
    assert gate.ledger.erase(id=held.id) == 0
    assert ("PRIVATE" in stored(gate), "KEPT" in stored(gate)) == (False, True)
    assert [each.get("erased") for each in gate.audit(newest_first=False, before=4)] == [
        None,
        True,
        True,
    ]
    assert gate.audit(event="erasure")[0]["entries"] == [2, 3]
    assert list(gate.audit_export(before=4)) == exported
    assert gate.audit_verify()["ok"]
    call = {"args": {"amount": 600, "note": "PRIVATE"}, "target": "PRIVATE"}
    assert gate.admit("bot", "refund", **call).status == "rejected"


def test_erasing_takes_a_pots_key_and_leaves_its_spending(make_gate, stored):
    gate = make_gate(f'{NOTES} ex:Daily cg:per "$.args.note" .')
    refund(gate, 500, note="private")
    gate.ledger.erase(agent="bot")
    assert "private" not in stored(gate)
    assert [bool(refund(gate, 500, note="private")) for _ in range(2)] == [True, False]


def test_details_expire(gate, clocks, stored):
    for number in range(60):
        refund(gate, 1, note=f"PRIVATE {'x' * 3 * number}")
    quoting_everywhere(gate, "PRIVATE")
    clocks.wait(29 * DAY)
    assert "values" in gate.audit(before=2)[0]
    clocks.wait(DAY + 1)
    assert "PRIVATE" not in json.dumps(gate.audit())
    refund(gate, 5)
    assert "PRIVATE" not in stored(gate)
    assert gate.audit_verify()["ok"]
    assert spent(gate) == {("Daily", "bot"): "5"}


def test_details_need_not_be_kept_at_all(make_gate, stored, monkeypatch):
    monkeypatch.setenv("CAPGATE_KEEP_DAYS", "0")
    refund(gate := make_gate(NOTES), 1, note="PRIVATE")
    assert "PRIVATE" not in stored(gate)
    monkeypatch.setenv("CAPGATE_KEEP_DAYS", "a month")
    with pytest.raises(LedgerError, match="number of days"):
        Ledger()


def test_exported_details_match_their_seal(gate):
    refund(gate, 1, note="é")
    (entry,) = map(json.loads, gate.audit_export(details=True))
    text = json.dumps(entry["details"], separators=(",", ":"))
    assert sha256(text.encode()).hexdigest() == entry["sealed"]
    assert entry["details"]["values"]["$.args.amount"] == ["1"]


def test_the_command_erases_only_what_it_is_told_to(gate_at, tmp_path):
    refund(gate_at(path := tmp_path / "ledger.db"), 1)
    assert "--all" in run_cli("audit", "erase", "--ledger", path).stderr
    assert json.loads(run_cli("audit", "erase", "--all", "--ledger", path).stdout) == {"erased": 1}
