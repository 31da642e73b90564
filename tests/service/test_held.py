"""Held calls over HTTP."""

from capgate_kg import Gate
from tests.service.support import edit, hold, refund, refused


def test_the_list_is_paged_and_a_remote_gate_turns_the_pages(service, agent, lead, monkeypatch):
    held = [hold(agent, amount) for amount in (601, 2502, 603)]
    first = lead.get("/v1/requests", params={"limit": 2}).json()
    rest = lead.get("/v1/requests", params={"after": first["next"]}).json()
    assert [each["id"] for each in first["requests"] + rest["requests"]] == held
    assert (rest["next"], rest["total"], rest["version"]) == (None, 3, first["version"])
    assert refused(lead.get("/v1/requests", params={"after": "x"}))[0] == 400
    monkeypatch.setattr("capgate_kg.admission.inbox.PAGE_BYTES", 1)
    with Gate.connect(service.url, service.token("finance-lead")) as gate:
        assert [each["id"] for each in gate.requests()] == held
        assert [each["id"] for each in gate.requests("team-lead", limit=2)] == held[::2]


def test_an_approver_states_the_amount(service, agent, lead):
    id = hold(agent, "$1,200.00", target="prod")
    shown = lead.get(f"/v1/requests/{id}").json()
    assert (shown["target"], shown["must_state"][0]["name"]) == ("prod", "amount")
    assert lead.post(f"/v1/requests/{id}/approve").status_code == 403
    assert lead.post(f"/v1/requests/{id}/approve", json={"amount": True}).status_code == 400
    with Gate.connect(service.url, service.token("finance-lead")) as gate:
        gate.approve(id, amount="1200.50")
        agent.post("/v1/admit", json=refund("$1,200.00", target="prod"))
        assert gate.budgets()[0]["spent"] == "1200.5"


def test_an_agent_reads_no_fact_in_its_held_call(service, policy, agent, host, lead):
    check = 'cg:check [ cg:value "$.facts.otp" ; cg:oneOf "x" ] ; cg:amountFrom "$.facts.due" ;'
    old = 'cg:amountFrom "$.args.amount" ;\n    cg:limit 500'
    edit(service, policy, old, f"{check} cg:limit 500")
    id = hold(host, 5, facts={"otp": "vzqrst", "due": 98765.25})
    for path in ("/v1/requests", f"/v1/requests/{id}"):
        for fact in ("vzqrst", "98765.25"):
            assert (fact in agent.get(path).text, fact in lead.get(path).text) == (False, True)
