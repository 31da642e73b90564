"""A gate can be shared between threads, shares nothing with another, and stays off the network."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

from capgate_kg.decision.request import Request
from capgate_kg.graph import authority
from tests.differential.books import ListBooks
from tests.differential.compare import load, policy_of
from tests.differential.generate import random_request
from tests.support import write_policy

THREADS = 8
REFUNDS = """
ex:bot a cg:Agent ; cg:hasCapability ex:refund .
ex:refund a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit {} .
"""


def answer(gate, request):
    decision = gate.decide(Request(**request), ListBooks())
    return decision.to_dict(), gate.approvers(decision, ListBooks()), gate.granted_through(decision)


def test_threads_racing_on_a_cold_gate_get_the_answers_of_one_alone(tmp_path, monkeypatch):
    policy, rng = policy_of(4), random.Random(4)
    requests = [random_request(rng, policy) for _ in range(80)]
    alone, shared = load(policy, tmp_path), load(policy, tmp_path)
    expected = [answer(alone, request) for request in requests]
    assert {report["decision"] for report, _, _ in expected} == {"allow", "escalate", "deny"}
    start = Barrier(THREADS)

    def work(_):
        start.wait()
        return [answer(shared, request) for request in requests]

    # Tiny memos are emptied under the other threads' feet.
    monkeypatch.setattr(authority, "MEMO_SIZE", 2)
    monkeypatch.setattr(authority, "SMALL_MEMO_SIZE", 2)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(THREADS) as pool:
            assert list(pool.map(work, range(THREADS))) == [expected] * THREADS
    finally:
        sys.setswitchinterval(interval)


def test_two_policies_with_the_same_names_share_no_answers(gate_for):
    generous, strict = gate_for(REFUNDS.format(500)), gate_for(REFUNDS.format(5))
    verdicts = [gate.authorize("bot", "refund", 50).verdict for gate in (generous, strict) * 2]
    assert verdicts == ["allow", "escalate"] * 2


# The hook stops any socket that Python would open or name that it would look up.
OFFLINE = """
import sys

attempts = []

def refuse(event, _):
    if event.startswith(("socket.", "urllib.", "http.")):
        attempts.append(event)
        raise OSError(event)

sys.addaudithook(refuse)
from capgate_kg import Gate

gate = Gate.load(sys.argv[1])
print(gate.report(gate.authorize("bot", "fetch", args={"url": "http://localhost/"}))["decision"])
print(attempts)
"""


def test_loading_and_deciding_make_no_network_call(tmp_path):
    path = write_policy(
        tmp_path,
        """
        ex:policy <http://www.w3.org/2002/07/owl#imports> <http://www.w3.org/ns/prov-o#> .
        ex:bot a cg:Agent ; cg:hasCapability ex:fetch .
        ex:fetch a cg:Capability ; cg:authorizationLevel cg:Public ;
            cg:check [ cg:value "$.args.url" ; cg:host "localhost" ] .
        """,
    )
    run = subprocess.run([sys.executable, "-c", OFFLINE, path], capture_output=True, text=True)
    assert run.stdout.splitlines() == ["allow", "[]"], run.stderr
