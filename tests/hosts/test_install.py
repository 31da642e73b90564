"""`hook install`, `hook check` and `hook uninstall`."""

import json
import os
import re
from types import SimpleNamespace

import pytest

from capgate_kg.adapters.hook.setup import settings
from tests.hosts.support import POLICY
from tests.support import ROOT, run_cli, write_policy
from tests.support.service import running

FILES = {
    "claude": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "copilot": ".copilot/hooks/capgate-kg.json",
}
THEIRS = {"é": 1.5, "hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "true"}]}]}}


@pytest.fixture
def site(tmp_path):
    home, project = tmp_path / "my home", tmp_path / "project"
    (project / ".git").mkdir(parents=True)
    env = {"HOME": str(home), "PATH": os.environ["PATH"], "PYTHONPATH": str(ROOT)}
    env["XDG_CACHE_HOME"] = str(tmp_path.parent / "stamps")

    def hook(*words, **variables):
        return run_cli("hook", *words, env=env | variables, cwd=project)

    def put(path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text if isinstance(text, str) else json.dumps(text))
        return path

    return SimpleNamespace(home=home, project=project, hook=hook, put=put)


@pytest.mark.parametrize("host", FILES)
def test_it_is_added_once_and_can_be_undone(site, host):
    theirs = {**THEIRS, "version": 1}
    path = site.put(site.home / FILES[host], "\ufeff" + json.dumps(theirs))
    config = site.put(site.home / ".codex/config.toml", 'model = "x"  # Mine\n')
    done = site.hook("install", host)
    assert (done.returncode, "is in force" in done.stdout) == (0, True), done.stdout + done.stderr
    assert "The policy lets" not in done.stdout
    once = path.read_text(), config.read_text()
    site.hook("install", host)
    assert (path.read_text(), config.read_text()) == once
    assert site.hook("uninstall", host).returncode == 0
    assert (json.loads(path.read_text()), config.read_text()) == (theirs, 'model = "x"  # Mine\n')
    assert site.hook("check", host).returncode == 1


@pytest.mark.parametrize("text", ["{// Mine\n}", "[]", '{"hooks": {"Stop": 1}}'])
def test_settings_that_cannot_be_read_are_left_alone(site, text):
    path = site.put(site.home / FILES["claude"], text)
    done = site.hook("install", "claude")
    assert (done.returncode, path.read_text(), "unexpected" in done.stderr) == (1, text, False)


@pytest.mark.parametrize(
    "text",
    [
        '// One\n{"url": "https://a/*b*/", /* Two */ "n": [1,2] // Three\n} // Four',
        '{\r\n"hooks": {\r\n// One\r\n"BeforeTool": [ /* Two */ {"hooks": []}]}, "a": "\\"//"}',
        '{"hooks": { // One "\n}}',
        "// One",
    ],
)
def test_geminis_comments_stay(site, text):
    path = site.put(site.home / FILES["gemini"], text)
    theirs, comments = settings.read(path, "gemini"), re.findall("One|Two|Three|Four", text)
    for command in ("install", "uninstall"):
        assert site.hook(command, "gemini").returncode == 0
        assert re.findall(r"\b(?:One|Two|Three|Four)\b", path.read_text()) == comments
    assert {"hooks": {}} | settings.read(path, "gemini") == {"hooks": {}} | theirs


def test_no_password_is_written_into_the_settings(site):
    done = site.hook("install", "claude", CAPGATE_LEDGER="postgresql://ann:secret@localhost/gate")
    assert (done.returncode, (site.home / FILES["claude"]).exists()) == (2, False)


def test_a_policy_in_the_project_is_copied_out_of_it(site):
    policy = write_policy(site.project, POLICY)
    assert site.hook("install", "claude", "-p", policy).returncode == 1
    assert not (site.home / FILES["claude"]).exists()
    assert site.hook("install", "claude", "-p", policy.name, "--agent", "bot").returncode == 0
    policy.write_text("broken")
    assert site.hook("check").returncode == 0


@pytest.mark.parametrize(
    ("host", "name", "text", "cause"),
    [
        ("claude", ".claude/settings.local.json", {"disableAllHooks": True}, "disableAllHooks"),
        ("claude", "../my home/.config/capgate-kg/coding-agent/policy.ttl", "x", "cannot judge"),
        ("gemini", ".gemini/settings.json", {"hooksConfig": {"enabled": False}}, "hooksConfig"),
        ("gemini", "../my home/.gemini/trustedFolders.json", {"/": "DO_NOT_TRUST"}, "untrusted"),
        ("codex", "../my home/.codex/config.toml", "", "does not trust"),
    ],
)
def test_check_finds_what_turns_the_gate_off(site, host, name, text, cause):
    site.hook("install", host)
    site.put(site.project / name, text)
    done = site.hook("check")
    (found,) = json.loads(done.stdout)
    assert (done.returncode, found["in_force"]) == (1, False)
    assert cause in found["problems"][0]


@pytest.mark.parametrize("options", [(), ("--http",)])
def test_with_a_service_the_token_stays_out_of_the_settings(site, tmp_path, options):
    with running(write_policy(tmp_path, POLICY), tmp_path / "ledger.db") as service:
        token = service.token("bot", acting_for="ann", machine="one")
        done = site.hook(
            "install", "claude", "--server", service.url, *options, CAPGATE_TOKEN=token
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert service.live.current.audit() == []
    assert token not in (site.home / FILES["claude"]).read_text()
    assert [each.stat().st_mode & 0o077 for each in site.home.rglob("*.token")] == [0] * (
        not options
    )
