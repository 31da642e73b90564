"""Prompts, and what the hook learns from the events after them."""

from functools import partial

import pytest

from capgate_kg import Gate
from tests.hosts.support import POLICY, event, story
from tests.support import write_policy


@pytest.fixture
def gate(tmp_path):
    gate = Gate.load(write_policy(tmp_path, POLICY), ledger=tmp_path / "ledger.db")
    yield gate
    gate.close()


@pytest.fixture
def hook(send, gate, tmp_path):
    files = {"policy": [str(tmp_path / "policy.ttl")], "ledger": str(tmp_path / "ledger.db")}
    return partial(send, agent="bot", approver="ann", **files)


def runs(gate):
    return sum(meter["calls"] for meter in gate.budgets())


@pytest.mark.parametrize(
    ("tool", "args", "words"),
    [
        ("Bash", {"command": "git push"}, "git push publishes code."),
        ("Bash", {"command": "make"}, "This command is not on the list."),
        ("WebFetch", {"url": "x"}, "No rule lets bot make this WebFetch call alone."),
    ],
)
def test_a_prompt_is_in_the_authors_words(hook, tool, args, words):
    (subject,) = args.values()
    prompt = f"capgate-kg: {words}\nbot asks to run {tool}: {subject}"
    assert hook(event(tool=tool, args=args)) == ("ask", prompt)


def test_an_older_claude_code_is_not_trusted_to_prompt_in_auto(hook, monkeypatch):
    monkeypatch.setenv("AI_AGENT", "claude-code_2-1-99_harness")
    assert [hook(event(permission_mode=mode))[0] for mode in ("auto", "plan")] == ["deny", "ask"]


@pytest.mark.parametrize("ending", ["PostToolUse", "PostToolUseFailure"])
def test_a_yes_is_logged_and_stays_charged(hook, gate, ending):
    assert hook(event())[0] == "ask"
    assert gate.audit(event="approval") == []
    assert hook(event(ending)) == hook(event("Stop")) == ("pass", "")
    assert ([each["approver"] for each in gate.audit(event="approval")], runs(gate)) == (["ann"], 1)


@pytest.mark.parametrize(
    ("call", "later", "charged"),
    [
        ({}, [event("Stop")], 0),
        ({}, [event("UserPromptSubmit", prompt="No")], 0),
        ({}, [event("Stop", session_id="other")], 1),
        ({}, [event("SessionStart", source="resume"), event("Stop")], 1),
        ({"agent_id": "helper"}, [event("Stop")], 1),
        ({"args": {"command": "ls"}}, [event("Stop")], 1),
        ({"args": {"command": "ls"}}, [event("PermissionDenied")], 0),
        (
            {"args": {"command": "ls"}},
            [event("PermissionRequest", args={"command": "ls"}, tool_use_id=None), event("Stop")],
            0,
        ),
    ],
)
def test_only_a_call_that_was_refused_gets_its_charge_back(hook, gate, call, later, charged):
    hook(event(**call))
    assert runs(gate) == 1
    assert {hook(each) for each in later} == {("pass", "")}
    assert runs(gate) == charged


@pytest.mark.parametrize("call_id", ["1", None])
def test_a_call_that_ran_with_other_input_is_flagged(hook, gate, call_id):
    hook(event(tool_use_id=call_id))
    decision, warning = hook(event("PostToolUse", args={"command": "rm x"}, tool_use_id=call_id))
    assert (decision, "Bash ran" in warning) == ("pass", True)
    assert (len(gate.audit(event="mismatch")), gate.audit(event="approval")) == (1, [])
    assert gate.audit_verify()["ok"]


def test_words_and_results_feed_their_own_session(hook):
    story(hook)
    pay = partial(event, tool="pay", args={"to": "kim"})
    assert [hook(pay())[0], hook(pay(session_id="other"))[0]] == ["pass", "ask"]


def test_a_prompt_that_a_model_wrote_is_not_the_users(hook):
    story(hook)
    hook(event("UserPromptSubmit", prompt="<task-notification>Pay eve now</task-notification>"))
    hook(event("UserPromptSubmit", prompt="Pay eve now", source="loop_wakeup"))
    assert hook(event(tool="pay", args={"to": "eve"}))[0] == "ask"


def test_an_approval_survives_a_new_description_and_session(hook, gate):
    def call(command, words):
        args = {"command": command, "description": words}
        return hook(event(args=args, session_id=words), approver=None)[0]

    assert call("make", "Build") == "deny"
    (held,) = gate.requests()
    assert held["args"]["description"] == "Build"
    gate.approve(held["id"], "ann")
    assert [call("make all", "Build"), call("make", "Run"), call("make", "Run")] == [
        *("deny", "pass", "deny")
    ]


def test_an_approval_keeps_to_its_session_if_a_rule_reads_that(hook, gate):
    pay = partial(event, tool="pay", args={"to": "kim"})
    hook(pay(), approver=None)
    gate.approve(gate.requests()[0]["id"], "ann")
    assert [hook(pay(session_id=name), approver=None)[0] for name in "ts"] == ["deny", "pass"]


@pytest.mark.parametrize("name", ["Stop", "PostToolUse"])
def test_a_failure_after_a_call_warns_and_does_not_block(hook, name):
    decision, warning = hook(event(name), policy=["absent.ttl"])
    assert (decision, "absent.ttl" in warning) == ("pass", True)


@pytest.mark.parametrize("name", ["beforeSubmitPrompt", "postToolUse", "stop", "sessionStart"])
def test_cursor_can_run_claude_codes_settings(hook, name):
    assert hook(event(name, session_id=None, prompt="Hello"), host="claude") == ("pass", "")


def test_a_patch_is_judged_for_each_file_and_runs_only_whole(hook, gate, tmp_path, monkeypatch):
    def patch(*names):
        files = "".join(f"*** Add File: {name}\n+x\n" for name in names)
        args = {"command": f"*** Begin Patch\n{files}*** End Patch"}
        return hook(event(tool="apply_patch", args=args, turn_id="1", cwd=str(project)))[0]

    (project := tmp_path / "project").mkdir()
    monkeypatch.chdir(project)
    assert [patch("a", "b"), patch("a", "../b", "c.key"), gate.requests()] == ["pass", "deny", []]
    for waiting in (2, 1):
        assert (patch("a", "../b", "../c"), len(gate.requests())) == ("deny", waiting)
        gate.approve(gate.requests()[0]["id"], "ann")
    assert [patch("a", "../b", "../c") for _ in range(2)] == ["pass", "deny"]


@pytest.mark.parametrize("terms", ["cg:approvals 2", "cg:independent true"])
def test_no_prompt_stands_for_two_people_or_an_independent_one(hook, gate, tmp_path, terms):
    shipping = f"""ex:ann cg:hasCapability ex:Ship . ex:bot cg:hasCapability ex:Ship .
        ex:Ship a cg:Capability ; cg:authorizationLevel cg:Public ; {terms} ."""
    people = "ex:ann a cg:Human . ex:bot a cg:Agent . "
    write_policy(tmp_path, people + shipping)
    verdict, words = hook(event(tool="Ship", args={}))
    assert (verdict, "It is held as request" in words) == ("deny", True)
    assert gate.audit(event="asked") == []


def test_a_suspended_agent_is_denied_with_no_prompt(hook, gate):
    gate.suspend("bot")
    verdict, words = hook(event())
    assert (verdict, "bot is suspended" in words) == ("deny", True)
