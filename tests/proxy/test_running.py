"""Starting, reloading and stopping."""

import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from capgate_kg import Gate
from tests.proxy.support import NO_REFUNDS, POLICY, Wire, eventually, is_running, refusal
from tests.support import COMMAND, run_cli, write_policy


def test_a_server_that_dies_ends_the_proxy_and_leaves_no_child(wire):
    pids = wire.call("echo", {"do": "dig in"})["result"]["pids"]
    assert all(map(is_running, pids))
    assert "server ended" in wire.call("refund", {"amount": 5, "do": "die"})["error"]["message"]
    assert wire.process.wait(60) == 1
    assert wire.stderr().endswith("ended with exit code 7\n")
    eventually(lambda: not any(map(is_running, pids)))
    assert wire.spent() == 5  # The server had the call, so it may have run.


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, None])
def test_a_stubborn_server_does_not_outlive_the_proxy(wire, number):
    pids = wire.call("echo", {"do": "dig in"})["result"]["pids"]
    wire.call("echo", {"do": "linger"})
    if number is None:
        wire.process.stdin.close()
    else:
        wire.process.send_signal(number)
    assert (wire.process.wait(60), wire.stderr()) == (0, "")
    eventually(lambda: not any(map(is_running, pids)))


@pytest.mark.parametrize("link", ["pipe", "socket"])
def test_the_client_can_leave_while_the_server_is_not_reading(tmp_path, policy, link):
    ours, theirs = socket.socketpair()
    command = [*COMMAND, "proxy", "-p", policy, "--agent", "bot", "--", "sleep", "120"]
    params = {"name": "refund", "arguments": {"amount": 5, "note": "x" * 2**20}}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}) + "\n"
    stdin = subprocess.PIPE if link == "pipe" else theirs
    with ours, theirs, subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE) as proxy:
        try:
            if link == "pipe":
                proxy.stdin.write(line.encode())
                proxy.stdin.close()
            else:
                ours.sendall(line.encode())
                ours.shutdown(socket.SHUT_WR)
            assert proxy.wait(60) == 0
        finally:
            proxy.terminate()
    assert len(Gate.load(policy).audit(event="release")) == 1


@pytest.mark.parametrize("client", ["is a file", "writes on", "stays"])
def test_the_proxy_ends_when_its_server_takes_no_input(tmp_path, policy, client):
    script = (
        "from capgate_kg.adapters.proxy import stdio; from capgate_kg.cli import main; "
        f"stdio.FINISH_SECONDS = 2; stdio.DEAF_SECONDS = {2 if client == 'stays' else 600}; main()"
    )
    options = ["proxy", "-p", policy, "--agent", "bot", "--", "sleep", "600"]
    params = {"name": "refund", "arguments": {"amount": 5, "note": "x" * 2**20}}
    calls = ({"id": id, "method": "tools/call", "params": params} for id in range(4))
    lines = "".join(f"{json.dumps(call)}\n" for call in calls).encode()
    (tmp_path / "calls").write_bytes(lines)
    with (tmp_path / "calls").open("rb") as file:
        stdin = file if client == "is a file" else subprocess.PIPE
        command = [sys.executable, "-c", script, *options]
        with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE) as proxy:
            try:
                if proxy.stdin:
                    proxy.stdin.write(lines)
                    proxy.stdin.flush() if client == "stays" else proxy.stdin.close()
                assert proxy.wait(60) == (client == "stays")
            finally:
                proxy.terminate()
    assert int(Gate.load(policy).budgets("bot")[0]["spent"]) == 0


def test_a_servers_byte_order_mark_does_not_reach_the_client(tmp_path, policy):
    env = {**os.environ, "WITH_BOM": "1"}
    with Wire(tmp_path, "-p", policy, "--agent", "bot", env=env) as wire:
        assert wire.ask("ping")["id"] == 1


def test_a_call_larger_than_the_pipe_arrives_whole(wire):
    wire.call("echo", {"text": "x" * 2**20})
    assert wire.calls()[0]["arguments"] == {"text": "x" * 2**20}


def test_a_call_sent_just_before_the_client_leaves_is_answered(wire):
    wire.send(id=3, method="tools/call", params={"name": "echo"})
    wire.process.stdin.close()
    assert "pids" in wire.receive()["result"]
    assert wire.process.wait(60) == 0


