"""The server's process, the threads that carry lines, and the end of both."""

import os
import select
import shutil
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Condition, Lock, Thread
from time import monotonic, sleep

from capgate_kg.adapters.proxy.pins import Pins
from capgate_kg.adapters.proxy.relay import Relay
from capgate_kg.adapters.proxy.target import server_environment
from capgate_kg.adapters.proxy.vetting import MAX_LINE_BYTES
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.errors import GateError
from capgate_kg.syntax.json_lines import numbered_lines
from capgate_kg.text import printable, quoted

FINISH_SECONDS = 5
"""What a server gets to finish its work, once the client has closed its end."""
STOP_SECONDS = 1
"""From SIGTERM to SIGKILL. Clients give the proxy itself about two."""
DEAF_SECONDS = 60
"""How long a server may neither take the input that waits for it nor write anything."""

_BACKLOG_BYTES = 4 * MAX_LINE_BYTES
_PIECE_BYTES = 1 << 16

_CLIENT_LEFT, _SIGNALLED, _SERVER_ENDED = "client left", "signalled", "server ended"
_SERVER_DEAF = "server deaf"
SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGINT", "SIGHUP")]


def log(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"capgate-kg: {printable(text)}\n".encode(errors="backslashreplace"))


def write_out(line: bytes) -> bool:
    """False if the client has gone."""
    rest = memoryview(line)
    while rest:
        try:
            rest = rest[os.write(1, rest) :]
        except BlockingIOError:
            select.select((), (1,), ())
        except OSError:
            return False
    return True


class _Backlog:
    """The client's lines, read ahead so that its leaving is seen while the server takes none."""

    def __init__(self) -> None:
        self._lines: deque[bytes] = deque()
        self._bytes = 0
        self._changed = Condition()
        self.has_ended = False

    def put(self, line: bytes) -> None:
        """An empty line is the end."""
        self.has_ended = not line
        with self._changed:
            self._changed.wait_for(lambda: self._bytes < _BACKLOG_BYTES)
            self._lines.append(line)
            self._bytes += len(line)
            self._changed.notify()

    def get(self) -> bytes:
        with self._changed:
            self._changed.wait_for(lambda: self._lines)
            self._bytes -= len(self._lines[0])
            self._changed.notify()
            return self._lines.popleft()


