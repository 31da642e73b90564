import json

import pytest

from tests.service.support import refused
from tests.support import DATA, PREFIXES, outside_data, write_policy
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


RECORDS = """
@prefix sh: <http://www.w3.org/ns/shacl#> .
ex:The a cg:Entity ; cg:from "PLACE" ; cg:class ex:Record ; cg:key ex:id .
ex:Staff a cg:Role ; cg:hasCapability ex:view, ex:edit .
ex:ann a cg:Human ; cg:hasRole ex:Staff . ex:bob a cg:Human ; cg:hasRole ex:Staff .
ex:boss a cg:Human ; cg:hasCapability ex:View-All .
ex:View-All a cg:Capability ; cg:authorizationLevel cg:Public ; cg:covers "view" .
ex:view a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:about ex:The ; cg:is cg:Caller ;
              cg:some [ sh:alternativePath ( ex:owner ( ex:unit [ sh:inversePath ex:in ] ) ) ] ] .
ex:edit a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:when [ cg:about ex:The ; cg:value ex:owner ; cg:is cg:Caller ] .
"""
FILED = """
ex:ann ex:in ex:sales . ex:bob ex:in ex:legal .
ex:r1 a ex:Record ; ex:id 101 ; ex:owner ex:ann ; ex:unit ex:legal .
ex:r2 a ex:Record ; ex:id "102" ; ex:owner ex:bob ; ex:unit ex:legal .
ex:r3 a ex:Record ; ex:id 103 ; ex:owner ex:bob ; ex:unit ex:sales .
"""
MAY = {
    "ann": {"view": ["101", "103"], "edit": ["101"]},
    "bob": {"view": ["101", "102", "103"], "edit": ["102", "103"]},
    "boss": {"view": ["101", "102", "103"], "edit": []},
    "nobody": {"view": [], "edit": []},
}


@pytest.fixture(scope="module", params=["$.facts.resource.id", "$.args.id", "$.args.resource.id"])
def records(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")
    (folder / "policy-data.ttl").write_text(PREFIXES + FILED)
    policy = write_policy(folder, RECORDS.replace("PLACE", request.param))
    with running(policy, folder / "ledger.db") as service:
        host = service.client(host="records")

        def ask(path, who=None, action=None, id=None, kind="record", properties=None, **more):
            parts = {
                "subject": {"type": "user"} | ({"id": who} if who else {}),
                "action": {"name": action, "properties": properties},
                "resource": {"type": kind} | ({"id": id} if id else {}),
            }
            return host.post(f"/access/v1/{path}", json=parts | more)

        yield ask


def results(response, key="id"):
    return [each[key] for each in response.raise_for_status().json()["results"]]


def test_every_search_agrees_with_evaluation_given_only_ids(records):
    for who, actions in MAY.items():
        for action, ids in actions.items():
            assert results(records("search/resource", who, action)) == ids
            for id in ("101", "102", "103"):
                may = id in ids
                assert records("evaluation", who, action, id).json()["decision"] is may
                assert (who in results(records("search/subject", None, action, id))) is may
                assert (action in results(records("search/action", who, None, id), "name")) is may


def test_a_resource_is_scoped_to_its_type(records):
    assert results(records("search/resource", "ann", "edit", "x", "Record"), "type") == ["Record"]
    assert results(records("search/resource", "ann", "edit", kind="invoice")) == []
    assert results(records("search/subject", None, "edit", "101", "invoice")) == []
    assert results(records("search/action", "ann", None, "101", "invoice"), "name") == []
    assert records("evaluation", "ann", "edit", "101", "invoice").json()["decision"] is False


def test_an_argument_cannot_stand_in_for_the_resource(records):
    hers = {"id": 101, "resource": {"id": 101}}
    assert records("evaluation", "ann", "edit", "101", properties=hers).json()["decision"] is True
    answer = records("evaluation", "ann", "edit", "102", properties=hers)
    assert answer.status_code == 400 or answer.json()["decision"] is False


def test_a_page_token_serves_only_its_own_search(records):
    first = records("search/resource", "bob", "view", page={"limit": 2})
    page = {"limit": 2, "token": first.json()["page"]["next_token"]}
    second = records("search/resource", "bob", "view", page=page)
    assert (results(first), results(second)) == (["101", "102"], ["103"])
    assert second.json()["page"] == {"next_token": "", "count": 1}
    assert refused(records("search/resource", "ann", "view", page=page)) == (400, "bad-request")
