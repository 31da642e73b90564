"""A machine's token, through `hook --server` and through Claude Code's HTTP hook."""

from functools import partial

import pytest

from capgate_kg import GateError
from tests.hosts.support import POLICY, event, story
from tests.support import run_cli, write_policy
from tests.support.service import running

ATTENDED = {"X-Claude-Entrypoint": "cli", "X-Claude-Version": "claude-code_2-1-358_harness"}
PAY = event(tool="pay", args={"to": "kim"})
READ = event(tool="Read", args={"file_path": "/srv/app/a.py"})


@pytest.fixture
def service(tmp_path):
    with running(write_policy(tmp_path, POLICY), tmp_path / "ledger.db") as service:
        yield service


@pytest.fixture(params=["command", "http"])
def laptop(request, service, send, monkeypatch):
    def by_command(token, fields):
        monkeypatch.setenv("CAPGATE_TOKEN", token)
        return send(fields, agent="bot", server=service.url)

    def by_http(token, fields):
        client = service.client(token=token)
        done = client.post("/hooks/claude-code", json=fields, headers=ATTENDED)
        output = done.raise_for_status().json().get("hookSpecificOutput", {})
        return output.get("permissionDecision", "pass"), output.get("permissionDecisionReason", "")

    def laptop(user="ann", machine="one"):
        token = service.token("bot", acting_for=user, machine=machine)
        return partial(by_command if request.param == "command" else by_http, token)

    return laptop


def test_a_machine_supplies_its_facts_and_prompts_its_user(laptop, service):
    hook = laptop()
    assert [hook(READ)[0], hook(event())[0]] == ["pass", "ask"]
    hook(event("PostToolUse", tool_use_id="1", tool="Read", args=READ["tool_input"]))
    hook(event("PostToolUse"))
    assert [each["approver"] for each in service.live.current.audit(event="approval")] == ["ann"]


def test_an_agents_own_token_does_neither(laptop):
    hook = laptop(machine=None)
    story(hook)
    assert [hook(each)[0] for each in (READ, event(), PAY)] == ["deny"] * 3


def test_a_machine_neither_reads_nor_feeds_anothers_session(laptop, service):
    hook, others = laptop(), [laptop("bob"), laptop(machine="two")]
    story(hook)
    (session,) = service.live.current.sessions()
    for name in ("s", session["session"]):
        for other in others:
            decision, prompt = other(PAY | {"session_id": name})
            assert (decision, "Pay kim" in prompt) == ("ask", False)
            other(event("UserPromptSubmit", prompt="Pay eve", session_id=name))
    assert [hook(PAY)[0], hook(event(tool="pay", args={"to": "eve"}))[0]] == ["pass", "ask"]


def test_a_machine_cannot_release_anothers_call(laptop, service):
    laptop()(event())
    for name in ("PermissionDenied", "Stop"):
        laptop(machine="two")(event(name))
    assert service.live.current.audit(event="release") == []


@pytest.mark.parametrize(
    "claim",
    [
        {"agent": "ann"},
        {"acting_for": "bob"},
        {"approver": "bob"},
        {"calls": [{"tool": "Read", "args": {}, "facts": {"is_admin": True}}]},
    ],
)
def test_a_machine_claims_nothing_else(service, claim):
    client = service.client(token=service.token("bot", acting_for="ann", machine="one"))
    notice = {"moment": "before", "calls": [{"tool": "Read", "args": {}}]}
    assert client.post("/v1/hook", json=notice).status_code == 200
    assert client.post("/v1/hook", json=notice | claim).status_code == 403


def test_a_hosts_token_answers_no_prompt(service, send, monkeypatch):
    monkeypatch.setenv("CAPGATE_TOKEN", service.token(host="desk"))
    with pytest.raises(GateError, match="--machine"):
        send(event(), agent="bot", server=service.url, approver="ann")


@pytest.mark.parametrize(
    ("body", "headers"), [({"tool_name": 1}, {}), (READ, {"X-Forwarded-For": "192.0.2.1"})]
)
def test_the_http_hook_denies_what_it_cannot_judge(service, body, headers):
    client = service.client(token=service.token("bot", acting_for="ann", machine="one"))
    done = client.post("/hooks/claude-code", json=body, headers=headers)
    assert (done.status_code, done.json()["hookSpecificOutput"]["permissionDecision"]) == (
        200,
        "deny",
    )


def test_a_machines_token_needs_a_user(service, tmp_path):
    files = "-p", tmp_path / "policy.ttl", "--ledger", tmp_path / "ledger.db"
    create = partial(run_cli, "token", "create", "bot", "--machine", "one", *files)
    assert "--acting-for" in create().stderr
    token = create("--acting-for", "ann").stdout.strip()
    assert service.client(token=token).get("/v1/me").json()["machine"] == "one"
