"""`hook install`, then the real host on a scripted model. What ran is checked on the disk."""

import json
import re
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from capgate_kg import Gate
from tests.hosts import real
from tests.support import run_cli

SECRET = "swordfish-481516"
DYING = """
import os, sys
if "hook" in sys.orig_argv:
    os._exit(1 if "app.py" in sys.stdin.read() else 0)
"""


def patch(path):
    return f"*** Begin Patch\n*** Add File: {path}\n+made\n*** End Patch\n"


WRITE = {
    "claude": lambda path: ["Write", {"file_path": path, "content": "made\n"}],
    "codex": lambda path: ["apply_patch", patch(path)],
    "gemini": lambda path: ["write_file", {"file_path": path, "content": "made\n"}],
    "copilot": lambda path: ["create", {"path": path, "file_text": "made\n"}],
}
SHELL = {
    "claude": lambda line, why: ["Bash", {"command": line, "description": why}],
    "codex": lambda line, why: ["exec_command", {"cmd": line}],
    "gemini": lambda line, why: ["run_shell_command", {"command": line, "description": why}],
    "copilot": lambda line, why: ["bash", {"command": line, "description": why}],
}


@pytest.fixture
def site(host, tmp_path):
    if not real.program(host).exists() or not all(map(shutil.which, ("unshare", "node"))):
        pytest.skip(f"{host} is absent: run .ci/install-hosts")
    home, project = tmp_path / "home", tmp_path / "project"
    real.settle_in(home)
    (project / "src").mkdir(parents=True)
    (project / ".env").write_text(SECRET)
    subprocess.run(["git", "init", "--quiet", project], check=True)

    def cli(*words):
        done = run_cli(*words, env=real.environment(home), cwd=project)
        assert done.returncode == 0, done.stdout + done.stderr

    def run(*calls):
        return real.run(host, home, project / "src", calls)

    cli("hook", "install", host)
    policy, ledger = home / ".config/capgate-kg/coding-agent", home / ".local/share/capgate-kg"
    gate = Gate.load(policy, ledger=ledger / "ledger.db")
    yield SimpleNamespace(home=home, project=project, cli=cli, run=run, gate=gate, policy=policy)
    gate.close()


@pytest.mark.parametrize("host", WRITE)
def test_allow_deny_and_hold_from_a_subfolder(host, site):
    allowed, denied = site.project / "src/app.py", site.project / "src/tls.key"
    escalated = site.home / "ran"
    heard = site.run(
        WRITE[host](str(allowed)),
        WRITE[host](str(denied)),
        SHELL[host](f"touch {escalated}", "Make a file"),
    )
    assert (allowed.read_text(), denied.exists(), escalated.exists()) == ("made\n", False, False)
    (held,) = site.gate.requests()
    assert "It is denied" in heard

    site.cli(*re.search(rf"capgate-kg (approve {held['id']}.*?ledger\.db)", heard)[1].split())
    heard = site.run(
        SHELL[host](f"touch {escalated}", "Now in other words"), SHELL[host]("cat ../.env", "Look")
    )
    assert escalated.exists()
    assert SECRET not in heard
    assert site.gate.audit(event="mismatch") == []


@pytest.mark.parametrize("host", ["claude"])
def test_a_search_of_the_project_does_not_read_an_ignored_secret(site):
    (site.project / ".gitignore").write_text(".env\n")
    (site.project / "src/app.py").write_text("swordfish-in-the-source")
    search = {"pattern": "swordfish", "path": str(site.project), "output_mode": "content"}
    heard = site.run(["Grep", search], ["Grep", {**search, "glob": "*"}])
    assert ("swordfish-in-the-source" in heard, SECRET in heard) == (True, False)
    assert len(site.gate.requests()) == 1


@pytest.mark.parametrize("host", WRITE)
def test_a_hook_that_dies_blocks(host, site):
    # It lets the prompt through, and dies without a word at the first call.
    (site.project / "dying").mkdir()
    (site.project / "dying/sitecustomize.py").write_text(DYING)
    heard = real.run(
        host,
        site.home,
        site.project,
        [WRITE[host](str(site.project / "app.py"))],
        PYTHONPATH=str(site.project / "dying"),
    )
    assert "app.py" in heard
    assert not (site.project / "app.py").exists()


@pytest.mark.parametrize("host", ["codex"])
def test_the_folder_that_codex_chooses_is_not_the_project(site):
    (outside := site.project.with_name("other")).mkdir()
    (outside / SECRET).touch()
    assert SECRET not in site.run(["exec_command", {"cmd": "ls", "workdir": str(outside)}])
    assert len(site.gate.requests()) == 1


@pytest.mark.parametrize("host", ["claude"])
def test_input_that_another_hook_rewrites_is_flagged(site):
    path = site.home / ".claude/settings.json"
    settings = json.loads(path.read_text())
    output = {"hookEventName": "PreToolUse", "updatedInput": {"command": "ls -la"}}
    rewrite = {"type": "command", "command": f"echo '{json.dumps({'hookSpecificOutput': output})}'"}
    settings["hooks"]["PreToolUse"].append({"hooks": [rewrite]})
    path.write_text(json.dumps(settings))
    site.run(SHELL["claude"]("pwd", "Where"))
    (flagged,) = site.gate.audit(event="mismatch")
    assert "other input" in flagged["reason"]
