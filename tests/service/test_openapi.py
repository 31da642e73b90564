import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.service.support import hold, refund
from tests.service.test_access import TABLE

HOOKS = """\
import schemathesis
schemathesis.serializer.alias("application/sparql-query", "text/plain")
"""


@pytest.mark.parametrize(
    ("token", "paths"),
    [({"host": "fuzzer"}, "."), ({"name": "finance-lead"}, "approve|reject|admit")],
)
def test_schemathesis_finds_no_500(service, agent, tmp_path, token, paths):
    hold(agent)
    # Without this, generated long polls would each wait for up to a minute.
    (tmp_path / "schemathesis.toml").write_text('hooks = "hooks"\n[parameters]\n"query.wait" = 0\n')
    (tmp_path / "hooks.py").write_text(HOOKS)
    checks = "not_a_server_error,response_schema_conformance,status_code_conformance"
    options = f"--checks {checks} --phases examples,fuzzing --max-examples 15 --seed 1 --no-color"
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{service.url}/openapi.json"]
    command += ["-H", f"Authorization: Bearer {service.token(**token)}", *options.split()]
    command += ["--include-path-regex", paths, "--suppress-health-check", "all"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:]
    assert 'route="/v1/admit",status="400"' in service.client(host="x").get("/metrics").text


@pytest.fixture
def fits(service):
    """Checks a reply against the published document, and refuses any key that it lacks."""
    document = service.client().get("/openapi.json").json()
    for schema in document["components"]["schemas"].values():
        schema.setdefault("additionalProperties", False)

    def fits(client, method, pattern, id="", json=None):
        response = client.request(method, pattern.replace("{id}", id), json=json)
        responses = document["paths"][pattern.partition("?")[0]][method.lower()]["responses"]
        content = responses["200" if response.is_success else "4XX"]["content"]
        schema = {**content["application/json"]["schema"], "components": document["components"]}
        Draft202012Validator(schema).validate(response.json())
        return response

    return fits


@pytest.mark.parametrize("who", ["host", "agent", "lead"])
def test_real_replies_fit_the_published_schemas(request, fits, agent, host, who):
    allowed = host.post("/v1/admit", json=refund(1, target="prod")).json()["id"]
    held, client = hold(host, facts={"tier": 1}, target="prod"), request.getfixturevalue(who)
    host.post("/v1/tell", json={"session": "s", "text": "Hello"})
    for route, (body, statuses) in TABLE.items():
        method, path = route.split()
        if not path.startswith(("/metrics", "/openapi", "/sparql", "/v1/audit/export")):
            body = {"id": allowed} if path in ("/v1/release", "/v1/record") else body
            status = fits(client, method, path, held, body).status_code
            assert who != "host" or status == statuses[3]


def test_each_kind_of_decision_and_entry_fits(fits, host, lead):
    calls = [
        refund(1),
        refund(600),
        refund(700),
        refund(10**6),
        refund(1, facts={"disputed": True}),
    ]
    approved, rejected = hold(host), hold(host, 700)
    fits(lead, "POST", "/v1/requests/{id}/approve", approved, {"reason": "fine"})
    fits(lead, "POST", "/v1/requests/{id}/reject", rejected, {"reason": "no"})
    fits(host, "POST", "/v1/plan", json={"steps": calls}).raise_for_status()
    for call in calls:
        fits(host, "POST", "/v1/explain", json=call).raise_for_status()
    statuses = [fits(host, "POST", "/v1/admit", json=call).json()["status"] for call in calls]
    assert statuses == ["allowed", "approved", "rejected", "held", "denied"]
    for path in ("/v1/audit", "/v1/budgets", "/v1/requests"):
        fits(lead, "GET", path).raise_for_status()
