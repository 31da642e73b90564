"""Several processes on one port. Each is a whole replica, with a gate of its own.

This module must not import prometheus_client, which reads its folder's name as it is imported.
"""

import os
import select
import shutil
import signal
import socket
import tempfile
from contextlib import suppress
from threading import Thread

from capgate_kg.errors import GateError
from capgate_kg.text import printable

METRICS_FOLDER = "PROMETHEUS_MULTIPROC_DIR"


class Worker:
    """This process's part: its socket, and whether it speaks for the service."""

    def __init__(
        self, listener: socket.socket, speaks: bool = True, ready: int | None = None
    ) -> None:
        self.listener, self.speaks, self._ready = listener, speaks, ready

    def is_ready(self) -> None:
        if self._ready is not None:
            os.write(self._ready, b".")


def spread(host: str, port: int, count: int) -> Worker:
    """Returns in each of `count` processes. With several, this one waits for them, and exits."""
    listener = _bound(host, port)
    if count == 1:
        os.environ.pop(METRICS_FOLDER, None)
        return Worker(listener)
    if not hasattr(os, "fork"):
        raise GateError("this system cannot run several workers")
    with listener:  # It was bound alone, which proves that nothing else serves there.
        port = listener.getsockname()[1]
    os.environ[METRICS_FOLDER] = folder = tempfile.mkdtemp(prefix="capgate-metrics-")
    children: list[int] = []
    lifeline, held_open = os.pipe()
    is_stopping = False

    def stop(*_: object) -> None:
        nonlocal is_stopping
        is_stopping = True
        with suppress(OSError):
            os.write(held_open, b".")

    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, stop)
    # One at a time, so that a fault is told once, and the last announces that all are ready.
    for number in range(1, count + 1):
        readiness, ready = os.pipe()
        if (child := os.fork()) == 0:
            os.close(held_open)
            for each in (signal.SIGINT, signal.SIGTERM):
                signal.signal(each, signal.SIG_DFL)
            Thread(target=_stop_with_the_parent, args=(lifeline,), daemon=True).start()
            return Worker(_bound(host, port, shared=True), number == count, ready)
        children.append(child)
        os.close(ready)
        if not os.read(readiness, 1) or is_stopping:
            break
    # If one ends, all do: a service that has quietly lost a worker would never be restarted.
    _, status = os.wait()
    was_asked = is_stopping or status == 0
    stop()
    for _ in children[1:]:
        os.wait()
    shutil.rmtree(folder, ignore_errors=True)
    if not was_asked and (code := os.waitstatus_to_exitcode(status)) < 0:
        raise GateError(f"a worker was ended by signal {-code}, so the others were stopped")
    raise SystemExit(0 if was_asked else os.waitstatus_to_exitcode(status))


def _stop_with_the_parent(lifeline: int) -> None:
    select.select([lifeline], [], [])  # Nobody reads it, so every worker sees the same byte or end.
    os.kill(os.getpid(), signal.SIGTERM)


def _bound(host: str, port: int, shared: bool = False) -> socket.socket:
    """Linux deals out connections evenly among the sockets that share a port."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, reuse_port=shared)
    except (OSError, UnicodeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (")[0].lower()
        raise GateError(printable(f"cannot listen on {host} port {port}: {cause}")) from None
    # Connections inherit it. Without it, each reply waits for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
