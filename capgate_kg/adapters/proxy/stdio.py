"""The server's process, the threads that carry lines, and the end of both."""

import os
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Lock, Thread
from time import monotonic

from capgate_kg.adapters.proxy.relay import Relay
from capgate_kg.adapters.proxy.vetting import MAX_LINE_BYTES
from capgate_kg.enforce.checkpoint import Checkpoint
from capgate_kg.errors import GateError
from capgate_kg.syntax.json_lines import numbered_lines
from capgate_kg.text import printable, quoted

FINISH_SECONDS = 5
"""What a server gets to finish its work, once the client has closed its end."""
STOP_SECONDS = 1
"""From SIGTERM to SIGKILL. Clients give the proxy itself about two."""

_CLIENT_LEFT, _SIGNALLED, _SERVER_ENDED = "client left", "signalled", "server ended"
_SIGNALS = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGINT", "SIGHUP")]
# Node gives its children sockets, and only half closes them.
_HUNG_UP = getattr(select, "POLLHUP", 0) | getattr(select, "POLLRDHUP", 0)


def log(text: str) -> None:
    with suppress(OSError):
        os.write(2, f"capgate-kg: {printable(text)}\n".encode(errors="backslashreplace"))


class Proxy:
    """Stands between this process's stdin and stdout, and a server that it starts."""

    def __init__(self, checkpoint: Checkpoint, is_hidden: Callable[[str], bool]) -> None:
        self.relay = Relay(checkpoint, is_hidden, self._to_server, self._to_client, log)
        self._events: SimpleQueue[str | BaseException] = SimpleQueue()
        self._writing = Lock()
        self._judging = Lock()

    def run(self, command: Sequence[str]) -> None:
        """Return once the client has left or a signal has come. Raises GateError if the server
        cannot start or ends first. Either way, its whole process group is gone."""
        for number in _SIGNALS:
            signal.signal(number, lambda *_: self._events.put(_SIGNALLED))
        self._server, self._server_input = _start(command)
        try:
            output = self._thread(self._carry_from_server, _SERVER_ENDED)
            self._thread(self._server.wait, _SERVER_ENDED)
            self._thread(self._carry_from_client, _CLIENT_LEFT)
            cause = self._events.get()
            if cause == _CLIENT_LEFT:
                self._let_finish()
            if cause != _SIGNALLED:
                self._wait_for_exit()
        finally:
            self._stop_server()
        output.join(STOP_SECONDS)
        # Kept for good: a call being admitted is released first, and no other is begun.
        if self._judging.acquire(timeout=FINISH_SECONDS):
            self._thread(self.relay.session.server_ended, _SERVER_ENDED).join(STOP_SECONDS)
        if isinstance(cause, BaseException):
            raise cause
        if cause == _SERVER_ENDED:
            code = self._server.returncode
            how = f"by signal {-code}" if code < 0 else f"with exit code {code}"
            raise GateError(f"the server {quoted(command[0])} ended {how}")

    def _thread(self, work: Callable[[], object], event: str) -> Thread:
        def run() -> None:
            try:
                work()
            except BaseException as error:  # noqa: BLE001 - Half a proxy would leave a client hanging.
                self._events.put(error)
            else:
                self._events.put(event)

        thread = Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _carry_from_client(self) -> None:
        # Not sys.stdin, whose lock Python needs at exit while this thread may still hold it.
        with os.fdopen(os.dup(0), "rb") as stream:
            for _, line in numbered_lines(stream, MAX_LINE_BYTES):
                with self._judging:
                    self.relay.from_client(line)
        self._events.put(_CLIENT_LEFT)  # Before the server can end because of it.
        os.close(self._server_input)

    def _carry_from_server(self) -> None:
        for line in self._server.stdout or ():
            self.relay.from_server(line)

    def _to_server(self, line: bytes) -> bool:
        unsent = _write(self._server_input, line, self._wait_for_room)
        if unsent:
            self._events.put(_SERVER_ENDED)
        return unsent <= len(b"\n")

    def _wait_for_room(self) -> None:
        """While the server is not reading, nothing reads the client either. So watch its end."""
        poll = select.poll()
        poll.register(self._server_input, select.POLLOUT)
        poll.register(0, _HUNG_UP)
        if 0 in dict(poll.poll()):
            self._events.put(_CLIENT_LEFT)
            os.set_blocking(self._server_input, True)

    def _to_client(self, line: bytes) -> None:
        with self._writing:
            if _write(1, line, lambda: select.select((), (1,), ())):
                self._events.put(_SIGNALLED)  # Nobody would hear of what the server does next.

    def _let_finish(self) -> None:
        deadline = monotonic() + FINISH_SECONDS
        with suppress(Empty):
            while self._events.get(timeout=max(deadline - monotonic(), 0)) == _CLIENT_LEFT:
                pass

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
    # The gate's token, ledger and webhook are not the server's to use.
    environment = {k: v for k, v in os.environ.items() if not k.upper().startswith("CAPGATE_")}
    theirs, ours = os.pipe()
    if _HUNG_UP:
        os.set_blocking(ours, False)
    try:
        server = subprocess.Popen(
            [shutil.which(command[0]) or command[0], *command[1:]],
            stdin=theirs,
            stdout=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
    except OSError as error:
        why = (error.strerror or "").lower()
        raise GateError(f"cannot start the server {quoted(command[0])}: {why}") from None
    finally:
        os.close(theirs)
    return server, ours


def _write(descriptor: int, data: bytes, wait_for_room: Callable[[], object]) -> int:
    """The number of bytes that could not be written."""
    rest = memoryview(data)
    with suppress(OSError):
        while rest:
            try:
                rest = rest[os.write(descriptor, rest) :]
            except BlockingIOError:
                wait_for_room()
    return len(rest)
