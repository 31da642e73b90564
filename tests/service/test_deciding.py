import threading

import pytest

from capgate_kg import Gate
from capgate_kg.service.routes.deciding import MAX_QUICK_BYTES
from capgate_kg.syntax import json_text
from tests.support import CASE_FILES, DATA, read_lines, request_of, write_policy
from tests.support.service import running

EXAMPLES = sorted(path.parent.name for path in CASE_FILES)
POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:pay .
ex:lead a cg:Human ; cg:hasCapability ex:Any-Pay .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 5 {bot} .
ex:Any-Pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "pay" {lead} .
ex:other a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Calls .
ex:Calls a cg:Budget ; cg:maxCalls 9 .
"""
SLOW = {
    "nothing": "",
    "a full budget": "; cg:budget ex:Full . ex:Full a cg:Budget ; cg:limit 1",
    "disk": '; cg:check [ cg:anyOf [ cg:value "$.args.path" ; cg:under "/srv" ] ]',
    "many": "".join(f". ex:h{n} a cg:Human ; cg:hasCapability ex:Any-Pay " for n in range(20)),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_loop_a_thread_and_the_local_gate_give_one_answer(name, tmp_path):
    with running(DATA / name, tmp_path / "ledger.db") as service:
        host, gate = service.client(host="cases"), service.live.current
        for case in read_lines(DATA / name / "cases.jsonl"):
            request = request_of(case)
            text = json_text.dumps(request)
            for body in (text.ljust(MAX_QUICK_BYTES + 1), text):  # The first takes a thread.
                answer = host.post("/v1/authorize", content=body).json()
                assert answer == gate.report(gate.authorize(**request))


@pytest.mark.parametrize("whose", ["bot", "lead"])
@pytest.mark.parametrize("slow", SLOW)
def test_what_can_take_long_is_answered_in_a_thread(slow, whose, tmp_path, monkeypatch):
    threads, report = [], Gate.report

    def noting(*arguments):
        answer = report(*arguments)
        threads.append(threading.current_thread().name)
        return answer

    monkeypatch.setattr(Gate, "report", noting)
    policy = write_policy(tmp_path, POLICY.format(**{"bot": "", "lead": "", whose: SLOW[slow]}))
    with running(policy, tmp_path / "ledger.db") as service:
        question = {"capability": "pay", "amount": 6, "args": {"path": "/srv/a"}}
        answer = service.client("bot").post("/v1/authorize", json=question).json()
    assert answer["decision"] == "escalate"
    assert [name.startswith("capgate-decisions") for name in threads] == [slow != "nothing"]
