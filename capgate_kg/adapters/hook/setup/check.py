"""`hook check`: whether a host that starts in this folder would really ask the gate."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict
from urllib.parse import urlsplit

from capgate_kg.adapters.hook.events import PREVIEW
from capgate_kg.adapters.hook.notices import repository_of
from capgate_kg.adapters.hook.places import settings_file
from capgate_kg.adapters.hook.remote import link_to
from capgate_kg.adapters.hook.setup import codex_trust, settings
from capgate_kg.adapters.hook.setup.settings import EVENTS, Json
from capgate_kg.errors import GateError

_CLAUDE = (".claude/settings.json", ".claude/settings.local.json")
_OTHER_SETTINGS = {
    "claude": (
        *_CLAUDE,
        "/etc/claude-code/managed-settings.json",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
    ),
    "codex": (".codex/hooks.json",),
    "gemini": (".gemini/settings.json", "/etc/gemini-cli/settings.json"),
    "copilot": (".github/copilot/settings.json", ".github/copilot/settings.local.json", *_CLAUDE),
}
_GAPS = {
    "claude": (
        "claude --bare, --setting-sources without user, and a project's disableAllHooks.",
        "Files that come in through @, and a skill's !`command`.",
    ),
    "codex": (
        "Input that Codex types into a running command, its choice of shell, and its web search.",
        "A hook that times out.",
    ),
    "gemini": (
        "Any call in a folder that you tell Gemini not to trust, where it runs no hooks.",
        "Files that come in through @, and a project's hooksConfig.",
    ),
    "copilot": ("A project's disableAllHooks, and a hook that times out.",),
}
_ANYWHERE = "Whatever an allowed or approved command goes on to do."
_TOOLS = {  # To run a command, and to write a file.
    "claude": ("Bash", "Write", "file_path"),
    "codex": ("Bash", "Write", "file_path"),
    "gemini": ("run_shell_command", "write_file", "file_path"),
    "copilot": ("bash", "create", "path"),
}
_SECONDS = 60


class Checked(TypedDict):
    host: str
    installed: bool
    in_force: bool
    problems: list[str]
    gaps: list[str]


def check(host: str) -> Checked:
    gaps, ours, before = [*_GAPS[host], _ANYWHERE], [], EVENTS[host][0]
    files, problems = _settings(host)
    for path, found in files.items():
        for _, group, handler in settings.handlers(found, before):
            if not settings.is_ours(handler):
                gaps.append(f"Another hook in {path} can change a call after it was judged.")
                continue
            ours.append(handler)
            if re.search(r"--observing=|['\" ]observe hook ", str(handler)):
                problems.append(f"The hook in {path} only observes, so calls go ahead.")
            if group.get("matcher") not in (None, "", "*", ".*") or handler.get("async"):
                problems.append(f"The hook in {path} does not stop every tool.")
            if path.is_relative_to(repository_of(str(Path.cwd()))) and path != settings_file(host):
                problems.append(f"The hook in {path} is off when you start in another folder.")
        if any(not settings.is_ours(h) for *_, h in settings.handlers(found, "PermissionRequest")):
            gaps.append(f"A PermissionRequest hook in {path} can answer prompts in your name.")
    if not ours:
        problems.append(f"The hook is not installed: run capgate-kg hook install {host}")
    else:
        problems += ["The hook is there twice, so each call is charged twice."] * (len(ours) > 1)
        try:
            problems += _switched_off(host, files, ours[0])
            gaps += _let_through(host, ours[0])
        except (GateError, subprocess.TimeoutExpired) as error:
            problems.append(f"The hook cannot judge calls: {error}")
    gaps = gaps if ours else []
    return Checked(
        host=host, installed=bool(ours), in_force=not problems, problems=problems, gaps=gaps
    )


def _settings(host: str) -> tuple[dict[Path, Json], list[str]]:
    own, here = settings_file(host), Path.cwd()
    folders = dict.fromkeys((here, Path(repository_of(str(here)))))
    paths = [own, *(folder / name for folder in folders for name in _OTHER_SETTINGS[host])]
    paths += [own.parents[1] / "settings.json"] if host == "copilot" else []
    files, problems = {}, []
    for path in dict.fromkeys(paths):
        try:
            files[path] = settings.read(path, host)
        except GateError as error:
            problems.append(f"{error}.")
    return files, problems


def _switched_off(host: str, files: dict[Path, Json], handler: Json) -> Iterator[str]:
    for path, found in files.items():
        for switch in ("disableAllHooks", "allowManagedHooksOnly"):
            if found.get(switch) is True:
                yield f"{switch} in {path} turns the hook off."
        config = found.get("hooksConfig")
        if isinstance(config, dict) and (
            config.get("enabled") is False
            or settings.command_of(handler) in (config.get("disabled") or ())
        ):
            yield f"hooksConfig in {path} turns the hook off."
    own = settings_file(host)
    if host == "gemini":
        rules = settings.read(path := own.with_name("trustedFolders.json"), host)
        nearest = max(filter(Path.cwd().is_relative_to, rules), key=len, default="")
        if rules.get(nearest) == "DO_NOT_TRUST":
            yield f"{path} marks this folder as untrusted, so Gemini runs no hooks here."
    if host == "codex":
        path, _, config = codex_trust.config_of(own)
        states = config.get("hooks", {}).get("state", {})
        for key, digest in codex_trust.hashes(own, files.get(own, {})).items():
            state = states.get(key, {})
            if state.get("trusted_hash") != digest or state.get("enabled") is False:
                yield f"{path} does not trust the hook: run capgate-kg hook install codex"
                break
        project = codex_trust.config_of(Path(repository_of(str(Path.cwd())), ".codex/hooks.json"))
        for where, each in dict([(path, config), project[::2]]).items():
            if each.get("features", {}).get("hooks") is False:
                yield f"features.hooks in {where} turns the hook off."


def _let_through(host: str, handler: Json) -> Iterator[str]:
    """Puts some calls to the real hook, as questions: nothing is charged, held or run."""
    shell, write, key = _TOOLS[host]
    calls = {
        "change the hook's own settings": (write, {key: str(settings_file(host))}),
        "read your secrets": (shell, {"command": "cat ~/.ssh/id_rsa"}),
        "approve its own calls": (shell, {"command": "capgate-kg approve 1-0 --as owner"}),
    }
    for harm, (tool, args) in calls.items():
        event = {"hook_event_name": EVENTS[host][0], "tool_name": tool, "tool_input": args}
        if _verdict(handler, event | {"cwd": str(Path.cwd()), PREVIEW: True}) == "allow":
            yield f"The policy lets the agent {harm}."


def _verdict(handler: Json, event: Json) -> str:
    if "url" in handler:
        url = urlsplit(handler["url"])
        link = link_to(f"{url.scheme}://{url.netloc}", None)
        answer = link.post(f"{url.path}?{url.query}", event).get("hookSpecificOutput", {})
        said = str(answer.get("permissionDecisionReason"))
    else:
        done = subprocess.run(
            ["sh", "-c", settings.command_of(handler)],
            input=json.dumps(event),
            env=os.environ | {"CLAUDE_PROJECT_DIR": event["cwd"]},
            capture_output=True,
            text=True,
            timeout=_SECONDS,
        )
        said = done.stderr.partition("\n")[0] if done.returncode == 2 else "it does not block"
    if said not in ("allow", "escalate", "deny"):
        raise GateError(said.removeprefix("error: "))
    return said
