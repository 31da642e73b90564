"""Slack on loopback, as its documentation describes incoming webhooks and interactive messages."""

import hmac
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from threading import Thread
from time import monotonic, time
from typing import NamedTuple
from urllib.parse import urlencode

SECRET = "signing-secret-for-tests"


class Post(NamedTuple):
    status: int
    headers: dict
    body: bytes
    at: float

    @property
    def message(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        slack, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        status, headers = slack.troubles.pop(0) if slack.troubles else (200, {})
        status = status if _is_valid(json.loads(body)) else 400
        posts = slack.replies if self.path.startswith("/actions/") else slack.posts
        lowered = {name.lower(): value for name, value in self.headers.items()}
        posts.put(Post(status, lowered, body, monotonic()))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def log_message(self, *_):
        pass


def _is_valid(message):
    blocks = message.get("blocks", [])
    return (
        bool(message.get("text"))
        and all(0 < len(it["text"]["text"]) <= 3000 for it in blocks if it["type"] == "section")
        and all(
            len(it["value"]) <= 2000 and it["text"]["type"] == "plain_text"
            for it in buttons_of(message).values()
        )
    )


def buttons_of(message):
    blocks = (block for block in message.get("blocks", []) if block["type"] == "actions")
    return {each["text"]["text"]: each for block in blocks for each in block["elements"]}


@contextmanager
def mock_slack():
    """`troubles` lists the status and headers of the next answers."""

    def press(button, user, *, secret=SECRET, age=0, **changes):
        """The arguments of the post that Slack makes."""
        action = {key: button[key] for key in ("type", "action_id", "value", "text")}
        payload = {
            "type": "block_actions",
            "team": {"id": "T0001"},
            "user": {"id": user, "username": "lead", "team_id": "T0001"},
            "response_url": f"{slack.origin}/actions/T0001/1",
            "actions": [{**action, "action_ts": f"{time():.6f}"}],
        }
        body, sent_at = urlencode({"payload": json.dumps(payload | changes)}), int(time()) - age
        digest = hmac.new(secret.encode(), f"v0:{sent_at}:{body}".encode(), "sha256").hexdigest()
        headers = {"X-Slack-Request-Timestamp": str(sent_at), "X-Slack-Signature": f"v0={digest}"}
        headers["Content-Type"] = "application/x-www-form-urlencoded"
        return {"url": "/slack/actions", "content": body, "headers": headers}

    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as slack:
        slack.origin = f"http://127.0.0.1:{slack.server_port}"
        slack.url, slack.press = f"{slack.origin}/services/T0001/B0001/SECRET", press
        slack.posts, slack.replies, slack.troubles = Queue(), Queue(), []
        Thread(target=slack.serve_forever, args=(0.01,)).start()
        try:
            yield slack
        finally:
            slack.shutdown()
