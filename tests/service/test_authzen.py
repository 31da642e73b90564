import json

import pytest

from tests.service.support import refused
from tests.support import DATA, outside_data
from tests.support.service import running


def asking(amount, **parts):
    return {
        "subject": {"type": "agent", "id": "refund-agent"},
        "action": {"name": "refund", "properties": {"amount": amount}},
        "resource": {"type": "order", "id": "A-17"},
        **parts,
    }


def test_the_interop_decisions(tmp_path):
    suite = json.loads(outside_data("workloads/authzen-decisions.json").read_text())
    with running(DATA / "todo", tmp_path / "ledger.db") as service:
        host = service.client(host="todo")
        singles = [
            host.post("/access/v1/evaluation", json=case["request"]).json()["decision"]
            is case["expected"]
            for case in suite["evaluation"]
        ]
        batches = [
            [{"decision": each["decision"]} for each in answer.json()["evaluations"]]
            == case["expected"]
            for case in suite["evaluations"]
            for answer in [host.post("/access/v1/evaluations", json=case["request"])]
        ]
    assert (singles, batches) == ([True] * 40, [True] * 3)


def test_escalate_is_false_with_findings_and_approvers_and_nothing_is_written(host):
    request = asking(600, unheard_of=1)
    response = host.post("/access/v1/evaluation", json=request, headers={"X-Request-ID": "r-1"})
    context = response.json()["context"]
    assert (response.json()["decision"], context["verdict"]) == (False, "escalate")
    assert [finding["code"] for finding in context["findings"]] == ["over-limit"]
    assert [human["name"] for human in context["approvers"]] == ["team-lead", "finance-lead"]
    assert response.headers["X-Request-ID"] == "r-1"
    assert host.get("/v1/audit").json()["entries"] == []


def test_a_malformed_evaluation_is_400(host):
    for parts in (
        {"subject": {"id": "refund-agent"}},
        {"subject": "refund-agent"},
        {"action": {"name": 1}},
        {"action": {"name": "refund", "properties": []}},
        {"resource": {"type": "order"}},
        {"resource": None},
        {"context": 1},
    ):
        response = host.post("/access/v1/evaluation", json=asking(1, **parts))
        assert refused(response) == (400, "bad-request")
    assert host.post("/access/v1/evaluation", content=json.dumps(asking(1))).status_code == 400


@pytest.mark.parametrize(
    ("semantic", "expected"),
    [
        ("execute_all", [True, False, False, True]),
        ("deny_on_first_deny", [True, False]),
        ("permit_on_first_permit", [True]),
    ],
)
def test_batches(host, semantic, expected):
    items = [{}, {"action": asking(600)["action"]}, {"resource": {}}, {}]
    request = asking(1, evaluations=items, options={"evaluations_semantic": semantic})
    answers = host.post("/access/v1/evaluations", json=request).json()["evaluations"]
    assert [answer["decision"] for answer in answers] == expected
    assert ["error" in answer["context"] for answer in answers].count(True) == len(answers) // 4


def test_the_size_of_a_batch(host):
    def post(**parts):
        return host.post("/access/v1/evaluations", json=asking(1, **parts))

    assert post(evaluations=[]).json()["decision"] is True
    assert refused(post(evaluations=[{}] * 1001)) == (413, "too-large")
    assert refused(post(evaluations=[{}] * 1000, context={"a": "x" * 20_000})) == (413, "too-large")


def test_searches_agree_with_evaluation_and_are_paged(host):
    def subjects(kind, amount, **page):
        request = asking(amount, subject={"type": kind}, page=page)
        answer = host.post("/access/v1/search/subject", json=request).json()
        return [each["id"] for each in answer["results"]], answer["page"]["next_token"]

    assert subjects("agent", 1) == (["chat-agent", "refund-agent"], "")
    assert subjects("agent", 600) == ([], "")
    assert subjects("user", 2500) == (["finance-lead"], "")
    first, token = subjects("user", 1, limit=1)
    assert first == ["finance-lead"]
    assert subjects("user", 1, limit=1, token=token) == (["team-lead"], "")

    for name, expected in (
        ("finance-lead", ["refund", "send_voucher"]),
        ("team-lead", []),
        ("x", []),
    ):
        request = asking(1, subject={"type": "user", "id": name})
        found = host.post("/access/v1/search/action", json=request).json()["results"]
        assert [each["name"] for each in found] == expected


@pytest.mark.parametrize(
    ("kind", "name", "known"),
    [
        ("user", "finance-lead", True),
        ("human", "finance-lead", True),
        ("agent", "finance-lead", False),
        ("service-account", "finance-lead", False),
        ("service-account", "refund-agent", False),
        ("user", "refund-agent", False),
    ],
)
def test_an_id_is_scoped_to_its_type(host, kind, name, known):
    def post(path, **more):
        request = asking(1, subject={"type": kind, "id": name}, **more)
        return host.post(f"/access/v1/{path}", json=request).raise_for_status().json()

    assert post("evaluation")["decision"] is known
    assert post("evaluations", evaluations=[{}])["evaluations"][0]["decision"] is known
    assert bool(post("search/action")["results"]) is known
    assert ({"type": kind, "id": name} in post("search/subject")["results"]) is known


def test_discovery_names_endpoints_that_answer(service, host):
    found = service.client().get("/.well-known/authzen-configuration").json()
    assert found.pop("policy_decision_point") == service.url
    assert [host.post(url, json=asking(1)).status_code for url in found.values()] == [200] * 5
