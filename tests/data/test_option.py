"""`--data` at the command line."""

import json

from capgate_kg.cli.app import COMMANDS, load_command
from tests.support import run_cli, write_policy
from tests.support.company import GRAPH, POLICY


def test_every_command_that_takes_a_policy_takes_data():
    commands = [load_command(name) for name in COMMANDS]
    commands += [each for group in commands for each in getattr(group, "commands", {}).values()]
    options = {each.name: {name for p in each.params for name in p.opts} for each in commands}
    assert "-p" in options["authorize"]
    assert [name for name, has in options.items() if "-p" in has and "--data" not in has] == []


def test_the_variable_stands_in_for_the_option(monkeypatch):
    monkeypatch.setenv("CAPGATE_DATA", str(GRAPH))
    call = ("--agent", "ops-bot", "--capability", "restart", "--args", '{"service": "reports"}')
    assert run_cli("authorize", "-p", POLICY, *call).returncode == 0


def test_diff_compares_two_versions_of_the_data(tmp_path):
    new = tmp_path / "new.ttl"
    new.write_text(GRAPH.read_text() + "co:noor org:memberOf co:payments .")
    assert run_cli("diff", POLICY, "--old-data", GRAPH, "--new-data", new).returncode == 3
    assert run_cli("diff", POLICY, POLICY, "--data", GRAPH).returncode == 0
    assert run_cli("diff", POLICY, "--old-data", GRAPH).returncode == 2


def test_the_hook_knows_the_data_for_a_file_of_the_gate(tmp_path):
    policy = write_policy(
        tmp_path,
        """ex:bot a cg:Agent ; cg:hasCapability ex:Write .
        ex:Write a cg:Capability ; cg:authorizationLevel cg:Public ;
            cg:when [ cg:value "$.facts.target.is_gate_file" ; cg:oneOf false ] .""",
    )
    (data := tmp_path / "data").mkdir()
    write_policy(data, "", "graph.ttl")

    def writes(path):
        event = {"hook_event_name": "PreToolUse", "tool_name": "Write", "cwd": str(tmp_path)}
        event["tool_input"] = {"file_path": str(path), "content": ""}
        options = ("-p", policy, "--data", data, "--agent", "bot")
        return run_cli("hook", *options, input=json.dumps(event)).returncode == 0

    assert writes(tmp_path / "notes.ttl")
    assert not writes(data / "new.ttl")
