"""The session that an agent and its user share when no host names one.

It starts afresh only once it has ended and no process that joined it is running. Each of those
holds a shared lock on a file, which no clock and no `kill -9` can leave wrong.
"""

import os
import sys
from collections.abc import Callable

from capgate_kg.decision.request import checked_name
from capgate_kg.errors import LedgerError
from capgate_kg.ledger.digests import digest_of
from capgate_kg.text import printable
from capgate_kg.user_folders import state_folder

if sys.platform != "win32":
    import fcntl

_DESCRIPTORS: dict[str, int] = {}  # Open until the process ends, whichever gate is in force.


def family_of(agent: str, acting_for: str | None) -> str:
    """The start of the names of their sessions."""
    names = [checked_name("agent", agent)]
    names += [] if acting_for is None else [checked_name("acting_for", acting_for)]
    return f"{'+'.join(name[:60] for name in names)}-{digest_of(names)[:12]}"


def join(
    place: str, agent: str, acting_for: str | None, name_of: Callable[[str, str | None, bool], str]
) -> str:
    """`name_of` is told whether no other process here has joined, so that it may start afresh."""
    key = digest_of([place, family_of(agent, acting_for)])[:32]
    if sys.platform == "win32":
        return name_of(agent, acting_for, True)
    try:
        if (descriptor := _DESCRIPTORS.get(key)) is None:
            (folder := state_folder() / "sessions").mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = _DESCRIPTORS.setdefault(
                key, os.open(folder / key, os.O_RDWR | os.O_CREAT, 0o600)
            )
        try:
            fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            fcntl.lockf(descriptor, fcntl.LOCK_SH)  # Waits for one who is starting afresh.
            return name_of(agent, acting_for, False)
    except OSError as error:
        raise LedgerError(f"{printable(str(error.filename))}: {error.strerror}") from None
    try:
        return name_of(agent, acting_for, True)
    finally:
        fcntl.lockf(descriptor, fcntl.LOCK_SH)
