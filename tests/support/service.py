"""A real service on loopback, in a thread or as the real command."""

import subprocess
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx

from capgate_kg.gate.live import LiveGate
from capgate_kg.gate.own_files import own_files
from capgate_kg.ledger import Ledger, tokens
from capgate_kg.service.app import create_app
from capgate_kg.service.server import Server
from capgate_kg.service.workers import spread
from tests.support import COMMAND, data_of


class Running:
    """`url` is where it listens. In a thread it has `app` and `live`; as a command, `process`."""

    def __init__(self, url, ledger, policy):
        self.url = url
        self.ledger = ledger
        self._policy = policy
        self._clients = []

    def token(self, name=None, *, host=None, lifetime=None, acting_for=None, machine=None):
        """A new token for a principal or a host. The audit log is left to the test's own calls."""
        kind = "host"
        if host is None:
            kind = "human" if self._policy().authority.principal(name).is_human else "agent"
        with self.ledger.writing() as transaction:
            return tokens.insert(
                transaction, kind, name or host, lifetime, acting_for, None, machine
            )[0]

    def client(self, name=None, *, host=None, token=None):
        """An `httpx.Client` with a new token, or the one given. With no argument it has none."""
        if token is None and (name or host):
            token = self.token(name, host=host)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        options = {"timeout": 60, "trust_env": False, "verify": False}
        self._clients.append(httpx.Client(base_url=self.url, headers=headers, **options))
        return self._clients[-1]

    def close(self):
        for client in self._clients:
            client.close()
        self.ledger.close()


@contextmanager
def running(policy, ledger, *, allowed_hosts=(), watch=False, data=()):
    """A service in a thread. Unless `watch` is set, `reload(service)` takes up an edit."""
    data = data or (list(filter(None, [data_of(policy)])) if isinstance(policy, Path) else [])
    live = LiveGate([policy], ledger, data=data, stillness=0, report=lambda text: None)
    live.current.ledger.check()
    listings = ledger if isinstance(ledger, Ledger) else Ledger(ledger)
    files = partial(own_files, [str(policy)], None if listings is ledger else str(ledger))
    app, ready = create_app(live, listings, allowed_hosts, files), threading.Event()
    server = Server(
        app, spread("127.0.0.1", 0, 1).listener, "127.0.0.1", on_ready=lambda url: ready.set()
    )
    thread = threading.Thread(target=server.listen, daemon=True)
    service = Running(server.url, live.current.ledger, lambda: live.current)
    service.app, service.live = app, live
    thread.start()
    try:
        assert ready.wait(60), "the service did not start"
        if watch:
            live.start()
        yield service
    finally:
        service.close()
        server.should_exit = True
        thread.join(60)
        live.close()


def reload(service):
    """Take up an edit now. True if a new policy came into force."""
    return service.live.poll() or service.live.poll()


@contextmanager
def serving(policy, ledger, *options, before=()):
    """`capgate-kg serve` in a process of its own."""
    command = [*COMMAND, *before, "serve", "-p", policy, "--ledger", ledger, "--port", 0, *options]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        try:
            first = process.stderr.readline()
            assert "serving on" in first, first + process.stderr.read()
            service = Running(
                first.split()[-1], Ledger(ledger), lambda: LiveGate([policy], ledger).current
            )
            service.process, service.log = process, []
            reader = threading.Thread(target=lambda: service.log.extend(process.stderr))
            reader.start()
            try:
                yield service
            finally:
                service.close()
                process.terminate()
                reader.join(60)
        finally:
            process.kill()
