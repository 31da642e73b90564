"""Several processes on one session, and processes that are killed."""

import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from tests.sessions.support import NO_LEAK, PLAIN, SHOP, look_up, taint
from tests.support import ROOT

START = """
import sys
from capgate_kg import Gate
gate = Gate.load(sys.argv[1], ledger=sys.argv[2])
def admit(name, **args): return gate.admit("clerk", name, args=args, session="s")
"""


@pytest.fixture
def child(tmp_path, location):
    @contextmanager
    def child(code):
        command = [sys.executable, "-uc", START + code, tmp_path / "policy.ttl", location]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, cwd=ROOT, text=True, **pipes) as process:
            try:
                yield process
            finally:
                process.kill()

    return child


def test_racing_refunds_add_up_to_what_was_paid(gate_at, location, child):
    look_up(gate_at(location, SHOP), paid=10)
    refund = 'bool(admit("refund", order="A-1", amount=1))'
    code = f"print(); input(); print(sum({refund} for _ in range(9)))"
    with ExitStack() as stack:
        racers = [stack.enter_context(child(code)) for _ in range(3)]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            print(file=racer.stdin, flush=True)
        assert sum(int(racer.stdout.readline()) for racer in racers) == 10


def test_no_send_is_allowed_after_another_process_has_tainted_the_session(gate_at, location, child):
    gate = gate_at(location, PLAIN + NO_LEAK)
    with child('print(bool(admit("send")))\nwhile admit("send"): pass\nprint("held")') as sender:
        assert sender.stdout.readline() == "True\n"
        taint(gate)
        assert sender.stdout.readline() == "held\n"
    (read,) = gate.audit(capability="get_customers")
    assert gate.audit(capability="send", decision="allow", after=read["seq"]) == []


def test_a_killed_process_leaves_every_allowed_call_in_the_session(gate_at, location, child):
    gate = gate_at(location, SHOP)
    code = (
        'while True: ran = admit("get_order", id="A-1"); print(); gate.record(ran.id, {"paid": 1})'
    )
    for calls in (1, 7):
        with child(code) as process:
            for _ in range(calls):
                assert process.stdout.readline()
    logged = [entry["seq"] for entry in gate.audit(limit=1000)]
    assert logged[::-1] == [each["entry"] for each in gate.session("s", 1000)["earlier"]]
    assert gate.audit_verify()["ok"]
