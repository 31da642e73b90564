"""Observing in Python, its record, and replaying that."""

import json
import subprocess
import sys

import pytest

from capgate_kg import Denied, Gate, LedgerError
from capgate_kg.enforce.checkpoint import Checkpoint
from tests.support import read_lines, run_cli, write_policy

POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:pay, ex:look .
ex:gone a cg:Agent ; cg:validUntil "2020-01-01T00:00:00Z"^^xsd:dateTime .
ex:kim a cg:Human ; cg:grantedLevel cg:Admin ; cg:hasCapability ex:all .
ex:all a cg:Capability ; cg:covers "*" ; cg:authorizationLevel cg:Admin .
ex:look a cg:Capability ; cg:authorizationLevel cg:Public .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:amountFrom "$.args.amount" ;
    cg:limit 10 ; cg:budget ex:Daily .
ex:Daily a cg:Budget ; cg:limit 15 .
ex:Never a cg:Prohibition ; cg:forbids "wipe" .
"""
AFTER_LOOKING = """
ex:looks a cg:Recall ; cg:calls "look" .
ex:NoLeak a cg:Prohibition ; cg:forbids "send" ;
    cg:when [ cg:some "$.earlier.looks[*].result.private" ; cg:oneOf true ] .
"""


@pytest.fixture
def record(tmp_path):
    return tmp_path / "calls.jsonl"


@pytest.fixture
def gate(tmp_path):
    with Gate.load(write_policy(tmp_path, POLICY), ledger=tmp_path / "ledger.db") as gate:
        yield gate


def test_calls_go_ahead_with_nothing_charged_held_or_allowed(gate, record, caplog):
    observer = gate.observe(record)
    assert "OBSERVING, NOT ENFORCING" in caplog.text

    @observer.guard(agent="bot")
    def pay(amount):
        return amount

    assert [pay(10), pay(10), pay(500)] == [10, 10, 500]
    answers = [observer.admit("bot", "unheard_of"), observer.admit("bot", "look")]
    for answer in [*answers, observer.authorize("bot", "look")]:
        assert not answer
        assert answer.verdict == answer.to_dict()["decision"] == "observed"
    assert [(line["would"], line["codes"]) for line in read_lines(record)] == [
        *[("allow", [])] * 2,
        ("escalate", ["over-budget", "over-limit"]),
        ("deny", ["undeclared"]),
        ("allow", []),
    ]
    assert [meter["spent"] for meter in gate.budgets("bot")] == ["0"]
    assert gate.audit(event="admit") == gate.audit(decision="allow") == []
    assert not gate.inbox.page(None, None, None, 10, None)["requests"]
    gate.observe(record).release(answers[0].id)
    assert gate.audit_verify()["ok"]
    assert "".join(gate.audit_export("turtle"))


def test_an_approval_is_not_used_up(gate, record):
    gate.approve(gate.admit("bot", "pay", args={"amount": 11}).id, "kim")
    gate.observe(record).admit("bot", "pay", args={"amount": 11})
    assert gate.admit("bot", "pay", args={"amount": 11}).status == "approved"


@pytest.mark.parametrize(
    ("agent", "tool", "user"),
    [("bot", "wipe", None), ("gone", "look", None), ("who", "wipe", None), ("bot", "look", "who")],
)
def test_what_still_blocks(gate, record, agent, tool, user):
    with pytest.raises(Denied):
        gate.observe(record).guard(agent, tool, acting_for=user)(pytest.fail)()
    assert read_lines(record)[0]["blocked"] is True


def test_a_suspension_blocks_even_what_was_never_granted(gate, record):
    checkpoint = Checkpoint(gate.observe(record), "bot", acting_for="kim")
    assert checkpoint.admit("unheard_of", {})
    gate.suspend("kim")
    assert "suspended" in checkpoint.admit("unheard_of", {}).decision.codes
    assert not checkpoint.admit("unheard_of", {})
    assert checkpoint.preview("look", {}).verdict == "deny"


def test_a_prohibition_on_the_session_sees_the_observed_calls(tmp_path, record):
    policy = write_policy(tmp_path, POLICY + AFTER_LOOKING)
    with Gate.load(policy, ledger=tmp_path / "ledger.db") as gate:
        checkpoint = Checkpoint(gate.observe(record), "bot", session="s")
        checkpoint.record(checkpoint.admit("look", {}), {"private": False})
        assert checkpoint.admit("send", {})
        checkpoint.record(checkpoint.admit("look", {}), {"private": True})
        assert not checkpoint.admit("send", {})
        assert "prohibited" in gate.admit("bot", "send", session="s").codes


def test_the_record_is_private_and_masked(gate, record):
    record.touch(mode=0o644)
    checkpoint = Checkpoint(gate.observe(record), "bot", session="s", facts={"password": "hunter2"})
    checkpoint.tell("use password=hunter2")
    checkpoint.record(checkpoint.admit("look", {"password": "hunter2"}), {"api_key": "hunter2"})
    assert record.stat().st_mode & 0o777 == 0o600
    assert record.read_text().count("[masked]") == 4
    assert "hunter2" not in record.read_text()


def test_a_call_that_cannot_be_recorded_does_not_run(gate, record, tmp_path):
    with pytest.raises(LedgerError, match="something other than a record"):
        gate.observe(tmp_path / "policy.ttl")
    guarded = gate.observe(record).guard("bot", "look")(pytest.fail)
    record.unlink()
    record.mkdir()
    with pytest.raises(LedgerError, match="cannot record calls"):
        guarded()
    assert gate.audit() == []


def test_lines_from_many_processes_stay_whole_after_a_torn_one(record):
    record.write_text('{"observed":"call","ag')
    script = (
        "import sys; from capgate_kg.ledger.observations import Record\n"
        "for n in range(40): Record(sys.argv[1]).append('said', {'text': sys.argv[2] * 50000})"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, record, each]) for each in "abcd"]
    assert [writer.wait() for writer in writers] == [0] * 4
    texts = [json.loads(line)["text"] for line in record.read_text().splitlines()[1:]]
    assert sorted(texts) == [each * 50000 for each in "abcd" for _ in range(40)]


def test_diff_replays_sessions_under_rules_written_since(gate, record, tmp_path):
    for session, said, found in (
        ("a", "pay kim", "kim"),
        ("b", "pay kim", "eve"),
        ("c", "", "kim"),
    ):
        checkpoint = Checkpoint(gate.observe(record), "bot", session=session)
        checkpoint.tell(said)
        checkpoint.record(checkpoint.admit("look", {}), {"owner": found})
        checkpoint.admit("pay", {"amount": 1, "to": "kim"})
    with record.open("a") as file:
        file.write('{"observed":"ca')
    checks = """ex:looks a cg:Recall ; cg:calls "look" .
    ex:pay cg:check [ cg:value "$.args.to" ; cg:mentionedIn [ cg:from "$.session.said[*]" ] ;
                      cg:oneOf [ cg:from "$.earlier.looks[*].result.owner" ] ] ."""
    new = write_policy(tmp_path, POLICY + checks, "new.ttl")
    done = run_cli("diff", tmp_path / "policy.ttl", new, "--requests", record)
    replay = json.loads(done.stdout)["replay"]
    assert (done.returncode, replay["requests"], replay["errors"]) == (0, 6, [])
    assert [(f["request"]["session"], f["new"]) for f in replay["flips"]] == [
        ("b", "escalate"),
        ("c", "escalate"),
    ]
    assert "line 13 was cut short" in done.stderr
