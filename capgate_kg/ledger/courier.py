"""The program that `notifier` starts. A webhook's URL is a secret, so no message repeats it."""

import json
import os
import sys
from contextlib import suppress
from threading import Thread
from urllib.error import HTTPError, URLError
from urllib.request import HTTPRedirectHandler, Request, build_opener


class _NoRedirects(HTTPRedirectHandler):
    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _deliver(url: str, body: object, timeout: float) -> None:
    outcome = [f"no answer after {timeout:g} s"]
    # In a thread, since a socket's timeout covers neither DNS nor an answer that trickles in.
    post = Thread(target=lambda: outcome.append(_post(url, body, timeout)), daemon=True)
    post.start()
    post.join(timeout)
    with suppress(OSError):  # The gate may have ended.
        os.write(sys.stdout.fileno(), f"{outcome[-1]}\n".encode())


def _post(url: str, body: object, timeout: float) -> str:
    """What went wrong, if anything."""
    if not url.lower().startswith(("http://", "https://")):
        return "its URL must start with https:// or http://"
    try:
        request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        build_opener(_NoRedirects).open(request, timeout=timeout).close()
    except HTTPError as error:
        error.close()
        return f"it answered {error.code}"
    except Exception as error:  # noqa: BLE001 - the text of any of these can hold the URL.
        return type(error.reason if isinstance(error, URLError) else error).__name__
    return ""


if __name__ == "__main__":
    deliveries: list[Thread] = []
    for line in sys.stdin:
        deliveries = [each for each in deliveries if each.is_alive()]
        deliveries.append(Thread(target=_deliver, args=json.loads(line)))
        deliveries[-1].start()
    for delivery in deliveries:  # Python starts no thread once its main one has ended.
        delivery.join()
