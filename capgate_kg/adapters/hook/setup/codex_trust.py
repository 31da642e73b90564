"""Codex skips a hook, without a word, unless its config.toml holds that hook's hash."""

import json
import re
import tomllib
from hashlib import sha256
from pathlib import Path

from capgate_kg.adapters.hook.setup.settings import EVENTS, Json, handlers, is_ours
from capgate_kg.errors import GateError


def hashes(hooks_file: Path, settings: Json) -> dict[str, str]:
    """Of our own hooks, by the keys that Codex gives them."""
    found = {}
    for event in EVENTS["codex"]:
        name = re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()
        for position, group, handler in handlers(settings, event):
            if is_ours(handler):
                hook = {"async": False, "timeout": 600, **handler}
                identity = {**group, "event_name": name, "hooks": [hook]}
                text = json.dumps(
                    identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False
                )
                digest = sha256(text.encode()).hexdigest()
                # Codex follows the links in CODEX_HOME, but not those in the usual folder.
                for folder in (hooks_file.parent, hooks_file.parent.resolve()):
                    found[f"{folder / hooks_file.name}:{name}:{position}"] = f"sha256:{digest}"
    return found


def config_of(hooks_file: Path) -> tuple[Path, str, Json]:
    path = hooks_file.with_name("config.toml")
    try:
        text = path.read_bytes().decode() if path.exists() else ""
        return path, text, tomllib.loads(text)
    except ValueError as error:
        raise GateError(f"{path}: {error}") from None


def trusting(hooks_file: Path, old: dict[str, str], new: dict[str, str]) -> tuple[Path, str]:
    """The config's path, and its text with `new` hashes in place of `old`. Raises GateError."""
    path, text, before = config_of(hooks_file)
    for key in old | new:
        own_lines = r"(?:(?:trusted_hash|enabled) *=.*\n?)*"
        text = re.sub(rf"(?:^\n|(?<=\n)\n)?{re.escape(_table(key))}\r?\n{own_lines}", "", text)
    if new and text and not text.endswith("\n"):
        text += "\n"
    text += "".join(f'\n{_table(key)}\ntrusted_hash = "{digest}"\n' for key, digest in new.items())
    try:
        is_sound = {**tomllib.loads(text), "hooks": None} == {**before, "hooks": None}
    except ValueError:
        is_sound = False
    if not is_sound:
        raise GateError(f"{path}: write its hooks.state as [tables], so that one can be added")
    return path, text


def _table(key: str) -> str:
    return f"[hooks.state.{json.dumps(key, ensure_ascii=False)}]"
