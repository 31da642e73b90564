"""Telling a webhook that a call is held, without waiting for it.

The posts are made by a second process, `courier.py`, which outlives a command that ends first.
"""

import atexit
import json
import logging
import os
import subprocess
import sys
from html import escape
from pathlib import Path
from threading import Condition, Lock, Thread

TIMEOUT = 10.0
_FAREWELL = 0.25  # How long an ending process listens for a failure that it could still report.

_log = logging.getLogger("capgate_kg")


class _Courier:
    """Takes a line for each post, and answers each with a line that is empty if all went well."""

    def __init__(self) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("courier.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # Whoever reads ours must not wait for the courier.
            start_new_session=True,
        )
        self._unanswered = 0
        self._answered = Condition()
        Thread(target=self._listen, daemon=True).start()

    def send(self, post: object) -> None:
        assert self.process.stdin is not None
        with self._answered:
            self._unanswered += 1
        self.process.stdin.write(f"{json.dumps(post)}\n".encode())
        self.process.stdin.flush()

    def wait(self, seconds: float) -> None:
        with self._answered:
            self._answered.wait_for(lambda: not self._unanswered, seconds)

    def _listen(self) -> None:
        for line in self.process.stdout or ():
            if line.strip():
                _warn(line.decode().strip())
            with self._answered:
                self._unanswered -= 1
                self._answered.notify_all()
        _warn("the process that posts has ended")


_couriers: dict[int, _Courier] = {}  # By process, since a forked child needs its own.
_starting = Lock()


def notify(url: str, text: str) -> None:
    """Post a message in Slack's form. Returns at once, and never raises."""
    body = {
        "text": escape(text, quote=False),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }
    try:
        with _starting:
            courier = _couriers.get(os.getpid())
            if courier is None or courier.process.poll() is not None:
                courier = _couriers[os.getpid()] = _Courier()
        courier.send([url.strip(), body, TIMEOUT])
    except (OSError, RuntimeError) as error:
        _warn(type(error).__name__)


def wait(seconds: float) -> None:
    """Until every post has been answered, or has failed."""
    if courier := _couriers.get(os.getpid()):
        courier.wait(seconds)


def _warn(cause: str) -> None:
    _log.warning("the call is held, but the webhook was not told: %s", cause)


# When a container's first process ends, so does every other.
atexit.register(wait, TIMEOUT if os.getpid() == 1 else _FAREWELL)
