"""An endpoint that is down, slow or wrong."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from capgate_kg import Gate, RemoteError
from capgate_kg.gate.loosening import stricter_of
from capgate_kg.ledger import Ledger
from tests.support import write_policy
from tests.support.company import POLICY, restart
from tests.support.service import running
from tests.support.stores import free_port


def without_a_row(answer):
    result = json.loads(answer)
    rows = result["results"]["bindings"]
    rows[:] = [row for row in rows if "checkout" not in str(row.get("s"))]
    return json.dumps(result).encode()


FAULTS = {
    "error": lambda call, answer: call.answer(500, b"no"),
    "missing": lambda call, answer: call.answer(404),
    "empty": lambda call, answer: call.answer(200, b'{"results": {"bindings": []}}'),
    "page": lambda call, answer: call.answer(200, b"<html>Sign in</html>"),
    "half": lambda call, answer: call.answer(200, answer[:-20]),
    "row lost": lambda call, answer: call.answer(200, without_a_row(answer)),
    "row cap": lambda call, answer: call.answer(200, answer, X_SPARQL_MaxRows=10),
    "anytime": lambda call, answer: call.answer(200, answer, X_SQL_State="S1TAT"),
    "slow": lambda call, answer: threading.Event().wait(3),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_an_error_and_no_verdict(scripted, fault, monkeypatch):
    monkeypatch.setenv("CAPGATE_STORE_TIMEOUT", "2" if fault == "slow" else "30")
    gate = Gate.load(POLICY, data=scripted.url)
    scripted.fault = FAULTS[fault]
    with pytest.raises(RemoteError):
        restart(gate.admit, "fx")
    assert gate.audit() == []
    scripted.fault = lambda call, answer: False
    assert restart(gate.admit, "fx").verdict == "escalate"


def test_no_credential_is_printed(scripted, monkeypatch):
    monkeypatch.setenv("CAPGATE_STORE_TOKEN", "hunter2")
    scripted.fault = lambda call, answer: call.answer(400, f"{call.headers} {call.path}".encode())
    down = f"127.0.0.1:{free_port()}/query"
    for url in (
        f"{scripted.url}?key=hunter3",
        f"http://me:hunter4@{down}",
        f"http://{down}?k=hunter5",
    ):
        with pytest.raises(RemoteError) as raised:
            Gate.load(POLICY, data=url)
        assert "hunter" not in str(raised.value)


@pytest.mark.parametrize("an_edit_waits", [False, True])
def test_the_store_is_never_asked_while_the_ledger_is_in_use(scripted, tmp_path, an_edit_waits):
    gate = Gate.load(POLICY, data=scripted.url, ledger=Ledger(tmp_path / "ledger.db", timeout=2))
    if an_edit_waits:
        gate = stricter_of(gate, Gate(gate.policy, gate.ledger))
    gate.ledger.check()

    def use_the_ledger(call, answer):  # A failure here fails the question.
        gate.ledger.check()
        gate.audit()

    scripted.fault = use_the_ledger
    step = {"agent": "ops-bot", "capability": "restart", "args": {"service": "index"}}
    held = gate.admit(**step)
    assert [each["id"] for each in gate.requests("sam")] == [held.id]
    assert gate.request(held.id)["approvers"][0]["name"] == "sam"
    gate.approve(held.id, "sam")
    assert gate.plan([step])["decision"] == "allow"
    assert gate.admit(**step)


def test_a_slow_store_holds_up_no_other_request(scripted, tmp_path):
    policy = write_policy(
        tmp_path,
        """@prefix co: <https://example.org/company#> .
        ex:bot a cg:Agent ; cg:hasCapability ex:ping, ex:page .
        ex:ping a cg:Capability ; cg:authorizationLevel cg:Public .
        ex:page a cg:Capability ; cg:authorizationLevel cg:Public ;
            cg:check [ cg:about co:fx ; cg:value co:tier ; cg:atLeast 2 ] .""",
    )
    arrived, go_on = threading.Semaphore(0), threading.Event()
    with running(policy, tmp_path / "ledger.db", data=[scripted.url]) as service:
        client = service.client("bot")

        def ask(route, name):
            return client.post(f"/v1/{route}", json={"capability": name}).json()["decision"]

        scripted.fault = lambda call, answer: arrived.release() or not go_on.wait(60)
        with ThreadPoolExecutor(20) as pool:
            slow = [pool.submit(ask, route, "page") for route in ("admit", "authorize") * 10]
            try:
                assert all(arrived.acquire(timeout=30) for _ in slow)
                assert [ask("admit", "ping"), ask("authorize", "ping")] == ["allow"] * 2
            finally:
                go_on.set()
        assert {each.result() for each in slow} == {"allow"}
