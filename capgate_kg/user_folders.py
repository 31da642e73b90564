"""Where the gate keeps its files unless it is told otherwise."""

import os
import sys
from pathlib import Path


def cache_home() -> Path:
    for variable in ("XDG_CACHE_HOME", "LOCALAPPDATA"):
        if (folder := Path(os.environ.get(variable, ""))).is_absolute():
            return folder
    return Path.home() / ("Library/Caches" if sys.platform == "darwin" else ".cache")


def config_folder() -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (folder if folder.is_absolute() else Path.home() / ".config") / "capgate-kg"


def programs_file() -> Path:
    """The user's own rows for the shell's table of programs."""
    return config_folder() / "programs.toml"


def default_path() -> Path:
    """The ledger in the user's data folder."""
    return _user_folder("XDG_DATA_HOME", ".local/share") / "ledger.db"


def is_in_a_closed_home(path: str | Path) -> bool:
    """Whether it lies in a home folder that this process may not enter."""
    home = Path.home()
    return Path(path).is_relative_to(home) and not os.path.lexists(f"{home}/.")


def state_folder() -> Path:
    return _user_folder("XDG_STATE_HOME", ".local/state")


def _user_folder(variable: str, on_linux: str) -> Path:
    folder = Path(os.environ.get(variable, ""))
    if not folder.is_absolute():
        usual = {"darwin": "Library/Application Support", "win32": "AppData/Local"}
        folder = Path.home() / usual.get(sys.platform, on_linux)
    return folder / "capgate-kg"
