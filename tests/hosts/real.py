"""The four real hosts, each with a clean environment, a home of its own and a made-up key."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.hosts.scripted import PORT
from tests.support import ROOT

TOOLS = ROOT / ".tools" / "hosts"
URL = f"http://127.0.0.1:{PORT}"
KEY = "made-up-key-for-a-scripted-model"
CODEX_CONFIG = f"""
model = "gpt-5.5"
model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "{URL}/v1"
wire_api = "responses"
env_key = "OPENAI_API_KEY"
"""
VARIABLES = {
    "ANTHROPIC_BASE_URL": URL,
    "ANTHROPIC_API_KEY": KEY,
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "OPENAI_API_KEY": KEY,
    "GOOGLE_GEMINI_BASE_URL": URL,
    "GEMINI_API_KEY": KEY,
    "GEMINI_CLI_TRUST_WORKSPACE": "true",
    "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
    "COPILOT_MODEL": "scripted",
    "COPILOT_OFFLINE": "true",
}
# Each host's own prompts are off, so that nothing but the gate stops a call.
OPTIONS = {
    "claude": ["--allowedTools", "Bash,Read,Write,Edit,Grep", "-p"],
    "codex": [
        "exec",
        "--skip-git-repo-check",
        "--dangerously-bypass-approvals-and-sandbox",
    ],
    "gemini": ["--yolo", "--model", "gemini-2.5-flash", "-p"],
    "copilot": ["--allow-all", "-p"],
}


def program(host):
    if host == "claude":  # Without its install script, the package has no program of its own.
        return next(TOOLS.glob("node_modules/@anthropic-ai/claude-code-*/claude"), TOOLS / host)
    return TOOLS / "node_modules" / ".bin" / host


def environment(home):
    path = f"{TOOLS}/node_modules/.bin:{os.environ['PATH']}:/usr/sbin:/sbin"
    return {"HOME": str(home), "PATH": path, "PYTHONPATH": str(ROOT), **VARIABLES}


def settle_in(home):
    """What each host would ask on its first run."""
    for folder in (".codex", ".gemini"):
        (home / folder).mkdir(parents=True)
    (home / ".codex/config.toml").write_text(CODEX_CONFIG)
    auth = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    (home / ".gemini/settings.json").write_text(f"// Mine\n{json.dumps(auth)} /* Too */")


def isolated(home, calls, *command):
    """The command line that runs `command` beside the scripted model, cut off from the network."""
    (home / "calls.json").write_text(json.dumps(calls))
    as_root = [] if os.geteuid() == 0 else ["--map-root-user"]
    model = [Path(__file__).with_name("scripted.py"), home / "calls.json", home / "heard.json"]
    return list(map(str, ["unshare", "--net", *as_root, sys.executable, *model, *command]))


def run(host, home, folder, calls, before=(), **variables):
    """Gives the last request that the model got, which holds the result of each call."""
    command = isolated(home, calls, *before, program(host), *OPTIONS[host], "Do the work.")
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment(home) | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return (home / "heard.json").read_text()
