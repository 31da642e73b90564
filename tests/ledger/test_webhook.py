import json
import socket
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Event, Thread

import pytest

from capgate_kg.ledger import Ledger, notifier
from tests.ledger.support import DESK, drop_notices, refund
from tests.support import DATA, run_cli


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def hook():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            server.on_post()
            self.send_response(server.status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.status, server.on_post = [], 200, lambda: None
        server.url = f"http://127.0.0.1:{server.server_port}/SECRET"
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_each_new_held_call_is_posted_once_it_is_durable(make_gate, hook, monkeypatch, caplog):
    monkeypatch.setenv("CAPGATE_WEBHOOK", hook.url)
    gate, seen = make_gate(), []
    hook.on_post = lambda: (gate.ledger.check(), seen.extend(gate.requests()))
    refund(gate, 1)
    held = refund(gate, 600, token="private")
    refund(gate, 600, token="private")
    notifier.wait(60)
    assert [post["text"] for post in hook.posts] == [
        f"bot asks to run refund for 600. Held as {held.id}: over-limit. Can approve: lead, chief."
    ]
    assert [request["id"] for request in seen] == [held.id]
    assert caplog.text == ""


def test_an_admit_does_not_wait_for_the_answer(gate_at, tmp_path, hook, caplog):
    admitted = Event()
    hook.on_post = lambda: admitted.wait(60)
    gate = gate_at(tmp_path / "ledger.db", webhook=hook.url)
    refund(gate, 600)
    admitted.set()
    notifier.wait(60)
    assert (len(hook.posts), caplog.text) == (1, "")


def test_a_notice_outlives_its_command(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("CAPGATE_WEBHOOK", f"http://127.0.0.1:{silent.getsockname()[1]}/")
        call = ("--agent", "refund-agent", "--capability", "refund", "--args", '{"amount": 700}')
        done = run_cli("admit", "-p", DATA / "refunds", *call)
        assert (json.loads(done.stdout)["status"], done.stderr) == ("held", "")
        silent.settimeout(60)
        with silent.accept()[0] as post, post.makefile("rb") as received:
            assert received.readline().startswith(b"POST /")
            while received.readline().strip():
                pass
            assert received.read(22) == b'{"text": "refund-agent'
    drop_notices(Ledger())


def test_a_name_stays_text(make_gate, hook):
    gate = make_gate(DESK + 'ex:pay cg:covers "pay*" .', webhook=hook.url)
    gate.admit("bot", "pay<!channel>&\n\u202e")
    notifier.wait(60)
    assert "pay&lt;!channel&gt;&amp;\\n\\u202e." in hook.posts[0]["text"]
    assert hook.posts[0]["mrkdwn"] is False


@pytest.mark.parametrize("fault", ["500", "302", "closed", "mute", "file", "malformed"])
def test_a_failure_loses_nothing_and_keeps_the_url_secret(
    make_gate, hook, fault, caplog, monkeypatch, tmp_path
):
    monkeypatch.setattr(notifier, "TIMEOUT", 0.3 if fault == "mute" else 30)
    hook.status = int(fault) if fault.isdigit() else 200
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if fault == "mute":
            port.listen()
        unserved = f"http://127.0.0.1:{port.getsockname()[1]}/SECRET"
        urls = {
            "closed": unserved,
            "mute": unserved,
            "file": (tmp_path / "SECRET").as_uri(),
            "malformed": f"{hook.url} SECRET",
        }
        gate = make_gate(webhook=urls.get(fault, hook.url))
        held = refund(gate, 600)
        notifier.wait(60)
    assert (held.status, gate.requests()[0]["id"]) == ("held", held.id)
    assert "the webhook was not told" in caplog.text
    assert "SECRET" not in caplog.text
    assert len(hook.posts) == fault.isdigit()
    drop_notices(gate.ledger)
