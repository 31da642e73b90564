"""`hook install` and `hook uninstall`. The user's own settings serve every folder."""

import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from urllib.parse import urlencode

from capgate_kg.adapters.hook.notices import repository_of
from capgate_kg.adapters.hook.places import settings_file
from capgate_kg.adapters.hook.setup import codex_trust, settings
from capgate_kg.adapters.hook.setup.settings import Json
from capgate_kg.bundled import ROOT
from capgate_kg.gate.sources import is_url
from capgate_kg.user_folders import config_folder

AGENT, APPROVER = "coding-agent", "owner"


def example_policy() -> str:
    """The user's copy, which is made once, and is theirs to edit from then on."""
    copy = config_folder() / AGENT
    if not copy.exists():
        shutil.copytree(ROOT / "data" / AGENT, copy, ignore=shutil.ignore_patterns("*.jsonl"))
    return str(copy)


def out_of_reach(source: str) -> str:
    """A policy in this project is copied, since a branch or a build could change it there."""
    if is_url(source):
        return source
    path, project = Path(source).resolve(), Path(repository_of(str(Path.cwd()))).resolve()
    is_safe = path.is_relative_to(config_folder().resolve()) or not path.is_relative_to(project)
    if is_safe or Path.home().resolve().is_relative_to(project):
        return str(path)
    copy = config_folder() / "copies" / sha256(bytes(path)).hexdigest()[:8] / path.name
    shutil.rmtree(copy.parent, ignore_errors=True)
    copy.parent.mkdir(parents=True)
    (shutil.copytree if path.is_dir() else shutil.copyfile)(path, copy)
    return str(copy)


def token_file(host: str) -> Path:
    return config_folder() / f"{host}.token"


def install_command(host: str, options: Sequence[str]) -> Path:
    script = Path(sys.argv[0]).absolute()
    # Without -P, Python would import from the project.
    by_module = [sys.executable, "-P", "-m", "capgate_kg"]
    program = [str(script)] if script.name == "capgate-kg" else by_module
    command = shlex.join([*program, "hook", "--host", host, *options])
    return _install(host, partial(settings.command_handler, host, command))


def install_http(server: str, who: dict[str, str | None]) -> Path:
    query = urlencode({key: name for key, name in who.items() if name})
    return _install(
        "claude", partial(settings.http_handler, f"{server}{settings.HTTP_PATH}?{query}")
    )


def uninstall(host: str) -> Path | None:
    """The file that held the hook, if it did. The policy and the ledger stay."""
    path = settings_file(host)
    found = settings.read(path, host)
    if not settings.remove(found, host):
        return None
    _save(host, path, found)
    if found.keys() <= {"version"} and not (path.is_symlink() or settings.has_comments(path)):
        path.unlink()
    token_file(host).unlink(missing_ok=True)
    return path


def _install(host: str, handler_for: Callable[[str], Json]) -> Path:
    path = settings_file(host)
    found = settings.read(path, host)
    settings.add(found, host, handler_for)
    _save(host, path, found)
    return path


def _save(host: str, path: Path, new: Json) -> None:
    if host == "codex":
        hashes = (codex_trust.hashes(path, each) for each in (settings.read(path, host), new))
        settings.write(*codex_trust.trusting(path, *hashes))
    settings.save(path, new)
