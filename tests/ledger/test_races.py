"""Real processes, threads and forks on one ledger."""

import json
import os
import random
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.ledger.support import approved, edited, spent
from tests.support import COMMAND

PAY = '{"agent": "bot", "capability": "pay", "amount": 10}\n'


def batch(location, tmp_path, source="-"):
    command = [*COMMAND, "admit", "-p", tmp_path / "policy.ttl", "--ledger", location]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, "--batch", source], **pipes)


def race(location, tmp_path, lines):
    """The answers of 8 processes, which get their lines once all are running."""
    with ExitStack() as stack:
        racers = [stack.enter_context(batch(location, tmp_path)) for _ in range(8)]
        for racer in racers:
            print("not a request", file=racer.stdin, flush=True)
        for racer in racers:
            assert "error" in racer.stdout.readline()
        for racer in racers:
            racer.stdin.write(lines)
            racer.stdin.close()
        return [json.loads(line) for racer in racers for line in racer.stdout]


def test_400_calls_of_10_fit_exactly_100_in_1000(gate_at, location, tmp_path):
    gate = gate_at(location)  # The racers also race to create the ledger.
    answers = race(location, tmp_path, PAY * 50)
    verdicts = [answer.get("decision", answer) for answer in answers]
    assert (verdicts.count("allow"), verdicts.count("escalate")) == (100, 300)
    assert spent(gate) == {("Daily", "bot"): "1000"}
    assert len(gate.requests()) == 1
    result = gate.audit_verify()
    assert (result["ok"], result["entries"]) == (True, 400)


def test_one_approval_is_used_once(gate_at, location, tmp_path):
    gate = gate_at(location)
    approved(gate)
    line = '{"agent": "bot", "capability": "refund", "args": {"amount": 600}}\n'
    statuses = sorted(answer["status"] for answer in race(location, tmp_path, line))
    assert statuses == ["approved", *["held"] * 7]
    assert spent(gate) == {("Daily", "bot"): "600", ("Leads", "lead"): "600"}


def test_no_printed_allow_is_lost_to_a_kill(gate_at, location, tmp_path):
    gate = gate_at(location, edited("cg:limit 1000", "cg:limit 1000000000"))
    (tmp_path / "calls.jsonl").write_text(PAY * 20_000)
    chance, printed = random.Random(9), set()
    for _ in range(8):
        with batch(location, tmp_path, tmp_path / "calls.jsonl") as process:
            first = process.stdout.readline()
            time.sleep(chance.random() / 10)
            process.kill()
            answers = [json.loads(line) for line in (first, *process.stdout) if line.endswith("\n")]
        assert answers[0]["decision"] == "allow"
        printed.update(answer["id"] for answer in answers)
    assert gate.admit("bot", "pay", 10)  # Which waits for a commit that was under way.
    logged = {entry["id"] for entry in gate.audit(limit=10**6, decision="allow")}
    assert printed < logged
    assert spent(gate) == {("Daily", "bot"): str(10 * len(logged))}
    assert gate.audit_verify()["ok"]


def test_threads_share_a_gate(gate_at, location):
    gate = gate_at(location)

    def ask_then_pay(_):
        gate.authorize("bot", "pay", 25)
        return bool(gate.admit("bot", "pay", 25))

    with ThreadPoolExecutor(8) as pool:
        assert sum(pool.map(ask_then_pay, range(80))) == 40


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_children_get_connections_of_their_own(gate_at, location):
    gate = gate_at(location)
    assert gate.admit("bot", "pay", 100)
    assert gate.authorize("bot", "pay", 1)
    children = []
    for _ in range(3):
        if (child := os.fork()) == 0:
            allowed = 99
            try:
                allowed = sum(bool(gate.admit("bot", "pay", 50)) for _ in range(10))
            finally:
                os._exit(allowed)
        children.append(child)
    gate.close()
    assert sum(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) for child in children) == 18
    assert spent(gate) == {("Daily", "bot"): "1000"}
    assert gate.audit_verify()["entries"] == 31
