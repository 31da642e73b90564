"""The example of docs/shell.md through the other doors. No command is run."""

import json
import re
from functools import partial

import pytest

from capgate_kg import Gate
from tests.hosts.support import event
from tests.support import DATA, ROOT, run_cli
from tests.support.service import running

LINES = {
    "git diff --stat 2>&1 | wc -l": "allow",
    "cat /srv/app/notes.txt": "allow",
    "git diff --output=x": "escalate",
    "cat /etc/passwd": "escalate",
    "cat $FILE": "escalate",
    "wc -l; rm x": "escalate",
}


@pytest.fixture
def policy(tmp_path):
    text = re.search(r"(?s)```turtle\n(.*?)```", (ROOT / "docs/shell.md").read_text())[1]
    (path := tmp_path / "policy.ttl").write_text(text)
    return path


def test_the_proxy(policy, tmp_path):
    calls = [
        {"jsonrpc": "2.0", "id": at, "method": "tools/call"}
        | {"params": {"name": "run", "arguments": {"command": line}}}
        for at, line in enumerate(LINES)
    ]
    heard = tmp_path / "heard"
    options = ("-p", policy, "--ledger", tmp_path / "ledger.db", "--agent", "bot")
    text = "".join(json.dumps(call) + "\n" for call in calls)
    run_cli("proxy", *options, "--", "cp", "/dev/stdin", heard, input=text)
    passed = [line for line in LINES if line in heard.read_text()]
    assert passed == list(LINES)[:2]


def test_the_service(policy, tmp_path):
    with running(policy, tmp_path / "ledger.db") as service:
        post = partial(service.client(host="app").post, "/v1/authorize")
        calls = {
            line: {"agent": "bot", "capability": "run", "args": {"command": line}} for line in LINES
        }
        assert {line: post(json=call).json()["decision"] for line, call in calls.items()} == LINES


@pytest.mark.parametrize("line", list(LINES)[2:])
def test_a_remedy_names_the_check_and_offers_no_change_of_policy(policy, line):
    gate = Gate.load(policy)
    remedy = gate.remedy(gate.authorize("bot", "run", args={"command": line}))
    assert (remedy["allows"], remedy["turtle"]) == (False, None)
    assert "$.shell.command.commands[*]" in remedy["text"]


def test_the_hook_with_a_server(tmp_path):
    (project := tmp_path.resolve() / "project").mkdir()
    (project / "a.py").touch()
    with running(DATA / "coding-agent", tmp_path / "ledger.db") as service:
        env = {"CAPGATE_TOKEN": service.token("coding-agent", acting_for="owner", machine="one")}
        env |= {"HOME": str(tmp_path / "home"), "PYTHONPATH": str(ROOT)}

        def hook(line):
            fields = event(tool="Bash", args={"command": line}) | {"cwd": str(project)}
            options = ("--agent", "coding-agent", "--server", service.url)
            done = run_cli("hook", *options, env=env, input=json.dumps(fields))
            return done.stdout

        assert hook("wc -l *.py && git status") == ""
        assert "git push publishes code." in hook("git push")
        assert "It is denied" in hook("cat ~/.aws/credentials")
