"""The program that `notifier` starts. It posts the ledger's notices, whichever gate left them."""

import json
import os
import sys
from contextlib import suppress
from threading import Event, Thread
from time import monotonic

from capgate_kg.errors import GateError
from capgate_kg.ledger import held, messages, notices, webhooks
from capgate_kg.ledger.connections import Connections

POLL_SECONDS = 5
LINGER_SECONDS = 600  # How long it goes on trying once its gate has gone.
_LONGEST_WAIT = 300


class _Gate:
    """What the process that started this one has said."""

    def __init__(self) -> None:
        self.lines = self.newest = 0
        self.left_at: float | None = None
        self.spoke = Event()
        Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for line in sys.stdin:
            self.newest, self.lines = max(self.newest, int(line)), self.lines + 1
            self.spoke.set()
        self.left_at = monotonic()
        self.spoke.set()


def main() -> None:
    location, webhook, timeout = json.loads(sys.stdin.readline())
    ledger, gate, met = Connections(location), _Gate(), 0
    while True:
        gate.spoke.clear()
        lines, left_at = gate.lines, gate.left_at
        try:
            with ledger.reading() as transaction:
                backlog = notices.backlog(transaction, webhook)
            if backlog and not backlog.wait:
                _post_next(ledger, webhook, timeout)
                continue
        except GateError as error:
            if lines > met:
                _say(str(error))
            # A busy ledger comes back, but one that was deleted does not.
            is_there = "://" in location or os.path.lexists(location)
            backlog = notices.Backlog(0, POLL_SECONDS) if is_there else None
        if lines > met:
            _say(met := lines)
        # Of many commands' couriers, only that of the newest notice stays.
        if left_at is not None and (
            not backlog or backlog.newest > gate.newest or monotonic() > left_at + LINGER_SECONDS
        ):
            ledger.close()
            return
        if not backlog:
            ledger.close()
        # Another courier's claim usually ends long before it lapses.
        gate.spoke.wait(min(backlog.wait, 0.5) if backlog else POLL_SECONDS)


def _post_next(ledger: Connections, webhook: str, timeout: float) -> None:
    with ledger.writing() as transaction:
        if (notice := notices.claim(transaction, webhook, 3 * timeout + 15)) is None:
            return
        call = held.by_id(transaction, notice.record["id"])
        request = call.body(transaction).request if call and call.status == "held" else None
        if request is None and notice.failures:  # It was answered before the webhook came back.
            notice.delivered(transaction, webhook, 0)
            return
    name = f"msg_{notice.record['id']}_{notice.seq}"
    failure = webhooks.post(webhook, messages.held(notice.record, request), timeout, name)
    pace = 1 if messages.goes_to_slack(webhook) else 0  # Slack takes one message a second.
    with ledger.writing() as transaction:
        if failure is None:
            notice.delivered(transaction, webhook, pace)
        else:
            wait = failure.retry_after or min(2 ** (notice.failures + 1), _LONGEST_WAIT)
            notice.failed(transaction, wait, failure.retry_after or 1)
    if failure is not None:
        _say(f"{failure.cause}. The notice is kept, to be tried again in {wait:.0f} s")


def _say(value: object) -> None:
    with suppress(OSError):  # The gate may have ended.
        os.write(sys.stdout.fileno(), f"{json.dumps(value)}\n".encode())
