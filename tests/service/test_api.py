from concurrent.futures import ThreadPoolExecutor

import pytest

from capgate_kg.ledger import tokens
from tests.service.support import edit, hold, refund, refused
from tests.support import write_policy
from tests.support.service import running


def test_a_held_refund_is_approved_and_runs_once(service, agent, lead):
    held = hold(agent)
    able = [
        each.get("/v1/requests").json()["requests"][0]["can_approve"]
        for each in (lead, service.client("intern"), agent, service.client(host="finance-lead"))
    ]
    assert able == [True, False, False, False]
    answer = lead.post(f"/v1/requests/{held}/approve", json={"reason": "ok", "valid_for": 60.5})
    assert (answer.json()["approver"], answer.json()["reason"]) == ("finance-lead", "ok")
    assert refused(lead.post(f"/v1/requests/{held}/approve")) == (409, "already-ended")
    statuses = [agent.post("/v1/admit", json=refund(600)).json()["status"] for _ in range(2)]
    assert statuses == ["approved", "held"]


@pytest.mark.parametrize(
    "body",
    [
        '{"approver": "team-lead"}',
        '{"presumed": true}',
        '{"valid_for": true}',
        '{"valid_for": 1e999999}',
        '{"valid_for": 0}',
        '{"reason": 1}',
    ],
)
def test_an_approval_takes_nothing_but_a_reason_and_a_term(agent, lead, body):
    path = f"/v1/requests/{hold(agent)}"
    assert refused(lead.post(f"{path}/approve", content=body)) == (400, "bad-request")
    assert lead.get(path).json()["status"] == "held"


def test_numbers_are_exact_and_keys_single(agent):
    text = '{"capability": "refund", "args": {"amount": 500.00000000000000000001}}'
    assert agent.post("/v1/admit", content=text).json()["status"] == "held"
    assert "500.00000000000000000001" in agent.get("/v1/requests").text
    for bad, words in (
        ('{"capability": "refund", "args": {"amount": 900, "amount": 1}}', "appears twice"),
        ('{"capability": "refund", "amount": NaN}', "not a number"),
        ('{"capability": "refund", "ammount": 1}', "did you mean amount?"),
        ("[" * 100_000, "nested too deeply"),
        (b"\xff", "not UTF-8"),
        ("", "not valid JSON"),
    ):
        for path in ("/v1/authorize", "/v1/admit"):
            response = agent.post(path, content=bad)
            assert (response.status_code, words in response.json()["error"]) == (400, True)
    odd = b'\xef\xbb\xbf{"capability": "\\ud800\xc3\xa9"}\r\n'
    assert agent.post("/v1/admit", content=odd).json()["capability"] == "\ud800é"


def test_long_polls_hold_no_thread_and_wake_on_an_answer(service, agent, lead):
    held = hold(agent)
    with ThreadPoolExecutor(60) as pool:
        polls = [pool.submit(agent.get, f"/v1/requests/{held}?wait=50") for _ in range(60)]
        assert agent.get(f"/v1/requests/{held}?wait=0.5").json()["status"] == "held"
        assert not any(poll.done() for poll in polls)
        lead.post(f"/v1/requests/{held}/reject", json={"reason": "no"})
        assert {poll.result(30).json()["status"] for poll in polls} == {"rejected"}


def test_the_list_wakes_on_a_new_call_and_on_a_reload(service, policy, agent, lead):
    def poll(wait):
        return lead.get("/v1/requests", params={"version": version, "wait": wait}).json()

    version = lead.get("/v1/requests").json()["version"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(poll, 50)
        agent.post("/v1/admit", json=refund(1))
        assert poll(0.5)["version"] == version
        assert not waiting.done()
        held = hold(agent)
        assert [each["id"] for each in waiting.result(30)["requests"]] == [held]
        version = waiting.result()["version"]
        waiting = pool.submit(poll, 50)
        edit(service, policy, "cg:Human ; cg:grantedLevel cg:Admin", "cg:Human")
        assert waiting.result(30)["requests"][0]["can_approve"] is False


def test_a_token_revoked_during_a_long_poll_hears_nothing(service, agent, lead):
    token, version = service.token("team-lead"), lead.get("/v1/requests").json()["version"]
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(
            service.client(token=token).get, f"/v1/requests?version={version}&wait=50"
        )
        lead.get(f"/v1/requests?version={version}&wait=0.3")
        tokens.end(service.ledger, token)
        hold(agent)
        assert waiting.result(30).status_code == 401


def test_explain(lead):
    answer = lead.post("/v1/explain", json=refund(600)).json()
    assert [check["code"] for check in answer["checks"] if not check["passed"]] == ["over-limit"]
    assert answer["granted_through"] == [["refund-agent", "Desk", "refund"]]
    assert "500" in answer["remedy"]["text"]
    assert "refund-agent" in lead.post("/v1/explain", json=refund(1, "refund-agnt")).json()["hint"]


def test_the_audit_log_is_filtered_and_paged(agent, lead):
    for amount in (1, 600, 2, 3, 4):
        agent.post("/v1/admit", json=refund(amount))
    first = lead.get("/v1/audit?decision=allow&limit=2").json()
    second = lead.get(f"/v1/audit?decision=allow&limit=2&before={first['next']}").json()
    assert [entry["amount"] for entry in first["entries"] + second["entries"]] == list("4321")
    assert second["next"] is None
    for query in ("agnet=x", "agent=a&agent=b", "limit=0", "since=soon", "event=x"):
        assert refused(lead.get(f"/v1/audit?{query}")) == (400, "bad-request")


def test_the_graph_of_a_thousand_agents_comes_in_parts(tmp_path):
    turtle = "".join(
        f"ex:role{n} a cg:Role ; cg:hasCapability ex:tool{n} .\n"
        f"ex:tool{n} a cg:Capability ; cg:authorizationLevel cg:Public .\n"
        for n in range(10)
    )
    turtle += "".join(f"ex:bot{n} a cg:Agent ; cg:hasRole ex:role{n % 10} .\n" for n in range(1000))
    with running(write_policy(tmp_path, turtle), tmp_path / "ledger.db") as service:
        host = service.client(host="console")

        def names(**query):
            view = host.get("/v1/graph", params=query).json()
            ids = {node["id"] for node in view["nodes"]}
            assert all({edge["source"], edge["target"]} <= ids for edge in view["edges"])
            assert view["total"] == 1020
            return {node["name"] for node in view["nodes"]}, view["left_out"]

        shown, left_out = names(limit=50)
        assert (len(shown), left_out, {"role9", "tool9"} <= shown) == (50, 970, True)
        assert names(search=" BOT999") == ({"bot999", "role9"}, 0)
        assert names(focus="https://example.org/test#bot7") == ({"bot7", "role7", "tool7"}, 0)
        reach = {"tool3", "role3", *(f"bot{n}" for n in range(3, 1000, 10))}
        assert names(focus="https://example.org/test#tool3") == (reach, 0)
        assert "no node" in host.get("/v1/graph?focus=x").json()["error"]