class Proxy:
    """Stands between this process's stdin and stdout, and a server that it starts."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        is_hidden: Callable[[str], bool],
        is_off_limits: Callable[[object], bool],
        pins: Pins,
    ) -> None:
        self.relay = Relay(
            checkpoint, is_hidden, self._to_server, self._to_client, log, is_off_limits, pins
        )
        self._events: SimpleQueue[str | BaseException] = SimpleQueue()
        self._writing = Lock()
        self._judging = Lock()
        self._backlog = _Backlog()
        self._waiting_since: float | None = None
        self._last_heard = 0.0
        self._is_cut_off = False

    def run(self, command: Sequence[str]) -> None:
        """Return once the client has left or a signal has come. Raises GateError if the server
        cannot start, ends first or stops reading. Either way, its whole process group is gone."""
        for number in SIGNALS:
            signal.signal(number, lambda *_: self._events.put(_SIGNALLED))
        self.relay.session.look_for_changes()
        self._server, self._server_input = _start(command)
        try:
            output = self._thread(self._carry_from_server, _SERVER_ENDED)
            self._thread(self._server.wait, _SERVER_ENDED)
            self._thread(self._carry_from_client)
            self._thread(self._read_client)
            self._thread(self._follow_policy)
            cause = self._first_event()
            if cause == _CLIENT_LEFT:
                with suppress(Empty):
                    self._events.get(timeout=FINISH_SECONDS)
            if cause != _SIGNALLED:
                self._wait_for_exit()
        finally:
            self._stop_server()
        output.join(STOP_SECONDS)
        self.relay.session.server_is_silent()
        # Kept for good: a call being admitted is released first, and no other is begun.
        if self._judging.acquire(timeout=FINISH_SECONDS):
            self._thread(self.relay.session.server_ended, _SERVER_ENDED).join(STOP_SECONDS)
        if isinstance(cause, BaseException):
            raise cause
        if cause == _SERVER_DEAF and not self._backlog.has_ended:
            raise GateError(f"the server {quoted(command[0])} stopped reading")
        if cause == _SERVER_ENDED:
            code = self._server.returncode
            how = f"by signal {-code}" if code < 0 else f"with exit code {code}"
            raise GateError(f"the server {quoted(command[0])} ended {how}")

    def _first_event(self) -> str | BaseException:
        while True:
            with suppress(Empty):
                return self._events.get(timeout=0.25)
            patience = FINISH_SECONDS if self._backlog.has_ended else DEAF_SECONDS
            if (since := self._waiting_since) is not None:
                heard = since if self._backlog.has_ended else max(since, self._last_heard)
                if monotonic() - heard > patience:
                    return _SERVER_DEAF

    def _thread(self, work: Callable[[], object], event: str | None = None) -> Thread:
        def run() -> None:
            try:
                work()
            except BaseException as error:  # noqa: BLE001 - Half a proxy would leave a client hanging.
                self._events.put(error)
            else:
                if event is not None:
                    self._events.put(event)

        thread = Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _follow_policy(self) -> None:
        while True:
            sleep(1)
            self.relay.session.look_for_changes()

    def _read_client(self) -> None:
        # Not sys.stdin, whose lock Python needs at exit while this thread may still hold it.
        with os.fdopen(os.dup(0), "rb") as stream:
            for _, line in numbered_lines(stream, MAX_LINE_BYTES):
                self._backlog.put(line)
        self._backlog.put(b"")

    def _carry_from_client(self) -> None:
        while line := self._backlog.get():
            with self._judging:
                self.relay.from_client(line)
            if self._is_cut_off:
                return  # Nothing more can reach the server, so nothing more is charged.
        self._events.put(_CLIENT_LEFT)  # Before the server can end because of it.
        os.close(self._server_input)

    def _carry_from_server(self) -> None:
        for line in self._server.stdout or ():
            self._last_heard = monotonic()
            self.relay.from_server(line)

    def _to_server(self, line: bytes) -> bool:
        unsent = len(line)
        with suppress(OSError):
            while unsent:
                self._waiting_since = monotonic()
                unsent -= os.write(self._server_input, memoryview(line)[-unsent:][:_PIECE_BYTES])
        self._waiting_since = None
        if unsent:
            self._is_cut_off = True
            self._events.put(_SERVER_ENDED)
        return unsent <= len(b"\n")

    def _to_client(self, line: bytes) -> None:
        with self._writing:
            if not write_out(line):
                self._events.put(_SIGNALLED)  # Nobody would hear of what the server does next.

    def _wait_for_exit(self, seconds: float = 0.25) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._server.wait(seconds)

    def _stop_server(self) -> None:
        if sys.platform == "win32":
            self._server.kill()
        else:
            for number in (signal.SIGTERM, signal.SIGKILL):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._server.pid, number)
                self._wait_for_exit(STOP_SECONDS)
        self._server.wait()


def _start(command: Sequence[str]) -> tuple[subprocess.Popen[bytes], int]:
    """The server, in a process group of its own, and the descriptor of its input."""
    theirs, ours = os.pipe()
    try:
        server = subprocess.Popen(
            [shutil.which(command[0]) or command[0], *command[1:]],
            stdin=theirs,
            stdout=subprocess.PIPE,
            env=server_environment(),
            start_new_session=True,
        )
    except OSError as error:
        why = (error.strerror or "").lower()
        raise GateError(f"cannot start the server {quoted(command[0])}: {why}") from None
    finally:
        os.close(theirs)
    return server, ours
