"""Telling a webhook that a call is held. Its URL is a secret, so no message repeats it."""

import json
import logging
from html import escape
from threading import Thread
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener

TIMEOUT = 2.0

_log = logging.getLogger("capgate_kg")


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def notify(url: str, text: str) -> None:
    """Post a message in Slack's form. Waits at most TIMEOUT, and never raises."""
    body = {
        "text": escape(text, quote=False),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }
    outcome = [f"no answer after {TIMEOUT:g} s"]
    # In a thread, since a socket's timeout covers neither DNS nor an answer that trickles in.
    post = Thread(target=lambda: outcome.append(_post(url.strip(), body)), daemon=True)
    try:
        post.start()
        post.join(TIMEOUT)
    except RuntimeError:
        outcome.append("no thread could be started")
    if outcome[-1]:
        _log.warning("the call is held, but the webhook was not told: %s", outcome[-1])


def _post(url: str, body: object) -> str:
    """What went wrong, if anything."""
    if not url.lower().startswith(("http://", "https://")):
        return "its URL must start with https:// or http://"
    try:
        request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        build_opener(_NoRedirects).open(request, timeout=TIMEOUT).close()
    except HTTPError as error:
        error.close()
        return f"it answered {error.code}"
    except Exception as error:  # noqa: BLE001 - the text of any of these can hold the URL.
        return type(error.reason if isinstance(error, URLError) else error).__name__
    return ""
