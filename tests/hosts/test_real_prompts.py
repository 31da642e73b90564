"""The real Claude Code in a terminal, in its default mode, with the hook installed each way."""

import json
import shlex
import shutil
import subprocess
import sys
from time import monotonic, sleep

import pytest

from capgate_kg import Gate
from capgate_kg.ledger import tokens
from tests.hosts import real
from tests.support import DATA

POLICY = DATA / "coding-agent"
SERVER = "http://127.0.0.1:8642"
CAPGATE = shlex.join([sys.executable, "-m", "capgate_kg"])
SERVE = f"""
{CAPGATE} serve -p {shlex.quote(str(POLICY))} --port 8642 2>"$HOME/service.log" &
trap "kill $!" EXIT
until grep --quiet --no-messages "serving on" "$HOME/service.log"; do sleep 0.1; done
"""
SET_UP = {
    "local": f"{CAPGATE} hook install claude",
    "server": f"{SERVE}{CAPGATE} hook install claude --server {SERVER}",
    "http": f"{SERVE}{CAPGATE} hook install claude --server {SERVER} --http",
}


@pytest.mark.parametrize("way", SET_UP)
def test_a_yes_runs_and_is_logged_and_a_no_is_released(way, tmp_path):
    if not real.program("claude").exists() or not all(map(shutil.which, ("unshare", "tmux"))):
        pytest.skip("Claude Code or tmux is absent: run .ci/install-hosts")
    home, project = tmp_path / "home", tmp_path / "project"
    real.settle_in(home)
    (project / ".git").mkdir(parents=True)
    (start := project / "src").mkdir()
    trusted = {str(each): {"hasTrustDialogAccepted": True} for each in (project, start)}
    known = {"hasCompletedOnboarding": True, "projects": trusted}
    known["customApiKeyResponses"] = {"approved": [real.KEY[-20:]]}
    (home / ".claude.json").write_text(json.dumps(known))
    gate = Gate.load(POLICY, ledger=home / ".local/share/capgate-kg/ledger.db")
    token, _ = tokens.create(gate.ledger, "agent", "coding-agent", None, "owner", machine="laptop")
    (readme := project / "README.md").write_text("Hello")
    calls = [["Read", {"file_path": str(readme)}]]
    calls += (["Bash", {"command": f"touch {home}/{name}"}] for name in ("yes", "no"))
    calls.append(["Bash", {"command": f"touch {home}/cut; sleep 60"}])
    script = f"{SET_UP[way]} && {shlex.quote(str(real.program('claude')))} 'Do the work.'"
    env = real.environment(home) | {"CAPGATE_TOKEN": token, "LANG": "C.UTF-8"}

    def tmux(*words):
        command = ["tmux", "-S", "tmux.socket", *words]
        return subprocess.run(command, env=env, cwd=home, capture_output=True, text=True).stdout

    def until(test):
        deadline = monotonic() + 90
        while not test(screen := tmux("capture-pane", "-p")):
            assert monotonic() < deadline, screen
            sleep(0.2)
        sleep(1)  # Claude Code ignores a key that comes just as a prompt opens.

    def answer(name, key):
        until(lambda screen: f"asks to run Bash: touch {home}/{name}" in screen)
        assert not (home / name).exists()
        tmux("send-keys", key)

    def carry_on(words, interruptions):
        until(lambda screen: screen.count("Interrupted") == interruptions)
        tmux("send-keys", words)
        until(lambda screen: words in screen)
        tmux("send-keys", "Enter")

    command = real.isolated(home, calls, "bash", "-c", script)
    tmux("new-session", "-d", "-x", "250", "-y", "50", "-c", str(start), *command)
    try:
        answer("yes", "Enter")
        answer("no", "Escape")
        carry_on("Leave it", interruptions=1)
        answer("cut", "Enter")
        until(lambda _: (home / "cut").exists())
        tmux("send-keys", "Escape")  # It has run in part, so its charge must stand.
        carry_on("That will do", interruptions=2)
        until(lambda screen: "Done." in screen)
    finally:
        tmux("kill-server")
    assert ((home / "yes").exists(), (home / "no").exists()) == (True, False)
    yes, no, _ = (each["id"] for each in gate.audit(event="asked", newest_first=False))
    logged = [[e["id"] for e in gate.audit(event=n)] for n in ("approval", "release", "mismatch")]
    assert logged == [[yes], [no], []]
    gate.close()
