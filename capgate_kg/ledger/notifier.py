"""Telling a webhook that a call is held, without waiting for it.

The notice is in the ledger. A second process, `courier.py`, posts it, and outlives a command that
ends first.
"""

import atexit
import json
import logging
import os
import subprocess
import sys
from contextlib import suppress
from threading import Condition, Lock, Thread
from weakref import WeakKeyDictionary, finalize

from capgate_kg.ledger.ledger import Ledger

TIMEOUT = 10.0
_FAREWELL = 0.25  # How long an ending process listens for a failure that it could still report.
# It imports from where this process does, whatever the environment or the working folder holds.
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; import capgate_kg.ledger.courier as c; c.main()"

_log = logging.getLogger("capgate_kg")


class _Courier:
    """Takes a line for each new notice. Gives a warning, or how many of those lines it has met."""

    def __init__(self, ledger: Ledger) -> None:
        self.parent = os.getpid()  # A forked child needs a courier of its own.
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-c", _PROGRAM, *map(str, sys.path)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # Whoever reads ours must not wait for the courier.
            start_new_session=True,
        )
        self._sent: float = 0
        self._met: float = 0
        self._changed = Condition()
        self._write([ledger.location, ledger.webhook, TIMEOUT])
        Thread(target=self._listen, daemon=True).start()
        assert self.process.stdin is not None
        finalize(ledger, self.process.stdin.close)

    def send(self, seq: int) -> None:
        with self._changed:
            self._sent += 1
        self._write(seq)

    def wait(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._met >= self._sent, seconds)

    def _write(self, value: object) -> None:
        assert self.process.stdin is not None
        self.process.stdin.write(f"{json.dumps(value)}\n".encode())

    def _listen(self) -> None:
        assert self.process.stdout is not None
        with self.process.stdout as lines:
            for said in map(json.loads, lines):
                if isinstance(said, str):
                    warn(said)
                else:
                    self._meet(said)
        if self.process.wait():
            warn("the process that posts has ended")
        self._meet(float("inf"))

    def _meet(self, count: float) -> None:
        with self._changed:
            self._met = count
            self._changed.notify_all()


_couriers: WeakKeyDictionary[Ledger, _Courier] = WeakKeyDictionary()
_starting = Lock()


def notify(ledger: Ledger, seq: int = 0) -> None:
    """Have the ledger's notices posted, of which `seq` is the newest. Returns at once."""
    try:
        with _starting:
            courier = _couriers.get(ledger)
            if not courier or courier.parent != os.getpid() or courier.process.poll() is not None:
                courier = _couriers[ledger] = _Courier(ledger)
            courier.send(seq)
    except (OSError, RuntimeError, ValueError) as error:
        warn(type(error).__name__)


def wait(seconds: float) -> None:
    """Until every notice that can go now has been tried."""
    with suppress(RuntimeError):  # Another thread may add a courier.
        for courier in list(_couriers.values()):
            if courier.parent == os.getpid():
                courier.wait(seconds)


def warn(cause: str) -> None:
    _log.warning("the call is held, but the webhook was not told: %s", cause)


# When a container's first process ends, so does every other.
atexit.register(wait, TIMEOUT if os.getpid() == 1 else _FAREWELL)
