"""A ledger that the released version wrote opens whole. format_1/write.py made these."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from capgate_kg import Gate
from capgate_kg.ledger import Ledger, tokens
from tests.ledger.support import DAY, connect, refund, run_sql, spent

FIXTURES = Path(__file__).parent / "format_1"


@pytest.fixture(params=["sqlite", "postgres"])
def kind(request):
    return request.param


@pytest.fixture
def location(request, kind, tmp_path):
    on_server = kind == "postgres"
    location = request.getfixturevalue("server").new_database() if on_server else f"{tmp_path}/l.db"
    with connect(location) as connection:
        run = connection.execute if on_server else connection.executescript
        run((FIXTURES / f"{kind}.sql").read_text(encoding="utf-8"))
    return location


@pytest.fixture
def written(kind):
    return json.loads((FIXTURES / f"{kind}.json").read_text())


@pytest.fixture
def gate(location, clocks):
    clocks.wait(60)
    with Ledger(location, clock=lambda: clocks.wall) as ledger:
        yield Gate.load(FIXTURES / "policy.ttl", ledger=ledger)


def test_the_chain_and_its_export_are_unchanged(gate, kind, written, clocks):
    export = (FIXTURES / f"{kind}.jsonl").read_text()
    assert "".join(gate.audit_export()) == export
    events = [each["event"] for each in gate.audit(id=written["ids"]["used"])]
    assert events == ["admit", "approval", "admit"]
    assert [each["id"] for each in gate.audit(agent="sub")] == [written["ids"]["held"]]
    clocks.wait(40 * DAY)
    assert refund(gate, 1)
    assert "".join(gate.audit_export()).startswith(export)
    assert gate.audit_verify(json.loads(export.splitlines()[-1])["hash"])["ok"]


def test_spending_carries_over(gate, written, clocks):
    assert spent(gate).items() >= {(("Daily", "bot"), "610.25"), (("Leads", "lead"), "510")}
    assert not gate.authorize("bot", "refund", args={"amount": 390})
    assert not gate.admit("bot", "voucher", args={"customer": "c-17"})
    assert gate.admit("bot", "voucher", args={"customer": "c-18"})
    gate.release(written["ids"]["allowed"])
    assert spent(gate)["Daily", "bot"] == "510"
    clocks.wait(DAY)
    assert ("Daily", "bot") not in spent(gate)
    assert gate.audit_verify()["ok"]


def test_waiting_calls_and_answers_carry_over(gate, written):
    ids = written["ids"]
    for status in ("used", "approved", "rejected", "held"):
        assert gate.request(ids[status])["status"] == status
    (waiting,) = gate.requests()
    assert (waiting["id"], waiting["args"]) == (ids["held"], {"amount": 800, "note": "é\0"})
    assert refund(gate, 700).reason == "a duplicate"
    assert refund(gate, 510).status == "held"
    run = refund(gate, 600, facts={"risk": 1})
    assert (run.id, run.approver, run.reason) == (ids["approved"], "lead", "lost parcel")
    assert not refund(gate, 600, facts={"risk": 1})
    gate.approve(ids["held"], "lead")
    assert refund(gate, 800, "sub", note="é\0").status == "approved"
    assert gate.audit_verify()["ok"]


def test_tokens_carry_over(gate, written):
    found = [tokens.find(gate.ledger, tokens.PREFIX + each) for each in written["tokens"]]
    assert [token.status(now) for token, now in found] == ["active", "revoked"]


def test_many_can_open_it_at_once(location):
    def entries(_):
        with Ledger(location, timeout=60) as ledger, ledger.reading() as transaction:
            return transaction.seq

    with ThreadPoolExecutor(4) as threads:
        assert set(threads.map(entries, range(4))) == {16}


def test_a_damaged_entry_does_not_stop_the_upgrade(gate, location):
    run_sql(location, "UPDATE capgate_audit SET body = 'x' WHERE seq = 1")
    assert gate.audit_verify()["problem"] == "entry 1 was edited"
