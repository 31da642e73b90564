"""Asking a server for its tools."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest

from capgate_kg.adapters.drafting.client import anchored, left_relative
from capgate_kg.adapters.drafting.server import list_tools
from capgate_kg.adapters.drafting.tools import DraftError
from tests.support import COMMAND, run_cli

MOCK = [sys.executable, str(Path(__file__).with_name("mock_server.py"))]


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def has_ended(pid_file):
    asked = ["ps", "-o", "stat=", "-p", pid_file.read_text()]
    return subprocess.run(asked, capture_output=True, text=True).stdout.strip()[:1] in ("", "Z")


@pytest.mark.parametrize("generation", ["handshake", "modern", "bom"])
def test_every_page_is_read(generation):
    assert list_tools([*MOCK, generation], 60) == [{"name": "first"}, {"name": "second"}]


@pytest.mark.parametrize(
    ("mode", "message"),
    [("dies", "stopped.*\nserver: no token"), ("refuses", "not here"), ("endless", "did not end")],
)
def test_a_failing_server_gives_the_cause(mode, message):
    with pytest.raises(DraftError, match=message):
        list_tools([*MOCK, mode], 60)


def test_a_silent_server_is_stopped_with_its_children(tmp_path):
    with pytest.raises(DraftError, match="no tools in 1 s"):
        list_tools([*MOCK, "stubborn", str(tmp_path / "pid")], 1)
    assert soon(lambda: has_ended(tmp_path / "pid"))


def test_being_stopped_stops_the_server(tmp_path):
    pid = tmp_path / "pid"
    command = [*COMMAND, "init", tmp_path / "p", "--from-mcp", "--", *MOCK, "stubborn", pid]
    with subprocess.Popen(command) as init:
        assert soon(pid.exists)
        init.terminate()
    assert init.returncode == 1
    assert soon(lambda: has_ended(pid))
    assert not (tmp_path / "p").exists()


def test_the_real_git_server_and_the_printed_configuration(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    server = ["mcp-server-git", "--repository", "."]
    options = ["--agent", "coder", "--format", "text", "--from-mcp"]
    result = run_cli("init", "my policy", *options, "--", *server, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    pasted = json.loads(result.stdout[result.stdout.index("{") : result.stdout.rindex("}") + 1])
    entry = pasted["mcpServers"]["my-policy"]
    *gate, program, _, repository = entry["args"]
    policy = str(tmp_path / "my policy")
    assert gate == ["proxy", "-p", policy, "--agent", "coder", "--approver", "owner", "--"]
    assert Path(entry["command"]).is_absolute()
    assert (Path(program).is_absolute(), repository) == (True, str(tmp_path))
    for tool, code in {"git_status": 0, "git_commit": 3, "git_push": 4}.items():
        asked = run_cli("authorize", "-p", policy, "--agent", "coder", "--capability", tool)
        assert asked.returncode == code


def test_paths_become_absolute_and_other_words_stay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("run", "server.py"):
        Path(name).touch()
    words = ["run", "server.py", "-m", "server.py", "--dir=run", "--dir", "run", "@a/b", ""]
    run, script = str(tmp_path / "run"), str(tmp_path / "server.py")
    command = anchored([sys.executable, *words])
    assert command[1:] == [
        "run",
        script,
        "-m",
        "server.py",
        f"--dir={run}",
        "--dir",
        run,
        "@a/b",
        "",
    ]
    assert left_relative(command) == ["run", "server.py"]