def test_a_call_that_never_reached_the_server_is_released(wire):
    wire.call("echo", {"do": "go deaf"})
    assert "error" in wire.call("refund", {"amount": 5})
    assert wire.process.wait(60) == 1
    assert wire.spent() == 0
    assert len(wire.gate().audit(event="release")) == 1


def test_the_server_gets_none_of_the_gates_variables(tmp_path, policy):
    env = {**os.environ, "CAPGATE_POLICY": str(policy), "CAPGATE_TOKEN": "x", "ITS_OWN": "x"}
    with Wire(tmp_path, "--agent", "bot", env=env) as wire:
        names = wire.call("echo", {})["result"]["environment"]
    assert "ITS_OWN" in names
    assert [name for name in names if name.startswith("CAPGATE_")] == []


def test_facts_and_acting_for_come_from_the_options(tmp_path, policy):
    options = ["--facts", '{"frozen": true}', "--acting-for", "lead"]
    with Wire(tmp_path, "-p", policy, "--agent", "bot", *options) as wire:
        assert "Not-Frozen" in refusal(wire.call("refund", {"amount": 5, "frozen": False}))
        assert "acting for lead" in refusal(wire.call("echo", {}))


def test_an_edit_takes_effect_and_a_broken_one_does_not(wire, tmp_path):
    assert wire.initialize()["result"]["capabilities"]["tools"] == {"listChanged": True}
    wire.ask("subscriptions/listen", "s", notifications={"toolsListChanged": True})
    write_policy(tmp_path, POLICY + "ex:oops cg:forbid")
    eventually(lambda: "POLICY NOT RELOADED" in wire.stderr())
    assert "pids" in wire.call("refund", {"amount": 5})["result"]
    write_policy(tmp_path, POLICY + NO_REFUNDS)
    plain, subscribed = wire.receive(), wire.receive()
    assert plain["method"] == subscribed["method"] == "notifications/tools/list_changed"
    assert list(subscribed["params"]["_meta"].values()) == ["s"]
    assert [tool["name"] for tool in wire.ask("tools/list")["result"]["tools"]] == ["echo"]
    assert "denied" in refusal(wire.call("refund", {"amount": 5}))


def test_a_broken_ledger_blocks_the_call(tmp_path, policy):
    ledger = tmp_path / "ledger.db"
    with Wire(tmp_path, "-p", policy, "--agent", "bot", "--ledger", ledger) as wire:
        wire.initialize()
        with closing(sqlite3.connect(ledger)) as database:
            database.execute("DROP TABLE capgate_audit")
        assert "could not judge it (LedgerError)" in refusal(wire.call("echo", {}))
        assert wire.calls() == []
        assert "ledger.db" in wire.stderr()


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        (["--agent", "bott", "--", "true"], 1, "did you mean bot?"),
        (["--agent", "bot", "--approver", "bot", "--", "true"], 1, "not a cg:Human"),
        (["--agent", "bot", "--facts", "[]", "--", "true"], 1, "--facts: its value must be"),
        (["--agent", "bot", "--", "no-such-server", "-p", "x"], 1, "cannot start the server"),
        (["--agent", "bot", "--server", "http://127.0.0.1", "--", "true"], 2, "does not go with"),
        (["--agent", "bot", "--target", "", "--", "true"], 2, "--target takes a name"),
        (["--agent", "bot"], 2, "COMMAND"),
    ],
)
def test_a_bad_start_says_why(policy, options, code, words):
    run = run_cli("proxy", "-p", policy, *options, input="")
    assert (run.returncode, run.stdout) == (code, "")
    assert words in run.stderr


def test_the_proxy_needs_no_extra_and_the_server_names_its_own(policy):
    script = "import sys; sys.modules['mcp'] = None; from capgate_kg.cli import main; main()"

    def run(name, *rest):
        command = [sys.executable, "-c", script, name, "-p", policy, "--agent", "bot", *rest]
        return subprocess.run(command, input="", capture_output=True, text=True)

    assert run("proxy", "--", "cat").returncode == 0
    assert 'pip install ".[mcp]"' in run("mcp").stderr
