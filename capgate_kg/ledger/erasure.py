"""Erasing the details of entries, when their time is up or on demand."""

import json
from typing import Any

from capgate_kg.ledger import held, sessions
from capgate_kg.ledger.transaction import Transaction, encode

BATCH = 200
ERASED_KEY = "(erased)"

_CHARGED_SINCE = "SELECT 1 FROM capgate_charged WHERE pot = ? AND at > ? LIMIT 1"


def erase_overdue(transaction: Transaction) -> None:
    """A batch at a time, so that the first call after a long pause is not held up."""
    if transaction.next_idle <= transaction.now:
        sessions.expire(transaction)
    if transaction.next_erasure <= transaction.now:
        held.expire(transaction)
        for seq, length, body in transaction.query(
            "SELECT seq, length(d.body), (SELECT a.body FROM capgate_audit a WHERE a.seq = d.seq) "
            f"FROM capgate_details d WHERE expires <= ? ORDER BY expires LIMIT {BATCH}",
            (transaction.now,),
        ):
            _blank(transaction, seq, length)
            entry = json.loads(body)
            _erase_from_held_call(transaction, entry["id"])
            _erase_from_roster(transaction, entry)
            for charge in entry.get("charges", ()) if "clock" in entry else ():
                if not transaction.query(_CHARGED_SINCE, (charge["pot"], int(entry["clock"]))):
                    _erase_key(transaction, charge["pot"])


def erase(transaction: Transaction, entries: list[dict[str, Any]]) -> int:
    """Gives how many of these still had details."""
    held.expire(transaction)
    erased = []
    for entry in entries:
        kept = "SELECT length(body) FROM capgate_details WHERE seq = ? AND expires IS NOT NULL"
        for (length,) in transaction.query(kept, (entry["seq"],)):
            _blank(transaction, entry["seq"], length)
            erased.append(entry["seq"])
        _erase_from_held_call(transaction, entry["id"])
        _erase_from_roster(transaction, entry)
        if (session := sessions.of_call(transaction, entry["seq"])[0]) is not None:
            sessions.end(transaction, session)
        for charge in entry.get("charges", ()):
            _erase_key(transaction, charge["pot"])
    if erased:
        transaction.append_command("erasure", "audit erase", None, entries=erased)
    transaction.erased = True
    return len(erased)


def _blank(transaction: Transaction, seq: int, length: int) -> None:
    # Deleting or shrinking rows makes SQLite move their neighbours, and leave copies of those.
    sql = "UPDATE capgate_details SET expires = NULL, body = ? WHERE seq = ?"
    transaction.execute(sql, (" " * length, seq))


def _erase_from_held_call(transaction: Transaction, call_id: str) -> None:
    """Its record has the answers' text and the target, which it needs until it has ended."""
    call = held.by_id(transaction, call_id)
    if call is not None and call.status not in held.TRANSITIONS:
        subject = {key: value for key, value in call.subject.items() if key != "target"}
        votes = [vote._replace(reason=None, per=None) for vote in call.votes]
        call._replace(subject=subject, votes=votes).saved(transaction)


def _erase_from_roster(transaction: Transaction, entry: dict[str, Any]) -> None:
    """A suspension or a loan has a copy of its entry's reason. Each goes on without it."""
    if entry["event"] == "suspension":
        from capgate_kg.ledger import suspensions

        suspensions.erase_reason(transaction, entry["seq"])
    elif entry["event"] == "grant":
        from capgate_kg.ledger import loans

        loans.erase_reason(transaction, entry["seq"])


def _erase_key(transaction: Transaction, pot: str) -> None:
    for (names,) in transaction.query("SELECT names FROM capgate_pots WHERE pot = ?", (pot,)):
        holder, key = json.loads(names)
        if key:
            sql = "UPDATE capgate_pots SET names = ? WHERE pot = ?"
            transaction.execute(sql, (encode([holder, ERASED_KEY]), pot))
