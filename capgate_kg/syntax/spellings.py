"""One file has many spellings."""

import os
from pathlib import Path
from unicodedata import normalize


def readings(path: str, cwd: str | None = None) -> list[str]:
    """Each file that a tool might take a path to mean. Usually there is one."""
    spellings = {path, path.strip(), os.path.expanduser(path.strip())}  # noqa: PTH111
    # Python keeps a leading //, which Linux and macOS read as /.
    whole = {"/" + str(Path(cwd or "", each).absolute()).lstrip("/") for each in spellings}
    tidied = set(map(os.path.normpath, whole))
    return sorted(tidied | set(map(os.path.realpath, whole | tidied)))


def folded(path: str) -> str:
    """One spelling for names that a file system may take to be the same, such as .ENV and .env."""
    return normalize("NFKC", path).casefold()
