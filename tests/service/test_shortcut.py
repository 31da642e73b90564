import threading

import pytest

from capgate_kg import Gate
from capgate_kg.service import shortcut
from capgate_kg.syntax import json_text
from tests.service.support import edit
from tests.support import DATA, read_lines, request_of, write_policy
from tests.support.service import running

EXAMPLES = sorted(path.parent.name for path in DATA.glob("*/cases.jsonl"))
POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:pay .
ex:lead a cg:Human ; cg:hasCapability ex:Any-Pay .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 5 {bot} .
ex:Any-Pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "pay" {lead} .
ex:other a cg:Capability ; cg:authorizationLevel cg:Public ; cg:budget ex:Calls .
ex:Calls a cg:Budget ; cg:maxCalls 9 .
"""
SLOW = {
    "ledger": "; cg:budget ex:Calls",
    "disk": '; cg:check [ cg:anyOf [ cg:value "$.args.path" ; cg:under "/srv" ] ]',
    "many": "".join(f'; cg:check [ cg:value "$.args.n" ; cg:atMost {n} ]' for n in range(200)),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_loop_a_thread_and_the_local_gate_give_one_answer(name, tmp_path):
    with running(DATA / name, tmp_path / "ledger.db") as service:
        host, gate = service.client(host="cases"), service.live.current
        for case in read_lines(DATA / name / "cases.jsonl"):
            request = request_of(case)
            text = json_text.dumps(request)
            for body in (text.ljust(shortcut.MAX_BYTES + 1), text):  # The first takes a thread.
                answer = host.post("/v1/authorize", content=body).json()
                assert answer == gate.report(gate.authorize(**request))


@pytest.mark.parametrize("whose", ["bot", "lead"])
@pytest.mark.parametrize("slow", SLOW)
def test_what_can_take_long_is_never_done_on_the_loop(slow, whose, tmp_path):
    text = POLICY.format(**{"bot": "", "lead": "", whose: SLOW[slow]})
    gate = Gate.load(write_policy(tmp_path, text), ledger=tmp_path / "ledger.db")
    decision = gate.authorize("bot", "pay", 6, args={"n": 0, "path": "/srv/a"})
    shortcut.learn(gate, decision)
    assert shortcut.is_quick(gate, decision.request) is (whose == "lead")
    assert not shortcut.is_quick(gate, decision.request, with_approvers=True)


def test_the_loop_takes_over_and_follows_each_request_and_each_reload(tmp_path, monkeypatch):
    policy, in_pool, report = (
        write_policy(tmp_path, POLICY.format(bot="", lead="")),
        [],
        Gate.report,
    )

    def noting(gate, decision):
        in_pool.append(threading.current_thread().name.startswith("capgate-decisions"))
        return report(gate, decision)

    def ask(amount):
        answer = bot.post("/v1/authorize", json={"capability": "pay", "amount": amount})
        return answer.json()["decision"], in_pool[-1]

    monkeypatch.setattr(Gate, "report", noting)
    with running(policy, tmp_path / "ledger.db") as service:
        bot = service.client("bot")
        assert [ask(5), ask(5)] == [("allow", True), ("allow", False)]
        assert [ask(6), ask(6)] == [("escalate", True), ("escalate", False)]
        edit(service, policy, "cg:limit 5", "cg:limit 4")
        assert ask(5) == ("escalate", True)
