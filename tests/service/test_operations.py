import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from decimal import Decimal

import pytest
from prometheus_client.parser import text_string_to_metric_families

from capgate_kg import Gate
from capgate_kg.admission.views import LiveCall
from capgate_kg.ledger import Ledger, tokens
from capgate_kg.service import lanes
from tests.service.support import hold, refund, refused
from tests.support import DATA, run_cli, write_policy
from tests.support.postgres import Postgres, programs
from tests.support.service import reload, running, serving
from tests.support.stores import oxigraph

PAYING = """
ex:bot a cg:Agent ; cg:hasCapability ex:pay .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit {} .
ex:No-Seven a cg:Prohibition ; cg:forbids "pay" ; cg:when [ cg:value "$.args.n" ; cg:oneOf 7 ] .
"""


def test_two_replicas_on_one_postgresql_act_as_one_gate():
    if programs() is None:
        pytest.skip("PostgreSQL is not installed")
    with Postgres() as postgres:
        policy, ledger = DATA / "refunds", postgres.new_schema()
        with serving(policy, ledger) as one, serving(policy, ledger) as two:
            token = one.token("refund-agent")
            agents = [one.client(token=token), two.client(token=token)]

            def admit(number):
                return agents[number % 2].post("/v1/admit", json=refund(30)).json()

            with ThreadPoolExecutor(16) as pool:
                answers = list(pool.map(admit, range(120)))
                assert sum(answer["decision"] == "allow" for answer in answers) == 33
                meter = agents[1].get("/v1/budgets").json()["budgets"][0]
                assert Decimal(meter["spent"]) == 990

                (held,) = {answer["id"] for answer in answers if answer["status"] == "held"}
                waiting = pool.submit(agents[0].get, f"/v1/requests/{held}?wait=50")
                two.client("finance-lead").post(f"/v1/requests/{held}/approve")
                assert waiting.result(30).json()["status"] == "approved"
                assert [a["status"] for a in pool.map(admit, range(16))].count("approved") == 1

            postgres.stop()
            failed = agents[0].post("/v1/admit", json=refund(1))
            assert refused(failed) == (503, "ledger")
            assert agents[0].get("/readyz").status_code == 503
            assert agents[0].get("/healthz").status_code == 200
            postgres.start()
            assert agents[0].get("/readyz").status_code == 200

            tokens.end(one.ledger, token)
            assert [each.post("/v1/admit", json=refund(1)).status_code for each in agents] == [
                401
            ] * 2
        assert postgres.password not in "".join(one.log)


def test_a_hundred_reloads_under_load_fail_no_request_and_mix_no_policies(tmp_path):
    path = write_policy(tmp_path, PAYING.format(0))
    with running(path, tmp_path / "ledger.db") as service:
        limits, answers, done = {service.live.current.policy.digest: 0}, [], threading.Event()
        client = service.client("bot")

        def ask(route):
            while not done.wait(0.005):
                n = 6 + len(answers) % 2
                call = {"capability": "pay", "amount": 500, "args": {"n": n}}
                answers.append((n, client.post(route, json=call)))

        with ThreadPoolExecutor() as pool:
            askers = [pool.submit(ask, f"/v1/{route}") for route in ("authorize", "admit")]
            try:
                for number in range(1, 101):
                    limit = number % 2 * 1000 + 1
                    # A valid start of the file, which lacks the prohibition, is seen once.
                    write_policy(tmp_path, PAYING.format(limit).partition("ex:No-Seven")[0])
                    assert not service.live.poll()
                    write_policy(tmp_path, PAYING.format(limit))
                    assert reload(service)
                    limits[service.live.current.policy.digest] = limit
                    asked = len(answers)
                    while len(answers) < asked + 2 and not any(each.done() for each in askers):
                        time.sleep(0.001)
            finally:
                done.set()
        assert [each.result() for each in askers] == [None, None]
    seen = set()
    for n, response in answers:
        answer = response.raise_for_status().json()
        within = "allow" if limits[answer["policy"]] >= 500 else "escalate"
        assert answer["decision"] == ("deny" if n == 7 else within)
        seen.add(answer["decision"])
    assert seen == {"allow", "escalate", "deny"}


def test_a_push_to_a_store_is_taken_up(tmp_path):
    with oxigraph() as store:
        Gate.load(write_policy(tmp_path, PAYING.format(1))).push(store.url)
        with running(store.url, tmp_path / "ledger.db", watch=True) as service:
            client = service.client("bot")
            call = {"capability": "pay", "amount": 5, "args": {"n": 1}}
            assert client.post("/v1/authorize", json=call).json()["decision"] == "escalate"
            Gate.load(write_policy(tmp_path, PAYING.format(9))).push(store.url)
            deadline = time.monotonic() + 60
            while client.post("/v1/authorize", json=call).json()["decision"] != "allow":
                assert time.monotonic() < deadline
                time.sleep(0.1)


