"""The notice of a newly held call. It is written with the hold, so no crash can lose it."""

import os
from contextlib import suppress

from capgate_kg.admission.calls import counted
from capgate_kg.decision.admission import Admission
from capgate_kg.decision.phrases import quantity
from capgate_kg.errors import GateError
from capgate_kg.graph.engine import Engine
from capgate_kg.ledger import Ledger, notifier
from capgate_kg.ledger.notices import Notice
from capgate_kg.ledger.transaction import Transaction
from capgate_kg.text import printable, shorten

_NAMED_APPROVERS = 10


class Announcement:
    def __init__(
        self, ledger: Ledger, transaction: Transaction, admission: Admission, target: str | None
    ) -> None:
        """Make it once the hold is in the log."""
        assert ledger.webhook is not None
        self._ledger, self._admission = ledger, admission
        amount, unit = counted(admission)
        text = f"{shorten(admission.agent)} asks to run {shorten(admission.capability)}"
        if amount is not None:
            text += f" for {quantity(amount, unit and shorten(unit))}"
        if target is not None:
            text += f" on {printable(target)}"
        codes = sorted(admission.codes)
        text += f". Held as {admission.id}: {', '.join(codes)}."
        console = os.environ.get("CAPGATE_CONSOLE_URL", "").strip().rstrip("/")
        url = f"{console}/#/inbox/{admission.id}" if console else None
        record = {"id": admission.id, "text": text, "url": url, "codes": codes}
        self._notice = Notice(transaction.seq, record)
        self._notice.insert(transaction, ledger.webhook, ledger.hold_seconds)

    def send(self, engine: Engine) -> None:
        """Add who can answer, which is slow work, and so is done without the ledger's lock."""
        record = self._notice.record
        with suppress(GateError):  # The call is held already, and its caller must hear so.
            able = engine.apart(lambda: engine.approvers(self._admission))
            record["approvers"] = names = [each["name"] for each in able]
            listed = printable(", ".join(names[:_NAMED_APPROVERS])) or "nobody"
            more = f" and {len(names) - _NAMED_APPROVERS} more" if names[_NAMED_APPROVERS:] else ""
            record["text"] += f" Can approve: {listed}{more}."
        with suppress(GateError), self._ledger.writing() as transaction:
            self._notice.release(transaction)
        notifier.notify(self._ledger, self._notice.seq)
