"""What the commands that run before each tool call must not load, and how their process ends."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import DATA, write_policy
from tests.support.service import running

PROGRAM = (
    "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr));"
    "from capgate_kg.cli import program; program()"
)
FOR_WORDS = ("conditions.explanation", "conditions.wording", "decision.fault_words")
FOR_OTHER_WORK = (
    *("ledger.upgrades", "ledger.audit", "ledger.waiting", "admission.costs"),
    *("decision.given_history", "policy.shacl_paths", "adapters.hook.contents"),
)
NEVER = {
    *("rdflib", "pyshacl", "typer", "rich", "pydantic", "asyncio", "logging", "dataclasses"),
    *("inspect", "subprocess", "http.client", "ssl", "email", "kingfisher_sdk"),
    *("tempfile", "importlib.resources", "encodings.idna"),
}
FOR_THE_SHELL = {"tree_sitter", "tomllib"}
FOR_A_GATE = {"pyoxigraph", "sqlite3", "re2", "capgate_kg.conditions", "capgate_kg.policy"}
PLAIN_POLICY = """
ex:bot a cg:Agent ; cg:hasCapability ex:pay .
ex:pay a cg:Capability ; cg:authorizationLevel cg:Public ; cg:limit 10 .
"""
CODING = DATA / "coding-agent"
READ, BASH = ("Read", {"file_path": "app.py"}), ("Bash", {"command": "git status"})


@pytest.fixture
def start(tmp_path):
    def start(*arguments, call=READ, **variables):
        (project := tmp_path / "project").mkdir(exist_ok=True)
        event = {"hook_event_name": "PreToolUse", "cwd": str(project), "session_id": "s"}
        event |= {"tool_name": call[0], "tool_input": call[1]}
        env = {key: value for key, value in os.environ.items() if "CLAUDE" not in key}
        return subprocess.run(
            [sys.executable, "-c", PROGRAM, *map(str, arguments)],
            input=json.dumps(event),
            env=env | {"XDG_CACHE_HOME": str(tmp_path / "cache"), **variables},
            capture_output=True,
            text=True,
        )

    return start


def loaded(child):
    assert child.returncode == 0, child.stderr
    modules = set(child.stderr.split())
    assert "capgate_kg.cli" in modules
    return modules


@pytest.mark.parametrize("command", ["authorize", "admit"])
def test_a_stamped_policy_with_no_conditions_loads_none(start, tmp_path, command):
    line = [command, "-p", write_policy(tmp_path, PLAIN_POLICY), "--ledger", tmp_path / "l.db"]
    line += ["--agent", "bot", "--capability", "pay", "--amount", 1]
    assert "pyshacl" in loaded(start(*line))
    unused = {"capgate_kg.conditions.kinds", "capgate_kg.policy.spec", "socket", "re2"}
    assert loaded(start(*line)) & (NEVER | FOR_THE_SHELL | unused) == set()
    assert loaded(start(*line, "--format", "text")) & (NEVER | FOR_THE_SHELL | unused) == set()


def test_a_local_hook_loads_the_shells_parser_only_for_a_line(start, tmp_path):
    line = ["hook", "-p", CODING, "--agent", "coding-agent", "--ledger", tmp_path / "l.db"]
    assert "pyshacl" in loaded(start(*line))
    assert loaded(start(*line)) & (NEVER | FOR_THE_SHELL | {"socket"}) == set()
    assert loaded(start(*line, call=BASH)) & (NEVER | {"tree_sitter"}) == {"tree_sitter"}


def test_an_allowed_read_loads_nothing_to_explain_hold_or_upgrade(start, tmp_path):
    line = ["hook", "-p", CODING, "--agent", "coding-agent", "--ledger", tmp_path / "l.db"]
    unused = {f"capgate_kg.{name}" for name in (*FOR_WORDS, *FOR_OTHER_WORK)}
    assert "capgate_kg.ledger.upgrades" in loaded(start(*line))
    assert loaded(start(*line)) & unused == set()


def test_no_record_of_an_allowed_call_has_a_quoted_annotation():
    """`typing` compiles one, and the first `compile` of a process takes a millisecond."""
    modules = "cli.plain.hook", "adapters.hook.desk", "admission.admit", "graph.peers"
    script = "import typing; typing.ForwardRef.__init__ = None; import "
    script += ", ".join(f"capgate_kg.{name}" for name in modules)
    child = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert child.returncode == 0, child.stderr


def test_a_hook_that_asks_a_service_loads_no_gate(start, tmp_path):
    with running(CODING, tmp_path / "l.db") as service:
        line = ["hook", "--agent", "coding-agent", "--server", service.url]
        token = {"CAPGATE_TOKEN": service.token("coding-agent", machine="laptop")}
        assert loaded(start(*line, **token)) & (NEVER | FOR_A_GATE | FOR_THE_SHELL) == set()
        assert loaded(start(*line, call=BASH, **token)) & (NEVER | FOR_A_GATE) == set()


@pytest.mark.parametrize("command", ["authorize", "admit"])
def test_a_quick_exit_keeps_the_answer_and_leaves_the_ledger_closed(start, tmp_path, command):
    line = ["-p", write_policy(tmp_path, PLAIN_POLICY), "--ledger", tmp_path / "l.db"]
    start("admit", *line, "--agent", "bot", "--capability", "pay", "--amount", 1)
    child = start(command, *line, "--agent", "bot", "--capability", "other")
    assert (child.returncode, json.loads(child.stdout)["decision"]) == (4, "deny")
    assert not (tmp_path / "l.db-wal").exists()


def test_a_quick_exit_blocks_the_call_of_a_hook_that_failed(start, tmp_path):
    child = start("hook", "-p", tmp_path / "absent.ttl", "--agent", "bot")
    assert child.returncode == 2
    assert child.stderr.startswith("error: ")
