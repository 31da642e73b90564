"""Observing through the commands, as real processes."""

import json
import os

import pytest

from tests.hosts.support import POLICY, event
from tests.support import ROOT, read_lines, run_cli, write_policy

ORDER, RESULT = "mcp__shop__order", {"structuredContent": {"paid": False}}


@pytest.fixture
def site(tmp_path):
    (project := tmp_path / "project").mkdir()
    env = {"HOME": str(tmp_path / "home"), "PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)}
    env |= {"XDG_CACHE_HOME": str(tmp_path.parent / "stamps"), "CLAUDE_PROJECT_DIR": str(project)}

    def run(*words, **fields):
        sent = json.dumps(event(cwd=str(project), **fields))
        return run_cli(*words, input=sent, env=env, cwd=project)

    run.project, run.record = project, tmp_path / "calls.jsonl"
    return run


def test_the_hook_says_nothing_of_a_call_that_it_would_refuse(site, tmp_path):
    policy = write_policy(tmp_path, POLICY)
    hook = "observe", "hook", "--record", site.record, "-p", policy, "--agent", "bot"
    started = site(*hook, name="SessionStart", source="startup")
    assert "OBSERVING" in json.loads(started.stdout)["systemMessage"]
    site(*hook, name="UserPromptSubmit", prompt="Pay kim")
    for tool in ("WebFetch", "unheard_of", ORDER):
        done = site(*hook, "--approver", "ann", tool=tool, args={}, tool_use_id=tool)
        assert (done.returncode, done.stdout, "OBSERVING" in done.stderr) == (0, "", True)
    order = {"tool": ORDER, "args": {}, "tool_use_id": ORDER}
    site(*hook, name="PostToolUse", **order, tool_response=RESULT)
    site(*hook, tool="pay", args={"to": "kim"})
    assert [line.get("would", line["observed"]) for line in read_lines(site.record)] == [
        *("said", "escalate", "deny", "allow", "ending", "allow")
    ]
    for tool, args in (
        ("Read", {"file_path": "/srv/app/a.key"}),
        ("Write", {"file_path": str(policy), "content": ""}),
        ("Read", {"file_path": str(site.record)}),
        ("Bash", {"command": f"echo > {site.record}"}),
    ):
        done = site(*hook, tool=tool, args=args)
        assert (done.returncode, "It is denied" in done.stderr) == (2, True), done.stderr
        assert "OBSERVING" not in done.stdout + done.stderr


def test_from_no_policy_to_an_enforced_one(site, tmp_path):
    def bash(command):
        return {"tool": "Bash", "args": {"command": command}}

    for name in ("a.txt", "b.txt", ".env"):
        (site.project / name).touch()
    hook = "observe", "--record", site.record, "hook", "--agent", "bot"
    assert site(*hook, **bash("cat a.txt | wc -l")).returncode == 0
    assert site("learn", site.record, "-o", tmp_path / "learnt.ttl").returncode == 0
    enforcing = "hook", "-p", tmp_path / "learnt.ttl", "--agent", "bot"
    lines = "wc -l b.txt", "cat .env", "cat /etc/passwd", "cat a.txt > b.txt"
    assert [site(*enforcing, **bash(line)).returncode for line in lines] == [0, 2, 2, 2]


def test_an_installed_observer_is_never_said_to_be_in_force(site):
    done = site("observe", "hook", "install", "claude", "--record", site.record)
    assert (done.returncode, "only observes" in done.stdout) == (0, True), done.stderr
    assert site("hook", "check", "claude").returncode == 1
    assert "is in force" in site("hook", "install", "claude").stdout


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["hook", "--agent", "bot"], "needs --record"),
        (["hook", "--agent", "bot", "--record", "x", "--server", "http://localhost:1"], "--server"),
        (["admit", "--record", "x"], "proxy, hook or serve"),
    ],
)
def test_a_wrong_line_observes_nothing(site, words, cause):
    done = site("observe", *words)
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