def test_a_failed_reload_shows_and_the_last_policy_serves(service, policy, agent, lead):
    before = service.client().get("/readyz").json()
    policy.write_text(policy.read_text().replace("cg:limit 500", "cg:limmit 500"))
    assert not reload(service)
    after = service.client().get("/readyz")
    assert (after.status_code, after.json()) == (200, {**before, "reload": "failed"})
    assert "limmit" in lead.get("/v1/me").json()["reload_error"]
    assert agent.get("/v1/me").json()["reload_error"] is None
    assert "capgate_policy_stale 1.0" in lead.get("/metrics").text
    assert agent.post("/v1/authorize", json=refund(600)).json()["decision"] == "escalate"


def test_a_locked_ledger_admits_nothing_and_stalls_no_question(policy, tmp_path, monkeypatch):
    monkeypatch.setattr(lanes, "MAX_QUEUE_SECONDS", 1)
    path = tmp_path / "ledger.db"
    with running(policy, Ledger(path, timeout=2)) as service, ThreadPoolExecutor(20) as pool:
        agent = service.client("refund-agent")
        with closing(sqlite3.connect(path)) as other:
            other.execute("BEGIN IMMEDIATE")
            admits = [pool.submit(agent.post, "/v1/admit", json=refund(1)) for _ in range(20)]
            assert agent.post("/v1/authorize", json=refund(1)).json()["decision"] == "allow"
            assert not all(admit.done() for admit in admits)
            answers = [admit.result() for admit in admits]
        assert set(map(refused, answers)) == {(503, "ledger"), (503, "busy")}
        assert not any(str(tmp_path) in answer.text for answer in answers)
        assert agent.get("/v1/budgets").json()["budgets"][0]["spent"] == "0"


def test_a_long_listing_keeps_no_verdict_from_the_ledger(service, agent, monkeypatch):
    hold(agent)
    reading, done, view = threading.Event(), threading.Event(), LiveCall.fields

    def slowly(*arguments):
        reading.set()
        done.wait(60)
        return view(*arguments)

    monkeypatch.setattr(LiveCall, "fields", slowly)
    with ThreadPoolExecutor() as pool:
        listing = pool.submit(agent.get, "/v1/requests")
        assert reading.wait(60)
        answer = service.client("chat-agent").post("/v1/authorize", json=refund(1, "chat-agent"))
        done.set()
    assert (answer.json().get("decision"), listing.result().status_code) == ("allow", 200)


def test_metrics_count_verdicts_under_labels_that_no_caller_chose(agent, host):
    for number in range(3):
        agent.get(f"/v1/requests/chosen{number}")
        agent.request("PATCH", f"/chosen{number}")
        agent.post("/v1/authorize", json={"capability": f"chosen{number}"})
    text = host.get("/metrics").text
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert "chosen" not in text
    assert samples["capgate_decisions_total", "authorize", "deny"] == 3
    assert samples["capgate_http_request_duration_seconds_count", "/v1/requests/{id}", "404"] == 3
    assert samples["capgate_http_request_duration_seconds_count", "/v1/authorize", "200"] == 3


def test_a_declined_upgrade_is_answered_and_not_logged(agent, caplog):
    offer = {"Connection": "Upgrade", "Upgrade": "h2c"}
    assert agent.post("/v1/authorize", json=refund(1), headers=offer).json()["decision"] == "allow"
    assert [r.message for r in caplog.records if r.levelname != "INFO"] == []


def test_a_stop_answers_the_long_polls_and_exits_0(policy, tmp_path):
    with serving(policy, tmp_path / "ledger.db") as service, ThreadPoolExecutor() as pool:
        assert service.url.startswith("http://127.0.0.1:")
        agent = service.client("refund-agent")
        path = f"/v1/requests/{hold(agent)}"
        waiting = pool.submit(agent.get, f"{path}?wait=50")
        agent.get(f"{path}?wait=0.5")
        taken = run_cli("serve", "-p", policy, "--port", service.url.rpartition(":")[2])
        assert (taken.returncode, "address already in use" in taken.stderr) == (1, True)
        service.process.terminate()
        assert waiting.result(15).json()["status"] == "held"
        assert service.process.wait(30) == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--host", ""), "--host is empty"),
        (("--allow-host", "https://gate.example.com"), "is not a host name"),
        (("--tls-cert", "absent.pem"), "cannot be used"),
    ],
)
def test_bad_options_are_named(policy, options, words):
    done = run_cli("serve", "-p", policy, "--port", 0, *options)
    assert done.returncode and words in done.stderr
