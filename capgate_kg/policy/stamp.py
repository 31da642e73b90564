"""Remembering that exact bytes passed this exact validator, so that later starts can skip it."""

import os
import stat
import sys
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

import pyoxigraph as ox

from capgate_kg.policy.vocabulary import ONTOLOGY_FILE, SHAPES_FOLDER
from capgate_kg.user_folders import cache_home
from capgate_kg.version import VERSION

MAX_STAMPS = 1000

_PACKAGE = Path(__file__).parents[1]
# Validation may import only from these: the policy layer, and the layers below it.
_CODE_FOLDERS = ("policy", "rules", "conditions", "shell", "syntax")
_CODE_FILES = ("bundled.py", "errors.py", "text.py", "user_folders.py", "version.py")


def is_stamped(digest: str) -> bool:
    """Whether the policy with this digest has passed, on this user's own word."""
    try:
        stamp = _stamp_path(digest)
        return _is_private(stamp.parent, stat.S_IFDIR) and _is_private(stamp, stat.S_IFREG)
    except (OSError, RuntimeError):
        return False


def write_stamp(digest: str) -> None:
    """Record a pass. Failing to costs only the time to validate again."""
    with suppress(OSError, RuntimeError):
        stamp = _stamp_path(digest)
        stamp.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _is_private(stamp.parent, stat.S_IFDIR):
            stamp.touch(mode=0o600)
            stamps = list(stamp.parent.glob("*.stamp"))
            if len(stamps) > MAX_STAMPS:
                stamps.sort(key=lambda path: path.lstat().st_mtime_ns)
                for old in stamps[: len(stamps) - MAX_STAMPS // 2]:
                    old.unlink(missing_ok=True)


def _stamp_path(digest: str) -> Path:
    name = sha256(_validator_hash() + digest.encode()).hexdigest()
    return cache_home() / "capgate-kg" / f"{name}.stamp"


def _is_private(path: Path, kind: int) -> bool:
    status = path.lstat()
    if stat.S_IFMT(status.st_mode) != kind:
        return False
    # Windows has no such modes, and keeps a profile's folders to their owner.
    return sys.platform == "win32" or (status.st_uid == os.geteuid() and not status.st_mode & 0o022)


@cache
def _validator_hash() -> bytes:
    """Changes with anything that decides whether a policy passes."""
    total = sha256(f"{VERSION} {ox.__version__}".encode())
    for name in validator_files():
        with open(name, "rb", buffering=0) as file:  # noqa: PTH123
            total.update(sha256(file.read()).digest())
    return total.digest()


def validator_files() -> list[str]:
    """The ontology, the shapes and all the code that validation can run."""
    # Every start pays for this, and pathlib's globbing costs milliseconds.
    found = [str(ONTOLOGY_FILE), *(str(_PACKAGE / name) for name in _CODE_FILES)]
    for top in (SHAPES_FOLDER, *(_PACKAGE / name for name in _CODE_FOLDERS)):
        for folder, below, names in os.walk(top):
            below[:] = [name for name in below if name != "__pycache__"]
            found += (folder + os.sep + name for name in names if name.endswith((".py", ".ttl")))
    return sorted(found)
