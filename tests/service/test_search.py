"""Searching the held calls."""

from tests.service.support import hold, refused


def test_calls_are_found_by_any_value_name_or_id(service, host, lead, agent, monkeypatch):
    monkeypatch.setattr("capgate_kg.admission.search._BYTES_AT_ONCE", 600)
    nested = {"amount": 700.25, "to": [{"name": 'Zoë "Z" Straße'}], "password": "hunter2"}
    ids = [
        hold(host, args={"amount": 600, "order": "A-1042"}),
        hold(host, args=nested, facts={"tier": "gold"}),
        hold(host, 2500, agent="chat-agent", acting_for="team-lead", target="50%_off"),
    ]
    for query, expected in [
        ({"q": "a-104"}, [0]),
        ({"q": 'ZOË "z" strasse'}, [1]),
        ({"q": "700.25 gold"}, [1]),
        ({"q": "A-1042 gold"}, []),
        ({"q": "hunter2"}, []),
        ({"q": "order"}, []),
        ({"q": "%"}, [2]),
        ({"q": "chat-agent team-lead"}, [2]),
        ({"q": f" {ids[1]} "}, [1]),
        ({"q": "refund", "agent": "refund-agent"}, [0, 1]),
        ({"capability": "refund"}, [0, 1, 2]),
        ({"capability": "send_voucher"}, []),
    ]:
        page = lead.get("/v1/requests", params=query).json()
        assert [each["id"] for each in page["requests"]] == [ids[at] for at in expected], query
        assert page["total"] == len(expected)
    first = lead.get("/v1/requests?q=refund-agent&limit=1").json()
    rest = lead.get(f"/v1/requests?q=refund-agent&after={first['next']}").json()
    assert ([each["id"] for each in rest["requests"]], rest["next"]) == ([ids[1]], None)
    assert first["version"] == lead.get("/v1/requests").json()["version"]
    assert refused(agent.get("/v1/requests?q=gold")) == (403, "forbidden")
