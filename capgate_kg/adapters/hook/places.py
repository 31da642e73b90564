"""Where each host keeps its user's hooks, and where the hook keeps its own set-up."""

import os
from pathlib import Path

from capgate_kg.user_folders import config_folder

_SETTINGS = {
    "claude": ("CLAUDE_CONFIG_DIR", ".claude", "settings.json"),
    "codex": ("CODEX_HOME", ".codex", "hooks.json"),
    "gemini": ("GEMINI_CLI_HOME", "", ".gemini/settings.json"),
    "copilot": ("COPILOT_HOME", ".copilot", "hooks/capgate-kg.json"),
}


def settings_file(host: str) -> Path:
    variable, usual, name = _SETTINGS[host]
    return Path(os.environ.get(variable) or Path.home() / usual, name).absolute()


def switches(host: str | None) -> list[str]:
    """The files through which an agent could turn off the hook that is installed for a host."""
    if host is None:
        return []
    settings = settings_file(host)
    beside = {"codex": ["config.toml"], "copilot": [".", "../config.json", "../settings.json"]}
    others = (settings.parent / name for name in beside.get(host, ()))
    return list(map(str, (config_folder(), settings, *others)))
