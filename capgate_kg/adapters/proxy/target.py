"""The name of the server that a proxy starts. An approval serves there and nowhere else."""

import json
import os
import platform
import re
import shutil
from collections.abc import Mapping, Sequence
from hashlib import pbkdf2_hmac
from pathlib import PurePath
from urllib.parse import urlsplit

from capgate_kg.text import shorten

# What shells, terminals, service managers and clients set anew at each start. Any other variable
# might choose the database or the account, and one too many costs only a second approval.
_PASSING = re.compile(
    r"""_ | PWD | OLDPWD | SHLVL | COLUMNS | LINES | COLORTERM | COLORFGBG | TERM | TERM_\w+
    | (ITERM|KITTY|WEZTERM|ALACRITTY|KONSOLE|GHOSTTY|GNOME_TERMINAL|WT|VSCODE|ZELLIJ)_\w+
    | TMUX | TMUX_PANE | STY | WINDOW | WINDOWID | GPG_TTY | DISPLAY | XAUTHORITY | WSL_INTEROP
    | SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY) | (STARSHIP|ATUIN)_\w+ | FNM_MULTISHELL_PATH
    | XDG_(SESSION_ID|ACTIVATION_TOKEN|VTNR) | DBUS_SESSION_BUS_ADDRESS | SESSION_MANAGER
    | DESKTOP_STARTUP_ID | GIO_LAUNCHED_DESKTOP_FILE_PID | SECURITYSESSIONID | XPC_\w+
    | LaunchInstanceID | INVOCATION_ID | JOURNAL_STREAM | SYSTEMD_EXEC_PID | MANAGERPID
    | AI_AGENT | CLAUDE_PID | CLAUDE_CODE_(SESSION_\w+|SSE_PORT|ENTRYPOINT) | CODEX_THREAD_ID
    | CURSOR_TRACE_ID | TRACEPARENT | TRACESTATE""",
    re.VERBOSE,
)
_LAUNCHER = re.compile(r"npx|bunx|uvx|uv|pipx|node|deno|bun|python[\d.]*")
_PACKAGE = re.compile(r"(?!-)[\w@./-]+")
_ROUNDS = 100_000  # The digest covers passwords, so a guess must not be cheap to test.


def server_environment() -> dict[str, str]:
    """The gate's token, ledger and webhook are not the server's to use."""
    return {k: v for k, v in os.environ.items() if not k.upper().startswith("CAPGATE_")}


def target_of(command: Sequence[str], environment: Mapping[str, str]) -> str:
    """The program, folder and machine in words, then a digest of all that makes this server.

    Any argument could be a secret, so only a launcher's script or package is shown.
    """
    lasting = {name: value for name, value in environment.items() if not _PASSING.fullmatch(name)}
    # Version managers put a new link on the path of each shell.
    folders = map(os.path.realpath, lasting.pop("PATH", "").split(os.pathsep))
    program = os.path.realpath(shutil.which(command[0]) or command[0])
    folder, machine = os.path.realpath("."), platform.node()
    # A link such as `current` can come to point at another deployment.
    links = [*dict.fromkeys(folders), *map(os.path.realpath, command[1:])]
    whole = json.dumps([list(command), program, folder, machine, links, lasting], sort_keys=True)
    words = f"{shorten(_shown(command), 200)} in {shorten(folder, 600)} on {shorten(machine)}"
    return f"{words[:1000]} ({_digest(whole)})"


def target_at(url: str, headers: Mapping[str, str]) -> str:
    """A remote server's host, then a digest of the rest, which can choose the account."""
    host = urlsplit(url).netloc.rpartition("@")[2]
    return f"{shorten(host, 600)} ({_digest(json.dumps([url, dict(headers)], sort_keys=True))})"


def _digest(whole: str) -> str:
    return pbkdf2_hmac("sha256", whole.encode(), b"capgate-kg target", _ROUNDS).hex()[:20]


def _shown(command: Sequence[str]) -> str:
    program = PurePath(command[0]).name
    first = next((each for each in command[1:] if each not in ("-y", "--yes", "-m", "run")), "")
    if _LAUNCHER.fullmatch(program) and _PACKAGE.fullmatch(first):
        return f"{program} {PurePath(first).name}"
    return program
