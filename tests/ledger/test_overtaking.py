"""On PostgreSQL an admit is judged without the lock. Here another gate writes before it commits."""

import json
import time

import pytest

from capgate_kg import LedgerError
from capgate_kg.ledger.tentative import Tentative
from capgate_kg.ledger.verification import _Replay
from capgate_kg.syntax.times import SECOND
from tests.ledger.support import DESK, HOUR, refund, spent

ONCE = """
ex:bot cg:hasCapability ex:look, ex:send .
ex:look a cg:Capability ; cg:authorizationLevel cg:Public .
ex:send a cg:Capability ; cg:authorizationLevel cg:Public .
ex:Looks a cg:Recall ; cg:calls "look" .
ex:NoLeak a cg:Prohibition ; cg:forbids "send" ;
    cg:when [ cg:count "$.earlier.Looks[*]" ; cg:atLeast 1 ] .
"""


@pytest.fixture
def location(server):
    return server.new_schema()


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs an action between the next admit's judging and its commit. Gives what came of it."""
    commit, results = Tentative.commit, []

    def arrange(action):
        def late(transaction):
            monkeypatch.setattr(Tentative, "commit", commit)
            results.append(action())
            commit(transaction)

        monkeypatch.setattr(Tentative, "commit", late)
        return results

    return arrange


def log(gate):
    assert gate.audit_verify()["ok"]
    return gate.audit(newest_first=False)


def test_an_unrelated_admit_need_not_wait_and_undoes_nothing(make_gate, meanwhile, clocks):
    one, other = make_gate(), make_gate()

    def later():
        clocks.wait(1)
        return refund(other, 300, "peer")

    overtaking = meanwhile(later)
    first = refund(one, 500)
    theirs, ours = log(one)
    assert (theirs["id"], ours["id"]) == (overtaking[0].id, first.id)
    assert first.id.startswith("2-")
    assert int(ours["clock"]) < int(theirs["clock"]), "it was judged only once, at its own time"
    assert ours["at"] == theirs["at"], "the log's times never go back"
    with one.ledger.reading() as transaction:
        assert transaction.written_at == int(theirs["clock"])
    assert one.release(first.id)["id"] == first.id
    assert spent(one) == {("Daily", "peer"): "300"}


def test_room_that_was_taken_meanwhile_is_not_spent_twice(make_gate, meanwhile):
    one, other = make_gate(), make_gate()
    assert refund(one, 400)
    overtaking = meanwhile(lambda: refund(other, 500))
    assert refund(one, 500).status == "held"
    assert overtaking[0]
    assert spent(one) == {("Daily", "bot"): "900"}
    assert [entry["status"] for entry in log(one)] == ["allowed", "allowed", "held"]
    assert all(refund(one, 1) for _ in range(12)), "the connection goes on, tentative or not"
    assert len(log(one)) == 15


def test_a_rejection_given_meanwhile_stands(make_gate, meanwhile):
    one, strict = make_gate(), make_gate(DESK.replace("cg:limit 500", "cg:limit 5"))
    meanwhile(lambda: strict.reject(refund(strict, 100).id, "lead"))
    assert refund(one, 100).status == "rejected"
    assert not spent(one)


def test_a_call_that_joined_the_session_meanwhile_is_seen(make_gate, meanwhile):
    one, other = make_gate(DESK + ONCE), make_gate(DESK + ONCE)
    assert one.admit("bot", "send", args={}, session="s")
    meanwhile(lambda: other.admit("bot", "look", args={}, session="s"))
    assert one.admit("bot", "send", args={}, session="s").verdict == "deny"
    assert [call["entry"] for call in one.session("s")["earlier"]] == [1, 2]


def test_a_judgement_that_has_grown_old_is_made_again(make_gate, meanwhile, clocks):
    gate, started = make_gate(), clocks.wall

    def stall():
        clocks.wait(HOUR)
        time.sleep(1.1)

    meanwhile(stall)
    assert refund(gate, 1)
    assert int(log(gate)[0]["clock"]) >= started + HOUR * SECOND


def test_the_server_spells_an_entry_as_a_gate_does(make_gate):
    gate = make_gate()
    assert gate.admit("bot", '%s "\\ \N{SNOWMAN} ?', args={}).verdict == "deny"
    (line,) = "".join(gate.audit_export()).splitlines()
    (entry,) = log(gate)
    assert entry["capability"] == '%s "\\ \N{SNOWMAN} ?'
    assert list(json.loads(line))[:4] == ["at", "seq", "event", "id"]
    assert gate.audit(id=entry["id"], capability=entry["capability"]) == [entry]


def test_a_newer_format_that_arrives_meanwhile_stops_the_admit(make_gate, meanwhile):
    one, other = make_gate(), make_gate()

    def upgrade():
        with other.ledger.writing() as transaction:
            transaction.execute("UPDATE capgate_head SET version = version + 1")

    meanwhile(upgrade)
    with pytest.raises(LedgerError, match="upgrade"):
        refund(one, 1)


def test_a_charge_made_just_after_the_clock_was_read_is_not_lost(make_gate, clocks, monkeypatch):
    one, other, read_head = make_gate(), make_gate(), Tentative.read_head

    def overtaken(transaction):
        read_head(transaction)
        monkeypatch.setattr(Tentative, "read_head", read_head)
        clocks.wait(1)
        assert refund(other, 300)

    monkeypatch.setattr(Tentative, "read_head", overtaken)
    assert refund(one, 400)
    assert spent(one) == {("Daily", "bot"): "700"}
    assert len(log(one)) == 2


def test_a_late_commit_during_a_check_of_the_log_is_no_fault(make_gate, clocks, monkeypatch):
    one, other, commit, problem = make_gate(), make_gate(), Tentative.commit, _Replay.problem
    checks = []

    def late(transaction):
        def commit_first(replay, ledger):
            commit(transaction)
            return problem(replay, ledger)

        monkeypatch.setattr(Tentative, "commit", commit)
        clocks.wall += SECOND // 2
        assert refund(other, 300, "peer")
        with monkeypatch.context() as patch:
            patch.setattr(_Replay, "problem", commit_first)
            checks.append(other.audit_verify())

    monkeypatch.setattr(Tentative, "commit", late)
    monkeypatch.setattr("capgate_kg.ledger.tentative._STILL_NOW", "SELECT ?::bigint")
    assert refund(one, 400)
    assert [(check["entries"], check["problem"]) for check in checks] == [(1, None)]
    assert len(log(one)) == 2


def test_an_approval_is_used_under_the_lock(gate, meanwhile):
    held = refund(gate, 600)
    gate.approve(held.id, "lead")
    unlocked = meanwhile(lambda: None)
    assert (refund(gate, 600).id, unlocked) == (held.id, [])
