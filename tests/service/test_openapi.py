import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import TypeAdapter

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


def test_real_replies_fit_their_schemas(service, agent, host, lead):
    models = {route.path: getattr(route, "response_model", None) for route in service.app.routes}
    allowed = host.post("/v1/admit", json=refund(1)).json()["id"]
    held, checked = hold(agent), 0
    for route, (body, _) in TABLE.items():
        method, path = route.split()
        if model := models[path.partition("?")[0]]:
            client = lead if path.endswith(("approve", "reject")) else host
            body = {"id": allowed} if path == "/v1/release" else body
            body = refund(600) if path == "/v1/explain" else body
            response = client.request(method, path.replace("{id}", held), json=body)
            TypeAdapter(model).validate_json(response.raise_for_status().text, strict=True)
            checked += 1
    assert checked == len(TABLE) - 4
