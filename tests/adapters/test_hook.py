"""The real command, as Claude Code runs it."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from capgate_kg import Gate
from capgate_kg.enforce.checkpoint import Checkpoint
from tests.support import COMMAND, DATA, run_cli, write_policy

LEAD = ("--approver", "team-lead")
PLAIN = """
ex:refund-agent a cg:Agent ; cg:hasCapability ex:Read .
ex:Read a cg:Capability ; cg:authorizationLevel cg:Public ; cg:onlyArgs "file_path" ;
    cg:check [ cg:value "$.args.file_path" ; cg:under "/srv" ] .
"""
CODE = """
ex:refund-agent a cg:Agent ; cg:hasCapability ex:refund .
ex:team-lead a cg:Human ; cg:hasCapability ex:Any .
ex:Any a cg:Capability ; cg:covers "refund" ; cg:authorizationLevel cg:Public .
ex:refund a cg:Capability ; cg:authorizationLevel cg:Public ;
    cg:check [ cg:value "$.facts.otp" ; cg:oneOf [ cg:from "$.args.otp" ] ] .
"""


def read(path, **changes):
    return event(tool_name="Read", tool_input={"file_path": path}, **changes)


def event(amount=100, **changes):
    fields = {
        "hook_event_name": "PreToolUse",
        "tool_name": "refund",
        "tool_input": {"amount": amount},
        "cwd": "/srv",
        "permission_mode": "default",
    }
    return json.dumps({k: v for k, v in (fields | changes).items() if v is not None})


@pytest.fixture
def hook(tmp_path):
    def run(text, *options, policy=DATA / "refunds", **settings):
        fixed = ("-p", policy, "--agent", "refund-agent", "--ledger", tmp_path / "ledger.db")
        return run_cli("hook", *fixed, *options, input=text, **settings)

    return run


def decision(done):
    if not done.stdout:
        assert (done.returncode, done.stderr) == (0, "")
        return "silent"
    answer = json.loads(done.stdout)["hookSpecificOutput"]
    assert answer["hookEventName"] == "PreToolUse"
    assert done.returncode == {"ask": 0, "deny": 2}[answer["permissionDecision"]]
    return answer["permissionDecision"]


def assert_fails(done, cause):
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_allow_prints_nothing_and_is_charged(hook, spent):
    assert (decision(hook(event())), spent()) == ("silent", 100)


def test_deny_blocks_and_facts_come_from_the_host(hook):
    claim = {"amount": 1, "facts": {"disputed": False}, "agent": "finance-lead"}
    done = hook(event(tool_input=claim), *LEAD, "--facts", '{"disputed": true}')
    assert decision(done) == "deny"
    assert "already reversing" in done.stderr


def test_each_asked_call_is_charged_until_the_approver_has_no_budget(hook, gate, spent):
    first = hook(event(1500), *LEAD)
    assert "exceeds limit 500" in first.stdout
    rest = [hook(event(1500), *LEAD) for _ in range(2)]
    assert list(map(decision, [first, *rest])) == ["ask", "ask", "deny"]
    assert spent() == 3000
    assert [each["status"] for each in gate.audit(event="admit")].count("asked") == 2


def test_hold_approve_and_retry(hook, gate):
    done = hook(event(600))
    (held,) = gate.requests()
    assert decision(done) == "deny"
    assert held["id"] in done.stderr
    gate.approve(held["id"], "team-lead")
    assert [decision(hook(event(600))) for _ in range(2)] == ["silent", "deny"]


@pytest.mark.parametrize("mode", ["bypassPermissions", "auto", "dontAsk", "yolo", "Default"])
def test_a_mode_that_may_not_prompt_holds_the_call(hook, spent, mode):
    done = hook(event(600, permission_mode=mode), *LEAD)
    assert (decision(done), spent()) == ("deny", 0)
    assert f"permission mode {mode}" in done.stderr


@pytest.mark.parametrize("mode", ["acceptEdits", "plan"])
def test_a_mode_that_prompts_asks(hook, mode):
    assert decision(hook(event(600, permission_mode=mode), *LEAD)) == "ask"


@pytest.mark.parametrize(
    ("fields", "variables", "own_form"),
    [
        ({"turn_id": "1"}, {}, {}),
        ({"permission_mode": None}, {}, {}),
        ({"permission_mode": "dontAsk"}, {}, {}),
        ({"timestamp": "now", "permission_mode": None}, {}, {"permissionDecision": "deny"}),
        ({"conversation_id": "1", "cwd": ""}, {}, {"permission": "deny"}),
        ({"hook_event_name": "preToolUse"}, {}, {"permission": "deny"}),
        ({"hook_event_name": "BeforeTool", "timestamp": "now"}, {}, {"decision": "deny"}),
        ({}, {"CLAUDE_CODE_SESSION_ATTENDED": "0"}, {}),
        ({}, {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}, {}),
    ],
)
def test_where_no_prompt_is_known_the_call_is_held(hook, gate, spent, fields, variables, own_form):
    done = hook(event(600, **fields), *LEAD, "--ask-in", "dontAsk", env=os.environ | variables)
    (held,) = gate.requests()
    assert (decision(done), spent()) == ("deny", 0)
    assert held["id"] in done.stderr
    assert own_form.items() <= json.loads(done.stdout).items()


def test_a_fact_is_quoted_only_in_a_prompt_that_the_model_cannot_see(hook, tmp_path):
    policy = write_policy(tmp_path, CODE)

    def said(*options, attended=None, **fields):
        env = os.environ | ({"CLAUDE_CODE_SESSION_ATTENDED": attended} if attended else {})
        text = event(tool_input={"otp": "1"}, **fields)
        done = hook(text, "--facts", '{"otp": "481516"}', *options, policy=policy, env=env)
        return decision(done), "481516" in done.stdout + done.stderr

    assert said() == said(*LEAD, attended="0") == ("deny", False)
    assert said(*LEAD) == said(*LEAD, attended="1", agent_type="helper") == ("ask", False)
    assert said(*LEAD, attended="1") == ("ask", True)


def test_an_approval_belongs_to_its_project(hook, gate, tmp_path):
    def call(project):
        env = os.environ | {"CLAUDE_PROJECT_DIR": str(tmp_path / project)}
        return decision(hook(event(600), env=env))

    for name in ("staging", "prod"):
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("staging")
    assert call("staging") == "deny"
    gate.approve(gate.requests()[0]["id"], "team-lead")
    assert [call("prod"), call("link")] == ["deny", "silent"]


def test_ask_in_adds_a_mode(hook):
    assert decision(hook(event(600, permission_mode="auto"), *LEAD, "--ask-in", "auto")) == "ask"


def test_the_arguments_are_exactly_the_tools_input(hook, tmp_path):
    policy = write_policy(tmp_path, PLAIN)
    assert decision(hook(read("/srv/a", cwd=None), policy=policy)) == "silent"
    assert decision(hook(read("/etc/a"), policy=policy)) == "deny"
    (held,) = Gate.load(policy, ledger=tmp_path / "ledger.db").requests()
    assert held["args"] == {"file_path": "/etc/a"}


def test_a_limit_with_no_amount_leads_to_amount_from(hook, tmp_path):
    policy = write_policy(tmp_path, PLAIN + "ex:Read cg:limit 5 .")
    assert "cg:amountFrom" in hook(read("/srv/a"), policy=policy).stderr


@pytest.mark.parametrize(("options", "wanted"), [(LEAD, "ask"), ((), "deny"), (None, None)])
def test_a_presumed_approval_that_was_left_over_is_not_used(hook, gate, spent, options, wanted):
    target = f"{os.uname().nodename}:{os.path.realpath('/srv')}"
    held = gate.admit("refund-agent", "refund", args={"amount": 600}, target=target)
    gate.approve(held.id, "team-lead", presumed=True)
    if options is None:
        checkpoint = Checkpoint(gate, "refund-agent", target=target)
        assert checkpoint.admit("refund", {"amount": 600}).status == "held"
    else:
        assert decision(hook(event(600), *options)) == wanted
    assert spent() == (600 if wanted == "ask" else 0)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ("[]", "JSON object"),
        (event().replace("100", '9999, "amount": 1'), "appears twice"),
        (event(tool_name=None), "tool_name"),
        (event(tool_input="x"), "tool_input"),
        (event(cwd="here"), "cwd"),
        (event(hook_event_name="PreToolUses"), "PreToolUses"),
        (read("/a\0"), "needs a path"),
        (read("/a\ud800"), "needs a path"),
        (read("a", cwd="/a\0"), "needs a path"),
        (read(["/a"]), "needs a path"),
        pytest.param(" " * 2**24 + event(), "16 MiB", id="oversized"),
    ],
)
def test_bad_input_blocks(hook, text, cause):
    assert_fails(hook(text), cause)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--nonsense"], "nonsense"),
        (["--agent", "finance-lead"], "more than once"),
        (["--deadline", "soon"], "--deadline"),
        (["--facts", '{"cwd": "/"}'], "supplies it"),
        (["--server", "http://127.0.0.1"], "--server"),
    ],
)
def test_wrong_usage_blocks(hook, options, cause):
    assert_fails(hook(event(), *options), cause)


def test_a_broken_policy_blocks(hook, tmp_path):
    (tmp_path / "broken.ttl").write_text("this is not Turtle")
    assert_fails(hook(event(), policy=tmp_path / "broken.ttl"), "broken.ttl")


def test_a_failed_import_blocks(hook, tmp_path):
    (tmp_path / "pyoxigraph.py").write_text("raise ImportError('half installed')")
    assert_fails(hook(event(), env={**os.environ, "PYTHONPATH": str(tmp_path)}), "half installed")


@pytest.mark.parametrize(("deadline", "cause"), [("0.5", "within 0.5 s"), ("60", "still locked")])
def test_a_locked_ledger_blocks(hook, gate, tmp_path, deadline, cause):
    gate.admit("refund-agent", "refund", args={"amount": 1})
    with closing(sqlite3.connect(tmp_path / "ledger.db", isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert_fails(hook(event(), "--deadline", deadline), cause)


def test_input_that_never_ends_blocks():
    command = [*COMMAND, "hook", "-p", DATA / "refunds", "--agent", "a", "--deadline", "0.2"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.wait(60) == 2


def test_a_relative_policy_is_the_projects_wherever_the_agent_went(hook, tmp_path):
    env = {**os.environ, "CLAUDE_PROJECT_DIR": str(DATA)}
    assert decision(hook(event(), policy="refunds", env=env, cwd=tmp_path)) == "silent"
