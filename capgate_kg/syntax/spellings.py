"""One file has many spellings."""
# ruff: noqa: PTH109, PTH111, PTH117, PTH118, PTH120 - pathlib is several times slower.

import os
from collections.abc import Iterator
from unicodedata import normalize


def readings(path: str, cwd: str | None = None) -> list[str]:
    """Each file that a tool might take a path to mean. Usually there is one."""
    spellings = {path, path.strip(), os.path.expanduser(path.strip())}
    joined = (os.path.join(cwd or "", each) for each in spellings)
    absolute = (each if os.path.isabs(each) else f"{os.getcwd()}/{each}" for each in joined)
    # Python keeps a leading //, which Linux and macOS read as /.
    whole = {"/" + each.lstrip("/") for each in absolute}
    tidied = set(map(os.path.normpath, whole))
    return sorted(tidied | set(map(os.path.realpath, whole | tidied)))


def upwards(path: str) -> Iterator[str]:
    """A tidy, absolute path, and then each folder that it lies in."""
    yield path
    while path != (path := os.path.dirname(path)):
        yield path


def lies_in(path: str, folder: str) -> bool:
    """Whether one tidy, absolute path is at or below another, as they are spelt."""
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def folded(path: str) -> str:
    """One spelling for names that a file system may take to be the same, such as .ENV and .env."""
    return normalize("NFKC", path).casefold()
