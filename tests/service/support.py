from tests.support.service import reload


def refund(amount, agent="refund-agent", **more):
    return {"agent": agent, "capability": "refund", "args": {"amount": amount}, **more}


def hold(client, amount=600, **more):
    """The id of a newly held refund."""
    admission = client.post("/v1/admit", json=refund(amount, **more)).json()
    assert admission["status"] == "held"
    return admission["id"]


def refused(response):
    return response.status_code, response.json()["code"]


def edit(service, policy, old, new):
    text = policy.read_text()
    assert old in text
    policy.write_text(text.replace(old, new))
    assert reload(service)
