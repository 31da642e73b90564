"""Giving back the charges of a call that never ran."""

from decimal import Decimal
from typing import Any

from capgate_kg.errors import AlreadyEnded, UnknownId
from capgate_kg.ledger import Ledger, audit, held
from capgate_kg.ledger.spending import Spending
from capgate_kg.ledger.transaction import Transaction, seq_of
from capgate_kg.text import quoted


def release(ledger: Ledger, call_id: str, policy: str | None) -> dict[str, Any]:
    """With no policy at hand, the log names the one that admitted the call."""
    with ledger.reading() as transaction:  # A mistyped path must not become a new ledger.
        admit = _last_admit(transaction, call_id)
    if admit is None:
        raise UnknownId(f"no call has the id {quoted(str(call_id))} in {ledger.name}")
    if admit["decision"] != "allow":
        raise AlreadyEnded(f"call {call_id} was not allowed, so nothing was charged")
    released = held.subject_of(admit)
    released["charges"] = admit.get("charges", [])
    with ledger.writing() as transaction:
        held.expire(transaction)
        if not transaction.query("SELECT 1 FROM capgate_releases WHERE seq = ?", (admit["seq"],)):
            transaction.execute("INSERT INTO capgate_releases VALUES (?)", (admit["seq"],))
            spending = Spending(transaction)
            for charge in released["charges"]:
                spending.release(charge["pot"], int(admit["clock"]), Decimal(charge["amount"]))
            transaction.append("release", {**released, "policy": policy or admit["policy"]})
            return released
    raise AlreadyEnded(f"call {call_id} was already released")


def _last_admit(transaction: Transaction, call_id: str) -> dict[str, Any] | None:
    request = held.by_id(transaction, call_id)
    seq = request.record.get("last_admit", request.seq) if request else seq_of(call_id)
    entry = audit.entry(transaction, seq)
    return entry if entry is not None and entry["id"] == call_id else None
